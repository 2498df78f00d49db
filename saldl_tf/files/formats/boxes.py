"""The boxes that JPEG 2000 and AVIF files are made of: a length, a name of four bytes, and data."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO


def box(name: bytes, *parts: bytes) -> bytes:
    return b"".join([struct.pack(">I4s", 8 + sum(map(len, parts)), name), *parts])


def walk(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The name and data size of each box, with the file at its data. A length of 0 means all the rest."""
    end, start = file.seek(0, io.SEEK_END), 0
    while start + 8 <= end:
        file.seek(start)
        length, name = struct.unpack(">I4s", file.read(8))
        length = int.from_bytes(file.read(8)) if length == 1 else length or end - start
        if start + length < file.tell():
            return
        start += length
        yield name, start - file.tell()


def add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """In a box of free space. One that ran to the end of the file gets its length."""
    *_, (start, size) = ((file.tell() - 8, size) for _, size in walk(file))
    file.seek(start)
    if file.read(4) == bytes(4) and size < 2**32 - 8:
        file.seek(start)
        file.write(struct.pack(">I", 8 + size))
    file.seek(0, io.SEEK_END)
    file.write(box(b"free", stamp))
