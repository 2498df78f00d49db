"""PDF, whose images are replaced where they are."""

from pathlib import Path

from saldl_tf.files.formats.format import Format, Pictures


def _open(path: Path) -> Pictures:
    from saldl_tf.files.formats.pdf.document import PdfFile

    return PdfFile(path)


PDF = Format((".pdf",), rb"\s*%PDF-", _open, write=None)
