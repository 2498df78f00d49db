"""Writes TIFF a page at a time. Pillow lays out the tags, as tifffile cannot write EXIF."""

import io
import itertools
import struct
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from saldl_tf.errors import InputError
from saldl_tf.files.page import Metadata, Page

_TAG = ExifTags.Base
_STRIP_BYTES = 2**19
_GROUP_4, _DEFLATE = 4, 8


def write_tiff(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """One-bit pages are CCITT Group 4, and the rest Deflate."""
    file.write(b"II*\0\0\0\0\0")
    link = 4  # Where the offset of the next page's directory goes.
    for directory, strips in map(_encode, pages):
        file.write(bytes(file.tell() % 2))
        start = file.tell()
        if start + sum(map(len, strips)) > 2**32 - 2**26:
            raise InputError("the result passes 4 GB, which is all that a TIFF can hold; split the input")
        file.seek(link)
        file.write(struct.pack("<I", start))
        file.seek(start)
        file.write(directory.tobytes(start))  # It counts strip offsets from its own end.
        file.writelines(strips)
        link = start + 2 + 12 * len(directory)
    file.write(stamp)


def _encode(page: Page) -> tuple[TiffImagePlugin.ImageFileDirectory_v2, list[bytes]]:
    samples = page.samples()
    height, width, channels = samples.shape
    tags = _described(page.metadata) | {_TAG.ImageWidth: width, _TAG.ImageLength: height}
    if page.bilevel:
        rows, strips = height, [_group_4(samples[..., 0])]
        tags |= {_TAG.BitsPerSample: 1, _TAG.Compression: _GROUP_4, _TAG.PhotometricInterpretation: 0}
    else:
        rows = max(1, _STRIP_BYTES // samples[0].nbytes)
        with ThreadPoolExecutor(2) as pool:
            strips = list(pool.map(_deflate, (samples[top : top + rows] for top in range(0, height, rows))))
        tags |= {
            _TAG.BitsPerSample: (8 * samples.itemsize,) * channels,
            _TAG.Compression: _DEFLATE,
            _TAG.Predictor: 2,
            _TAG.PhotometricInterpretation: {1: 1, 3: 2, 4: 5}[page.pixels.shape[2]],
        }
    if page.alpha is not None:
        tags[_TAG.ExtraSamples] = 2
    sizes = tuple(map(len, strips))
    directory = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II")
    directory.update(
        tags | {_TAG.SamplesPerPixel: channels, _TAG.RowsPerStrip: rows, _TAG.StripByteCounts: sizes}
    )
    directory[_TAG.StripOffsets] = tuple(itertools.accumulate(sizes[:-1], initial=0))
    return directory, strips


def _deflate(strip: np.ndarray) -> bytes:
    differences = strip.astype(strip.dtype.newbyteorder("<"), order="C")
    differences[:, 1:] -= strip[:, :-1]
    return imagecodecs.deflate_encode(differences, level=1)


def _group_4(plane: np.ndarray) -> bytes:
    """Coded by libtiff, with black as 1."""
    buffer = io.BytesIO()
    Image.fromarray(plane == 0).save(buffer, "TIFF", compression="group4", strip_size=plane.size)
    tags = TiffImagePlugin.TiffImageFile(io.BytesIO(buffer.getvalue())).tag_v2
    return buffer.getvalue()[tags[_TAG.StripOffsets][0] :][: tags[_TAG.StripByteCounts][0]]


def _described(metadata: Metadata) -> dict[int, Any]:
    tags = dict(metadata.tags)
    if density := metadata.dpi or metadata.aspect:
        unit = 2 if metadata.dpi else 1
        tags |= {_TAG.XResolution: density[0], _TAG.YResolution: density[1], _TAG.ResolutionUnit: unit}
    if metadata.gamma:
        tags[_TAG.ExifOffset] = {_TAG.Gamma: 1 / metadata.gamma} | tags.get(_TAG.ExifOffset, {})
    given = {
        _TAG.InterColorProfile: metadata.icc,
        _TAG.XMLPacket: metadata.xmp,
        _TAG.ImageDescription: metadata.text.get("Description") or metadata.text.get("Comment"),
        _TAG.DocumentName: metadata.text.get("Title"),
        _TAG.Artist: metadata.text.get("Author"),
        _TAG.Copyright: metadata.text.get("Copyright"),
    }
    return {
        tag: value.encode() if isinstance(value, str) else value for tag, value in given.items() if value
    } | tags
