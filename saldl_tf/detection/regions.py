"""Finds the regions of a page: cells become areas, areas become outlines, and each is measured."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from saldl_tf.detection import areas
from saldl_tf.detection.areas import Area
from saldl_tf.detection.cell_map import CellMap, map_cells
from saldl_tf.detection.continuation import enlarged_matrix_cells, matrix_cells, palette_cells
from saldl_tf.detection.edges import outlines
from saldl_tf.detection.halftones import Dither, Enlarged, Halftone, Other, Palette, Print
from saldl_tf.detection.kinds import PALETTE, PRINT
from saldl_tf.detection.measuring.measure import is_the_same, measure
from saldl_tf.detection.measuring.plain_form import Grid, find_grid
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.screens import find_screens
from saldl_tf.detection.outlines import Polygon, Shape
from saldl_tf.detection.ruling import ruled_cells
from saldl_tf.detection.strength import BAR, strengths
from saldl_tf.runtime.tiling import Workers

SMALLEST_SIDE = 16
"""A picture with fewer pixels either way cannot hold a halftone."""

FEATHER = 6
"""A scan's result fades into the page over so many pixels, which its outline has to spare."""

_LARGEST_SEEN_SCALE = 4  # The detector knows dots that are enlarged up to this much.
_MOST_CONTINUED = 4
_BOX_SHARE = 0.85
_LEAST_SHARE_OF_FRAMES = 1 / 3
# P(halftone) = 1 / (1 + exp(-slope * (strength - middle))); `tools/score_detection.py` fits them.
_SLOPE, _MIDDLE = 2.45, 2.09


@dataclasses.dataclass(frozen=True)
class Region:
    """One halftoned part of a page. See `outlines` for the points."""

    outline: Polygon
    halftone: Halftone
    holes: tuple[Polygon, ...] = ()

    @property
    def shape(self) -> Shape:
        return Shape(self.outline, self.holes)


def find_regions(frames: Sequence[np.ndarray], workers: Workers) -> tuple[list[Region], float]:
    """The regions of a page, largest first, and the chance that it has any.

    Args:
        frames: the page as `[H, W, C]` uint8, or several frames of an animation, which is judged as a whole.
    """
    if min(frames[0].shape[:2]) < SMALLEST_SIDE:
        return [], 0.0
    grids = {find_grid(frame) for frame in frames}
    grid = next(iter(grids)) if len(grids) == 1 else Grid()
    grid = grid if max(grid.scale) > _LARGEST_SEEN_SCALE else Grid()
    maps = [map_cells(grid.shrink(frame), workers) for frame in frames]
    each = [strengths(cells) for cells in maps]
    peaks = [strength.max() for strength in each]
    typical = float(np.quantile(peaks, 1 - _LEAST_SHARE_OF_FRAMES, method="higher"))
    chance = 1 / (1 + math.exp(-_SLOPE * (typical - _MIDDLE)))
    if typical <= BAR:
        return [], chance
    fullest = int(np.argmax([np.count_nonzero(cells.evidence > 0) for cells in maps]))
    cells = CellMap.overlaid(maps) if len(maps) > 1 else maps[0]
    found = areas.find_areas(cells, strengths(cells) if len(maps) > 1 else each[0])
    return _Survey(frames[fullest], grid, cells, found, workers).with_its_ruling().regions(), chance


def measure_shape(pixels: np.ndarray, shape: Shape, workers: Workers) -> Halftone:
    """The halftone in a part of `[H, W, C]` uint8 that the user says has one."""
    cells = map_cells(pixels[shape.box(*pixels.shape[:2])], workers)
    weights = 1 / (1 + np.exp(-cells.evidence))
    return measure(pixels, shape, np.tensordot(weights / weights.sum(), cells.looks / 255, 2))


