"""The flags and the messages of the commands that take files, folders or standard input."""

import contextlib
import dataclasses
import importlib.util
import itertools
import logging
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from saldl_tf.batch import executor
from saldl_tf.batch.sources import Inputs
from saldl_tf.batch.work import Files, Outcome, Status, Work
from saldl_tf.cli import shell
from saldl_tf.errors import InputError
from saldl_tf.files.page import MAX_PAGES
from saldl_tf.runtime import cores

_PIPE = "-"
_MOST_VERDICTS = 4


def add_file_flags(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, folders, or - for standard input")
    parser.add_argument(
        "-o", "--output", metavar="FILE_OR_DIR", help="default: beside each input; - is standard output"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    add_jobs_flag(parser)


def add_jobs_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", type=shell.positive(int), metavar="N", help="cores to use (default: all)")


def add_dpi_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--dpi", type=shell.positive(float), help="a scan's resolution (default: the file's)")


def page_ranges(text: str) -> tuple[range, ...]:
    """A flag type for such as `3-7,9,12-`."""
    spans = []
    for part in text.replace("\N{EN DASH}", "-").split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:(-)\s*(\d*)\s*)?", part)
        span = match and range(int(match[1]), int((match[3] or MAX_PAGES) if match[2] else match[1]) + 1)
        if not span or span.start < 1:
            raise ArgumentTypeError(f"expected page numbers from 1, such as 3-7,9 or 12-, got {text!r}")
        spans.append(span)
    return tuple(spans)


def inputs(flags: Namespace) -> Inputs:
    if _PIPE not in flags.inputs:
        return [Path(name) for name in flags.inputs]
    if len(flags.inputs) > 1:
        raise InputError("standard input (-) must be the only input")
    return sys.stdin.buffer


def run_batch(
    flags: Namespace,
    work: Work,
    finished: Callable[[Outcome], None] = lambda _: None,
    advice: Callable[[], str | None] = lambda: None,
) -> int:
    """Returns the exit status: 1 if any file failed. `advice` may give a line to end with."""
    output = flags.output or (_PIPE if _PIPE in flags.inputs else None)
    files = Files(inputs(flags), sys.stdout.buffer if output == _PIPE else output, flags.overwrite)
    with _executor(flags, files) as chosen:
        tally = executor.run(work, files, _Terminal(work.command, finished), chosen)
    if line := advice():
        shell.say(line)
    if tally.total() > 1:
        shown: list[Status] = ["written", "unchanged", "skipped", "failed"]
        shell.say(", ".join(f"{tally[s]} {s}" for s in shown if s != "unchanged" or work.saving.changed_only))
    return int(tally["failed"] > 0)


@contextlib.contextmanager
def _executor(flags: Namespace, files: Files) -> Iterator[executor.Executor]:
    cores.limit(flags.jobs)
    if getattr(flags, "cluster", None) is None:
        yield executor.on_threads
        return
    if not isinstance(files.inputs, list) or flags.output == _PIPE:
        raise InputError("--cluster takes files that its workers can reach, not standard input or output")
    if not importlib.util.find_spec("distributed"):
        raise InputError("--cluster needs Dask; install it with the extra, as in pip install '.[cluster]'")
    from saldl_tf.batch.cluster import Cluster, connect

    for name in ("distributed", "distributed.client"):  # Our one line replaces their tracebacks.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with connect(flags.cluster) as client:
        yield Cluster(client, flags.jobs)


@dataclasses.dataclass(frozen=True)
class _Terminal:
    command: str
    also: Callable[[Outcome], None]

    def passed_over(self, paths: Collection[Path]) -> None:
        shell.say(f"passed over {len(paths)} made by this command, such as {min(paths)}; -o FILE takes one")

    def progress(self, pixels: int) -> AbstractContextManager[Callable[[float], None]]:
        return shell.progress(self.command, pixels)

    def finished(self, outcome: Outcome) -> None:
        self.also(outcome)
        if outcome.error:
            shell.say(shell.failure(outcome.name, outcome.error))
        elif outcome.status == "skipped":
            shell.say(f"{outcome.name}: skipped, as {outcome.target} is done already")
        elif outcome.status == "unchanged":
            shell.say(f"{outcome.name}: {_summary(outcome)}, so not written")
        else:
            shell.say(f"{outcome.name} -> {outcome.target or 'standard output'}: {_summary(outcome)}")
        for warning in outcome.warnings:
            shell.say(f"warning: {outcome.name}: {warning}")


def _summary(outcome: Outcome) -> str:
    """Such as `pages 1-3, 5: no halftone; unchanged | page 4: ...`."""
    if not outcome.done:
        return "no image was looked at; unchanged"
    verdicts: dict[str, set[int]] = {}
    # What was found comes before a semicolon. Where it differs too much, only what was done is told.
    brief = len(set(outcome.done)) > _MOST_VERDICTS
    for what, number in zip(outcome.done, outcome.pages or itertools.repeat(1), strict=False):
        what = what.rpartition("; ")[2] if brief and not what.endswith("unchanged") else what
        verdicts.setdefault(what, set()).add(number)
    changed = {n for what, numbers in verdicts.items() if not what.endswith("unchanged") for n in numbers}
    return " | ".join(
        f"{_page_names(numbers)}: {what}" if outcome.pages else what
        for what, found in sorted(verdicts.items(), key=lambda pair: min(pair[1]))
        if (numbers := found - changed if what.endswith("unchanged") else found)
    )


def _page_names(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers)
    runs = ([n for _, n in run] for _, run in itertools.groupby(enumerate(ordered), lambda x: x[1] - x[0]))
    names = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"page{'s' * (len(ordered) > 1)} {names}"
