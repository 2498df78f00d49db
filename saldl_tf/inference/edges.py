"""Finds a picture's edges to the pixel, so that text right beside it is left alone."""

import cv2
import numpy as np

from saldl_tf.inference.regions import CELL, in_pixels
from saldl_tf.runtime.tiling import Window

_PATTERN_BITS = (2 ** np.arange(9, dtype=np.float32)).reshape(3, 3)
# Lines of a strip across an edge, going outwards: surely picture, in doubt, and then surely not.
_INSIDE, _DOUBTFUL, _OUTSIDE = 24, 32, 24


def picture_window(dots: np.ndarray, picture: np.ndarray, box: Window) -> Window:
    """The window of `[H, W]` uint8 dots that the picture in a box of cells fills.

    Args:
        picture: for each cell, the probability that it holds a halftone.
    """
    loose, spans = in_pixels(box, dots), []
    for axis, (plane, likely) in enumerate([(dots, picture[box] > 0.5), (dots.T, picture[box].T > 0.5)]):
        filled, ends = np.flatnonzero(likely.any(1)), []
        for line, outwards, limit in ((filled[0], -1, loose[axis].start), (filled[-1], 1, loose[axis].stop)):
            lanes = CELL * (box[1 - axis].start + np.flatnonzero(likely[line]))
            across = (lanes[:, None] + np.arange(CELL)).ravel()
            first_doubt = CELL * (box[axis].start + line + (outwards < 0)) - (outwards < 0)
            along = first_doubt + outwards * np.arange(-_INSIDE, _DOUBTFUL + _OUTSIDE)
            if not 0 <= along[_INSIDE + _DOUBTFUL + 2] < len(plane):  # Nothing lies beyond to compare with.
                ends.append(limit)
                continue
            strip = plane[np.ix_(along.clip(0, len(plane) - 1), across[across < plane.shape[1]])]
            ends.append(int(first_doubt + outwards * _lines_of_picture(strip) + (outwards < 0)))
        start, stop = max(ends[0], loose[axis].start), min(ends[1], loose[axis].stop)
        spans.append(slice(start, stop) if start < stop else loose[axis])
    return spans[0], spans[1]


def _lines_of_picture(strip: np.ndarray) -> int:
    """How many doubtful lines have 3x3 patterns more like those of the inside than of the outside."""
    patterns = cv2.filter2D(strip // 255, cv2.CV_16U, _PATTERN_BITS)
    inside, doubtful, outside = np.split(patterns, [_INSIDE, _INSIDE + _DOUBTFUL])
    counts = [np.bincount(part.ravel(), minlength=512) + 0.5 for part in (inside, outside)]
    evidence = np.log(counts[0] / counts[1])[doubtful].mean(1)
    return int(np.cumsum([0, *evidence]).argmax()) + 1  # The last line's patterns reach outside.
