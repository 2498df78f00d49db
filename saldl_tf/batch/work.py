"""What a batch is given, and what it tells its caller."""

import dataclasses
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol

from saldl_tf.batch.sources import Inputs
from saldl_tf.batch.targets import Output
from saldl_tf.files.formats.format import Pictures, Saving
from saldl_tf.files.page import Page

Status = Literal["written", "skipped", "unchanged", "failed"]
"""A file is `unchanged` where only those that change are written."""
Change = Callable[[Page], tuple[Page | None, str]]
"""Takes each page of a file in turn, and gives the new page or None, and what it did."""


def _nothing(*_: object) -> None:
    return None


@dataclasses.dataclass(frozen=True)
class Work:
    """What a command does to each page.

    Attributes:
        mark: follows the stem of an output that goes beside its input.
        settings: a digest of all that decides the result.
        begin: takes an input's name, its pictures, and an event that is set when the batch is cancelled. It
            gives the change for that file, or for one file of an archive. It is called from several threads.
        skip: is told of an input whose output was there already.
        end: gives what else was found out about an input, for its outcome.

    For a cluster, all of it must survive pickling, and so must what `end` gives.
    """

    command: str
    mark: str
    settings: str
    begin: Callable[[str, Pictures, threading.Event], Change]
    saving: Saving = dataclasses.field(default_factory=Saving)
    skip: Callable[[str, Pictures, threading.Event], None] = _nothing
    end: Callable[[str], Any] = _nothing


@dataclasses.dataclass(frozen=True)
class Files:
    """Where pages come from and go to."""

    inputs: Inputs
    output: Output = None
    overwrite: bool = False


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What became of one input.

    Attributes:
        target: None for a stream, and if nothing was written.
        done: what the change said of each picture.
        pages: the number of the page that each of those is on, if the file has several.
        warnings: a line for each page or image that was damaged.
        error: why it failed.
        findings: from `Work.end`.
    """

    name: str
    status: Status
    target: Path | None
    done: Sequence[str] = ()
    warnings: Sequence[str] = ()
    error: Exception | None = None
    pages: Sequence[int] = ()
    findings: Any = None


class Listener(Protocol):
    """Is told how a batch is going."""

    def passed_over(self, paths: Collection[Path]) -> None:
        """These are earlier outputs of the same command, and so are not taken as inputs."""

    def progress(self, pixels: int) -> AbstractContextManager[Callable[[float], None]]:
        """Gives what any thread calls with the pixels that it has done."""

    def finished(self, outcome: Outcome) -> None:
        """Is called for each input, in their order."""
