"""Runs a batch: plans a task for each file, has them done, and tells the caller in their order."""

import contextlib
import functools
import threading
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

from saldl_tf.batch.sources import Source, identity, open_sources
from saldl_tf.batch.targets import Target, is_one_file, plan_targets
from saldl_tf.batch.task import Performer, Task
from saldl_tf.batch.work import Files, Listener, Outcome, Status, Work
from saldl_tf.errors import InputError
from saldl_tf.runtime import cores

Executor = Callable[[Work, Sequence[Task], Callable[[int], None]], Generator[Outcome]]
"""Gives the outcome of each task, in order. It calls back with a task's number when a page of it is done."""


def on_threads(work: Work, tasks: Sequence[Task], page_done: Callable[[int], None]) -> Generator[Outcome]:
    """Files run side by side, so that some are decoded and encoded while others are in the network."""
    performer = Performer(work)
    with ThreadPoolExecutor(cores.usable(), "saldl-file") as pool:
        try:
            yield from pool.map(
                lambda task: performer.perform(task, functools.partial(page_done, task.number)), tasks
            )
        finally:
            performer.cancel()
            pool.shutdown(wait=False, cancel_futures=True)


def run(work: Work, files: Files, listener: Listener, executor: Executor = on_threads) -> Counter[Status]:
    """Returns how many inputs ended each way. One that fails does not stop the rest."""
    one_file = is_one_file(files.inputs, files.output)
    with open_sources(files.inputs) as sources:
        # Where the user named this very input and its output, it is taken whatever made it.
        if own := {source.path for source in sources if source.made_by == work.command and not one_file}:
            listener.passed_over(own)
        sources = [source for source in sources if source.path not in own]
        targets = plan_targets(sources, files.output, one_file, work.mark, work.saving)
        planned = _planned(sources, targets, files.overwrite)
        tasks, tally = [each for each in planned if isinstance(each, Task)], Counter[Status]()
        with listener.progress(sum(task.pictures.pixels * task.pictures.count for task in tasks)) as advance:
            progress = _Progress(tasks, advance)
            with contextlib.closing(executor(work, tasks, progress.advance)) as outcomes:
                for each in planned:
                    outcome = next(outcomes) if isinstance(each, Task) else each
                    if isinstance(each, Task):
                        progress.advance(each.number, each.pictures.count)
                    tally[outcome.status] += 1
                    listener.finished(outcome)
    return tally


def _planned(sources: Sequence[Source], targets: Sequence[Target], overwrite: bool) -> list[Task | Outcome]:
    """For each input its task, or its failure if that is known already."""
    inputs = {source.identity() for source in sources}

    def plan(number: int, source: Source, target: Target) -> Task | Outcome:
        try:
            if isinstance(source.pictures, Exception):
                raise source.pictures
            for path in target.paths():
                if path.exists() and identity(path) in inputs:
                    raise InputError(f"its output {path} is an input, and inputs are never overwritten")
        except (InputError, OSError) as error:
            return Outcome(source.name, "failed", None, error=error)
        return Task(number, source.name, source.pictures, target, overwrite)

    return [plan(number, *pair) for number, pair in enumerate(zip(sources, targets, strict=True))]


class _Progress:
    """Counts each page once, though a PDF's may have many pictures, and a file may be run again."""

    def __init__(self, tasks: Sequence[Task], advance: Callable[[float], None]) -> None:
        self._left = {task.number: (task.pictures.count, task.pictures.pixels) for task in tasks}
        self._advance, self._lock = advance, threading.Lock()

    def advance(self, number: int, pages: int = 1) -> None:
        with self._lock:
            left, pixels = self._left[number]
            self._left[number] = max(0, left - pages), pixels
        self._advance(min(left, pages) * pixels)
