"""Reads TIFF with tifffile, which keeps 16 bits and leaves the orientation as it is stored."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from saldl_tf.files.formats import ccitt
from saldl_tf.files.page import Metadata, Page, check_pages, check_size, split_alpha
from saldl_tf.files.samples import convert, stretch
from saldl_tf.files.tags import TAG, descriptive_tags, read_directory
from saldl_tf.runtime.cores import usable

_BUFFER_BYTES = 2**24
_CHANNELS = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_FAX_COMPRESSIONS = {coding.value[0] for coding in ccitt.Coding}
_UNSPECIFIED, _ASSOCIATED_ALPHA = 0, 1


class TiffFile:
    """A file's headers. Its pixels are decoded only by `pages`."""

    suffix, animated = ".tif", False

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as tiff:
            self.count, self.pixels = len(tiff.pages), 0
            check_pages(self.count)
            for page in tiff.pages:
                check_size(page.imagewidth, page.imagelength)
                _check_readable(page, tiff.filehandle.size)
                self.pixels = max(self.pixels, page.imagewidth * page.imagelength)
            # tifffile stops quietly where the chain of pages breaks; a whole one ends in zero.
            tiff.filehandle.seek(tiff.pages.next_page_offset)
            if not self.count or tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
                raise ValueError(f"it is cut off or damaged after {self.count} pages")

    def pages(self) -> Iterator[Page]:
        with self._open() as tiff:
            for page in tiff.pages:
                yield _decode(page, _metadata(page, self.path))

    def page(self, index: int) -> Page:
        """Without decoding those before it."""
        with self._open() as tiff:
            page = tiff.pages[index]
            return _decode(page, _metadata(page, self.path))

    def _open(self) -> tifffile.TiffFile:
        return tifffile.TiffFile(self.path, is_ome=False, is_scanimage=False, is_lsm=False)


def _check_readable(page: tifffile.TiffPage, file_size: int) -> None:
    channels = _CHANNELS.get(page.photometric)
    if channels is None or not channels <= page.samplesperpixel <= channels + 1 or page.imagedepth > 1:
        kind = getattr(page.photometric, "name", page.photometric)
        raise ValueError(
            f"expected grey, palette, RGB or CMYK, got {page.samplesperpixel} channels of {kind}"
        )
    parts = zip(page.dataoffsets, page.databytecounts, strict=False)
    if not any(size and offset not in (0, page.offset) for offset, size in parts):
        raise ValueError(f"page {page.index + 1} has no pixel data")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7):
        raise ValueError("YCbCr is read only where it is JPEG")
    if (
        page.dtype is None
        or page.dtype.kind not in "buf"
        or (page.dtype.kind == "u" and page.dtype.itemsize > 2)
    ):
        raise ValueError(f"expected up to 16 unsigned bits or floats, got {page.dtype}")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_size:
        raise ValueError(f"it is cut off in page {page.index + 1}")


