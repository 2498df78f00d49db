"""What happens to a page on its way into a file: resizing, warping, noise, filters and compression."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.detection.measuring.spectrum import brightness
from saldl_tf.halftoning.scanner import Scanner, record
from saldl_tf.synthesis.handling import warp_maps
from saldl_tf.synthesis.pieces import Piece
from saldl_tf.synthesis.random_machines import between
from saldl_tf.synthesis.random_plates import SIDE

_FILTERS = (cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4, cv2.INTER_AREA)


def resized(page: Piece, factors: Sequence[float], rng: Generator, smooth: bool = False) -> Piece:
    """By any filter, and cut to `SIDE`. Whole factors most often repeat the pixels."""
    down, across = factors
    whole = down % 1 == across % 1 == 0 and rng.random() < 0.7
    how = _FILTERS[0 if whole and not smooth else rng.integers(smooth, len(_FILTERS))]
    window = np.s_[: int(SIDE / down) + 2, : int(SIDE / across) + 2]
    planes = (page.pixels, how), (page.dots, how), (page.look, cv2.INTER_NEAREST_EXACT)
    return Piece(
        *(cv2.resize(p[window], None, fx=across, fy=down, interpolation=h)[:SIDE, :SIDE] for p, h in planes)
    )


def resampled(page: Piece, factor: float, rng: Generator) -> Piece:
    """As an editor or a web server does it, with a filter that widens as the picture shrinks."""
    window = np.s_[: int(SIDE / factor) + 2, : int(SIDE / factor) + 2]
    size = [max(1, round(factor * length)) for length in page.look[window].shape[::-1]]
    how = Image.Resampling[str(rng.choice(["BILINEAR", "BICUBIC", "LANCZOS", "BOX"], p=[0.3, 0.3, 0.3, 0.1]))]
    planes = (page.pixels, how), (page.dots.astype(np.float32), how), (page.look, Image.Resampling.NEAREST)
    return Piece(*(np.array(Image.fromarray(p[window]).resize(size, h))[:SIDE, :SIDE] for p, h in planes))


def thumbnail(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """Smaller, sharper and more vivid, so that its hues change from pixel to pixel, as a dither's do."""
    factor = max(rng.uniform(0.45, 1), 1 / min(photograph.shape[:2]))
    small = cv2.resize(photograph, None, fx=factor, fy=factor, interpolation=_FILTERS[rng.integers(1, 5)])
    amount, vivid = rng.uniform(0, 1) * (rng.random() < 0.5), rng.uniform(1, 1.8)
    sharp = cv2.addWeighted(small, 1 + amount, cv2.GaussianBlur(small, (0, 0), 0.8), -amount, 0)
    return cv2.transform(sharp, vivid * np.eye(3) + (1 - vivid) / 3)


def faded(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Faint, grainy and of one hue, as wood, paper or a page's background is."""
    grey = brightness(pixels)
    grain = rng.uniform(0, 0.6) * rng.standard_normal(grey.shape, np.float32)
    texture = (grey - grey.mean()) / (grey.std() + 1) + grain
    contrast = between(2, 20, rng) * rng.uniform(0.3, 1, 3)
    return (rng.uniform(40, 245, 3) + texture[..., None] * contrast).round().clip(0, 255).astype(np.uint8)


def warped(page: Piece, rng: Generator) -> Piece:
    """A little askew and curved, as a book is under a camera."""
    maps = warp_maps(page.look.shape, rng)
    planes = (page.pixels, cv2.INTER_CUBIC), (page.dots, cv2.INTER_LINEAR), (page.look, cv2.INTER_NEAREST)
    return Piece(*(cv2.remap(plane, *maps, how, borderMode=cv2.BORDER_REFLECT) for plane, how in planes))


def softened(page: Piece, sigmas: Sequence[float]) -> Piece:
    """Blurred by so much, down and across."""
    pixels, dots = (
        cv2.GaussianBlur(p, (0, 0), sigmas[1], sigmaY=sigmas[0]) for p in (page.pixels, page.dots)
    )
    return Piece(pixels, dots, page.look)


def scanned(pixels: np.ndarray, rng: Generator) -> tuple[np.ndarray, float]:
    """With a sensor's noise and a scanner's own filters, and that noise in levels."""
    noise = between(0.5, 7, rng)
    grain = Scanner(noise=noise / 255, noise_size=rng.uniform(0.3, 0.9) * (rng.random() < 0.5))
    stored = pixels / np.float32(255)
    if rng.random() < 0.35:
        black, white = rng.uniform(-0.2, 0.15), rng.uniform(0.75, 1.15)
        stored = (stored - black) / (white - black)
    pixels = record(stored, grain, rng)
    if rng.random() < 0.3:
        amount = rng.uniform(0.3, 2)
        pixels = cv2.addWeighted(
            pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.6, 1.8)), -amount, 0
        )
    return pixels, noise


def thresholded(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """As a scanner's black and white mode stores it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    level = np.interp(rng.uniform(0.4, 0.62), (0, 1), np.percentile(grey[::4, ::4], (1, 99)))
    level = min(level, np.percentile(grey[::4, ::4], 99) - 40)  # Its paper comes out white.
    return cv2.cvtColor((grey > level) * np.uint8(255), cv2.COLOR_GRAY2RGB)


def recoloured(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """With other hues and another contrast, so that a few real pictures stand for many."""
    mix = np.eye(3)[rng.permutation(3)] * rng.uniform(0.6, 1.25) + rng.normal(0, 0.05, (3, 3))
    if rng.random() < 0.15:
        mix = -mix
    mean = pixels[::8, ::8].mean((0, 1))
    return cv2.transform(
        pixels, np.column_stack([mix, rng.normal(mean.mean(), 25) - mix @ np.full(3, mean.mean())])
    )


def saved(pixels: np.ndarray, rng: Generator, lossy: float) -> np.ndarray:
    """Now and then in grey or with an undithered palette, and compressed with the chance `lossy`."""
    if rng.random() < 0.14:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < lossy:
        luck = rng.random()
        suffix, options = ".jpg", [cv2.IMWRITE_JPEG_QUALITY, int(rng.triangular(25, 88, 98))]
        if luck < 0.06 and min(pixels.shape[:2]) >= 64:
            suffix, options = ".jp2", [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, int(between(25, 200, rng))]
        elif luck < 0.35:
            options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
        stored = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1]
        return cv2.cvtColor(cv2.imdecode(stored, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    if rng.random() < 0.05:
        return np.asarray(Image.fromarray(pixels).quantize(256, Image.Quantize.FASTOCTREE).convert("RGB"))
    return pixels
