"""Draws scans of printed pages with their targets, and patterns that are no screen."""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.halftoning import press as presses
from saldl_tf.halftoning.diffusion import KERNELS, diffuse
from saldl_tf.halftoning.press import Plates, Press
from saldl_tf.halftoning.scanner import Scanner, record, scan, scan_continuous
from saldl_tf.synthesis import handling, scenes
from saldl_tf.synthesis.random_machines import (
    between,
    device_screen,
    good_scanner,
    one_bit_machines,
    random_press,
    random_scanner,
)
from saldl_tf.synthesis.random_plates import SIDE, random_plates, with_type
from saldl_tf.synthesis.tint_plates import flat_tints, with_laid_tints

_BINNING = 3


@dataclasses.dataclass(frozen=True)
class Scan:
    """A scan and what to restore it to, both `[H, W, 1 or 3]` uint8, and a wave of each ink."""

    scan: np.ndarray
    target: np.ndarray
    frequencies: list[complex]


def scanned_page(photograph: np.ndarray, rng: Generator, fine: bool) -> Scan:
    """From an RGB photograph. A `fine` screen has a period under 2.6 pixels."""
    if fine:  # 106 lpi at 150 dpi, and 150 at 300, put the dots right at the finest that pixels can show.
        period = float(rng.choice([between(1.15, 2.6, rng), 2**0.5, 2], p=[0.82, 0.06, 0.12]))
    else:
        period = between(2.2, 5, rng) if rng.random() < 0.5 else rng.uniform(5, 9)
    factor, luck = rng.uniform(0.5, 0.97), rng.random()
    if luck < 0.1:
        factor = min(factor, period / 2.5) if fine or luck < 0.05 else 1
        page = _digital_page(photograph, period / factor, rng)
    else:
        factor = factor if luck < 0.3 and period < 5 else 1
        page = _printed_page(photograph, period / factor, rng, fine, untouched=factor == 1)
    pair, turn = (page.scan, page.target), 1 + 0j
    if factor < 1:
        pair = handling.downsized(pair, factor, rng)
        turn = SIDE / len(pair[0])
    if page.scan.shape[2] == 3 or len(np.unique(pair[0][::4, ::4])) > 2:
        if factor == 1 and period > 2.5 and rng.random() < 0.1:
            pair, turn = handling.warped(pair, rng)
        if rng.random() < 0.11:
            pair = handling.squeezed(pair[0], rng), pair[1]
    # Aliasing and clipping move the tones a little, and nothing shows by how much.
    cells = len(pair[0]) // 8
    drift = cv2.resize(pair[0] - np.float32(pair[1]), (cells, cells), interpolation=cv2.INTER_AREA)
    target = pair[1] + np.atleast_3d(cv2.resize(cv2.GaussianBlur(drift, (0, 0), 2), pair[1].shape[:2]))
    return Scan(
        *_as_saved(pair[0], target.round().clip(0, 255).astype(np.uint8), rng),
        [turn * frequency for frequency in page.frequencies],
    )


def _digital_page(photograph: np.ndarray, period: float, rng: Generator) -> Scan:
    press, plates = _plated(photograph, device_screen(period, rng), 0.6, rng)
    plates = dataclasses.replace(plates, solid=plates.solid.round())
    pixels = scan(plates, press, Scanner(0, aperture=False, threshold=0.5), rng)
    scanner = Scanner(rng.uniform(0, 0.8), noise=between(0.5, 5, rng) / 255 * (rng.random() < 0.5))
    pixels = record(
        np.atleast_3d(cv2.GaussianBlur(pixels / np.float32(255), (5, 5), scanner.blur + 0.01)), scanner, rng
    )
    target = in_the_scans_tones(scan_continuous(plates, press, scanner), pixels, plates, period)
    return Scan(pixels, target, _frequencies(press, rng))


def _plated(photograph: np.ndarray, press: Press, flat: float, rng: Generator) -> tuple[Press, Plates]:
    """Flat tints with the chance `flat`, and otherwise a picture."""
    if rng.random() > flat:
        return press, random_plates(photograph, press, rng)
    press = with_laid_tints(press, rng) if rng.random() < 0.45 else press
    return press, flat_tints(press, rng)


