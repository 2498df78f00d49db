"""Writes that happen whole or not at all."""

import contextlib
import dataclasses
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@dataclasses.dataclass
class Draft:
    """A hidden file, and the path that it takes once it is complete and on disk. With none, it is dropped."""

    file: BinaryIO
    path: Path | None


@contextlib.contextmanager
def drafting(path: Path, *, overwrite: bool = True, label: str = "") -> Iterator[Draft]:
    """Yields a draft beside `path`. By its `label`, `remove_drafts` finds it if this process is killed.

    Raises:
        FileExistsError: without `overwrite`, if its path exists, even if it appeared meanwhile.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".saldl-{label}{secrets.token_hex(6)}.part")
    try:
        with hidden.open("x+b") as file:
            yield (draft := Draft(file, path))
            if not draft.path:
                return
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            hidden.replace(draft.path)
        else:
            _rename_if_free(hidden, draft.path)
    finally:
        hidden.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_write(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """As `drafting`, for a file whose path is certain."""
    with drafting(path, overwrite=overwrite) as draft:
        yield draft.file


def remove_drafts(folder: Path, label: str) -> None:
    for draft in folder.glob(f".saldl-{label}*.part"):
        draft.unlink(missing_ok=True)


def _rename_if_free(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)  # Unlike a rename, it fails if the name is taken.
    except OSError:  # Also where there are no hard links, as on FAT and many network shares.
        if os.path.lexists(path):
            raise FileExistsError(f"{path}: exists already; --overwrite replaces it") from None
        draft.replace(path)
