"""Finds the inputs, and reads their headers."""

import contextlib
import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from saldl_tf.batch.stamp import read_stamp
from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Pictures
from saldl_tf.files.formats.table import INPUT_SUFFIXES
from saldl_tf.files.reading import files_under, open_pictures

Inputs = Sequence[Path] | BinaryIO
"""Files and folders, or a stream that holds one file."""


@dataclasses.dataclass(frozen=True)
class Source:
    """An input.

    Attributes:
        branch: its folder, relative to the folder that the user named.
        pictures: its headers, or why they cannot be read.
        made_by: the command whose output it is, if any.
        stream: what `path` is a copy of, if it was not given as a file.
    """

    path: Path
    branch: Path
    pictures: Pictures | Exception
    made_by: str | None = None
    stream: BinaryIO | None = None

    @property
    def name(self) -> str:
        return "standard input" if self.stream else str(self.path)

    def identity(self) -> tuple[int, int] | None:
        """Of the file behind it, if there is one."""
        with contextlib.suppress(OSError):
            return identity(self.stream.fileno() if self.stream else self.path)
        return None


@contextlib.contextmanager
def open_sources(inputs: Inputs) -> Iterator[list[Source]]:
    """Each named file, and the pictures, PDFs and archives under each named folder, once."""
    if isinstance(inputs, Sequence):
        yield _find(inputs)
        return
    with tempfile.TemporaryDirectory() as scratch:  # Decoders seek.
        with Path(scratch, "stdin").open("wb") as file:
            shutil.copyfileobj(inputs, file)
        yield [dataclasses.replace(_open(Path(file.name), Path()), stream=inputs)]


def identity(file: Path | int) -> tuple[int, int]:
    """The same for every name and link of one file."""
    status = os.stat(file)  # noqa: PTH116
    return status.st_dev, status.st_ino


def place(path: Path) -> str:
    """The same however a file's folder is spelled. A link to a file is an input under its own name."""
    return str(path.parent.resolve() / path.name)


def _find(inputs: Sequence[Path]) -> list[Source]:
    sources: dict[str, Source] = {}
    for given in inputs:
        errors: list[OSError] = []
        paths = files_under(given, errors.append, INPUT_SUFFIXES) if given.is_dir() else [given]
        sources |= {error.filename: Source(Path(error.filename), Path(), error) for error in errors}
        if not paths and not errors:
            sources[str(given)] = Source(given, Path(), InputError("holds no images"))
        for path in paths:
            branch = path.parent.relative_to(given) if path != given else Path()
            sources.setdefault(place(path), _open(path, branch))
    return list(sources.values())


def _open(path: Path, branch: Path) -> Source:
    try:
        if path.exists() and not path.is_file():
            raise InputError("is not a regular file; pipe it to standard input, named as -")
        stamp = read_stamp(path)
        return Source(path, branch, open_pictures(path), stamp.command if stamp else None)
    except (InputError, OSError) as error:
        return Source(path, branch, error)
