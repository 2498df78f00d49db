"""Black and white pages of text, line art and halftoned pictures, with where the pictures are."""

import cv2
import numpy as np
from numpy.random import Generator

from saldl_tf.synthesis import random_dithers, random_prints, scenes


def page(photograph: np.ndarray, kind: str, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A page whose pictures are dithered upright by `kind`.

    Returns:
        `[H, W]` bool planes: white pixels, and the neighbourhood of dots that stand for a tone.
    """
    side, layout = scenes.SIDE, rng.random()
    picture = (
        scenes.scene(photograph, rng, drawn=0) if rng.random() < 0.85 else scenes.tints((side, side), rng)
    )
    inside = np.full((side, side), layout < 0.6)
    if layout > 0.85:
        (top, left), (height, width) = rng.integers(side - 48, size=2), rng.integers(48, side, size=2)
        inside[top : top + height, left : left + width] = True
    text = picture if inside.all() else _ink(picture, rng)
    grey, scanned = np.where(inside, picture, text), kind == "clustered-dot" and rng.random() < 0.3
    white = random_prints.one_bit_scan(grey, rng) if scanned else random_dithers.dither(grey, kind, rng).white
    if rng.random() < 0.6:  # Otherwise the text's smooth edges are dithered along with the picture.
        white = np.where(inside, white, text > 127)
    dots = white.astype(np.uint8)
    mixed = cv2.morphologyEx(dots, cv2.MORPH_GRADIENT, np.ones((13, 13), np.uint8)) & inside
    return white, cv2.blur(255 * mixed, (15, 15)) > 80


def _ink(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """Something with no tones to restore: print, a scan of it, a code of squares, or a silhouette."""
    side, kind = len(picture), rng.random()
    if kind < 0.06:
        smooth = cv2.GaussianBlur(picture, (0, 0), rng.uniform(1, 2.5))
        return 255 * (smooth > np.median(smooth)).astype(np.uint8)
    if kind < 0.12:
        module = int(rng.integers(2, 9))
        squares = rng.random((side // module + 1 if rng.random() < 0.6 else 1, side // module + 1)) < 0.5
        return 255 * np.resize(
            squares.repeat(module, 0).repeat(module, 1)[:side, :side], (side, side)
        ).astype(np.uint8)
    coverage = scenes.marks(side, rng)
    if rng.random() < 0.2:  # Two layers of strokes are as dense as Chinese characters or a map.
        coverage = np.maximum(coverage, scenes.marks(side, rng))
    if rng.random() < 0.35:  # Small print is the hardest to tell from dots.
        coverage = cv2.resize(
            np.tile(coverage, (2, 2)), (round(side * rng.uniform(1, 1.7)),) * 2, interpolation=cv2.INTER_AREA
        )
        coverage = (rng.uniform(1, 1.5) * coverage[:side, :side]).clip(0, 1)
    elif rng.random() < 0.55:
        zoom = (np.exp(rng.uniform(0, 1)), np.exp(rng.uniform(-0.1, 1)))
        coverage = cv2.resize(coverage, None, fx=zoom[0], fy=max(1, zoom[1]))[:side, :side]
        coverage = cv2.GaussianBlur(coverage, (0, 0), rng.uniform(0.3, 1))
        coverage += rng.uniform(0, 0.11) * rng.standard_normal(coverage.shape, np.float32)
        coverage = coverage > rng.uniform(0.38, 0.6)
    ink = (255 * coverage).astype(np.uint8)
    return ink if rng.random() < 0.15 else 255 - ink