@dataclasses.dataclass(frozen=True)
class _Survey:
    """`cells` are those of the page with the enlargement `grid` undone."""

    pixels: np.ndarray
    grid: Grid
    cells: CellMap
    found: list[Area]
    workers: Workers

    @functools.cached_property
    def _small(self) -> np.ndarray:
        return self.grid.shrink(self.pixels)

    @functools.cached_property
    def _seeds(self) -> np.ndarray:
        return areas.seeds(self.cells)

    def with_its_ruling(self) -> _Survey:
        """With evidence for the doubtful cells that have the ruling of the page's largest print."""
        cells, printed = self.cells, (area for area in self.found if areas.is_printed(area, self.cells))
        if not (area := next(printed, None)) or not (asked := areas.undecided(cells)).any():
            return self
        shapes = outlines(area, self._small, cells, 0)
        if not shapes or not (screens := find_screens(Sample.of(self._small, max(shapes, key=Shape.area)))):
            return self
        if not (ruled := ruled_cells(self._small, asked, screens[0].period)).any():
            return self
        cells = areas.with_more(area, ruled, cells)
        return dataclasses.replace(self, cells=cells, found=areas.find_areas(cells, strengths(cells)))

    def regions(self) -> list[Region]:
        cells = self.cells
        found = [part for area in self.found for part in self._between_gutters(area)]
        found = areas.with_fragments(
            [p for parts in self.workers.map(self._parts, found) for p in parts], cells
        )
        found = found if areas.fills_the_page(found, cells) else self._continued(found)
        if areas.fills_the_page(found, cells):
            found = [areas.united([*found, areas.marked(cells)])]
        measured = [r for regions in self.workers.map(self._regions, found) for r in regions]
        return _with_borrowed_screens(sorted(measured, key=lambda region: -region.shape.area()))

    def _between_gutters(self, area: Area, period: int = 0) -> list[Area]:
        """Each part must show a halftone by itself: grey type beside a picture has its matrix too."""
        parts = areas.split_at_gutters(area, self._small, period)
        return [part for part in parts if self._seeds[part.box][part.mask].any()]

    def _continued(self, found: list[Area]) -> list[Area]:
        """The largest dithers, each as far as its own pixels go on."""
        left = list(found)
        done: list[Area] = []
        while left and len(done) < _MOST_CONTINUED:
            area = left.pop(0)
            halftone = Other() if areas.is_printed(area, self.cells) else self._glance(area)
            period = round(_matrix_side(halftone) * getattr(halftone, "scale", (1,))[0]) // self.grid.scale[0]
            if (through := self._same_cells(halftone, period)) is not None:
                wider, rest = areas.continued(area, left, through & ~self._taken(done), self.cells)
                if wider.mask.sum() > area.mask.sum() and not isinstance(self._glance(wider), Other | Print):
                    done += self._between_gutters(wider, period)
                    left = rest
                    continue
            done.append(area)
        return areas.with_fragments(done + left, self.cells)

    def _same_cells(self, halftone: Halftone, period: int) -> np.ndarray | None:
        if isinstance(halftone, Palette):
            return palette_cells(self._small, self.cells)
        if period < 2:
            return None
        if isinstance(halftone, Enlarged):
            return enlarged_matrix_cells(self.pixels, self.cells, halftone, _matrix_side(halftone))
        return matrix_cells(self._small, period)

    def _taken(self, done: list[Area]) -> np.ndarray:
        taken = np.zeros(self.cells.evidence.shape, bool)
        for area in done:
            taken[area.box] |= area.mask
        return taken

    def _glance(self, area: Area) -> Halftone:
        return self._measure(area, self._shapes(area, 0))

    def _parts(self, area: Area) -> list[Area]:
        """Parts that look different stay apart only if they also measure so."""
        if len(parts := areas.split_by_look(area, self.cells)) == 1:
            return parts
        groups: list[tuple[Halftone, list[Area]]] = []
        for part in parts:
            halftone = self._glance(part)
            # Dithered pictures that touch are boxes. A patch of another shape is a flat tone in one.
            patch = isinstance(halftone, Dither | Palette | Enlarged) and part.mask.mean() < _BOX_SHARE
            if (
                group := next((g for known, g in groups if patch or is_the_same(known, halftone)), None)
            ) is None:
                groups.append((halftone, [part]))
            else:
                group.append(part)
        return [areas.united(group) for _, group in groups]

    def _regions(self, area: Area) -> list[Region]:
        whole = areas.completed(area, self.cells)
        shapes = self._shapes(whole, 0)
        halftone = self._measure(area, shapes)
        if is_feathered(halftone):
            shapes = self._shapes(whole, FEATHER)
        return [Region(shape.outline, halftone, shape.holes) for shape in shapes]

    def _shapes(self, area: Area, margin: int) -> list[Shape]:
        return [self._enlarged(shape) for shape in outlines(area, self._small, self.cells, margin)]

    def _enlarged(self, shape: Shape) -> Shape:
        scale, cut = (np.array(pair[::-1]) for pair in (self.grid.scale, self.grid.cut))
        outline, *holes = (
            tuple(map(tuple, (np.array(points) * scale - cut).clip(0, self.pixels.shape[1::-1]).tolist()))
            for points in (shape.outline, *shape.holes)
        )
        return Shape(outline, tuple(holes))

    def _measure(self, area: Area, shapes: list[Shape]) -> Halftone:
        if not shapes:
            return Other()
        return measure(self.pixels, max(shapes, key=Shape.area), area.looks(self.cells))


def _matrix_side(halftone: Halftone) -> int:
    """In dots, or 0 if it has no matrix."""
    dots = halftone.dots if isinstance(halftone, Enlarged) else halftone
    return dots.period or 0 if isinstance(dots, Dither) else 0


def is_feathered(halftone: Halftone) -> bool:
    """Scans are, since their paper is smoothed too. Dots of exact colours end where the picture does."""
    return isinstance(halftone, Other | Enlarged) or (isinstance(halftone, Print) and not halftone.colours)


def _with_borrowed_screens(regions: list[Region]) -> list[Region]:
    """A page is printed with one set of screens, so a print too small or faint to measure has those.

    A faint screen in a busy picture can look like a resized palette, which a printed page does not have.
    """
    scans = (r.halftone for r in regions if isinstance(r.halftone, Print) and not r.halftone.colours)
    if not (lender := next(scans, None)):
        return regions
    return [
        dataclasses.replace(region, halftone=lender)
        if isinstance(region.halftone, Other) and region.halftone.family in (PRINT, PALETTE)
        else region
        for region in regions
    ]
