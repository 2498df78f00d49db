"""Decodes fax data with libtiff, which finds its place again after an error, and tells that there was one."""

import contextlib
import contextvars
import enum
import io
import logging
import struct

import imagecodecs
import numpy as np
from PIL import Image

from saldl_tf.files.tags import TAG, read_directory

DAMAGE = "its fax data has errors, so some rows are wrong or blank"

_BLANK_ROW = b"\x00\x03"  # Fill, the end-of-line code, and the bit that says that no row above is needed.
_NO_ERROR = "without EOL at line 0 "  # libtiff's remark on Group 3 that has no end-of-line codes at all.
_complaints: contextvars.ContextVar[list[str]] = contextvars.ContextVar("complaints")


class Coding(enum.Enum):
    """A way to code the rows, as TIFF's Compression and T4Options."""

    HUFFMAN = 2, 0
    HUFFMAN_WORDS = 32771, 0
    GROUP_3 = 3, 0
    GROUP_3_2D = 3, 1
    GROUP_4 = 4, 0


def decode(data: bytes, coding: Coding, black: np.ndarray) -> bool:
    """Fills `[H, W]` bool, which must start out False. Returns whether the data was sound."""
    if coding in (Coding.GROUP_3, Coding.GROUP_3_2D) and starts_with_end_of_line(data):
        data += _BLANK_ROW * (len(black) + 1)  # If it ran out, libtiff would start again from the top.
    compression, options = coding.value
    tags = {
        TAG.ImageWidth: black.shape[1],
        TAG.ImageLength: len(black),
        TAG.Compression: compression,
        TAG.PhotometricInterpretation: 0,
        TAG.StripOffsets: 8,
        TAG.StripByteCounts: len(data),
    } | ({TAG.T4Options: options} if options else {})
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    tiff = b"".join(
        [b"II*\0", struct.pack("<I", 8 + len(data)), data, struct.pack("<H", len(tags)), directory, bytes(4)]
    )
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        imagecodecs.tiff_decode(tiff, verbose=1, out=black)
    except imagecodecs.TiffError:  # The rows above the error are in place.
        return False
    finally:
        _complaints.reset(token)
    return all(_NO_ERROR in complaint for complaint in complaints)


def encode(black: np.ndarray, coding: Coding) -> bytes:
    """`[H, W]` bool as `HUFFMAN` or `GROUP_4`."""
    compression = {Coding.HUFFMAN: "tiff_ccitt", Coding.GROUP_4: "group4"}[coding]
    Image.fromarray(black).save(
        buffer := io.BytesIO(), "TIFF", compression=compression, strip_size=black.size
    )
    tags = read_directory(buffer)
    return buffer.getvalue()[tags[TAG.StripOffsets][0] :][: tags[TAG.StripByteCounts][0]]


def starts_with_end_of_line(data: bytes) -> bool:
    """That code is the only one with eleven zeros."""
    return data[:2] < b"\x00\x20"


def _collect(record: logging.LogRecord) -> bool:
    """libtiff tells of errors only through this log. Those of `decode` go to its caller, on its thread."""
    with contextlib.suppress(LookupError):
        _complaints.get().append(record.getMessage())
        return False
    return True


logging.getLogger("imagecodecs").addFilter(_collect)
logging.getLogger("imagecodecs").setLevel(logging.WARNING)
