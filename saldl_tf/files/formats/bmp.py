"""BMP."""

import io
import struct
from collections.abc import Iterable
from typing import BinaryIO

from PIL import Image

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.page import Page


class _File(PillowFile):
    pillow_name = "BMP"


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """It has no orientation tag, so the picture is turned. The header's file size counts the stamp."""
    [page] = pages
    image, dpi = page.displayed(), page.metadata.dpi
    if page.bilevel:
        image = image.convert("1", dither=Image.Dither.NONE)
    image.save(file, "BMP", dpi=dpi[:: -1 if page.metadata.orientation > 4 else 1] if dpi else (0, 0))
    file.seek(0, io.SEEK_END)
    file.write(stamp)
    size = file.tell()
    file.seek(2)
    file.write(struct.pack("<I", size))


BMP = Format((".bmp",), rb"BM", _File, _write)
