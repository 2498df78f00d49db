"""Groups the detector's cells into areas, each of which holds one halftone.

The levels were chosen on the validation files that `docs/detection.md` lists. Evidence is in log odds.
"""

import dataclasses
import functools

import cv2
import numpy as np

from saldl_tf.detection.cell_map import CellMap
from saldl_tf.detection.looks import CELL, FIRST_PRINT, PALETTE_LOOK
from saldl_tf.detection.strength import BAR, square_mean, strength_alone
from saldl_tf.runtime.tiling import Window

_BEYOND_DOUBT, _LOWERED_BAR = 4.0, 1.0  # With one such print on the page, what others like it need.
_SEED_SIDE = 5  # The lowered bar is for the mean of so small a square, to which no neighbour adds.
_DOUBTFUL, _SURELY_CLEAN, _MEASURED = -2, -4, 1.5
_CLEAN_SHARE = 0.1  # Of the marks in a gap. With fewer that are surely clean, it is more of the picture.
_REACH = 3  # In cells, into doubtful ones.
_FLAT, _MARKED = 3, 40  # A cell's spread in levels: at most on blank paper, and at least where there is ink.
_OWN_SIDE = 7  # In cells, the least of a picture that is told from its neighbour.
_ALIKE, _TYPICAL = 0.2, 0.75  # The likeness under which looks differ, and that at which they are of one kind.
_GUTTER, _NARROWEST = 6, 64  # In pixels: the least gap between pictures, and from gap to gap.
_LINES_AT_ONCE = 512


@dataclasses.dataclass(frozen=True)
class Area:
    """Some cells of a page: `mask` is bool, and covers `box`."""

    box: Window
    mask: np.ndarray

    def within(self, box: Window) -> np.ndarray:
        """The mask over a larger box."""
        pads = [
            (own.start - span.start, span.stop - own.stop) for own, span in zip(self.box, box, strict=True)
        ]
        return np.pad(self.mask, pads)

    def looks(self, cells: CellMap) -> np.ndarray:
        """The mean chance of each look, where a halftone shows."""
        likely = self.mask & (cells.evidence[self.box] > 0)
        return cells.looks[self.box][likely if likely.any() else self.mask].mean(0) / 255


def seeds(cells: CellMap) -> np.ndarray:
    """The cells of which every area must have one. A dotted rule has none: most around it is blank."""
    dotted = square_mean((cells.spread > 0).astype(np.float32), _SEED_SIDE) > 0.5
    return dotted & (cells.evidence > 0) & (square_mean(cells.evidence, _SEED_SIDE) > _LOWERED_BAR)