def _decode(page: tifffile.TiffPage, metadata: Metadata) -> Page:
    if page.compression in _FAX_COMPRESSIONS:
        samples, sound = _fax_samples(page)
        damage = None if sound else ccitt.DAMAGE
    else:
        # Planes, height, width, and samples within a plane.
        samples = page.asarray(squeeze=False, maxworkers=usable(), buffersize=_BUFFER_BYTES)[:, 0]
        samples = np.moveaxis(samples, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        whole = len(page.dataoffsets) >= math.prod(page.chunked) and all(
            page.dataoffsets + page.databytecounts
        )
        damage = None if whole else "parts of it have no data, and are blank"
    return dataclasses.replace(_interpret(page, samples, metadata), damage=damage)


def _fax_samples(page: tifffile.TiffPage) -> tuple[np.ndarray, bool]:
    """`[H, W, 1]` bool, and whether the data was sound. tifffile's own decoder gives up at one bad bit."""
    if page.bitspersample != 1 or page.samplesperpixel != 1:
        raise ValueError(
            f"expected one bit a pixel in a fax, got {page.bitspersample * page.samplesperpixel}"
        )
    two_dimensional = page.compression == 3 and page.tags.valueof(TAG.T4Options, 0) & 1
    coding = ccitt.Coding((page.compression, two_dimensional))
    height, width = page.imagelength, page.imagewidth
    rows, columns = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    check_size(columns, rows)
    corners = list(itertools.product(range(0, height, rows), range(0, width, columns)))
    black, file = np.zeros((height, width), bool), page.parent.filehandle
    sound, empty = len(page.dataoffsets) >= len(corners), True
    for (top, left), offset, size in zip(corners, page.dataoffsets, page.databytecounts, strict=False):
        file.seek(offset)
        data = file.read(size if offset else 0)
        if not data.strip(b"\0"):
            sound = False
            continue
        empty, place = False, black[top : top + rows, left : left + columns]
        part = np.zeros((len(place), columns), bool) if page.is_tiled else place
        sound &= ccitt.decode(
            imagecodecs.bitorder_decode(data) if page.fillorder == 2 else data, coding, part
        )
        if page.is_tiled:
            place[:] = part[:, : place.shape[1]]
    if empty:
        raise ValueError(f"page {page.index + 1} has no pixel data")
    return black[..., None], sound


def _interpret(page: tifffile.TiffPage, samples: np.ndarray, metadata: Metadata) -> Page:
    if page.photometric == PHOTOMETRIC.PALETTE:
        indices, alpha = split_alpha(samples, 1)
        palette = page.colormap.T  # Some writers put 8-bit values in its 16 bits.
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        if (palette == palette[:, :1]).all() and not metadata.icc:
            palette = palette[:, :1]
        bilevel = sorted(palette.tolist()) == [[0], [255]]
        return Page(palette[indices[..., 0].astype(f"u{indices.itemsize}")], alpha, bilevel, metadata)

    samples = _full_range(samples, page.bitspersample)
    pixels, alpha = split_alpha(samples, _CHANNELS[page.photometric])
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        np.invert(pixels, out=pixels)
    if alpha is not None and page.extrasamples[:1] == (_UNSPECIFIED,):
        if alpha.min() < alpha.max():
            raise ValueError("it has an extra channel that is not transparency; remove it first")
        alpha = None
    if alpha is not None and page.extrasamples[:1] == (_ASSOCIATED_ALPHA,):
        pixels = convert(pixels / np.maximum(alpha, 1, dtype=np.float32)[..., None], pixels.dtype)
    return Page(pixels, alpha, page.bitspersample == 1 and samples.shape[2] == 1, metadata)


def _full_range(samples: np.ndarray, bits: int) -> np.ndarray:
    if samples.dtype.kind == "f":
        if not 0 <= samples.min() <= samples.max() <= 1:
            raise ValueError(f"expected floats in 0..1, got {samples.min()} to {samples.max()}")
        return convert(samples, np.uint16)
    if samples.dtype == bool:  # In place, since a 1-bit page may be huge.
        return np.multiply(samples, np.uint8(255), out=samples.view(np.uint8))
    return stretch(samples, bits)


def _metadata(page: tifffile.TiffPage, path: Path) -> Metadata:
    iptc = None
    with path.open("rb") as file:
        exif = read_directory(file, page.offset)
        tags = descriptive_tags(file, exif)
        if stored := page.tags.get(TAG.IPTCNAA):  # Photoshop calls these bytes longs.
            file.seek(stored.valueoffset)
            iptc = file.read(stored.valuebytecount)
    across, down = (float(exif.get(tag, 0)) for tag in (282, 283))
    known, unit = across > 0 and down > 0, {2: 1, 3: 2.54}.get(exif.get(296, 2))
    xmp = page.tags.valueof(700)
    return Metadata(
        dpi=(across * unit, down * unit) if known and unit else None,
        aspect=(across, down) if known and not unit else None,
        icc=page.iccprofile,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        tags=tags,
        iptc=iptc,
    )
