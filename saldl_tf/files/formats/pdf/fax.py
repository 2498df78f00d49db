"""Decodes the 1-bit codings of PDF: with libtiff where it knows the variant, and else with PDFium."""

import io
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Name

from saldl_tf.files.formats import ccitt
from saldl_tf.files.formats.ccitt import Coding
from saldl_tf.files.page import check_size

_pdfium = threading.Lock()  # PDFium is not safe to call from two threads.
_END_OF_LINE_BITS = 12


def decode_ccitt(
    data: bytes, settings: Mapping[str, Any], width: int, height: int
) -> tuple[np.ndarray, bool]:
    """`[H, W, 1]` samples of 0 and 1, and whether the data was sound.

    Args:
        settings: the filter's `DecodeParms`.
    """
    k, columns = int(settings.get("/K", 0)), int(settings.get("/Columns", 1728))
    aligned = bool(settings.get("/EncodedByteAlign", False))
    check_size(columns, height)
    if -(-columns // 8) * 8 < width:
        raise ValueError(f"its fax data has {columns} columns; expected {width}")
    if not data.strip(b"\0"):
        raise ValueError("it has no pixel data")
    if not aligned if k < 0 else ccitt.starts_with_end_of_line(data):
        coding = Coding.GROUP_4 if k < 0 else Coding.GROUP_3_2D if k else Coding.GROUP_3
        sound = ccitt.decode(data, coding, black := np.zeros((height, columns), bool))
    else:
        plain = {"/K": k, "/Columns": columns, "/EncodedByteAlign": aligned}
        plain["/EndOfLine"] = bool(settings.get("/EndOfLine", False))
        with pikepdf.new() as scratch:
            image = scratch.make_stream(
                data, Width=columns, Height=height, Filter=Name.CCITTFaxDecode, DecodeParms=plain
            )
            black = decode_with_pdfium(image)[..., 0] == 0
        # With K above 0 the encoder chose each row's coding, so there is no one way to code them again.
        sound = k > 0 or _codes_again(black, data, Coding.GROUP_4 if k else Coding.HUFFMAN, aligned)
    black = np.pad(black[:, :width], ((0, 0), (0, max(0, width - columns))))
    return (black if settings.get("/BlackIs1", False) else ~black).view(np.uint8)[..., None], sound


def _codes_again(black: np.ndarray, data: bytes, coding: Coding, aligned: bool) -> bool:
    """Whether these pixels give this data back. PDFium decodes damaged data to something, without a word.

    The distances between set bits are compared, since padding at the end of a row changes only one of them.
    """
    theirs, ours = (
        np.diff(np.flatnonzero(np.unpackbits(np.frombuffer(code, np.uint8))), prepend=-1)
        for code in (data, ccitt.encode(black, coding))
    )
    ours = ours[:-2] if coding == Coding.GROUP_4 else ours  # Its two closing codes are optional.
    theirs = (theirs if aligned else theirs[theirs < _END_OF_LINE_BITS])[: len(ours)]
    return len(theirs) == len(ours) and int(np.count_nonzero(theirs != ours)) <= len(black)


def decode_with_pdfium(image: pikepdf.Object) -> np.ndarray:
    """`[H, W, 1]` samples of 0 and 1, from a page that holds just this image, as plain grey."""
    import pypdfium2

    buffer = io.BytesIO()
    with pikepdf.new() as scratch:
        copy = scratch.copy_foreign(image)
        for key in set(copy.keys()) - {"/Width", "/Height", "/Filter", "/DecodeParms", "/Length"}:
            del copy[key]
        copy.Subtype, copy.ColorSpace, copy.BitsPerComponent = Name.Image, Name.DeviceGray, 1
        page = scratch.add_blank_page()
        page.Resources = pikepdf.Dictionary(XObject=pikepdf.Dictionary(Image=copy))
        page.Contents = scratch.make_stream(b"/Image Do")
        scratch.save(buffer)
    with _pdfium, pypdfium2.PdfDocument(buffer) as document:
        return np.atleast_3d(next(document[0].get_objects()).get_bitmap().to_numpy())[..., :1] >> 7
