"""Carries out a plan. It decides nothing, so any window equals that crop of the whole result."""

import dataclasses
import threading
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import DTypeLike

from saldl_tf.detection.halftones import Keep, Stored
from saldl_tf.detection.regions import FEATHER, is_feathered
from saldl_tf.files.samples import convert
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.solids import solid_side, with_solids
from saldl_tf.restoring.treatments.table import treat
from saldl_tf.restoring.treatments.tiled import Crop, Step, Style, Treatment
from saldl_tf.runtime.tiling import Window, Workers, grown, overlap, relative, whole

_CONTEXT = 8

Progress = Callable[[float], object]
"""Is told the share of the work that is done, which rises to 1. Threads call it, one at a time."""


class Renderer:
    """One page under one plan. A region is prepared when it is first needed, and kept for later windows.

    Args:
        pixels: `[H, W, C]` of any type.
        plan: with every measurement made.
    """

    def __init__(self, pixels: np.ndarray, plan: Plan, style: Style) -> None:
        self._pixels, self._style = pixels, dataclasses.replace(style, smooth=style.smooth or plan.smooth)
        # Later regions lie over earlier ones, and what is kept lies over all.
        self._regions = sorted(plan.regions, key=lambda region: isinstance(region.halftone, Keep))
        # A model errs at the edge of what it sees, so a scan's is kept beyond where its result fades.
        self._boxes = [
            grown(region.shape.box(*pixels.shape[:2]), _CONTEXT * is_feathered(region.halftone), pixels.shape)
            for region in self._regions
        ]
        self._treatments: dict[int, Treatment] = {}

    @property
    def models(self) -> tuple[str, ...]:
        """The names of those that have run."""
        return tuple(dict.fromkeys(name for _, t in sorted(self._treatments.items()) for name in t.models))

    def render(
        self, window: Window, dtype: DTypeLike, workers: Workers, progress: Progress = lambda _: None
    ) -> np.ndarray:
        """A new `[h, w, C]` array. Outside the regions, it has the page's own pixels."""
        steps = self._steps(window, workers)
        out = convert(self._pixels[window], dtype)
        out = out.copy() if np.may_share_memory(out, self._pixels) else out
        lock, done = threading.Lock(), 0

        def work(job: tuple[int, Step, Window]) -> None:
            nonlocal done
            self._paste(*job, out[relative(job[2], window)])
            with lock:
                done += 1
                progress(done / len(steps))

        workers.map(work, steps)
        if not steps:
            progress(1.0)
        return out

    def parts(self, window: Window, workers: Workers) -> list[Window]:
        """The windows of the tiles that a window touches. Any piece of a tile costs as much as all of it."""
        return [self._on_page(index, step) for index, step, _ in self._steps(window, workers)]

    def _steps(self, window: Window, workers: Workers) -> list[tuple[int, Step, Window]]:
        seen = self._near(window)
        new = [index for index in seen if index not in self._treatments]
        self._treatments.update(zip(new, workers.map(self._treat, new), strict=True))
        return [
            (index, step, part)
            for index in seen
            for step in self._treatments[index].steps
            if (part := overlap(self._on_page(index, step), window))
        ]

    def _near(self, window: Window) -> list[int]:
        return [index for index, box in enumerate(self._boxes) if overlap(box, window)]

    def _on_page(self, index: int, step: Step) -> Window:
        rows, columns = (
            slice(box.start + span.start, box.start + span.stop)
            for box, span in zip(self._boxes[index], step.window, strict=True)
        )
        return rows, columns

    def _treat(self, index: int) -> Treatment:
        box = self._boxes[index]

        def mask() -> np.ndarray | None:
            return None if (own := self._own(index, box)).all() else own

        crop = Crop(self._pixels[box], (box[0].start, box[1].start), mask)
        return treat(crop, self._regions[index].halftone, self._style)

    def _own(self, index: int, window: Window) -> np.ndarray:
        """`[h, w]` bool: the pixels of a region over which no other lies."""
        own = self._regions[index].shape.mask(window)
        for later in self._near(window):
            if later > index and (part := overlap(self._boxes[later], window)):
                own[relative(part, window)] &= ~self._regions[later].shape.mask(part)
        return own

    def _paste(self, index: int, step: Step, part: Window, out: np.ndarray) -> None:
        """Writes a step's tones for `part` of the page into `out`. No two steps write the same sample."""
        window, halftone = self._on_page(index, step), self._regions[index].halftone
        if not (own := self._own(index, part)).any():
            return
        page, tones = self._pixels[..., step.channels], step.tones()
        if not isinstance(halftone, Stored):
            # The paper around a picture of exact dots is not one solid with its blank lines.
            seen = whole(page.shape) if is_feathered(halftone) else self._boxes[index]
            tones = with_solids(tones, page[seen], relative(window, seen), solid_side(halftone))
        tones = tones[relative(part, window)]
        if is_feathered(halftone) and (weight := self._feather(part)) is not None:
            stored = convert(page[part], np.float32)
            tones = stored + weight * (tones - stored)
        tones = convert(tones.clip(0, 1), out.dtype)
        np.copyto(out[..., step.channels], tones, where=True if own.all() else own[..., None])

    def _feather(self, window: Window) -> np.ndarray | None:
        """`[h, w, 1]` weights that rise from where pixels are copied; None if none are near."""
        around = grown(window, FEATHER, self._pixels.shape)
        restored = np.zeros(self._pixels[around].shape[:2], bool)
        for index in self._near(around):
            region, part = self._regions[index], overlap(self._boxes[index], around)
            assert part
            restored[relative(part, around)][region.shape.mask(part)] = not isinstance(region.halftone, Keep)
        if restored.all():
            return None
        distance = cv2.distanceTransform(restored.view(np.uint8), cv2.DIST_C, 3)[relative(window, around)]
        return np.minimum(distance / (FEATHER - 1), 1)[..., None]
