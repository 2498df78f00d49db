"""A page's result, made a tile at a time and kept while its plan stands."""

import dataclasses
import functools
import os
import threading
from collections.abc import Hashable

import cachetools
import imagecodecs
import numpy as np

from saldl_tf.files.samples import convert
from saldl_tf.restoring.pages import Settings
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.rendering import Renderer
from saldl_tf.runtime.model import Model, Planes
from saldl_tf.runtime.tiling import Window, Workers, overlap, relative, window_of

_REMEMBERED_BYTES = 200_000_000

Part = tuple[int, int, int, int]
"""Left, top, right and bottom of one of the renderer's tiles."""


class NetworkMemory:
    """What the networks gave for each input. Most edits leave those inputs as they were."""

    def __init__(self) -> None:
        outputs: cachetools.LRUCache[Hashable, list[np.ndarray]] = cachetools.LRUCache(
            _REMEMBERED_BYTES, lambda planes: sum(plane.nbytes for plane in planes)
        )
        self._run = cachetools.cached(outputs, _key, condition=threading.Condition())(_run)

    def run(self, model: Model, planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        planes = {name: np.ascontiguousarray(plane) for name, plane in planes.items()}
        return [output.copy() for output in self._run(model, planes, outputs)]


def _run(model: Model, planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
    return model.run(planes, outputs)


def _key(model: Model, planes: Planes, outputs: tuple[str, ...]) -> Hashable:
    return (
        model.run,
        outputs,
        *((p.shape, imagecodecs.deflate_crc32(p.data.cast("B"))) for p in planes.values()),
    )


@dataclasses.dataclass(frozen=True)
class _Remembering(Settings):
    memory: NetworkMemory = dataclasses.field(kw_only=True)

    def load(self, name: str | os.PathLike[str]) -> Model:
        model = super().load(name)
        return dataclasses.replace(model, run=functools.partial(self.memory.run, model))


class Preview:
    """Of `[H, W, C]` pixels under one plan, in 8 bits. Its methods may be called from any thread."""

    def __init__(self, pixels: np.ndarray, plan: Plan, memory: NetworkMemory, workers: Workers) -> None:
        self.plan, self.shape, self._pixels, self._workers = plan, pixels.shape, pixels, workers
        self._renderer = Renderer(pixels, plan, _Remembering(memory=memory, floats=pixels.dtype != np.uint8))
        self._preparing = threading.Lock()
        self.done: dict[Part, np.ndarray] = {}

    def parts(self, window: Window) -> list[Part]:
        """Those that must be done before `crop` can give the window."""
        with self._preparing:
            found = self._renderer.parts(window, self._workers)
        return list(dict.fromkeys((x.start, y.start, x.stop, y.stop) for y, x in found))

    def render(self, part: Part) -> None:
        self.parts(window := window_of(part, self.shape))  # Prepares each region only once.
        self.done[part] = self._renderer.render(window, np.uint8, self._workers)

    def crop(self, window: Window) -> np.ndarray:
        out = convert(self._pixels[window], np.uint8).copy()
        for part in self.parts(window):
            if shared := overlap(own := window_of(part, self.shape), window):
                out[relative(shared, window)] = self.done[part][relative(shared, own)]
        return out
