"""BMP."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

from saldl_tf.files.formats.format import Format, append
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.page import Page


class _File(PillowFile):
    pillow_name = "BMP"


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """It has no orientation tag, so the picture is turned."""
    [page] = pages
    dpi = (page.metadata.dpi or (0, 0))[:: -1 if page.metadata.orientation > 4 else 1]
    page.displayed(one_bit=page.bilevel).save(file, "BMP", dpi=dpi)
    _add_stamp(file, stamp)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """The header's file size counts it."""
    append(file, stamp)
    size = file.tell()
    file.seek(2)
    file.write(struct.pack("<I", size))


BMP = Format((".bmp",), rb"BM", _File, _write, add_stamp=_add_stamp)
