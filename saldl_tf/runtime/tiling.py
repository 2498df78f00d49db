"""Runs a model over a picture of any size, in overlapping tiles, on all cores."""

import dataclasses
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, Executor
from numbers import Integral

from saldl_tf.errors import InputError
from saldl_tf.runtime.blas import one_blas_thread
from saldl_tf.runtime.cores import share
from saldl_tf.runtime.model import Model

Window = tuple[slice, slice]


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


@dataclasses.dataclass(frozen=True)
class Workers:
    """Who does the work of one call, and what stops it.

    Attributes:
        executor: of threads. By default all calls share the cores.
        cancel: once it is set, the call raises `concurrent.futures.CancelledError` within a tile's time.
    """

    executor: Executor | None = None
    cancel: threading.Event | None = None

    @one_blas_thread()
    def map[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """With an executor, `work` must not call this in turn, or it could wait for its own thread."""

        def unless_cancelled(item: Item) -> Result:
            if self.cancel and self.cancel.is_set():
                raise CancelledError("cancelled")
            return work(item)

        return (
            list(self.executor.map(unless_cancelled, items))
            if self.executor
            else share(unless_cancelled, items)
        )


def overlap(one: Window, other: Window) -> Window | None:
    rows, columns = (
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)
    )
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


def grown(window: Window, pixels: int, shape: tuple[int, ...]) -> Window:
    """With a margin on each side, as far as a picture of that shape reaches."""
    rows, columns = (
        slice(max(0, s.start - pixels), min(n, s.stop + pixels)) for s, n in zip(window, shape, strict=False)
    )
    return rows, columns


def relative(window: Window, outer: Window) -> Window:
    """Where a window lies in the crop of another."""
    return Tile(outer, window).keep()


def window_of(box: Sequence[int] | None, shape: tuple[int, ...]) -> Window:
    """From a caller's left, top, right and bottom; the whole picture for None."""
    if box is None:
        return whole(shape)
    if (
        len(box) != 4
        or not all(isinstance(side, Integral) for side in box)
        or not (0 <= box[0] < box[2] <= shape[1] and 0 <= box[1] < box[3] <= shape[0])
    ):
        raise InputError(
            f"expected a window of left, top, right, bottom within {shape[1]}x{shape[0]}, got {box}"
        )
    return slice(box[1], box[3]), slice(box[0], box[2])


def whole(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])
