"""Takes one file through the change, on whichever machine that runs."""

import contextlib
import dataclasses
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from saldl_tf.batch.stamp import Stamp, digest, read_stamp
from saldl_tf.batch.targets import Target
from saldl_tf.batch.work import Outcome, Status, Work
from saldl_tf.errors import InputError
from saldl_tf.files.atomic import Draft, drafting
from saldl_tf.files.formats.format import Change, Pictures
from saldl_tf.files.page import Page
from saldl_tf.files.writing import rewrite
from saldl_tf.runtime import cores

_PIXELS_AT_ONCE = 40_000_000


@dataclasses.dataclass(frozen=True)
class Task:
    """One input that can be read, and where its result goes.

    Attributes:
        number: its place in the batch.
        label: begins the name of its draft.
    """

    number: int
    name: str
    pictures: Pictures
    target: Target
    overwrite: bool
    label: str = ""


class Performer:
    """Does the tasks of one batch in this process, from any number of threads."""

    def __init__(self, work: Work) -> None:
        self._work, self._cancelled = work, threading.Event()
        self._room, self._pixels_under_way = threading.Condition(), 0

    def cancel(self) -> None:
        self._cancelled.set()

    def perform(self, task: Task, page_done: Callable[[], None]) -> Outcome:
        try:
            with self._room_for(task.pictures.pixels), cores.busy():
                outcome = self._process(task, page_done)
        except BrokenPipeError:  # The reader of the stream has gone.
            raise
        except Exception as error:  # Whatever one file does to a library, the rest of the batch goes on.
            outcome = Outcome(task.name, "failed", None, error=error.with_traceback(None))
        return dataclasses.replace(outcome, findings=self._work.end(task.name))

    def _process(self, task: Task, page_done: Callable[[], None]) -> Outcome:
        name, pictures, target, saving = task.name, task.pictures, task.target, self._work.saving
        self._check_cancelled()
        stamp = Stamp(self._work.command, digest(pictures.path), self._work.settings)
        if earlier := _earlier(task, stamp):
            self._work.skip(name, pictures, self._cancelled)
            return Outcome(name, "skipped", earlier)

        said: list[tuple[int, str]] = []

        def begin(inner: Pictures) -> Change:
            change_page = self._work.begin(name, inner, self._cancelled)

            def change(page: Page) -> Page | None:
                self._check_cancelled()
                new, what = change_page(page)
                said.append((page.place.number, what))
                page_done()
                return new

            return change

        try:
            with _draft(task) as draft:
                written = rewrite(pictures, begin, draft.file, target.suffixes, bytes(stamp), saving)
                wanted = written.changed or not saving.changed_only
                suffix = target.suffixes.unchanged if written.copied else target.suffixes.changed
                draft.path = target.path(suffix) if wanted else None
                if not wanted:
                    draft.file.truncate(0)
        except FileExistsError:
            if earlier := _earlier(task, stamp):  # Another job got there first.
                return Outcome(name, "skipped", earlier)
            raise
        said.sort(key=lambda each: each[0])  # The pages of an archive run side by side.
        status: Status = "written" if wanted else "unchanged"
        pages = [number for number, _ in said] * (pictures.count > 1)
        return Outcome(name, status, draft.path, [what for _, what in said], written.notes, pages=pages)

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise InputError("interrupted")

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


def _draft(task: Task) -> contextlib.AbstractContextManager[Draft]:
    if isinstance(task.target.place, str):
        return drafting(task.target.paths()[0], overwrite=task.overwrite, label=task.label)
    return _spooled(task.target.place)


def _earlier(task: Task, stamp: Stamp) -> Path | None:
    return next((path for path in task.target.paths() if _is_done(path, stamp, task.overwrite)), None)


def _is_done(target: Path, stamp: Stamp, overwrite: bool) -> bool:
    """Whether this very result is there. Raises if anything is there that may not be replaced."""
    if not target.exists():
        return False
    if not target.is_file():
        raise InputError(f"its output {target} is not a regular file")
    if overwrite:
        return False
    if (old := read_stamp(target)) == stamp:
        return True
    origin = old and (
        ", made with other settings" if old.source == stamp.source else ", made from another input"
    )
    raise InputError(f"{target} exists already{origin or ''}; --overwrite replaces it")


@contextlib.contextmanager
def _spooled(stream: BinaryIO) -> Iterator[Draft]:
    """Nothing is sent until the whole result is there."""
    with tempfile.TemporaryFile() as file:
        yield Draft(file, None)
        file.seek(0)
        shutil.copyfileobj(file, stream)
        stream.flush()
