"""Truevision's TGA."""

import io
from collections.abc import Iterable
from typing import BinaryIO

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.page import Page

_FOOTER_BYTES, _FOOTER_END = 26, b"TRUEVISION-XFILE.\0"


class _File(PillowFile):
    pillow_name = "TGA"


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    [page] = pages
    page.displayed().save(file, "TGA", rle=True)
    _add_stamp(file, stamp)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """Before the footer, if there is one."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - _FOOTER_BYTES))
    if (footer := file.read()).endswith(_FOOTER_END):
        file.seek(-_FOOTER_BYTES, io.SEEK_END)
        stamp += footer
    file.write(stamp)


# It has no signature, so this matches a header's kinds of palette and picture, and its depth.
_HEADER = rb"(?s)\A.[\0\1][\1-\3\x09-\x0b].{13}[\1\x08\x0f\x10\x18\x20]"
TGA = Format((".tga",), _HEADER, _File, _write, ("transparency",), add_stamp=_add_stamp)
