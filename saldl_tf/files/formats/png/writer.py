"""Writes PNG and animated PNG. Pillow has no 16-bit colour, and holds every frame in memory."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from PIL import PngImagePlugin

from saldl_tf.files.formats.png.animation import SIGNATURE, chunk
from saldl_tf.files.page import Metadata, Page
from saldl_tf.files.tags import exif_block
from saldl_tf.runtime.cores import share, usable

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_END = b"".join(chunk(b"IEND", b""))
_UP_FILTER = 2
# libdeflate is twice as fast as zlib, but takes only a whole picture: on one core, and with a copy of it.
_WHOLE_BYTES, _BAND_BYTES = 48_000_000, 2**21
_ZLIB_HEADER, _ADLER_PRIME = b"\x78\x01", 65521


def write_png(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """More than one page makes an animation; they must then be alike in size and channels."""

    def put(name: bytes, data: bytes) -> None:
        file.writelines(chunk(name, data))

    sequence = 0
    for index, page in enumerate(pages):
        samples, metadata = page.samples(), page.metadata
        height, width, channels = samples.shape
        if index == 0:
            file.write(SIGNATURE)
            bits = 1 if page.bilevel else 8 * samples.itemsize
            put(b"IHDR", struct.pack(">IIBB3x", width, height, bits, _COLOUR_TYPES[channels]))
            for name, value in _metadata_chunks(metadata):
                put(name, value)
            if count > 1:
                put(b"acTL", struct.pack(">II", count, metadata.plays))
        if count > 1:
            scale = 1000 if metadata.milliseconds < 2**16 else 10
            delay = round(metadata.milliseconds * scale / 1000)
            put(b"fcTL", struct.pack(">III8xHH2x", sequence, width, height, delay, scale))
            sequence += 1
        for data in _deflated(samples, page.bilevel, 1):
            if index == 0:
                put(b"IDAT", data)
            else:
                put(b"fdAT", struct.pack(">I", sequence) + data)
                sequence += 1
    file.write(_END)
    add_stamp(file, stamp)


def add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """In a chunk that is private and unsafe to copy, so editors drop it."""
    file.seek(-len(_END), io.SEEK_END)
    if file.read() == _END:
        file.seek(-len(_END), io.SEEK_END)
    file.writelines([*chunk(b"saLD", stamp), _END])


def compressed_rows(samples: np.ndarray, *, bilevel: bool, level: int) -> bytes:
    """Filtered and deflated, as PDF also takes them."""
    return b"".join(_deflated(samples, bilevel, level))


def _deflated(samples: np.ndarray, bilevel: bool, level: int) -> Iterator[bytes]:
    """One zlib stream, in parts."""
    if samples.nbytes <= _WHOLE_BYTES:
        import imagecodecs

        yield imagecodecs.deflate_encode(_filtered(samples, 0, len(samples), bilevel), level=level)
        return
    rows, checksum = max(1, _BAND_BYTES // samples[0].nbytes), zlib.adler32(b"")

    def band(top: int) -> tuple[bytes, int, int]:
        data, stream = _filtered(samples, top, top + rows, bilevel).data, zlib.compressobj(level, wbits=-15)
        end = zlib.Z_FINISH if top + rows >= len(samples) else zlib.Z_SYNC_FLUSH
        return stream.compress(data) + stream.flush(end), zlib.adler32(data), data.nbytes

    yield _ZLIB_HEADER
    tops, at_once = range(0, len(samples), rows), 4 * usable()
    for first in range(0, len(tops), at_once):
        for data, own, size in share(band, tops[first : first + at_once]):
            checksum = _joined_adler(checksum, own, size)
            yield data
    yield struct.pack(">I", checksum)


def _filtered(samples: np.ndarray, top: int, bottom: int, bilevel: bool) -> np.ndarray:
    """Some rows, each after the byte that names its filter."""
    above = int(top > 0)
    rows = samples[top - above : bottom]
    rows = rows.reshape(len(rows), -1)
    rows = (
        np.packbits(rows, 1)
        if bilevel
        else np.ascontiguousarray(rows, rows.dtype.newbyteorder(">")).view(np.uint8)
    )
    filtered = np.zeros((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 1:] = rows
    if not bilevel:
        filtered[:, 0] = _UP_FILTER
        filtered[1:, 1:] -= rows[:-1]
    return filtered[above:]


def _joined_adler(first: int, second: int, size: int) -> int:
    """The checksum of two runs of bytes, from each one's and the size of the second."""
    (sums, total), (more_sums, more) = divmod(first, 2**16), divmod(second, 2**16)
    return (sums + more_sums + size * (total - 1)) % _ADLER_PRIME << 16 | (total + more - 1) % _ADLER_PRIME


def _metadata_chunks(metadata: Metadata) -> Iterator[tuple[bytes, bytes]]:
    if metadata.icc:
        yield b"iCCP", b"ICC Profile\0\0" + zlib.compress(metadata.icc)
    elif metadata.srgb is not None:
        yield b"sRGB", bytes([metadata.srgb])
    for name, values in (
        (b"gAMA", [metadata.gamma] if metadata.gamma else None),
        (b"cHRM", metadata.chromaticity),
    ):
        if values:
            yield name, b"".join(struct.pack(">I", round(100_000 * value)) for value in values)
    if density := metadata.dpi or metadata.aspect:
        across, down = (min(round(value / 0.0254 if metadata.dpi else value), 2**31 - 1) for value in density)
        yield b"pHYs", struct.pack(">IIB", across, down, bool(metadata.dpi))
    if metadata.tags:
        yield b"eXIf", exif_block(metadata.tags)
    text = PngImagePlugin.PngInfo()
    if metadata.xmp:
        text.add_itxt("XML:com.adobe.xmp", metadata.xmp)
    if metadata.iptc:  # PNG has no place for it but ImageMagick's, which ExifTool also reads.
        text.add_text("Raw profile type iptc", f"\niptc\n{len(metadata.iptc):8}\n{metadata.iptc.hex()}\n")
    for key, value in metadata.text.items():
        text.add_text(key, value)
    yield from ((name, data) for name, data, _ in text.chunks)
