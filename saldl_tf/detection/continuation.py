"""Where a dither that has been measured may go on, though the detector cannot see it there.

A palette's dither hides in busy detail, and a coarse matrix in light or dark tones looks like a grid of dots.
"""

import cv2
import numpy as np

from saldl_tf.detection.cell_map import CellMap
from saldl_tf.detection.looks import CELL
from saldl_tf.detection.palettes import changed

_INK_SPREAD, _INK_FLATNESS = 48, 0.45  # Type and drawings are strong marks on a ground of one colour.
_MOST_CHANGED = 0.5  # From one repeat of a matrix to the next, as a share of the change within one.


def palette_cells(pixels: np.ndarray, cells: CellMap) -> np.ndarray:
    """`[rows, columns]` bool: those of `[H, W, C]` uint8 that are not blank, nor near type or a drawing."""
    flat = 1 - changed(pixels, 0, 1) > _INK_FLATNESS
    ink = (flat & (cells.spread > _INK_SPREAD) & (cells.evidence < 0)).astype(np.float32)
    return (cells.spread > 0) & (cv2.blur(ink, (5, 5)) < 0.25)


def matrix_cells(pixels: np.ndarray, cells: CellMap, period: int) -> np.ndarray:
    """Those that are near a dot, and come again a period further down and across."""
    square = np.ones((-(-period // CELL) * 2 - 1,) * 2, np.uint8)
    dotted = cv2.dilate((cells.spread > 0).view(np.uint8), square) > 0
    # Half a period away, dots differ as much as type does at any distance.
    shares = changed(pixels, period, period), changed(pixels, period // 2, 0)
    again, between = (cv2.blur(share, (len(square) + 2,) * 2) for share in shares)
    return dotted & (again < _MOST_CHANGED * between)
