"""The mark near the end of each output that says what made it, from what, and how.

It lies outside the picture's metadata, so a file that another program has rewritten loses it.
"""

import dataclasses
import hashlib
import re
from pathlib import Path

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
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 128))
        match = _PATTERN.search(file.read())
    return Stamp(*(group.decode() for group in match.groups())) if match else None
