"""PDF, whose images are replaced where they are."""

import io
import re
from pathlib import Path
from typing import BinaryIO

from saldl_tf.files.formats.format import Format, Pictures


def _open(path: Path) -> Pictures:
    from saldl_tf.files.formats.pdf.document import PdfFile

    return PdfFile(path)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """As a comment, after which the file ends again as it did."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - 2**16))
    ends = re.findall(rb"startxref\s+(\d+)", file.read())
    file.write(b"\n%%%s\n" % stamp + (b"startxref\n%s\n%%%%EOF\n" % ends[-1] if ends else b""))


PDF = Format((".pdf",), rb"\s*%PDF-", _open, write=None, add_stamp=_add_stamp)
