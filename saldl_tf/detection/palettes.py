"""What a page's palette says about a dither, which no cell shows by itself."""

import cv2
import numpy as np

from saldl_tf.detection.looks import CELL
from saldl_tf.detection.measuring.plain_form import few_colours

# The ragged bands of an undithered palette look like a dither, and fine texture like one that was resized.
_PRIOR, _RESIZED_PRIOR = -1.0, -0.5
_MOST_GREYS = 64
_FEWEST, _SIDE, _LEAST_SIDE = 8, 512, 128
# No undithered palette of a validation photograph passed 0.8, nor did any real graphic.
_GRAINY, _BUSY, _ODDS = 0.85, 0.25, 4.5


def palette_evidence(pixels: np.ndarray) -> tuple[float, np.ndarray | float]:
    """Log odds for the page as a whole, and for each cell, from `[H, W, C]` uint8."""
    colours = few_colours(pixels if pixels.shape[2] == 3 else pixels[::5, ::5])
    # Any grey photograph has at most 256 levels.
    if colours is None or (len(colours) > _MOST_GREYS and (colours == colours[:, :1]).all()):
        return _RESIZED_PRIOR, 0
    if pixels.shape[2] != 3:
        return _PRIOR, 0
    if len(colours) < _FEWEST or min(pixels.shape[:2]) < _LEAST_SIDE or not _has_grainy_hues(pixels):
        return _PRIOR, 0
    hues = cv2.subtract(pixels[..., 0], pixels[..., 2], dtype=cv2.CV_16S)
    return _PRIOR, np.float32(_ODDS) * (changed(hues[..., None], 0, 1) > _BUSY)


def _has_grainy_hues(pixels: np.ndarray) -> bool:
    """However busy a photograph is, its hues change slowly. A dither changes them most between neighbours."""
    top, left = (max(0, length - _SIDE) // 2 for length in pixels.shape[:2])
    colours = pixels[top : top + _SIDE, left : left + _SIDE].astype(np.float32)
    hues = colours - colours.mean(2, keepdims=True)
    fine, coarse = (
        np.square(np.diff(np.diff(plane, axis=0), axis=1)).mean()
        for plane in (hues, cv2.blur(hues, (2, 2))[::2, ::2])
    )
    return bool(fine > 4 * _GRAINY * coarse and np.diff(hues, axis=1).any(2).mean() > _BUSY)


def changed(pixels: np.ndarray, down: int, across: int) -> np.ndarray:
    """For each cell, the share of its pixels that differ from the one so far away."""
    (height, width), plane = pixels.shape[:2], np.ascontiguousarray(pixels[..., pixels.shape[2] // 2])
    down, across = min(down, height - 1), min(across, width - 1)
    differs = cv2.compare(plane[down:, across:], plane[: height - down, : width - across], cv2.CMP_NE)
    whole = cv2.copyMakeBorder(
        differs, 0, down + -height % CELL, 0, across + -width % CELL, cv2.BORDER_REFLECT
    )
    return cv2.resize(whole, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA) / np.float32(255)
