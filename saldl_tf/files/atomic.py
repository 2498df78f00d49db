"""Writes that happen whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic_write(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Yields a hidden file beside `path`, which takes that name once it is complete and on disk.

    Raises:
        FileExistsError: without `overwrite`, if `path` exists, even if it appeared meanwhile.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".saldl-{secrets.token_hex(6)}.part")
    try:
        with draft.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            draft.replace(path)
        else:
            _rename_if_free(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _rename_if_free(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)  # Unlike a rename, it fails if the name is taken.
    except OSError:  # Also where there are no hard links, as on FAT and many network shares.
        if os.path.lexists(path):
            raise FileExistsError(f"{path}: exists already; --overwrite replaces it") from None
        draft.replace(path)
