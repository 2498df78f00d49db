"""Where a dither that has been measured may go on, though the detector cannot see it there.

A palette's dither hides in busy detail, and a coarse matrix in light or dark tones looks like a grid of dots.
"""

import cv2
import numpy as np

from saldl_tf.detection.cell_map import CellMap
from saldl_tf.detection.halftones import Enlarged
from saldl_tf.detection.looks import CELL
from saldl_tf.detection.measuring.plain_form import dots_of
from saldl_tf.detection.palettes import changed

_INK_SPREAD, _INK_FLATNESS = 48, 0.45  # Type and drawings are strong marks on a ground of one colour.
_MOST_CHANGED = 0.5  # From one repeat of a matrix to the next, as a share of the change within one.


def palette_cells(pixels: np.ndarray, cells: CellMap) -> np.ndarray:
    """`[rows, columns]` bool: those of `[H, W, C]` uint8 that are not blank, nor near type or a drawing."""
    flat = 1 - changed(pixels, 0, 1) > _INK_FLATNESS
    ink = (flat & (cells.spread > _INK_SPREAD) & (cells.evidence < 0)).astype(np.float32)
    return (cells.spread > 0) & (cv2.blur(ink, (5, 5)) < 0.25)


def matrix_cells(pixels: np.ndarray, period: int) -> np.ndarray:
    """Those that are near a dot, and come again a period further down and across."""
    square, touching = np.ones((-(-period // CELL) * 2 - 1,) * 2, np.uint8), changed(pixels, 1, 0)
    dotted = cv2.dilate(touching, square) > 0
    # A pixel or half a period away, dots differ as much as type does at any distance.
    shares = changed(pixels, period, period), np.maximum(changed(pixels, period // 2, 0), touching)
    again, between = (cv2.blur(share, (len(square) + 2,) * 2) for share in shares)
    return dotted & (again < _MOST_CHANGED * between)


def enlarged_matrix_cells(pixels: np.ndarray, cells: CellMap, halftone: Enlarged, period: int) -> np.ndarray:
    """The same, judged from the middle of each dot."""
    down, across = (
        axis.offset + axis.scale * (np.array(axis.dots(slice(0, length))) + 0.5)
        for axis, length in zip((halftone.down, halftone.across), pixels.shape, strict=False)
    )
    middles = pixels.take(down.astype(int), 0, mode="clip").take(across.astype(int), 1, mode="clip")
    found = matrix_cells(dots_of(middles, np.array(halftone.colours, np.uint8))[..., None], period)
    return (
        cv2.resize(found.view(np.uint8), cells.spread.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    )
