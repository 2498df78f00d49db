"""The pixels of one region, apart from the page around them."""

import dataclasses
import math

import cv2
import numpy as np

from saldl_tf.detection.measuring.plain_form import Grid
from saldl_tf.detection.outlines import Shape
from saldl_tf.runtime.tiling import Window

_RIM, _STRAIGHT_RIM = 10, 6  # An outline lies up to this far outside its picture.
_STEP = 4


@dataclasses.dataclass(frozen=True)
class Sample:
    """A region's box.

    Attributes:
        pixels: `[h, w, C]` uint8. What is not surely the region's has one of its colours.
        corner: the row and column of the page at which the box begins.
        depth: for every fourth row and column, the half side of the largest square around it that is inside.
    """

    pixels: np.ndarray
    corner: tuple[int, int]
    depth: np.ndarray

    @classmethod
    def of(cls, page: np.ndarray, shape: Shape) -> Sample:
        rows, columns = outer = shape.box(*page.shape[:2])
        box = _trimmed(rows, len(page)), _trimmed(columns, page.shape[1])
        pixels, corner = page[box], (box[0].start, box[1].start)
        if shape.area() >= page[outer][..., 0].size:
            return cls.whole(pixels, corner)
        inside = shape.mask(box).view(np.uint8)
        if (sure := cv2.erode(inside, np.ones((2 * _RIM + 1,) * 2, np.uint8))).any():
            inside = sure
        depth = _depth(inside[::_STEP, ::_STEP])
        colour = pixels[tuple(_STEP * np.array(np.unravel_index(depth.argmax(), depth.shape)))]
        filled = cv2.copyTo(pixels, inside, np.tile(colour, (*inside.shape, 1)))
        return cls(filled.reshape(pixels.shape), corner, depth)

    @classmethod
    def whole(cls, pixels: np.ndarray, corner: tuple[int, int] = (0, 0)) -> Sample:
        """Of pixels that are all the region's."""
        return cls(pixels, corner, _depth(np.ones(pixels[::_STEP, ::_STEP].shape[:2], np.uint8)))

    def with_pixels(self, pixels: np.ndarray) -> Sample:
        return dataclasses.replace(self, pixels=pixels)

    def channel(self, index: int) -> Sample:
        return self.with_pixels(np.ascontiguousarray(self.pixels[..., index : index + 1]))

    def squares(self, side: int, stride: int) -> list[Window]:
        """Overlapping squares, or as near as fits, that lie inside, or else those that most nearly do."""
        tops, lefts = (
            np.linspace(0, spare, 1 + math.ceil(spare / stride)).astype(int)
            for spare in (max(0, length - side) for length in self.pixels.shape[:2])
        )
        height, width = (min(side, length) for length in self.pixels.shape[:2])
        depths = self.depth[np.ix_((tops + height // 2) // _STEP, (lefts + width // 2) // _STEP)]
        chosen = np.argwhere(depths >= 0.7 * min(side / 2, self.depth.max()))
        corners = [(int(tops[row]), int(lefts[column])) for row, column in chosen] or [self._around(side)]
        return [(slice(top, top + side), slice(left, left + side)) for top, left in corners]

    def core(self) -> np.ndarray:
        """The whole box if that is all inside, and otherwise the largest square that is."""
        return self.pixels[self.core_window()]

    def offset(self, grid: Grid) -> tuple[int, int]:
        """Where on the page the dots begin, from the grid that was found on the core."""
        down, across = (
            (corner + span.start - cut) % scale
            for corner, span, cut, scale in zip(
                self.corner, self.core_window(), grid.cut, grid.scale, strict=True
            )
        )
        return down, across

    def shrunk(self, scale: tuple[int, int], offset: tuple[int, int]) -> Sample:
        """With one pixel for each dot."""
        if scale == (1, 1):
            return self
        pixels = Grid.at(self.corner, scale, offset).shrink(self.pixels)
        size = pixels[::_STEP, ::_STEP].shape[1::-1]
        inside = cv2.resize((self.depth > 0).view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
        return Sample(pixels, (0, 0), _depth(inside))

    def core_window(self) -> Window:
        if self.depth.all():
            return slice(0, len(self.pixels)), slice(0, self.pixels.shape[1])
        side = max(_STEP, 2 * int(self.depth.max()) - 2 * _STEP)
        top, left = self._around(side)
        return slice(top, top + side), slice(left, left + side)

    def _around(self, side: int) -> tuple[int, int]:
        centre = _STEP * np.array(np.unravel_index(self.depth.argmax(), self.depth.shape))
        top, left = np.minimum(centre - side // 2, np.subtract(self.pixels.shape[:2], side)).clip(0).tolist()
        return top, left


def _trimmed(span: slice, length: int) -> slice:
    """Without the few lines at each end that may belong to a neighbour."""
    rim = min(_STRAIGHT_RIM, (span.stop - span.start) // 8)
    return slice(span.start + rim * (span.start > 0), span.stop - rim * (span.stop < length))


def _depth(inside: np.ndarray) -> np.ndarray:
    return _STEP * cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
