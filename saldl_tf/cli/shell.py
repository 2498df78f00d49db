"""What every command shares: its parser, its messages and its way of failing."""

import argparse
import contextlib
import functools
import io
import logging
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from absl.flags import argparse_flags

from pipelines.schema import RecordError
from saldl_tf.errors import InputError
from saldl_tf.files.reading import take_over_decoders

USER_ERRORS = (InputError, RecordError, OSError, MemoryError)


class Parser(argparse_flags.ArgumentParser):
    """Reports a bad flag in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def positive[N: (int, float)](kind: type[N]) -> Callable[[str], N]:
    """A flag type for finite numbers above zero."""

    def positive_number(text: str) -> N:
        if not 0 < (value := kind(text)) < math.inf:
            raise ValueError(text)
        return value

    return positive_number


def seed(text: str) -> int:
    if not 0 <= (value := int(text)) < 2**24:
        raise argparse.ArgumentTypeError(f"expected 0 to {2**24 - 1}, got {text}")
    return value


def say(message: str) -> None:
    """Writes one line to standard error. Control characters, as a file name may hold, are escaped."""
    print(printable(message), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(what: str, total: float, *, always: bool = False) -> Iterator[Callable[[float], None]]:
    """Yields what advances a bar with the time left. It is drawn only on a terminal, unless `always`."""
    if not (always or sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=not always, redirect_stdout=False) as bar:
        yield functools.partial(bar.advance, bar.add_task(what, total=total))


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return "not enough memory" if isinstance(error, MemoryError) else str(error)


def failure(name: str, error: Exception) -> str:
    """The line for one file of many that failed."""
    return f"error: {name}: {explain(error).removeprefix(f'{name}: ')}"


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """The first row is the heading. No cell is cut or wrapped, however narrow the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    heading, *body = ([printable(cell) for cell in row] for row in rows)
    columns = (
        Column(name, justify="left" if index < text_columns else "right")
        for index, name in enumerate(heading)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in body:
        table.add_row(*row)
    Console(width=10_000, markup=False, emoji=False, highlight=False).print(table)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def run(parser: Parser, argv: Sequence[str] | None = None) -> int:
    """Parses the flags, calls their `command` default with them, and returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # As on standard error, since a name may hold any letter.
        sys.stdout.reconfigure(errors="backslashreplace")
    flags = parser.parse_args(argv)
    log = logging.getLogger("saldl_tf")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_Say()], False
    take_over_decoders()
    try:
        status = flags.command(flags) or 0
        print(end="", flush=True)  # A failure at exit could not be caught.
        return status
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except USER_ERRORS as error:
        say(f"error: {explain(error)}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