def _frequencies(press: Press, rng: Generator) -> list[complex]:
    """Measuring finds one ruling, so the other screens of a laid tint are often not known."""
    laid = 1 < len(press.inks) < 4
    return [ink.frequency for ink in press.inks[: 1 if laid and rng.random() < 0.6 else None]]


def _printed_page(photograph: np.ndarray, period: float, rng: Generator, fine: bool, untouched: bool) -> Scan:
    """One that is to be `untouched` may also be a 1-bit scan, or a coarse one that we shrank ourselves."""
    rough = float(rng.choice([0, rng.beta(1, 2), rng.uniform(0.7, 1.3)], p=[0.45, 0.4, 0.15]))
    lettered = False
    if rng.random() < 0.11 and untouched and not fine:
        period, press, scanner = one_bit_machines(rng)
    elif rng.random() < 0.33 and untouched and not fine:  # Shrinking a coarse scan leaves it sharp and clean.
        period, scanner, lettered = rng.uniform(4.3, 8.8), good_scanner(rng, 0.5), rng.random() < 0.45
        press = random_press(period, rng.uniform(0, 0.2) * (rng.random() < 0.2), rng, grey=False)
    else:
        rough *= min(1, period / 4)  # Fine screens need smooth paper, and large pixels hide its grain.
        grey = rng.random() < (0.4 if rough > 0.7 else 0.14)
        press, scanner = random_press(period, rough, rng, grey), random_scanner(period, rough, rng)
        if fine and untouched and rng.random() < 0.5:
            return _page_of_small_type(photograph, press, rng)
    press, plates = _plated(photograph, press, 0.12 if scanner.threshold is None else 0.35, rng)
    if lettered:
        plates = with_type(plates, press, rng)
    pixels = scan(plates, press, scanner, rng)
    if scanner.threshold is not None and rng.random() < 0.25:  # A fax machine's mode for photographs.
        tones = scan(plates, press, dataclasses.replace(scanner, threshold=None, levels=(0.15, 0.85)), rng)
        pixels = diffuse(tones[..., 0].copy(), KERNELS["floyd-steinberg"])[..., None]
    if scanner.threshold is not None:  # Paper comes out white, and ink black.
        black = tuple(dataclasses.replace(ink, colour=(0,)) for ink in press.inks)
        press = dataclasses.replace(press, inks=black, paper=(1,))
        plates = dataclasses.replace(plates, solid_colour=(round(plates.solid_colour[0]),))
        scanner = Scanner(blur=0.3)
    target = in_the_scans_tones(scan_continuous(plates, press, scanner), pixels, plates, period)
    if press.ragged and scanner.noise and rng.random() < 0.35:  # A scanner is sharper one way than the other.
        side = rng.uniform(-0.25, 0.25)
        taps = np.reshape([side, 1 - 2 * side, side], rng.permutation([1, 3]))
        pixels, target = (np.atleast_3d(cv2.filter2D(plane.copy(), -1, taps)) for plane in (pixels, target))
    return Scan(pixels, target, _frequencies(press, rng))


