"""Runs a model over a picture of any size, in overlapping tiles, on all cores."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from saldl_tf.runtime.cores import CORES
from saldl_tf.runtime.model import Model

Window = tuple[slice, slice]
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Tile:
    """Two windows on a picture.

    Attributes:
        read: the part of the picture that the model sees.
        write: the part that it decides.
    """

    read: Window
    write: Window

    def keep(self, cell: int = 1) -> Window:
        """Where `write` lies within a result that has one value for each `cell` x `cell` pixels."""
        (top, bottom), (left, right) = (
            ((write.start - read.start) // cell, -((read.start - write.stop) // cell))
            for read, write in zip(self.read, self.write, strict=True)
        )
        return slice(top, bottom), slice(left, right)


def tiles(height: int, width: int, model: Model) -> list[Tile]:
    """Equal tiles, the same on any machine. A few are made an even number, so that they can be shared."""
    halo, multiple = model.card.halo, model.card.multiple
    columns = -(-width // model.tile)
    rows = -(-height // model.tile)
    while rows * columns in (1, 3, 5, 7):
        if max(height / (rows + 1), width / (columns + 1)) < max(3 * halo, 64):
            break
        rows, columns = (rows + 1, columns) if height / rows >= width / columns else (rows, columns + 1)

    def spans(length: int, count: int) -> list[tuple[slice, slice]]:
        step = math.ceil(length / count / multiple) * multiple
        return [
            (
                slice(max(0, start - halo), min(length, start + step + halo)),
                slice(start, min(length, start + step)),
            )
            for start in range(0, length, step)
        ]

    return [Tile((y[0], x[0]), (y[1], x[1])) for y in spans(height, rows) for x in spans(width, columns)]


def for_each_tile(height: int, width: int, model: Model, work: Callable[[Tile], object]) -> None:
    """Calls `work` on the shared threads, and returns when all tiles are done."""
    in_parallel(work, tiles(height, width, model))


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return list(_threads().map(work, items))


def abandon_tiles() -> None:
    """Makes the pictures under way fail soon, as after Ctrl-C."""
    _threads().shutdown(wait=False, cancel_futures=True)


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, "saldl-tile")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)  # Threads do not survive a fork.
