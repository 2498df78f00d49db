"""Keeps a GPU busy when it learns faster than examples can be made, by using each patch several times."""

import collections
import dataclasses
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Collection, Generator
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

from pipelines.schema import Patches
from saldl_tf.training.sampling import ImageSource, Sampler

_GROUPS_KEPT = 48  # 400 megapixels.

_sampler: Sampler


@dataclasses.dataclass(frozen=True)
class ReplaySource:
    """Processes draw groups of patches, and each batch is picked at random from the latest groups.

    Which those are depends on timing, so a run does not repeat exactly.
    """

    images: ImageSource
    processes: int

    def validation(self, limit: int) -> Patches:
        return self.images.validation(limit)

    def batches(
        self, planes: Collection[str], batch_size: int, seed: int, start: int, worker: int, workers: int
    ) -> Generator[Patches]:
        sampler, rng = self.images.train, np.random.default_rng([seed, start, worker])
        kept: collections.deque[Patches] = collections.deque(maxlen=_GROUPS_KEPT)
        # A forked child would inherit the framework's threads in whatever state they are.
        pool = ProcessPoolExecutor(self.processes, multiprocessing.get_context("spawn"), _set_up, (sampler,))
        orders = (pool.submit(_draw, set(planes), seed, start, worker, n) for n in itertools.count())
        try:
            coming = collections.deque(itertools.islice(orders, self.processes + 1))
            while True:
                if not kept or coming[0].done():
                    kept.append(coming.popleft().result())
                    coming.append(next(orders))
                group, rows = kept[rng.integers(len(kept))], rng.integers(sampler.group_size, size=batch_size)
                yield {name: plane[rows] for name, plane in group.items()}
        finally:
            pool.shutdown(cancel_futures=True)


def _set_up(sampler: Sampler) -> None:
    global _sampler
    _sampler = dataclasses.replace(sampler, threads=1)
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)  # The process that feeds the GPU comes first.


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _draw(planes: set[str], *seed: int) -> Patches:
    return {name: plane for name, plane in _sampler.group(*seed).items() if name in planes}
