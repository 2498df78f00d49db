"""Polygons on a page. Points are `(x, y)` at the corners of pixels, and a pixel is in if its centre is."""

import dataclasses
import math

import cv2
import numpy as np

from saldl_tf.runtime.tiling import Window

Polygon = tuple[tuple[float, float], ...]


@dataclasses.dataclass(frozen=True)
class Shape:
    """What lies within `outline`, and in none of the `holes`."""

    outline: Polygon
    holes: tuple[Polygon, ...] = ()

    @classmethod
    def of_window(cls, window: Window) -> Shape:
        (top, bottom), (left, right) = ((span.start, span.stop) for span in window)
        return cls(((left, top), (right, top), (right, bottom), (left, bottom)))

    def box(self, height: int, width: int) -> Window:
        """The smallest window of a page that holds it. That is empty if it lies off the page."""
        columns, rows = (
            slice(*(min(max(math.ceil(end(values) - 0.5), 0), length) for end in (min, max)))
            for values, length in zip(zip(*self.outline, strict=True), (width, height), strict=True)
        )
        return rows, columns

    def area(self) -> float:
        outer, *holes = (cv2.contourArea(np.array(p, np.float32)) for p in (self.outline, *self.holes))
        return outer - sum(holes)

    def mask(self, window: Window) -> np.ndarray:
        """`[h, w]` bool. A pixel's value does not depend on the window."""
        inside = _filled((self.outline,), window)
        return inside & ~_filled(self.holes, window) if self.holes else inside


def trace(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> list[Shape]:
    """The shapes that the true cells of a grid make. `rows` and `columns` are its lines, in pixels."""
    # Contours run through the centres of pixels. With four pixels to a cell, each stands for one corner.
    doubled = cells.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)

    def polygon(contour: np.ndarray) -> Polygon:
        across, down = (contour[:, 0].T + 1) // 2
        return _corners(np.column_stack([columns[across], rows[down]]))

    parents = tree[0, :, 3] if len(contours) else np.zeros(0)
    return [
        Shape(polygon(contours[index]), tuple(polygon(contours[n]) for n in np.flatnonzero(parents == index)))
        for index in np.flatnonzero(parents < 0)
    ]


def _corners(points: np.ndarray) -> Polygon:
    return tuple(map(tuple, points[(points != np.roll(points, 1, 0)).any(1)].tolist()))


def _filled(polygons: tuple[Polygon, ...], window: Window) -> np.ndarray:
    """The nonzero rule: the sides to the left of a pixel's centre, up less down, do not cancel."""
    (top, bottom), (left, right) = ((span.start, span.stop) for span in window)
    rings = [np.array(polygon, float) for polygon in polygons]
    (x0, y0), (x1, y1) = np.vstack(rings).T, np.vstack([np.roll(ring, -1, 0) for ring in rings]).T
    first, last = (
        np.ceil(end(y0, y1) - 0.5).clip(top, bottom).astype(int) for end in (np.minimum, np.maximum)
    )
    counts = last - first
    side = np.repeat(np.arange(len(counts)), counts)
    row = np.arange(len(side)) - np.repeat(counts.cumsum() - counts - first, counts)
    x = x0[side] + (row + 0.5 - y0[side]) * (x1 - x0)[side] / (y1 - y0)[side]
    column = np.ceil(x - 0.5).clip(left, right).astype(int)
    # Only the columns where something starts or stops are summed.
    stops, place = np.unique(np.append(column, [left, right]), return_inverse=True)
    turns = np.zeros((bottom - top, len(stops)), np.int32)
    np.add.at(turns, (row - top, place[:-2]), np.sign(y1 - y0)[side].astype(np.int32))
    return (turns.cumsum(1, np.int32)[:, :-1] != 0).repeat(np.diff(stops), 1)
