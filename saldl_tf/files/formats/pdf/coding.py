"""Compresses the new images of a PDF."""

import contextlib
import dataclasses
import io
from collections.abc import Iterable, Iterator
from typing import Any

import imagecodecs
import numpy as np
from pikepdf import Name
from PIL import Image, JpegImagePlugin

from saldl_tf.files.formats import ccitt
from saldl_tf.files.formats.jpeg2000 import CODESTREAM
from saldl_tf.files.formats.png.writer import compressed_rows

LEAST_PSNR = 40.5
"""Of a lossy image against its pixels, in dB: over those that were restored, and over all."""

_QUALITIES = (60, 70, 80, 87, 92, 96, 100)
_LOSSLESS_GROWTH = 1.5  # Restoring makes a picture smoother, so one that grows more had been cut short.
_BAND_ROWS = 256


@dataclasses.dataclass(frozen=True)
class Coded:
    """An image's data, and the entries of its dictionary that say how to decode it."""

    data: bytes
    fields: dict[str, Any]


def flate(pixels: np.ndarray) -> Coded:
    """Of `[H, W, C]` unsigned samples, as are the rest."""
    bits = 8 * pixels.itemsize
    rows = {
        "/Predictor": 15,
        "/Columns": pixels.shape[1],
        "/Colors": pixels.shape[2],
        "/BitsPerComponent": bits,
    }
    fields = {"/Filter": Name.FlateDecode, "/DecodeParms": rows, "/BitsPerComponent": bits}
    return Coded(compressed_rows(pixels, bilevel=False, level=5), fields)


def one_bit(zeros: np.ndarray) -> Coded:
    """`[H, W]` bool, true where the sample is 0. Group 4 suits text, and Flate suits dither."""
    fax = {"/Filter": Name.CCITTFaxDecode, "/DecodeParms": {"/K": -1, "/Columns": zeros.shape[1]}}
    return min(
        Coded(ccitt.encode(zeros, ccitt.Coding.GROUP_4), fax | {"/BitsPerComponent": 1}),
        Coded(
            imagecodecs.deflate_encode(np.packbits(~zeros, 1), level=6),
            {"/Filter": Name.FlateDecode, "/BitsPerComponent": 1},
        ),
        key=lambda coded: len(coded.data),
    )


def jpeg(pixels: np.ndarray, restored: np.ndarray) -> Coded:
    """At the lowest quality that is good enough. `restored` is `[H, W]` bool."""
    return _first_good_jpeg(pixels, restored, ({"quality": each, "subsampling": 0} for each in _QUALITIES))


def like_jpeg(source: bytes, pixels: np.ndarray, restored: np.ndarray) -> Coded:
    """With the steps of the source's quantiser, or fractions of them.

    With whole fractions, blocks that did not change land on the values that they had, and lose no more.
    """
    with Image.open(io.BytesIO(source), formats=["JPEG"]) as old:
        assert isinstance(old, JpegImagePlugin.JpegImageFile)
        tables, sampling = list(old.quantization.values()), max(0, JpegImagePlugin.get_sampling(old))

    def settings() -> Iterator[dict[str, Any]]:
        ladder = [
            (1, sampling),
            (1.4, sampling),
            (2, sampling),
            (3, sampling),
            (2, 0),
            (4, 0),
            (8, 0),
            (16, 0),
            (255, 0),
        ]
        for divisor, subsampling in dict.fromkeys(ladder):
            steps = [
                np.clip(np.round(np.divide(table, divisor)), 1, 255).astype(int).tolist() for table in tables
            ]
            yield {"qtables": steps, "subsampling": subsampling}

    return _first_good_jpeg(pixels, restored, settings())


def like_jpeg_2000(source: bytes, pixels: np.ndarray, restored: np.ndarray) -> Coded:
    """Lossless if the source was. Its header tells only whether it could have been."""
    fields = {"/Filter": Name.JPXDecode, "/BitsPerComponent": 8}
    pixels = np.ascontiguousarray(pixels)
    options = {"codecformat": "j2k" if pixels.shape[2] == 4 else "jp2", "planar": False}
    if _is_reversible(source):
        data = imagecodecs.jpeg2k_encode(pixels, reversible=True, **options)
        if len(data) <= _LOSSLESS_GROWTH * len(source):
            return Coded(data, fields)
    aim = LEAST_PSNR + 2.5
    for _ in range(4):
        data = imagecodecs.jpeg2k_encode(pixels, int(aim), reversible=False, **options)
        short = LEAST_PSNR - _psnr(
            pixels, np.atleast_3d(imagecodecs.jpeg2k_decode(data, planar=False)), restored
        )
        if short <= 0:
            return Coded(data, fields)
        aim += short + 1.5
    return flate(pixels)


def _is_reversible(data: bytes) -> bool:
    """By the wavelet that the codestream's COD segment names."""
    start = data.index(CODESTREAM) + 2
    while data[start : start + 2] != b"\xff\x52" and start < len(data):
        start += 2 + int.from_bytes(data[start + 2 : start + 4])
    return data[start + 13 : start + 14] == b"\1"


def _first_good_jpeg(pixels: np.ndarray, restored: np.ndarray, settings: Iterable[dict[str, Any]]) -> Coded:
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[pixels.shape[2]]
    if max(pixels.shape) > 65_500 or pixels.itemsize > 1:  # JPEG's limits.
        return flate(pixels)
    stored = ~pixels if mode == "CMYK" else pixels  # Pillow inverts CMYK, and a PDF's reader does not.
    image = Image.frombytes(mode, pixels.shape[1::-1], stored.tobytes())
    for options in settings:
        with contextlib.suppress(OSError):  # Pillow cannot optimise what hardly compresses.
            image.save(buffer := io.BytesIO(), "JPEG", optimize=True, progressive=True, **options)
            if _psnr(stored, np.atleast_3d(np.asarray(Image.open(buffer))), restored) >= LEAST_PSNR:
                return Coded(buffer.getvalue(), {"/Filter": Name.DCTDecode, "/BitsPerComponent": 8})
    return flate(pixels)


def _psnr(pixels: np.ndarray, decoded: np.ndarray, restored: np.ndarray) -> float:
    """The lower of that over all pixels and that over the restored ones."""
    everywhere = inside = 0
    for top in range(0, len(pixels), _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS)
        errors = pixels[rows].astype(np.int32) - decoded[rows]
        squares = np.einsum("yxc,yxc->yx", errors, errors)
        everywhere += int(squares.sum(dtype=np.int64))
        inside += int(squares[restored[rows]].sum(dtype=np.int64))
    worst = max(everywhere / restored.size, inside / max(1, int(restored.sum()))) / pixels.shape[2]
    return float(10 * np.log10(255**2 / max(worst, 1e-9)))