def _as_saved(pixels: np.ndarray, target: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Now and then a colour scan is saved in grey, or with a palette."""
    if pixels.shape[2] == 3 and rng.random() < 0.06:
        pixels, target = (cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)[..., None] for p in (pixels.copy(), target))
    if pixels.shape[2] == 3 and rng.random() < 0.02:
        palette = Image.fromarray(pixels[::3, ::3]).quantize(256, Image.Quantize.MEDIANCUT)
        pixels = np.asarray(
            Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE).convert("RGB")
        )
    return pixels, target


def _page_of_small_type(photograph: np.ndarray, press: Press, rng: Generator) -> Scan:
    """A good scan at a low resolution. It is made larger and binned, so that edges cut through pixels."""
    side, scanner, plates = (
        SIDE * _BINNING,
        good_scanner(rng, softest=0.75),
        random_plates(photograph, press, rng),
    )
    solid = np.zeros((side, side), np.float32)
    cover, colour = plates.cover.copy(), plates.solid_colour
    if rng.random() < 0.5:
        rows = int(rng.integers(SIDE // 2, 2 * SIDE))
        solid[: rows * _BINNING] = scenes.large_marks(_BINNING, rng)[: min(rows * _BINNING, side), :side]
        if rng.random() < 0.9:
            cover[:, :rows] = rng.uniform(0.05, 0.45, (len(cover), 1, 1)) * (rng.random() > 0.08)
            colour = press.inks[-1].colour
    how = cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_LINEAR
    large = Plates(
        np.stack([cv2.resize(plate, solid.shape, interpolation=how) for plate in cover]), solid, colour
    )
    enlarged = press.enlarged(_BINNING)
    lens = dataclasses.replace(scanner, blur=scanner.blur * _BINNING, noise=0, jpeg=None)

    def binned(plane: np.ndarray) -> np.ndarray:
        return np.atleast_3d(cv2.resize(plane, (SIDE, SIDE), interpolation=cv2.INTER_AREA))

    clean = binned(scan(large, enlarged, lens, rng) / np.float32(255))
    small = Plates(cover, binned(solid)[..., 0], colour)
    target = in_the_scans_tones(binned(scan_continuous(large, enlarged, lens)), 255 * clean, small, 2)
    return Scan(record(clean, scanner, rng), target, [ink.frequency for ink in press.inks])


def one_bit_scan(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """`[H, W]` bool, from a picture that is printed and scanned in black and white."""
    _, press, scanner = one_bit_machines(rng)
    cover = presses.separate(grey[..., None], press)
    return scan(Plates(cover, np.zeros_like(cover[0])), press, scanner, rng)[..., 0] > 0


def in_the_scans_tones(smooth: np.ndarray, pixels: np.ndarray, plates: Plates, period: float) -> np.ndarray:
    """Dots scan to another mean than a continuous tone does. The target must have the scan's mean.

    The gap is fitted as a function of the cover that is zero on paper and solids, so edges stay sharp.
    """
    knots, step = 12 if len(plates.cover) == 1 else 3, max(2, round(period))

    def coarse(plane: np.ndarray, sigma: float) -> np.ndarray:
        small = cv2.resize(plane, (SIDE // step,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, (0, 0), sigma / step).reshape(*small.shape, *[1] * (3 - small.ndim))

    cover, places = cv2.GaussianBlur(cv2.merge(list(plates.cover)), (3, 3), 0.6), np.arange(1, knots)
    hats = np.stack(
        [
            np.maximum(0, 1 - abs(knots * plate - np.float32(place))) * (1 - plates.solid)
            for plate in cv2.split(cover)
            for place in places
        ]
    )
    seen = np.dstack([coarse(hat, 1.5 * step) for hat in hats]).reshape(-1, len(hats))
    gap = pixels / np.float32(255) - smooth
    weight = 0.15 + smooth if len(plates.cover) > 1 else np.ones_like(smooth)  # Inks multiply.
    for channel in range(smooth.shape[2]):
        terms = seen * coarse(weight[..., channel], 1.5 * step).reshape(-1, 1)
        wanted = terms.T @ coarse(gap[..., channel], 1.5 * step).ravel()
        fit = np.linalg.solve(terms.T @ terms + 2e-4 * len(terms) * np.eye(len(hats)), wanted)
        smooth[..., channel] += weight[..., channel] * np.tensordot(fit.astype(np.float32), hats, 1)
    rest = coarse(pixels / np.float32(255) - smooth, 14 + 2 * period)
    return (
        (255 * (smooth + np.atleast_3d(cv2.resize(rest, (SIDE, SIDE)))) + 0.5).clip(0, 255).astype(np.uint8)
    )


def unscreened_page(photograph: np.ndarray, patterned: bool, rng: Generator) -> Scan:
    """A photograph, perhaps of cloth, a wall or a fence, which must come back as it is."""
    picture = scenes.vary(photograph, rng, SIDE)
    if patterned:
        picture = scenes.patterned(picture, rng)
    if rng.random() < 0.4:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    noise = between(0.5, 4, rng) / 255 * (rng.random() < 0.4)
    return Scan(record(picture / np.float32(255), Scanner(noise=noise), rng), picture, [])
