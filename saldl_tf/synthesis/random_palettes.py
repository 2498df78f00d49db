"""Draws palette images: a palette, and a way of dithering to it."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.halftoning import curve, ordered
from saldl_tf.halftoning.diffusion import KERNELS, diffuse_to_palette
from saldl_tf.halftoning.palette import palette_step
from saldl_tf.synthesis.random_dithers import random_matrix

_LOUD = 0.27, 0.36  # The draws that give strong colours which are not the picture's.


def palette_image(colour: np.ndarray, rng: Generator, loud: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Dithers `[H, W, 3]` uint8, and returns that and the picture to restore it to.

    Where the palette cannot reach a colour, the target is as near as it came: a network that
    learned to guess the rest would invent colours.
    """
    kind = _LOUD[0] if loud else rng.random()
    palette, colour = _palette(colour, kind, rng)
    dots = undithered(colour, palette) if rng.random() < 0.04 else dithered(colour, palette, rng)
    if not _LOUD[0] <= kind < _LOUD[1]:
        return dots, colour
    unreached = cv2.GaussianBlur(dots.astype(np.float32) - colour, (0, 0), 4)
    return dots, (colour + unreached).clip(0, 255).round().astype(np.uint8)


def few_coloured(colour: np.ndarray, rng: Generator) -> np.ndarray:
    """Dithered to so few of the picture's own colours that, even when resized, all of it is the worse."""
    return dithered(colour, _adaptive(colour, int(rng.choice([6, 8, 12, 16, 16, 16, 24])), rng), rng)


def random_palette(colour: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A `[count, 3]` uint8 palette for a picture, and the picture, which a palette of greys makes grey."""
    return _palette(colour, rng.random(), rng)


def _palette(colour: np.ndarray, kind: float, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    if kind < 0.12:
        colour = cv2.cvtColor(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        palette = np.linspace(0, 255, rng.choice([3, 4, 4, 6, 8, 16]))[:, None].repeat(3, 1)
    elif kind < _LOUD[0]:
        levels = [(2, 2, 2), (3, 3, 3), (4, 4, 4), (6, 6, 6), (8, 8, 4)][rng.integers(5)]
        palette = np.stack(np.meshgrid(*(np.linspace(0, 255, n) for n in levels)), -1).reshape(-1, 3)
    elif kind < _LOUD[1]:
        palette = np.vstack([[[0] * 3, [255] * 3], 255 * rng.beta(0.7, 0.7, (rng.integers(2, 24), 3))])
    else:
        palette = _adaptive(
            colour, int(rng.choice([4, 8, 8, 16, 16, 16, 16, 32, 32, 64, 64, 128, 256, 256])), rng
        )
    return palette.round().astype(np.uint8), colour


def _adaptive(colour: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """Median cut, or an octree, whose colours lie further out; at times refined by k-means."""
    method = Image.Quantize.MEDIANCUT if rng.random() < 0.6 else Image.Quantize.FASTOCTREE
    sample = Image.fromarray(colour[::6, ::6]).quantize(count, method, kmeans=100 * (rng.random() < 0.25))
    return np.unique(np.asarray(sample.convert("RGB")).reshape(-1, 3), axis=0)


def dithered(colour: np.ndarray, palette: np.ndarray, rng: Generator) -> np.ndarray:
    """By error diffusion, along a curve or with a matrix."""
    way = rng.random()
    if way < 0.23:
        kernel = list(KERNELS.values())[rng.integers(len(KERNELS)) * (rng.random() < 0.35)]
        return palette[diffuse_to_palette(colour / 255, palette / 255, kernel, serpentine=rng.random() < 0.6)]
    if way < 0.44:
        return palette[curve.riemersma(colour / 255, palette / 255, carry=None if rng.random() < 0.3 else 1)]
    if way < 0.81:
        return _by_pillow(colour, palette, Image.Dither.FLOYDSTEINBERG)
    matrix = random_matrix(str(rng.choice(["bayer", "bayer", "blue-noise"])), rng)
    nudge = palette_step(palette.astype(np.float32)) * (ordered.tiled(matrix, *colour.shape[:2]) - 0.5)
    return undithered((colour + nudge[..., None]).clip(0, 255).round().astype(np.uint8), palette)


def undithered(colour: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Each pixel as its nearest colour."""
    return _by_pillow(colour, palette, Image.Dither.NONE)


def _by_pillow(colour: np.ndarray, palette: np.ndarray, how: Image.Dither) -> np.ndarray:
    reference = Image.new("P", (1, 1))
    reference.putpalette(palette.tobytes())
    return np.asarray(Image.fromarray(colour).quantize(palette=reference, dither=how).convert("RGB"))
