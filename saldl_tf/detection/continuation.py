"""Where a dither that has been measured may go on, though the detector cannot see it there.

A palette's dither hides in busy detail, and a coarse matrix in light or dark tones looks like a grid of dots.
"""

import cv2
import numpy as np

from saldl_tf.detection.cell_map import CellMap
from saldl_tf.detection.looks import CELL

_INK_SPREAD, _INK_FLATNESS = 48, 0.45  # Type and drawings are strong marks on a ground of one colour.
_MOST_CHANGED = 0.5  # From one repeat of a matrix to the next, as a share of the change within one.


def palette_cells(pixels: np.ndarray, cells: CellMap) -> np.ndarray:
    """`[rows, columns]` bool: those of `[H, W, C]` uint8 that are not blank, nor near type or a drawing."""
    flat = 1 - _changed(pixels, 0, 1) > _INK_FLATNESS
    ink = (flat & (cells.spread > _INK_SPREAD) & (cells.evidence < 0)).astype(np.float32)
    return (cells.spread > 0) & (cv2.blur(ink, (5, 5)) < 0.25)


def matrix_cells(pixels: np.ndarray, cells: CellMap, period: int) -> np.ndarray:
    """Those that are near a dot, and come again a period further down and across."""
    square = np.ones((-(-period // CELL) * 2 - 1,) * 2, np.uint8)
    dotted = cv2.dilate((cells.spread > 0).view(np.uint8), square) > 0
    # Half a period away, dots differ as much as type does at any distance.
    shares = _changed(pixels, period, period), _changed(pixels, period // 2, 0)
    again, between = (cv2.blur(share, (len(square) + 2,) * 2) for share in shares)
    return dotted & (again < _MOST_CHANGED * between)


def _changed(pixels: np.ndarray, down: int, across: int) -> np.ndarray:
    """For each cell, the share of its pixels that differ from the one so far away."""
    (height, width), plane = pixels.shape[:2], np.ascontiguousarray(pixels[..., pixels.shape[2] // 2])
    down, across = min(down, height - 1), min(across, width - 1)
    differs = cv2.compare(plane[down:, across:], plane[: height - down, : width - across], cv2.CMP_NE)
    whole = cv2.copyMakeBorder(
        differs, 0, down + -height % CELL, 0, across + -width % CELL, cv2.BORDER_REFLECT
    )
    return cv2.resize(whole, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA) / np.float32(255)
