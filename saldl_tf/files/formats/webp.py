"""WebP, still or animated."""

import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile, metadata_options
from saldl_tf.files.page import Page

_PIXELS = (b"ALPH", b"VP8 ", b"VP8L", b"ANMF")


class _File(PillowFile):
    pillow_name = "WEBP"


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """Lossless."""
    first, *rest = pages
    first.image().save(
        file,
        "WEBP",
        lossless=True,
        append_images=[page.image() for page in rest],
        duration=[round(page.metadata.milliseconds) for page in (first, *rest)],
        loop=first.metadata.plays,
        **metadata_options(first.metadata),
    )
    _add_stamp(file, stamp)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """It pads the last picture's data, since webpinfo warns of any chunk of our own.

    That puts EXIF and XMP before the pixels, as the format allows.
    """
    file.seek(4)
    data = file.read(int.from_bytes(file.read(4), "little"))
    chunks = sorted(_riff_chunks(data[4:]), key=lambda chunk: chunk[0] in _PIXELS)
    file.seek(0)
    file.write(_riff_chunk(b"RIFF", b"WEBP" + _padded(chunks, stamp)))
    file.truncate()


def _padded(chunks: list[tuple[bytes, bytes]], stamp: bytes) -> bytes:
    *rest, (name, data) = chunks
    # A frame is a header of 16 bytes and a picture's chunks.
    data = data[:16] + _padded(list(_riff_chunks(data[16:])), stamp) if name == b"ANMF" else data + stamp
    return b"".join(_riff_chunk(*chunk) for chunk in (*rest, (name, data)))


def _riff_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(data):
        name, size = struct.unpack_from("<4sI", data, start)
        yield name, data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2


def _riff_chunk(name: bytes, data: bytes) -> bytes:
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


WEBP = Format(
    (".webp",),
    rb"(?s)RIFF....WEBP",
    _File,
    _write,
    ("animation", "transparency"),
    lambda page, _: page.as_rgb(),
    add_stamp=_add_stamp,
)
