"""Draws scans of printed pages with their targets, and patterns that are no screen."""

import dataclasses
import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.halftoning import press as presses
from saldl_tf.halftoning.press import Plates, Press
from saldl_tf.halftoning.scanner import Scanner, record, scan, scan_continuous
from saldl_tf.training import scenes
from saldl_tf.training.random_machines import between, one_bit_machines, random_press, random_scanner

SIDE = 256


def scanned_page(photograph: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """From an RGB photograph, a scan and what to restore it to: `[SIDE, SIDE, 1 or 3]` uint8."""
    rough = rng.choice([0, rng.beta(1, 2), rng.uniform(0.7, 1.3)], p=[0.43, 0.34, 0.23])
    # 106 lpi at 150 dpi, and 150 at 300, put the dots right at the finest that pixels can show.
    periods = between(1.15, 2.1, rng), rng.choice([2**0.5, 2]), between(2, 5, rng), rng.uniform(5, 9)
    period = rng.choice(periods, p=[0.14, 0.05, 0.43, 0.38])
    if rng.random() < 0.09:
        period, press, scanner = one_bit_machines(rng)
    else:
        rough *= min(1, period / 4)  # Fine screens need smooth paper, and large pixels hide its grain.
        grey = rough > 0.7 and rng.random() < 0.4
        press, scanner = random_press(period, rough, rng, grey), random_scanner(period, rough, rng)
    plates = _plates(photograph, press, rng)
    pixels = scan(plates, press, scanner, rng)
    if scanner.threshold is not None:  # Paper comes out white, and ink black.
        press = dataclasses.replace(
            press, inks=(dataclasses.replace(press.inks[0], colour=(0,)),), paper=(1,)
        )
        plates = dataclasses.replace(plates, solid_colour=(round(plates.solid_colour[0]),))
        scanner = Scanner(blur=0.3)
    target = _in_the_scans_tones(scan_continuous(plates, press, scanner), pixels, plates, period)
    if pixels.shape[2] == 3 and rng.random() < 0.06:
        return tuple(cv2.cvtColor(plane, cv2.COLOR_RGB2GRAY)[..., None] for plane in (pixels.copy(), target))
    if pixels.shape[2] == 3 and rng.random() < 0.02:
        palette = Image.fromarray(pixels[::3, ::3]).quantize(256)
        pixels = np.asarray(
            Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE).convert("RGB")
        )
    return pixels, target


def one_bit_scan(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """`[H, W]` bool, from a picture that is printed and scanned in black and white."""
    _, press, scanner = one_bit_machines(rng)
    cover = presses.separate(grey[..., None], press)
    return scan(Plates(cover, np.zeros_like(cover[0])), press, scanner, rng)[..., 0] > 0


def _plates(photograph: np.ndarray, press: Press, rng: Generator) -> Plates:
    """Presses print about one to two pixels of a picture in each period, so a fine scan enlarges it."""
    newsprint = press.mottle > 0.04  # It holds no fine detail, so what looks like that is fibre.
    pixels_in_a_period = rng.uniform(0.7, 1.6) if newsprint else rng.uniform(1, 3)
    zoom = max(1, press.period / pixels_in_a_period) if newsprint or rng.random() < 0.6 else 1
    if press.ragged and rng.random() < 0.4:  # Many originals were soft to begin with.
        zoom = max(zoom, rng.uniform(1.2, 2.5))
    side = scenes.SIDE if zoom == 1 else math.ceil(SIDE / zoom / 32) * 32
    picture = scenes.scene(photograph, rng, side, drawn=0.2)
    how = cv2.INTER_NEAREST if rng.random() < 0.12 and not newsprint else cv2.INTER_CUBIC
    picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=how)[:SIDE, :SIDE].copy()
    if newsprint:
        filled_in = rng.uniform(0, 110)  # Its shadows lose their dots, and show only the grain.
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.9))
        picture = (
            ((picture - np.float32(filled_in)) * (255 / (255 - filled_in))).clip(0, 255).astype(np.uint8)
        )
    if len(press.inks) == 1:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    elif rng.random() < 0.3:  # Artwork is more colourful than photographs are.
        grey = picture.mean(2, keepdims=True, dtype=np.float32)
        picture = (grey + rng.uniform(1, 2.5) * (picture - grey)).clip(0, 255).astype(np.uint8)
    solid, colour = np.zeros((SIDE, SIDE), np.float32), press.inks[-1].colour
    if rng.random() < 0.2:  # The picture ends, and there is bare paper.
        np.rot90(picture, int(rng.integers(4)))[: rng.integers(40, SIDE)] = 255
    if rng.random() < 0.42:
        solid = _solids(press.period, newsprint, rng)
        if rng.random() < 0.5:  # Text is set on light tints.
            picture = 255 - ((255 - picture) * np.float32(rng.uniform(0.2, 0.7))).astype(np.uint8)
        elif rng.random() < 0.45:
            chosen = [ink.colour for ink in press.inks[:3] if rng.random() < 0.3]
            colour = tuple(np.reshape(chosen, (-1, len(colour))).prod(0))
    return Plates(presses.separate(picture, press), solid, colour)


def _solids(period: float, large: bool, rng: Generator) -> np.ndarray:
    marks, luck = scenes.marks(scenes.SIDE, rng), rng.random()
    if luck < 0.045 * period and not large:
        return cv2.resize(np.tile(marks[:SIDE, :SIDE], (2, 2)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    zoom = between(1 + large * period / 4, 1 + period / 2, rng) if large or luck < 0.75 else 1.0
    return (0.5 + (cv2.resize(marks, None, fx=zoom, fy=zoom)[:SIDE, :SIDE] - 0.5) * zoom).clip(0, 1)


def _in_the_scans_tones(smooth: np.ndarray, pixels: np.ndarray, plates: Plates, period: float) -> np.ndarray:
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


def unscreened_page(photograph: np.ndarray, patterned: bool, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A photograph, perhaps of cloth, a wall or a fence, which must come back as it is."""
    picture = scenes.vary(photograph, rng, SIDE)
    if patterned:
        picture = scenes.patterned(picture, rng)
    if rng.random() < 0.4:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    noise = between(0.5, 4, rng) / 255 * (rng.random() < 0.4)
    return record(picture / np.float32(255), Scanner(noise=noise), rng), picture
