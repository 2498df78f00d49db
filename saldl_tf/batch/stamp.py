"""The mark in each output that says what made it, from what, and how.

It lies outside the picture's metadata, so a file that another program has rewritten loses it.
"""

import dataclasses
import hashlib
import re
from pathlib import Path

from saldl_tf.files.formats.format import Unreadable
from saldl_tf.files.reading import format_of

_PATTERN = re.compile(rb"saldl-tf (\w+) from ([0-9a-f]{16}) with ([0-9a-f]{16})")


@dataclasses.dataclass(frozen=True)
class Stamp:
    command: str
    source: str
    settings: str

    def __bytes__(self) -> bytes:
        return f"saldl-tf {self.command} from {self.source} with {self.settings}".encode()


def digest(*parts: Path | str) -> str:
    """Of the contents of files, and of texts."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            total.update(hashlib.sha256(part.encode()).digest())
        else:
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


def read_stamp(path: Path) -> Stamp | None:
    """The latest. A copy may still have the stamp of its source."""
    try:
        offset, size = format_of(path).stamp_at
    except Unreadable:
        return None
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size + offset) if offset < 0 else offset)
        found = _PATTERN.findall(file.read(size))
    return Stamp(*(group.decode() for group in found[-1])) if found else None
