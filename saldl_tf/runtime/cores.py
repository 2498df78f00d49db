"""How many cores this process may use, and how its threads share them.

A thread computes only while it holds a core, so files, pages and tiles together keep to the limit.
"""

import collections
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import loky

CORES: int = loky.cpu_count()
"""The fewest that the machine, the affinity mask and a container's CPU quota allow."""

MOST_AT_ONCE = 32
"""Each busy core has a tile in memory, so this bounds the memory of a process on any machine."""


class _Pool:
    def __init__(self, count: int) -> None:
        self.count, self.free = count, threading.Semaphore(count)
        self.helpers = ThreadPoolExecutor(count, "saldl-tile")


_pools: dict[int, _Pool] = {}  # By process, since threads do not survive a fork.
_thread = threading.local()


def limit(jobs: int | None) -> None:
    """From now on, at most so many cores are busy. With None, all may be."""
    if (count := min(jobs or CORES, CORES, MOST_AT_ONCE)) != usable():
        import cv2

        cv2.setNumThreads(0 if jobs else -1)  # Its own threads would come on top.
        _pools[os.getpid()] = _Pool(count)


def usable() -> int:
    return _pool().count


@contextlib.contextmanager
def busy() -> Iterator[None]:
    """Waits for a core and holds it, unless this thread has one."""
    if getattr(_thread, "core", None):
        yield
        return
    with (core := _pool().free):
        _thread.core = core
        try:
            yield
        finally:
            _thread.core = None


def share[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Maps on this thread and on any cores that are free. It never waits for one, so calls may be nested."""
    jobs: collections.deque[tuple[Callable[[], Result], Future[Result]]] = collections.deque(
        (functools.partial(work, item), Future()) for item in items
    )
    results = [result for _, result in jobs]

    def drain() -> None:
        with busy():
            while job := _next(jobs):
                try:
                    job[1].set_result(job[0]())
                except BaseException as error:
                    jobs.clear()
                    job[1].set_exception(error)

    with busy():
        for _ in range(min(usable(), len(jobs)) - 1):
            _pool().helpers.submit(drain)
        drain()
        return [result.result() for result in results]


def overlapped[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], lanes: int = 1
) -> Generator[tuple[Item, Result]]:
    """Each item with its result, in order. Later ones are worked on while this thread makes and uses others.

    Args:
        lanes: how many are worked on at once. With none, this thread does it all in turn.
    """
    if not lanes or usable() == 1:
        yield from ((item, work(item)) for item in items)
        return
    begun: collections.deque[tuple[Item, Future[Result]]] = collections.deque()
    pool = ThreadPoolExecutor(lanes, "saldl-page")

    def oldest() -> tuple[Item, Result]:
        item, future = begun.popleft()
        with _idle():
            return item, future.result()

    try:
        for item in items:
            begun.append((item, pool.submit(busy()(work), item)))
            del item
            if len(begun) > lanes:
                yield oldest()
        while begun:
            yield oldest()
    finally:
        with _idle():
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _idle() -> Iterator[None]:
    """Lends this thread's core to others."""
    if core := getattr(_thread, "core", None):
        core.release()
    try:
        yield
    finally:
        if core:
            core.acquire()


def _next(jobs: collections.deque[Any]) -> Any:
    with contextlib.suppress(IndexError):
        return jobs.popleft()


def _pool() -> _Pool:
    return _pools.get(os.getpid()) or _pools.setdefault(os.getpid(), _Pool(min(CORES, MOST_AT_ONCE)))