def find_areas(cells: CellMap, strength: np.ndarray) -> list[Area]:
    """Those that hold a halftone, largest first."""
    likely = cells.evidence > 0
    cores = seeds(cells)

    def scored(mask: np.ndarray) -> list[tuple[Area, float, bool]]:
        seeded = _components(mask, cores)
        return [(a, strength[a.box][a.mask].max(), is_printed(a, cells)) for a in seeded]

    found = scored(likely)
    # Only prints vouch for each other: the middle of a code looks somewhat like a dither.
    sure = [255 * area.looks(cells) for area, score, printed in found if printed and score > _BEYOND_DOUBT]
    # A screen or a palette's dither fades in and out with the tone, so wide doubtful stretches are its own.
    if any(score > BAR and (printed or _is_paletted(area, cells)) for area, score, printed in found):
        doubtful = cv2.erode((cells.evidence > _DOUBTFUL).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        found = scored(likely | (doubtful & (cells.spread > 0)))

    def is_vouched_for(area: Area) -> bool:
        return bool(sure) and _likeness(np.array(sure), 255 * area.looks(cells)).max() > _ALIKE

    def counts(area: Area, score: float, printed: bool) -> bool:
        if printed:
            return score > BAR or is_vouched_for(area)
        return score > BAR and (_is_paletted(area, cells) or strength_alone(area.box, area.mask, cells) > BAR)

    return _by_size([scoring[0] for scoring in found if counts(*scoring)])


def undecided(cells: CellMap) -> np.ndarray:
    """The marked cells that are neither surely clean nor enough for a seed."""
    return (cells.evidence > _SURELY_CLEAN) & (cells.evidence < _MEASURED) & (cells.spread > _FLAT)


def with_more(area: Area, measured: np.ndarray, cells: CellMap) -> CellMap:
    """The map once some cells were `measured` to be like an area."""
    evidence, looks = np.where(measured, np.float32(_MEASURED), cells.evidence), cells.looks.copy()
    looks[measured] = (255 * area.looks(cells)).astype(np.uint8)
    return dataclasses.replace(cells, evidence=evidence, looks=looks)


def is_printed(area: Area, cells: CellMap) -> bool:
    return bool(area.looks(cells)[FIRST_PRINT:].sum() > 0.5)


def _is_paletted(area: Area, cells: CellMap) -> bool:
    return bool(area.looks(cells)[PALETTE_LOOK] > 0.5)


def split_at_gutters(area: Area, pixels: np.ndarray, period: int = 0) -> list[Area]:
    """The parts of an area between which blank lines of `[H, W, C]` uint8 run from side to side."""
    crop = pixels[tuple(slice(CELL * span.start, CELL * span.stop) for span in area.box)]
    for axis in (0, 1):
        starts, stops = runs(_blank_lines(crop.swapaxes(0, axis)))
        wide = (stops - starts >= max(_GUTTER, period)) & (starts > 0) & (stops < crop.shape[axis])
        # A coarse screen leaves blank lines too, but at every period.
        if not 0 < wide.sum() <= crop.shape[axis] / _NARROWEST:
            continue
        middle = round((starts + stops)[np.argmax(wide * (stops - starts))] / 2 / CELL)
        before = np.indices(area.mask.shape, sparse=True)[axis] < middle
        if (area.mask & before).any() and (area.mask & ~before).any():
            parts = (_tight(area.box, area.mask & side) for side in (before, ~before))
            return [piece for part in parts for piece in split_at_gutters(part, pixels, period)]
    return [area]


def _blank_lines(lines: np.ndarray) -> np.ndarray:
    """Which rows of `[H, W, C]` have one colour. Each look, closer than the last, rules most out."""
    blank = np.ones(len(lines), bool)
    for step in (127, 7, 1):
        for first in range(0, len(lines), _LINES_AT_ONCE):
            rows = first + np.flatnonzero(blank[first : first + _LINES_AT_ONCE])
            blank[rows] = (lines[rows, ::step] == lines[rows, :1]).all((1, 2))
    return blank


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true values starts, and where it stops."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return changes[::2], changes[1::2]


def split_by_look(area: Area, cells: CellMap) -> list[Area]:
    """The parts of an area that surely look different, as two pictures do that touch."""
    looks, side = cells.looks[area.box], (_OWN_SIDE,) * 2
    inner = (
        cv2.erode(area.mask.view(np.uint8), np.ones(side), borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0
    )
    if not inner.any():
        return [area]
    # Each next kind is the square that is least like the kinds so far.
    means = cv2.blur(looks, side)
    squares = means[inner]
    kinds = [squares[_likeness(squares, squares.mean(0)).argmin()]]
    while (nearest := np.max([_likeness(squares, kind) for kind in kinds], 0)).min() < _ALIKE:
        kinds.append(squares[nearest.argmin()])
    if len(kinds) < 2:
        return [area]
    near, wide = (np.array([_likeness(m, kind) for kind in kinds]) for m in (cv2.blur(looks, (3, 3)), means))
    best, cores = near.argmax(0), np.zeros(inner.shape, np.int32)
    masks = (((best == n) & area.mask, inner & (wide[n] > _TYPICAL)) for n in range(len(kinds)))
    for number, part in enumerate((part for mask, seeds in masks for part in _components(mask, seeds)), 1):
        cores[part.box][part.mask] = number
    if cores.max() < 2:
        return [area]
    # What belongs to no part goes to the nearest.
    _, nearest = cv2.distanceTransformWithLabels(
        (cores == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    owner = cores[cores > 0][nearest - 1]
    return _by_size([_tight(area.box, (owner == number) & area.mask) for number in np.unique(owner)])


def united(areas: list[Area]) -> Area:
    rows, columns = (
        slice(min(area.box[axis].start for area in areas), max(area.box[axis].stop for area in areas))
        for axis in (0, 1)
    )
    return Area((rows, columns), np.any([area.within((rows, columns)) for area in areas], 0))


def with_fragments(areas: list[Area], cells: CellMap) -> list[Area]:
    """Solids break a picture up, so each area joins a larger one around it, unless it stands out."""
    groups: list[list[Area]] = []
    for area in _by_size(areas):
        hosts = (g for g in groups if _overlap(area, g[0]) > 0.5 and not _stands_out(area, g[0], cells))
        if (group := next(hosts, None)) is None:
            groups.append([area])
        else:
            group.append(area)
    return [united(group) for group in groups]


def continued(area: Area, others: list[Area], through: np.ndarray, cells: CellMap) -> tuple[Area, list[Area]]:
    """An area with all that it reaches `through` some cells of the page, and the others that are left."""
    mask, own = through.copy(), np.zeros_like(through)
    for other in others:
        mask[other.box][other.mask] = not _stands_out(other, area, cells)
    mask[area.box][area.mask] = own[area.box][area.mask] = True
    reached = united(_components(mask, own))
    own[reached.box] = reached.mask
    return reached, [other for other in others if not own[other.box][other.mask].all()]


def fills_the_page(areas: list[Area], cells: CellMap) -> bool:
    """Whether the page is one picture: the first area is most of it, and nothing else is surely there.

    A palette's dither shows only in the smooth parts of its picture, so its areas may be small and many.
    """
    sizes = [area.mask.size for area in areas]
    most = bool(areas) and 2 * sizes[0] >= cells.evidence.size and sum(sizes[1:]) <= sizes[0] / 8
    if not (most or (areas and _is_paletted(areas[0], cells))):
        return False
    content = (cells.evidence < _SURELY_CLEAN) & (cells.spread > _FLAT)
    return int(content.sum()) < 2 and not any(_stands_out(area, areas[0], cells) for area in areas[1:])


def marked(cells: CellMap) -> Area:
    """The box around all that is not blank."""
    box = _tight((slice(0, None), slice(0, None)), cells.spread > 0)
    return Area(box.box, np.ones_like(box.mask))


def completed(area: Area, cells: CellMap) -> Area:
    """With the doubtful cells beside it, and with each gap in its box that holds nothing to keep."""
    evidence, spread, mask = cells.evidence[area.box], cells.spread[area.box], area.mask.astype(np.uint8)
    for _ in range(_REACH):
        mask |= cv2.dilate(mask, None) & (evidence > _DOUBTFUL)
    count, gaps = cv2.connectedComponents(1 - mask, connectivity=4)
    enclosed = np.ones(count, bool)
    enclosed[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = False
    # The paper's grain may go within a picture. Around one it must stay, or a box would show.
    content = (evidence < _SURELY_CLEAN) & (spread > np.where(enclosed[gaps], _MARKED, _FLAT))
    sure, marks = (np.bincount(gaps[own], minlength=count) for own in (content, spread > _FLAT))
    empty = sure < np.maximum(2, _CLEAN_SHARE * marks * ~enclosed)
    return Area(area.box, empty[gaps] | (mask > 0))


def _stands_out(area: Area, host: Area, cells: CellMap) -> bool:
    likeness = float(_likeness(255 * area.looks(cells), 255 * host.looks(cells)))
    return int(area.mask.sum()) > _OWN_SIDE**2 and likeness < _ALIKE


def _likeness(looks: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The share that chances in 255ths have in common, along the last axis."""
    # A look at a time, since a page may have millions of cells.
    common = (np.minimum(looks[..., n], share, dtype=np.float32) for n, share in enumerate(other))
    return functools.reduce(np.add, common) / 255


def _components(mask: np.ndarray, seeds: np.ndarray) -> list[Area]:
    """The connected parts that hold a seed."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    areas = []
    for label in np.unique(labels[seeds & mask]):
        left, top, width, height = stats[label, :4].tolist()
        box = slice(top, top + height), slice(left, left + width)
        areas.append(Area(box, labels[box] == label))
    return areas


def _tight(box: Window, mask: np.ndarray) -> Area:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    y, x = box[0].start + top, box[1].start + left
    return Area((slice(y, y + height), slice(x, x + width)), mask[top : top + height, left : left + width])


def _overlap(area: Area, other: Area) -> float:
    """The share of the first one's box that is in the second one's."""
    down, across = (
        max(0, min(a.stop, b.stop) - max(a.start, b.start)) for a, b in zip(area.box, other.box, strict=True)
    )
    return down * across / area.mask.size


def _by_size(areas: list[Area]) -> list[Area]:
    return sorted(areas, key=lambda area: -np.count_nonzero(area.mask))
