"""Makes the plans for the pages of a file."""

import dataclasses
import functools
from typing import Any

import numpy as np

from saldl_tf.detection.regions import find_regions
from saldl_tf.files.formats.format import Pictures
from saldl_tf.files.page import Page
from saldl_tf.files.reading import read_pages
from saldl_tf.files.samples import convert, is_neutral
from saldl_tf.restoring import edits
from saldl_tf.restoring.plan import Plan, picture_digest
from saldl_tf.restoring.transparency import fill_hidden, inverted, stencil_ink
from saldl_tf.runtime.tiling import Workers

LEAST_DRAWN_DPI = 40
"""An image that a PDF draws with larger pixels is a code or a diagram; its dots would never blend."""

_FRAMES, _FRAME_PIXELS = 12, 40_000_000  # The most of an animation that is looked at.


def visible(page: Page) -> np.ndarray:
    """The pixels to work on: hidden ones are filled, and grey stored as RGB is grey."""
    if page.alpha is not None and stencil_ink(page) is not None:
        return inverted(page.alpha)[..., None]
    pixels = fill_hidden(page.pixels, page.alpha)
    return np.ascontiguousarray(pixels[..., :1]) if is_neutral(pixels) else pixels


@dataclasses.dataclass(frozen=True)
class Planner:
    """Looks for halftones.

    Attributes:
        dpi: the resolution, in place of the one that the pages give.
        pictures: the file that the pages are from. An animation is judged as a whole.
    """

    dpi: float | None = None
    workers: Workers = dataclasses.field(default_factory=Workers)
    pictures: Pictures | None = None

    def identify(self, page: Page) -> Plan:
        return self.plan(page, convert(visible(page), np.uint8))

    def blank(self, page: Page, stored: np.ndarray) -> Plan:
        """A plan with no regions, for a page whose visible pixels are `stored` as uint8."""
        return Plan(
            stored.shape[1], len(stored), (), picture_digest(stored), page.metadata.resolution(self.dpi)
        )

    def plan(self, page: Page, stored: np.ndarray) -> Plan:
        plan = self.blank(page, stored)
        if self.pictures and self.pictures.animated:
            plan = edits.for_frame(dataclasses.replace(plan, **self._animation), stored)
        elif self.dpi or (page.metadata.drawn_dpi or LEAST_DRAWN_DPI) >= LEAST_DRAWN_DPI:
            plan = dataclasses.replace(plan, **self._found([stored]))
        return edits.completed(plan, stored, self.workers)

    @functools.cached_property
    def _animation(self) -> dict[str, Any]:
        assert self.pictures
        wanted = int(np.clip(_FRAME_PIXELS // self.pictures.pixels, 3, _FRAMES))
        frames: list[np.ndarray] = []
        for index, frame in enumerate(read_pages(self.pictures)):
            if index * wanted // self.pictures.count >= len(frames):
                frames.append(convert(visible(frame), np.uint8))
        channels = max(frame.shape[2] for frame in frames)
        return self._found([frame.repeat(channels // frame.shape[2], 2) for frame in frames])

    def _found(self, frames: list[np.ndarray]) -> dict[str, Any]:
        regions, chance = find_regions(frames, self.workers)
        return {
            "regions": tuple(regions),
            "confidence": round(min(chance if regions else 1 - chance, 0.999), 3),
        }
