"""WebP, still or animated."""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile, metadata_options
from saldl_tf.files.page import Page


class _File(PillowFile):
    pillow_name = "WEBP"


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """Lossless. The stamp pads the last picture's data, since webpinfo warns of any chunk of our own.

    That puts EXIF and XMP before the pixels, as the format allows.
    """
    first, *rest = pages
    first.image().save(
        buffer := io.BytesIO(),
        "WEBP",
        lossless=True,
        append_images=[page.image() for page in rest],
        duration=[round(page.metadata.milliseconds) for page in (first, *rest)],
        loop=first.metadata.plays,
        **metadata_options(first.metadata),
    )
    chunks = sorted(_riff_chunks(buffer.getvalue()[12:]), key=lambda chunk: chunk[0] in (b"VP8L", b"ANMF"))
    name, data = chunks.pop()
    if name == b"ANMF":  # A frame is a header of 16 bytes and a picture's chunk.
        [(inner, pixels)] = _riff_chunks(data[16:])
        chunks.append((name, data[:16] + _riff_chunk(inner, pixels + stamp)))
    else:
        chunks.append((name, data + stamp))
    file.write(_riff_chunk(b"RIFF", b"".join([b"WEBP", *(_riff_chunk(*chunk) for chunk in chunks)])))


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
)
