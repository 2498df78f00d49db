"""Runs the files of a batch side by side."""

import contextlib
import functools
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from saldl_tf.batch.sources import Source, identity, open_sources
from saldl_tf.batch.stamp import Stamp, digest, read_stamp
from saldl_tf.batch.targets import Target, is_one_file, plan_targets
from saldl_tf.batch.work import Files, Listener, Outcome, Status, Work
from saldl_tf.errors import InputError
from saldl_tf.files.atomic import Draft, drafting
from saldl_tf.files.formats.format import Change, Pictures
from saldl_tf.files.page import Page
from saldl_tf.files.writing import rewrite
from saldl_tf.runtime.cores import CORES

_PIXELS_AT_ONCE = 40_000_000


def run(work: Work, files: Files, listener: Listener) -> Counter[Status]:
    """Returns how many inputs ended each way. One that fails does not stop the rest."""
    one_file = is_one_file(files.inputs, files.output)
    with open_sources(files.inputs) as sources:
        # Where the user named this very input and its output, it is taken whatever made it.
        if own := {source.path for source in sources if source.made_by == work.command and not one_file}:
            listener.passed_over(own)
        sources = [source for source in sources if source.path not in own]
        targets = plan_targets(sources, files.output, one_file, work.mark, work.saving)
        return _Executor(work, files.overwrite, sources).run(targets, listener)


class _Executor:
    def __init__(self, work: Work, overwrite: bool, sources: list[Source]) -> None:
        self._work, self._overwrite, self._sources = work, overwrite, sources
        self._inputs = {source.identity() for source in sources}
        self._room, self._pixels_under_way = threading.Condition(), 0
        self._cancelled = threading.Event()

    def run(self, targets: list[Target], listener: Listener) -> Counter[Status]:
        tally: Counter[Status] = Counter()
        sizes = [
            getattr(each.pictures, "pixels", 0) * getattr(each.pictures, "count", 0) for each in self._sources
        ]
        # Files run side by side, so that some are decoded and encoded while others are in the network.
        with listener.progress(sum(sizes)) as advance, ThreadPoolExecutor(CORES + 1) as pool:
            attempt = functools.partial(self._attempt, advance=advance)
            try:
                for outcome in pool.map(attempt, self._sources, targets, sizes):
                    tally[outcome.status] += 1
                    listener.finished(outcome)
            except KeyboardInterrupt:
                self._cancelled.set()
                pool.shutdown(wait=False, cancel_futures=True)
                raise
        return tally

    def _attempt(
        self, source: Source, target: Target, size: int, advance: Callable[[float], None]
    ) -> Outcome:
        left = float(size)

        def page_done() -> None:
            nonlocal left
            step = min(left, getattr(source.pictures, "pixels", 0))
            left -= step
            advance(step)

        try:
            return self._process(source, target, page_done)
        except BrokenPipeError:  # The reader of the stream has gone.
            raise
        except Exception as error:  # Whatever one file does to a library, the rest of the batch goes on.
            return Outcome(source.name, "failed", None, error=error)
        finally:
            advance(left)

    def _process(self, source: Source, target: Target, page_done: Callable[[], None]) -> Outcome:
        if isinstance(pictures := source.pictures, Exception):
            raise pictures
        stamp, saving = Stamp(self._work.command, digest(source.path), self._work.settings), self._work.saving
        if earlier := self._earlier(target, stamp):
            with self._room_for(pictures.pixels):
                self._work.skip(source.name, pictures, self._cancelled)
            return Outcome(source.name, "skipped", earlier)

        done: list[str] = []
        pages: list[int] = []

        def begin(inner: Pictures) -> Change:
            change_page = self._work.begin(source.name, inner, self._cancelled)

            def change(page: Page) -> Page | None:
                if self._cancelled.is_set():
                    raise InputError("interrupted")
                new, what = change_page(page)
                done.append(what)
                pages.extend([page.place.number] * (pictures.count > 1))
                page_done()
                return new

            return change

        try:
            with self._room_for(pictures.pixels), self._draft(target) as draft:
                written = rewrite(pictures, begin, draft.file, target.suffixes, bytes(stamp), saving)
                wanted = written.changed or not saving.changed_only
                suffix = target.suffixes.unchanged if written.copied else target.suffixes.changed
                draft.path = target.path(suffix) if wanted else None
                if not wanted:
                    draft.file.truncate(0)
        except FileExistsError:
            if earlier := self._earlier(target, stamp):  # Another job got there first.
                return Outcome(source.name, "skipped", earlier)
            raise
        status: Status = "written" if wanted else "unchanged"
        return Outcome(source.name, status, draft.path, done, written.notes, pages=pages)

    def _draft(self, target: Target) -> contextlib.AbstractContextManager[Draft]:
        if isinstance(target.place, str):
            return drafting(target.paths()[0], overwrite=self._overwrite)
        return _spooled(target.place)

    def _earlier(self, target: Target, stamp: Stamp) -> Path | None:
        return next((path for path in target.paths() if self._is_done(path, stamp)), None)

    def _is_done(self, target: Path, stamp: Stamp) -> bool:
        """Whether this very result is there. Raises if anything is there that may not be replaced."""
        if not target.exists():
            return False
        if identity(target) in self._inputs:
            raise InputError(f"its output {target} is an input, and inputs are never overwritten")
        if not target.is_file():
            raise InputError(f"its output {target} is not a regular file")
        if self._overwrite:
            return False
        if (old := read_stamp(target)) == stamp:
            return True
        origin = old and (
            ", made with other settings" if old.source == stamp.source else ", made from another input"
        )
        raise InputError(f"{target} exists already{origin or ''}; --overwrite replaces it")

    @contextlib.contextmanager
    def _room_for(self, pixels: int) -> Iterator[None]:
        """A huge page waits until it is alone, so that a batch needs the memory of one."""
        with self._room:
            self._room.wait_for(
                lambda: not self._pixels_under_way or self._pixels_under_way + pixels <= _PIXELS_AT_ONCE
            )
            self._pixels_under_way += pixels
        try:
            yield
        finally:
            with self._room:
                self._pixels_under_way -= pixels
                self._room.notify_all()


@contextlib.contextmanager
def _spooled(stream: BinaryIO) -> Iterator[Draft]:
    """Nothing is sent until the whole result is there."""
    with tempfile.TemporaryFile() as file:
        yield Draft(file, None)
        file.seek(0)
        shutil.copyfileobj(file, stream)
        stream.flush()
