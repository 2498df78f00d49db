"""The flags and the messages of the commands that take files, folders or standard input."""

import dataclasses
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from saldl_tf.batch import executor
from saldl_tf.batch.sources import Inputs
from saldl_tf.batch.work import Files, Outcome, Work
from saldl_tf.cli import shell
from saldl_tf.errors import InputError

_PIPE = "-"


def add_file_flags(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, folders, or - for standard input")
    parser.add_argument(
        "-o", "--output", metavar="FILE_OR_DIR", help="default: beside each input; - is standard output"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def add_dpi_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--dpi", type=shell.positive(float), help="a scan's resolution (default: the file's)")


def inputs(flags: Namespace) -> Inputs:
    if _PIPE not in flags.inputs:
        return [Path(name) for name in flags.inputs]
    if len(flags.inputs) > 1:
        raise InputError("standard input (-) must be the only input")
    return sys.stdin.buffer


def run_batch(flags: Namespace, work: Work) -> int:
    """Returns the exit status: 1 if any file failed."""
    output = flags.output or (_PIPE if _PIPE in flags.inputs else None)
    files = Files(inputs(flags), sys.stdout.buffer if output == _PIPE else output, flags.overwrite)
    tally = executor.run(work, files, _Terminal(work.command))
    if tally.total() > 1:
        shell.say(f"{tally['written']} written, {tally['skipped']} skipped, {tally['failed']} failed")
    return int(tally["failed"] > 0)


@dataclasses.dataclass(frozen=True)
class _Terminal:
    command: str

    def passed_over(self, paths: Collection[Path]) -> None:
        shell.say(f"passed over {len(paths)} made by this command, such as {min(paths)}; -o FILE takes one")

    def progress(self, pixels: int) -> AbstractContextManager[Callable[[float], None]]:
        return shell.progress(self.command, pixels)

    def finished(self, outcome: Outcome) -> None:
        if outcome.error:
            shell.say(shell.failure(outcome.name, outcome.error))
        elif outcome.status == "skipped":
            shell.say(f"{outcome.name}: skipped, as {outcome.target} is done already")
        else:
            shell.say(f"{outcome.name} -> {outcome.target or 'standard output'}: {_summary(outcome.done)}")
        for warning in outcome.warnings:
            shell.say(f"warning: {outcome.name}: {warning}")


def _summary(done: Sequence[str]) -> str:
    if len(done) < 2:
        return done[0] if done else "no image was read; unchanged"
    common = Counter(done).most_common(3)
    rest = len(done) - sum(count for _, count in common)
    return " | ".join(
        [f"{count} of {len(done)}: {what}" for what, count in common] + [f"{rest} more"] * bool(rest)
    )
