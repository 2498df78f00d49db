"""How strongly each cell of a page speaks for a halftone, with the evidence around it, in log odds."""

import cv2
import numpy as np

from saldl_tf.detection.cell_map import MOST_EVIDENCE, CellMap
from saldl_tf.detection.looks import FIRST_PRINT, PALETTE_LOOK
from saldl_tf.runtime.tiling import Window, grown, relative

BAR = 2.8
"""The strength that an area needs by itself."""

_SQUARES = {7: 1.0, 11: 1.45, 17: 2.4}  # Sides in cells, and how much their mean evidence counts.
_PAGE_GAIN = 2.3  # Added to the mean evidence of a whole page.
_SCREEN_PRIOR = 0.6  # Real screens are fainter than simulated ones. The coarsest look like codes.


def strengths(cells: CellMap) -> np.ndarray:
    """For each cell, the evidence around it. None lies beyond the page, so a tiny picture is never strong."""
    # Grain and fine texture look faintly like a palette's dither. So one must be plain to see in the smallest
    # square, or else show all over the page, since a picture is given its palette as a whole.
    marks = cells.evidence[cells.spread > 0]
    page = _PAGE_GAIN + marks.sum() / marks.size if marks.size >= max(_SQUARES) ** 2 else -MOST_EVIDENCE
    chance = 1 / (1 + np.exp(-cells.evidence))  # Where there is no halftone, the look means nothing.
    palette, screen = (
        square_mean(chance * looks, min(_SQUARES)) / (255 * square_mean(chance, min(_SQUARES)))
        for looks in (cells.looks[..., PALETTE_LOOK], cells.looks[..., FIRST_PRINT:-1].sum(2, np.float32))
    )
    others = _strongest_square(cells.evidence) + _SCREEN_PRIOR * screen
    smallest = square_mean(cells.evidence, min(_SQUARES)) + cells.prior
    return (1 - palette) * others + palette * np.maximum(smallest, page)


def strength_alone(box: Window, mask: np.ndarray, cells: CellMap) -> float:
    """That of the cells `mask` of a box, with nothing from a neighbour, such as the picture around a code."""
    around = grown(box, max(_SQUARES) // 2, cells.evidence.shape)
    evidence, inner = np.minimum(cells.evidence[around], 0), relative(box, around)
    evidence[inner][mask] = cells.evidence[box][mask]
    return float(_strongest_square(evidence)[inner][mask].max())


def _strongest_square(evidence: np.ndarray) -> np.ndarray:
    return np.max([weight * square_mean(evidence, side) for side, weight in _SQUARES.items()], 0)


def square_mean(evidence: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(evidence, (side, side), borderType=cv2.BORDER_CONSTANT)
