"""A ZIP of pages, such as a comic book. No entry's name ever reaches the file system."""

import contextlib
import io
import itertools
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Format, append
from saldl_tf.files.page import Page, check_pages

MAX_ENTRIES = 20_000
MAX_ENTRY_BYTES = 2 * 10**9
MAX_GROWTH, FREE_BYTES = 50, 10**9
"""Unpacked, an archive may be this many times its size, and so many bytes more."""

NESTED = "holds another archive, {}; unpack the outer one first"
_ARCHIVES = (".zip", ".cbz", ".cbr", ".cb7", ".cbt", ".rar", ".7z", ".tar", ".tgz")
_LOCKED, _UTF_8 = 0x1, 0x800
_END, _END_BYTES = b"PK\5\6", 22


class Archive:
    """The table of an archive's entries. Each page is a file, which is opened only in its turn."""

    animated = False
    pixels = 14_000_000  # A guess: a page of A4 at 400 dpi.

    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, ".cbz" if path.suffix.lower().startswith(".cb") else ".zip"
        with zipfile.ZipFile(path) as archive:
            self.entries, self.comment = archive.infolist(), archive.comment
        self.count = sum(not entry.is_dir() for entry in self.entries)
        if len(self.entries) > MAX_ENTRIES:
            raise InputError(f"has more than the limit of {MAX_ENTRIES:,} entries")
        for entry in self.entries:
            _check(entry)
        size, limit = sum(e.file_size for e in self.entries), FREE_BYTES + MAX_GROWTH * path.stat().st_size
        if size > limit:
            raise InputError(f"unpacks to {size:,} bytes; the limit for its size is {limit:,}")

    def pages(self) -> Iterator[Page]:
        raise InputError("is an archive; unpack it first")

    def numbers(self, suffixes: Collection[str]) -> dict[zipfile.ZipInfo, int]:
        """The page number of each entry with such a suffix. Readers go by name, with 2 before 10."""
        names = {entry: PurePosixPath(entry.filename.replace("\\", "/").lower()) for entry in self.entries}
        pages = [
            entry
            for entry, name in names.items()
            if name.suffix in suffixes and not (name.name.startswith(".") or entry.is_dir())
        ]
        if not pages:
            raise InputError("holds no images")
        check_pages(len(pages))
        pages.sort(key=lambda entry: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(names[entry])))
        return {entry: number for number, entry in enumerate(pages, 1)}

    @contextlib.contextmanager
    def unpacked(self, kept: int = 1) -> Iterator[Iterator[tuple[zipfile.ZipInfo, Path]]]:
        """Gives each entry in the stored order, and a file that holds it until `kept` more are asked for."""
        with zipfile.ZipFile(self.path) as archive, tempfile.TemporaryDirectory() as scratch:

            def unpack(index: int, entry: zipfile.ZipInfo) -> tuple[zipfile.ZipInfo, Path]:
                with Path(scratch, f"entry{index % kept}").open("wb") as file:
                    try:
                        with archive.open(entry) as packed:
                            shutil.copyfileobj(packed, file, 2**20)
                    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                        raise InputError(f"its entry {shown(entry)} is damaged: {error}") from error
                return entry, Path(file.name)

            yield itertools.starmap(unpack, enumerate(self.entries))


def shown(entry: zipfile.ZipInfo) -> str:
    """An entry's name. macOS writes UTF-8 without saying so."""
    with contextlib.suppress(UnicodeError):
        return entry.filename if entry.flag_bits & _UTF_8 else entry.filename.encode("cp437").decode()
    return entry.filename


def _check(entry: zipfile.ZipInfo) -> None:
    if entry.filename.lower().endswith(_ARCHIVES):
        raise InputError(NESTED.format(shown(entry)))
    if entry.flag_bits & _LOCKED:
        raise InputError("is a locked archive; remove its password first")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = zipfile.compressor_names.get(entry.compress_type, "an unknown method")  # type: ignore[attr-defined]
        raise InputError(f"its entry {shown(entry)} is packed with {method}; pack it again with Deflate")
    if entry.file_size > MAX_ENTRY_BYTES:
        raise InputError(f"its entry {shown(entry)} is past the limit of {MAX_ENTRY_BYTES // 10**9} GB")


class _Entry(zipfile.ZipInfo):
    """Keeps the bytes of a name. zipfile would take those of another code page for IBM's, and recode them."""

    is_utf_8 = True

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:
        if self.is_utf_8:
            return self.filename.encode(), self.flag_bits | _UTF_8
        return self.filename.encode("cp437"), self.flag_bits & ~_UTF_8


def pack(archive: zipfile.ZipFile, old: zipfile.ZipInfo, name: str, data: IO[bytes]) -> None:
    """Adds an entry with the date, the attributes and the compression of an old one."""
    entry = _Entry(name, old.date_time)
    # zipfile prefers the Unicode name that WinRAR and Info-ZIP put in an extra field.
    entry.is_utf_8 = bool(old.flag_bits & _UTF_8) or old.filename != old.orig_filename
    entry.file_size = data.seek(0, io.SEEK_END)
    for field in ("compress_type", "comment", "create_system", "external_attr", "internal_attr"):
        setattr(entry, field, getattr(old, field))
    data.seek(0)
    with archive.open(entry, "w") as packed:
        shutil.copyfileobj(data, packed, 2**20)


def add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """As the archive's comment. One that is there may be a comic's credits, so then the stamp follows it."""
    file.seek(-_END_BYTES, io.SEEK_END)
    if (end := file.read()).startswith(_END) and end.endswith(b"\0\0"):
        file.seek(-2, io.SEEK_END)
        file.write(struct.pack("<H", len(stamp)))
    append(file, stamp)


ZIP = Format((".zip", ".cbz"), rb"PK(\x03\x04|\x05\x06)", Archive, None, add_stamp=add_stamp)
