"""Turns an area of cells into outlines, whose straight sides are right to the pixel."""

import cv2
import numpy as np

from saldl_tf.detection.areas import Area, runs
from saldl_tf.detection.cell_map import CellMap
from saldl_tf.detection.looks import CELL
from saldl_tf.detection.outlines import Shape, trace

# Lines of a strip across an edge, going outwards: surely picture, in doubt, and then surely not.
_INSIDE, _DOUBTFUL, _OUTSIDE = 16, 3 * CELL + 4, 12
_GUTTER = 4  # So many blank lines end a picture.
_LENIENCE = 0.3  # In log odds. To leave a line of dots is far worse than to take in a line of type.
_LANES = 64  # Cells along a side that are looked at.


def outlines(area: Area, pixels: np.ndarray, cells: CellMap, margin: int) -> list[Shape]:
    """What an area covers of `[H, W, C]` uint8, with a cell to spare where its edge is not straight.

    Args:
        margin: pixels to add at each straight side, unless another halftone lies there.
    """
    lines = []
    for axis, turn in enumerate((lambda plane: plane, lambda plane: plane.swapaxes(0, 1))):
        span, across = area.box[axis], area.box[1 - axis]
        ends = []
        for line, outwards in ((span.start, -1), (span.stop - 1, 1)):
            lanes = across.start + np.flatnonzero(turn(area.mask)[line - span.start])
            end = _edge(turn(pixels), line, outwards, lanes[:: -(-len(lanes) // _LANES)])
            if (
                2 * len(lanes) < across.stop - across.start
            ):  # This side is not straight, so it has its cell to spare.
                end = outwards * max(
                    outwards * end, outwards * CELL * (line + outwards + (outwards > 0)) - margin
                )
            beyond = turn(cells.evidence)[np.clip(line + outwards, 0, cells.evidence.shape[axis] - 1), lanes]
            alone = np.mean(beyond > 0) < 0.5 or line + outwards in (-1, cells.evidence.shape[axis])
            ends.append(int(np.clip(end + outwards * margin * alone, 0, pixels.shape[axis])))
        grid = CELL * np.arange(span.start - 1, span.stop + 2)
        grid[[0, -1]] = ends = sorted(ends)
        lines.append(grid.clip(ends[0], ends[1]))
    down, along = (np.diff(grid) > 0 for grid in lines)
    grown = cv2.dilate(np.pad(area.mask, 1).view(np.uint8), None)[down][:, along]
    return trace(grown, *(np.unique(grid) for grid in lines)) if grown.size else []


def _edge(pixels: np.ndarray, line: int, outwards: int, lanes: np.ndarray) -> int:
    """The boundary between rows at which the picture ends, near the outer side of a row of cells."""
    across = (CELL * lanes[:, None] + np.arange(CELL)).ravel()
    across, first = across[across < pixels.shape[1]], CELL * (line - outwards) + (CELL - 1) * (outwards < 0)
    along = first + outwards * np.arange(-_INSIDE, _DOUBTFUL + _OUTSIDE)
    beyond = int(np.count_nonzero((along[_INSIDE:] >= 0) & (along[_INSIDE:] < len(pixels))))
    strip = pixels[np.ix_(along.clip(0, len(pixels) - 1), across)][: _INSIDE + beyond]
    count = _lines_inside(strip, (strip == strip[:, :1]).all((1, 2))[_INSIDE:])
    return first + outwards * count + (outwards < 0)


def _lines_inside(strip: np.ndarray, blank: np.ndarray) -> int:
    """How many of a strip's doubtful lines are the picture's. `blank` is about those and all beyond."""
    if (
        len(blank) < 2 * CELL + _GUTTER
    ):  # The page ends with the picture, whose light tones leave blank lines.
        return len(blank)
    (starts, stops), doubtful = runs(blank), min(_DOUBTFUL, len(blank) - _GUTTER)
    if blank[doubtful:].all():  # Nothing lies beyond, so sparse dots count too.
        near = (stops - starts) * (abs(starts - 2 * CELL) <= CELL // 2 + 1)  # Beyond that gap lies a caption.
        return int(starts[(near if near.max() > 1 else stops - starts).argmax()])
    change = _change_of_pattern(strip, doubtful)
    lengths = (stops - starts) * (stops - starts >= _GUTTER) * (abs(starts - change) <= _GUTTER)
    return int(starts[lengths.argmax()]) if lengths.any() else change


def _change_of_pattern(strip: np.ndarray, count: int) -> int:
    """How many of `count` doubtful lines have patterns more like those of the inside than of the outside."""
    grey = strip.mean(2)
    patterns = (grey[:, 4:] // 64).astype(int)
    inwards = grey[np.maximum(np.arange(len(grey)) - 1, 0)]
    for other in (grey[:, 3:-1], grey[:, 2:-2], grey[:, :-4], inwards[:, 4:], inwards[:, 3:-1]):
        # Whether a pixel is the same as one near it, a little off, or far off.
        patterns = 3 * patterns + np.digitize(abs(grey[:, 4:] - other), (0.1, 24))
    inside, doubtful, outside = np.split(patterns, [_INSIDE, _INSIDE + count])
    if not doubtful.size:
        return 2 * CELL
    counts = [np.bincount(part.ravel(), minlength=4 * 3**5) + 0.5 for part in (inside, outside)]
    evidence = np.log(counts[0] / counts[0].sum() / (counts[1] / counts[1].sum()))[doubtful].mean(1)
    totals = np.cumsum([0, *evidence])
    return int(np.flatnonzero(totals >= totals.max() - _LENIENCE)[-1])
