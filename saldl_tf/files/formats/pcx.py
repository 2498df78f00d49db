"""PC Paintbrush's PCX."""

import dataclasses
import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from saldl_tf.files.formats.format import STAMP_BYTES, Format
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.page import Page

_PALETTE_BYTES = 769


class _File(PillowFile):
    pillow_name = "PCX"

    def pages(self) -> Iterator[Page]:
        """Old programs put their screen's size, such as 640 by 480, in place of the resolution."""
        for page in super().pages():
            dpi = page.metadata.dpi
            dpi = None if dpi and dpi[0] in (320, 640, 800, 1024) and dpi[0] != dpi[1] else dpi
            yield dataclasses.replace(page, metadata=dataclasses.replace(page.metadata, dpi=dpi))


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    [page] = pages
    page.displayed(one_bit=page.bilevel).save(file, "PCX")
    file.seek(12)  # Pillow would say 100 dpi.
    file.writelines(min(round(dpi), 0xFFFF).to_bytes(2, "little") for dpi in page.metadata.dpi or (0, 0))
    file.write(b"\0\0\0\xff\xff\xff")  # The two colours of a 1-bit picture, which Pillow leaves black.
    _add_stamp(file, stamp)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """Some readers look for the palette after the pixels and some at the end, so it is in both places."""
    file.seek(0)
    header = file.read(66)
    file.seek(max(0, file.seek(0, io.SEEK_END) - _PALETTE_BYTES))
    palette = file.read()
    file.write(stamp + palette * (header[3] == 8 and header[65] == 1))


PCX = Format(
    (".pcx",),
    rb"\x0a[\0\2-\5][\0\1][\1\2\4\x08]",
    _File,
    _write,
    add_stamp=_add_stamp,
    stamp_at=(-STAMP_BYTES - _PALETTE_BYTES, STAMP_BYTES + _PALETTE_BYTES),
)
