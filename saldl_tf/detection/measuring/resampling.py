"""An enlargement by any factor and filter, and its inverse by least squares.

Along each axis `pixels = A dots`, where `A` holds the filter's weights.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from saldl_tf.detection.measuring.plain_form import LARGEST_SCALE

Filter = Literal["nearest", "linear", "cubic", "lanczos"]

_FILTERS = {
    "nearest": lambda x: x < 0.5,
    "linear": lambda x: (1 - x).clip(0),
    "cubic": lambda x: np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2 * (x < 2)),
    "lanczos": lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3),
}
_RIDGE = 1e-3
_UNCLIPPING_ROUNDS = 3


class Axis(Struct, frozen=True, forbid_unknown_fields=True):
    """Dots are `scale` pixels apart, and one begins at `offset`, counted from the edge of the page."""

    scale: Annotated[float, Meta(ge=1, le=LARGEST_SCALE)] = 1
    offset: Annotated[float, Meta(ge=0, le=LARGEST_SCALE)] = 0
    filter: Filter = "nearest"

    def dots(self, pixels: slice) -> range:
        """Those that lie under a span of the page's pixels."""
        first, last = (
            math.floor((end - self.offset) / self.scale) for end in (pixels.start + 0.5, pixels.stop - 0.5)
        )
        return range(first, last + 1)

    def weights(self, pixels: slice, how: Filter | None = None) -> np.ndarray:
        """`[pixels, dots]` float32, for its own filter or another."""
        places = (np.r_[pixels] + 0.5 - self.offset) / self.scale - 0.5
        gaps = abs(places[:, None] + 1e-6 - np.array(self.dots(pixels)))
        gaps[[0, -1], [0, -1]] = gaps[[0, -1], [0, -1]].clip(0, 0.499)
        weights, near = np.zeros(gaps.shape, np.float32), gaps < 3
        weights[near] = _FILTERS[how or self.filter](gaps[near])
        return weights / weights.sum(1, keepdims=True)

    def inverse(self, pixels: slice) -> np.ndarray:
        """`[dots, pixels]`. A dot that no pixel shows is made like its neighbours."""
        weights = self.weights(pixels)
        if self.filter == "nearest":  # Tools differ over a pixel that lies on the edge between two dots.
            within = (np.r_[pixels] + 0.5 - self.offset) % self.scale
            weights[abs(within - self.scale / 2) > max(0.5, self.scale / 2 - 0.3)] *= 0.01
        neighbours = np.eye(count := weights.shape[1], k=1) + np.eye(count, k=-1)
        normal = weights.T @ self.weights(pixels) + _RIDGE * (np.diag(neighbours.sum(0)) - neighbours)
        return np.linalg.solve(normal, weights.T).astype(np.float32)


@dataclasses.dataclass
class Recovered:
    """The `[h, w, C]` float32 levels of the dots under a window, and each axis with its span of the page."""

    levels: np.ndarray
    spans: list[tuple[Axis, slice]]

    @property
    def pixels(self) -> np.ndarray:
        return np.ascontiguousarray(self.levels.clip(0, 255).round(), np.uint8)

    def enlarge(self, picture: np.ndarray, how: Filter | None = None) -> np.ndarray:
        """From the size of the dots to that of the window, as they were or with another filter."""
        return _apply([axis.weights(span, how) for axis, span in self.spans], picture)


def _apply(matrices: list[np.ndarray], picture: np.ndarray) -> np.ndarray:
    """Multiplies `[H, W, C]` by one matrix down and one across."""
    planes = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32)
    return (matrices[0] @ planes @ matrices[1].T).transpose(1, 2, 0)


def recover_dots(pixels: np.ndarray, corner: Sequence[int], axes: Sequence[Axis]) -> Recovered:
    """From `[H, W, C]` uint8 that begin at a row and a column of the page.

    A sharp filter overshoots, and that was clipped. So black and white pixels may be whatever the dots imply.
    """
    spans = [slice(at, at + length) for at, length in zip(corner, pixels.shape, strict=False)]
    inverses = [axis.inverse(span) for axis, span in zip(axes, spans, strict=True)]
    found = Recovered(_apply(inverses, pixels), list(zip(axes, spans, strict=True)))
    for _ in range(_UNCLIPPING_ROUNDS * any(axis.filter in ("cubic", "lanczos") for axis in axes)):
        implied = found.enlarge(found.levels)
        found.levels = _apply(inverses, np.where(implied.clip(0, 255) == pixels, implied, pixels))
    return found
