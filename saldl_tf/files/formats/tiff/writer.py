"""Writes TIFF a page at a time. Pillow lays out the tags, as tifffile cannot write EXIF."""

import itertools
import struct
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL.TiffTags import ASCII, BYTE, LONG, RATIONAL, SHORT, UNDEFINED

from saldl_tf.errors import InputError
from saldl_tf.files.formats import ccitt
from saldl_tf.files.page import Metadata, Page
from saldl_tf.files.tags import TAG, Tags, lay_out, resolution_tags
from saldl_tf.runtime.cores import share

_STRIP_BYTES = 2**19
_GROUP_4, _DEFLATE = 4, 8


def write_tiff(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """One-bit pages are CCITT Group 4, and the rest Deflate."""
    file.write(b"II*\0\0\0\0\0")
    link = 4  # Where the offset of the next page's directory goes.
    for tags, strips in map(_encode, pages):
        file.write(bytes(file.tell() % 2))
        start = file.tell()
        if start + sum(map(len, strips)) > 2**32 - 2**26:
            raise InputError("the result passes 4 GB, which is all that a TIFF can hold; split the input")
        data, offset = lay_out(tags, start)
        file.seek(link)
        file.write(struct.pack("<I", offset))
        file.seek(start)
        file.writelines([data, *strips])
        link = offset + 2 + 12 * len(tags)
    file.write(stamp)


def _encode(page: Page) -> tuple[Tags, list[bytes]]:
    samples = page.samples()
    height, width, channels = samples.shape
    shorts: dict[int, Any] = {TAG.SamplesPerPixel: channels}
    if page.bilevel:
        rows, strips = height, [ccitt.encode(samples[..., 0] == 0, ccitt.Coding.GROUP_4)]
        shorts |= {TAG.BitsPerSample: 1, TAG.Compression: _GROUP_4, TAG.PhotometricInterpretation: 0}
    else:
        rows = max(1, _STRIP_BYTES // samples[0].nbytes)
        strips = share(_deflate, (samples[top : top + rows] for top in range(0, height, rows)))
        shorts |= {
            TAG.BitsPerSample: (8 * samples.itemsize,) * channels,
            TAG.Compression: _DEFLATE,
            TAG.Predictor: 2,
            TAG.PhotometricInterpretation: {1: 1, 3: 2, 4: 5}[page.pixels.shape[2]],
        }
    if page.alpha is not None:
        shorts[TAG.ExtraSamples] = 2
    sizes = tuple(map(len, strips))
    longs = {
        TAG.ImageWidth: width,
        TAG.ImageLength: height,
        TAG.RowsPerStrip: rows,
        TAG.StripByteCounts: sizes,
        TAG.StripOffsets: tuple(itertools.accumulate(sizes[:-1], initial=0)),
    }
    return _described(page.metadata) | _of_type(SHORT, shorts) | _of_type(LONG, longs), strips


def _of_type(kind: int, values: Mapping[Any, Any]) -> Tags:
    return {tag: (kind, value) for tag, value in values.items() if value not in (None, b"")}


def _deflate(strip: np.ndarray) -> bytes:
    differences = strip.astype(strip.dtype.newbyteorder("<"), order="C")
    differences[:, 1:] -= strip[:, :-1]
    return imagecodecs.deflate_encode(differences, level=1)


def _described(metadata: Metadata) -> Tags:
    text = dict(metadata.text)
    named = {TAG.DocumentName: "Title", TAG.Artist: "Author", TAG.Copyright: "Copyright"}
    words = {tag: text.pop(key, "").encode() for tag, key in named.items()}
    lines = [text.pop(key) for key in ("Description", "Comment") if key in text]
    words[TAG.ImageDescription] = "\n".join(
        lines + [f"{key}: {value}" for key, value in text.items()]
    ).encode()
    tags = _of_type(ASCII, words) | metadata.tags | _of_type(BYTE, {TAG.XMLPacket: metadata.xmp})
    tags |= _of_type(UNDEFINED, {TAG.InterColorProfile: metadata.icc, TAG.IPTCNAA: metadata.iptc})
    # TIFF requires a resolution. One with no unit says only that the pixels are square.
    tags |= resolution_tags(metadata.dpi or metadata.aspect or (1, 1), inches=bool(metadata.dpi))
    if metadata.gamma:
        exif = tags[TAG.ExifOffset][1] if TAG.ExifOffset in tags else {}
        tags[TAG.ExifOffset] = LONG, {TAG.Gamma: (RATIONAL, 1 / metadata.gamma)} | exif
    return tags
