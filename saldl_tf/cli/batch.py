"""Takes files, folders or standard input through a change of their pages, and loses nothing."""

import contextlib
import dataclasses
import functools
import os
import shutil
import sys
import tempfile
import threading
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from saldl_tf.cli import shell
from saldl_tf.errors import InputError
from saldl_tf.files import planning
from saldl_tf.files.atomic import atomic_write
from saldl_tf.files.page import Page
from saldl_tf.files.planning import Source
from saldl_tf.files.reading import Pictures
from saldl_tf.files.stamp import Stamp, digest, read_stamp
from saldl_tf.files.writing import rewrite
from saldl_tf.runtime.cores import CORES
from saldl_tf.runtime.tiling import abandon_tiles

PIPE = "-"
_PIXELS_AT_ONCE = 40_000_000


@dataclasses.dataclass(frozen=True)
class Work:
    """What a command does to each page.

    Attributes:
        mark: follows the stem of an output that goes beside its input.
        settings: a digest of all that decides the result.
        change: takes the input's name and a page, and gives the new page or None, and what it did.
        bits: in each sample, where the user chose that.
        skip: is told of an input whose output was there already.
    """

    command: str
    mark: str
    settings: str
    change: Callable[[str, Page], tuple[Page | None, str]]
    bits: int | None = None
    skip: Callable[[str, Pictures, Path], None] = lambda *_: None


def add_file_flags(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, folders, or - for standard input")
    parser.add_argument(
        "-o", "--output", metavar="FILE_OR_DIR", help="default: beside each input; - is standard output"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def add_dpi_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--dpi", type=shell.positive(float), help="a scan's resolution (default: the file's)")


@contextlib.contextmanager
def input_paths(inputs: list[str]) -> Iterator[list[Path]]:
    """Standard input is saved to a file first, as decoders seek."""
    if PIPE not in inputs:
        yield [Path(name) for name in inputs]
        return
    if len(inputs) > 1:
        raise InputError("standard input (-) must be the only input")
    with tempfile.TemporaryDirectory() as scratch:
        with Path(scratch, "stdin").open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield [Path(file.name)]


def run_batch(flags: Namespace, work: Work) -> int:
    """Returns the exit status: 1 if any file failed."""
    output = flags.output or (PIPE if PIPE in flags.inputs else None)
    with input_paths(flags.inputs) as inputs:
        batch = _Batch(work, flags.overwrite, PIPE in flags.inputs)
        one_file = planning.names_a_file(inputs, output)
        sources = batch.without_own_outputs(planning.find_sources(inputs), one_file or output == PIPE)
        if output == PIPE:
            if len(sources) > 1 or sys.stdout.isatty():
                raise InputError("standard output takes one file, and must not be a terminal")
            targets: list[Path | None] = [None]
        elif one_file:
            targets = [Path(str(output))]
        else:
            targets = [*planning.plan_targets(sources, Path(output) if output else None, work.mark)]
        return batch.run(sources, targets)


class _Batch:
    def __init__(self, work: Work, overwrite: bool, piped: bool) -> None:
        self._work, self._overwrite, self._piped = work, overwrite, piped
        self._tally: Counter[str] = Counter()
        self._inputs: set[tuple[int, int]] = set()
        self._room, self._pixels_under_way = threading.Condition(), 0
        self._stopped = False

    def without_own_outputs(self, sources: list[Source], insisted: bool) -> list[Source]:
        """Drops this command's earlier outputs, and notes the inputs that must never be overwritten.

        Args:
            insisted: the user named this very input and its output, so it is taken whatever made it.
        """
        own = {source.path for source in sources if source.made_by == self._work.command and not insisted}
        if own:
            shell.say(f"passed over {len(own)} made by this command, such as {min(own)}; -o FILE takes one")
        sources = [source for source in sources if source.path not in own]
        self._inputs = {_identity(source.path) for source in sources if source.path.exists()}
        if self._piped:
            self._inputs.add(_identity(sys.stdin.fileno()))
        return sources

    def run(self, sources: list[Source], targets: list[Path | None]) -> int:
        sizes = [
            getattr(source.pictures, "pixels", 0) * getattr(source.pictures, "count", 0) for source in sources
        ]
        # Files run side by side, so that some are decoded and encoded while others are in the network.
        with shell.progress(self._work.command, sum(sizes)) as advance, ThreadPoolExecutor(CORES + 1) as pool:
            try:
                for outcome, lines in pool.map(
                    functools.partial(self._attempt, advance=advance), sources, targets, sizes
                ):
                    self._tally[outcome] += 1
                    for line in lines:
                        shell.say(line)
            except KeyboardInterrupt:
                self._stopped = True
                pool.shutdown(wait=False, cancel_futures=True)
                abandon_tiles()
                raise
        if len(sources) > 1:
            shell.say(
                ", ".join(f"{self._tally[outcome]} {outcome}" for outcome in ("written", "skipped", "failed"))
            )
        return int(self._tally["failed"] > 0)

    def _attempt(
        self, source: Source, target: Path | None, size: int, advance: Callable[[float], None]
    ) -> tuple[str, list[str]]:
        name, left = "standard input" if self._piped else str(source.path), float(size)

        def page_done() -> None:
            nonlocal left
            step = min(left, getattr(source.pictures, "pixels", 0))
            left -= step
            advance(step)

        try:
            return self._process(source, name, target, page_done)
        except BrokenPipeError:  # The reader of standard output has gone.
            raise
        except Exception as error:  # Whatever one file does to a library, the rest of the batch goes on.
            return "failed", [shell.failure(name, error)]
        finally:
            advance(left)

    def _process(
        self, source: Source, name: str, target: Path | None, page_done: Callable[[], None]
    ) -> tuple[str, list[str]]:
        if isinstance(pictures := source.pictures, Exception):
            raise pictures
        stamp = Stamp(self._work.command, digest(source.path), self._work.settings)
        skipped = "skipped", [f"{name}: skipped, as {target} is done already"]
        if target and self._is_done(target, stamp):
            self._work.skip(name, pictures, target)
            return skipped

        done: list[str] = []

        def change(page: Page) -> Page | None:
            if self._stopped:
                raise InputError("interrupted")
            new, what = self._work.change(name, page)
            done.append(what)
            page_done()
            return new

        destination = atomic_write(target, overwrite=self._overwrite) if target else _standard_output()
        suffix = target.suffix if target else pictures.suffix
        try:
            with self._room_for(pictures.pixels), destination as file:
                notes = rewrite(pictures, change, file, suffix, bytes(stamp), self._work.bits)
        except FileExistsError:
            if target and self._is_done(target, stamp):  # Another job got there first.
                return skipped
            raise
        lines = [f"{name} -> {target or 'standard output'}: {_summary(done)}"]
        return "written", lines + [f"warning: {name}: {note}" for note in notes]

    def _is_done(self, target: Path, stamp: Stamp) -> bool:
        """Whether this very result is there. Raises if anything is there that may not be replaced."""
        if not target.exists():
            return False
        if _identity(target) in self._inputs:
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
def _standard_output() -> Iterator[BinaryIO]:
    """Nothing is sent until the whole result is there."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _identity(file: Path | int) -> tuple[int, int]:
    """The same for every name and link of one file."""
    status = os.stat(file)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _summary(done: list[str]) -> str:
    if len(done) < 2:
        return done[0] if done else "no image was read; unchanged"
    common = Counter(done).most_common(3)
    rest = len(done) - sum(count for _, count in common)
    return " | ".join(
        [f"{count} of {len(done)}: {what}" for what, count in common] + [f"{rest} more"] * bool(rest)
    )
