"""TIFF of any number of pages."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from saldl_tf.files.formats.format import Format, Pictures
from saldl_tf.files.page import Page


def _open(path: Path) -> Pictures:
    from saldl_tf.files.formats.tiff.reader import TiffFile

    return TiffFile(path)


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    from saldl_tf.files.formats.tiff.writer import write_tiff

    write_tiff(file, pages, count, stamp)


TIFF = Format(
    (".tif", ".tiff"),
    rb"II[*+]\x00|MM\x00[*+]",
    _open,
    _write,
    ("several pages", "transparency", "16 bits", "CMYK"),
)
