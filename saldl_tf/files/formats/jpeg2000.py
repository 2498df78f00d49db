"""JPEG 2000. OpenJPEG codes the samples; the boxes are read here, as Pillow drops depth and profile."""

import contextlib
import io
import math
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from saldl_tf.files.formats import boxes
from saldl_tf.files.formats.boxes import box
from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import exif_resolution
from saldl_tf.files.page import Metadata, Page, check_size, split_alpha
from saldl_tf.files.samples import stretch
from saldl_tf.files.tags import exif_block, read_exif

CODESTREAM = b"\xff\x4f\xff\x51"
_START = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
_EXIF = b"JpgTiffExif->JP2"
_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_IPTC = bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38")
_CMYK, _SRGB, _GREY = (b"\1\0\0" + struct.pack(">I", space) for space in (12, 16, 17))
_INCH = 0.0254


class _File:
    count, animated = 1, False

    def __init__(self, path: Path) -> None:
        self.path = path
        self._header: dict[bytes, bytes] = {}
        self._blocks: dict[bytes, bytes] = {}
        with path.open("rb") as file:
            self._stream = (0, -1) if file.read(4) == CODESTREAM else self._read_boxes(file)
            file.seek(self._stream[0] + 8)
            right, bottom, left, top, components = struct.unpack(">4I16xH", file.read(34))
            self._depths = file.read(3 * components)[::3]
        check_size(right - left, bottom - top)
        self.pixels = (right - left) * (bottom - top)
        if palette := self._header.get(b"pclr"):
            self._depths = palette[3 : 3 + palette[2]]
        colour = self._header.get(b"colr", b"")
        self._icc = colour[3:] if colour[:1] in (b"\2", b"\3") else None
        cmyk = colour[3:7] == _CMYK[3:] or (self._icc or b"")[16:20] == b"CMYK"
        self._colours = 4 if cmyk else 1 if len(self._depths) < 3 else 3
        self.suffix = ".tif" if cmyk else ".png"
        bits = [1 + (depth & 0x7F) for depth in self._depths]
        if len(set(bits)) > 1 or bits[0] > 16 or not 0 <= len(bits) - self._colours <= 1:
            raise ValueError(f"expected grey, RGB or CMYK of one depth up to 16, got channels of {bits} bits")
        self._bits = bits[0]

    def pages(self) -> Iterator[Page]:
        with self.path.open("rb") as file:
            file.seek(self._stream[0])
            data = file.read(self._stream[1])
        if b"\xff\xd9" not in data[-256:]:  # OpenJPEG would give a blurred picture without a word.
            raise ValueError("it is cut off")
        if self._header:  # With no profile or CMYK in the header, OpenJPEG leaves the colours as stored.
            plain = self._icc or self._colours == 4
            header = self._header | ({b"colr": _GREY if self._colours == 1 else _SRGB} if plain else {})
            data = _START + box(b"jp2h", *(box(*each) for each in header.items())) + box(b"jp2c", data)
        samples = np.atleast_3d(imagecodecs.jpeg2k_decode(data, planar=False))
        if samples.dtype.kind == "i":
            samples = (samples.astype(np.int32) + 2 ** (self._bits - 1)).astype(f"u{samples.itemsize}")
        pixels, alpha = split_alpha(stretch(samples, self._bits), self._colours)
        yield Page(pixels, alpha, self._bits == len(self._depths) == 1, self._metadata())

    def _read_boxes(self, file: BinaryIO) -> tuple[int, int]:
        """Returns where the codestream starts, and its size."""
        streams = []
        for name, size in boxes.walk(file):
            if name == b"jp2c":
                streams.append((file.tell(), size))
            elif name == b"jp2h":
                self._header = _children(file.read(size))
            elif name == b"uuid" and (key := file.read(16)) in (_EXIF, _XMP, _IPTC):
                self._blocks[key] = file.read(size - 16)
        if len(streams) != 1:
            raise ValueError(f"expected one picture, got {len(streams)}")
        return streams[0]

    def _metadata(self) -> Metadata:
        dpi, tags = None, {}
        with contextlib.suppress(KeyError, SyntaxError, struct.error):  # No EXIF, or none that can be read.
            (exif := Image.Exif()).load(self._blocks[_EXIF])
            dpi, tags = exif_resolution(exif), read_exif(self._blocks[_EXIF])
        grids = _children(self._header.get(b"res ", b""))
        if grid := grids.get(b"resc", grids.get(b"resd")):
            down, per_down, across, per_across, *powers = struct.unpack(">4H2b", grid)
            if down and per_down and across and per_across:
                dpi = (
                    round(across / per_across * 10.0 ** powers[1] * _INCH, 2),
                    round(down / per_down * 10.0 ** powers[0] * _INCH, 2),
                )
        blocks = self._blocks
        return Metadata(dpi=dpi, icc=self._icc, tags=tags, xmp=blocks.get(_XMP), iptc=blocks.get(_IPTC))


def _children(data: bytes) -> dict[bytes, bytes]:
    """The first of each name."""
    found: dict[bytes, bytes] = {}
    for name, size in boxes.walk(file := io.BytesIO(data)):
        found.setdefault(name, file.read(size))
    return found


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """Lossless."""
    [page] = pages
    samples, metadata = page.samples(), page.metadata
    (height, width, channels), colours = samples.shape, page.pixels.shape[2]
    bits = 1 if page.bilevel else 8 * samples.itemsize
    header = [
        box(b"ihdr", struct.pack(">IIHBB2x", height, width, channels, bits - 1, 7)),
        box(b"colr", b"\2\0\0" + metadata.icc if metadata.icc else _GREY if colours == 1 else _SRGB),
    ]
    if page.alpha is not None:
        roles = [(index, 0, index + 1) for index in range(colours)] + [(colours, 1, 0)]
        header.append(box(b"cdef", struct.pack(">H", channels), *(struct.pack(">3H", *r) for r in roles)))
    if metadata.dpi:
        (*across, across_power), (*down, down_power) = map(_per_metre, metadata.dpi)
        grid = struct.pack(">4H2b", *down, *across, down_power, across_power)
        header.append(box(b"res ", box(b"resc", grid), box(b"resd", grid)))
    blocks = {_EXIF: metadata.tags and exif_block(metadata.tags), _XMP: metadata.xmp, _IPTC: metadata.iptc}
    stream = imagecodecs.jpeg2k_encode(
        np.ascontiguousarray(samples > 0, np.uint8) if page.bilevel else np.ascontiguousarray(samples),
        codecformat="j2k",
        planar=False,
        bitspersample=bits,
        reversible=True,
    )
    file.writelines([_START, box(b"jp2h", *header)])
    file.writelines(box(b"uuid", key, data) for key, data in blocks.items() if data)
    file.writelines([box(b"jp2c", stream), box(b"free", stamp)])


def _per_metre(dpi: float) -> tuple[int, int, int]:
    """As a numerator, a denominator and a power of ten. Any whole dpi is exact."""
    shift = math.floor(math.log10(0xFFFF / dpi))
    return round(dpi * 10.0**shift), 254, 4 - shift


JP2 = Format(
    (".jp2",),
    rb"\0\0\0\x0cjP  ",
    _File,
    _write,
    ("transparency", "16 bits"),
    rare_suffixes=(".jpx", ".jpf"),
    add_stamp=boxes.add_stamp,
)
J2K = Format((), CODESTREAM, _File, None, rare_suffixes=(".j2k", ".j2c", ".jpc"), successors={"": ".jp2"})
"""A bare codestream, which has no metadata."""
