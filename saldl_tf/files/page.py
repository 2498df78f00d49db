"""One page or frame of a file, as every reader gives it and every writer takes it."""

import dataclasses
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from saldl_tf.errors import InputError
from saldl_tf.files.samples import convert

MAX_PIXELS = 400_000_000
"""In one page. A3 at 1200 dpi has 278 million."""
MAX_PAGES = 10_000

_TAG = ExifTags.Base
_DESCRIPTIVE_TAGS = {
    *(_TAG.DocumentName, _TAG.ImageDescription, _TAG.Make, _TAG.Model, _TAG.Orientation, _TAG.PageName),
    *(_TAG.PageNumber, _TAG.Software, _TAG.DateTime, _TAG.Artist, _TAG.HostComputer, _TAG.Copyright),
    *(_TAG.WhitePoint, _TAG.PrimaryChromaticities, _TAG.Rating, _TAG.RatingPercent, _TAG.ImageID),
    *(_TAG.XPTitle, _TAG.XPComment, _TAG.XPAuthor, _TAG.XPKeywords, _TAG.XPSubject),
    *(
        _TAG.NewSubfileType,
        _TAG.IPTCNAA,
        _TAG.ImageResources,
        286,
        287,
    ),  # The last two are the page's position.
}


@dataclasses.dataclass(frozen=True)
class Metadata:
    """What a file says about a page besides its pixels.

    Attributes:
        dpi: across and down.
        aspect: a resolution with no unit, where `dpi` is unknown.
        tags: descriptive EXIF and TIFF tags by number; the EXIF and GPS directories are nested.
        gamma: with `chromaticity` and `srgb`, PNG's description of its colours.
        text: PNG's keywords, and `Comment` from other formats.
        milliseconds: how long a frame shows.
        plays: how often an animation runs; 0 is for ever.
    """

    dpi: tuple[float, float] | None = None
    aspect: tuple[float, float] | None = None
    icc: bytes | None = None
    xmp: bytes | None = None
    tags: dict[int, Any] = dataclasses.field(default_factory=dict)
    gamma: float | None = None
    chromaticity: tuple[float, ...] | None = None
    srgb: int | None = None
    text: dict[str, str] = dataclasses.field(default_factory=dict)
    milliseconds: float = 0
    plays: int = 0

    def exif(self) -> bytes:
        """The tags as JPEG and WebP hold them; empty if there are none."""
        exif = Image.Exif()
        exif.update(self.tags)
        return exif.tobytes() if self.tags else b""


@dataclasses.dataclass(frozen=True)
class Page:
    """A picture and what goes with it.

    Attributes:
        pixels: `[H, W, C]` uint8 or uint16 as stored, before any orientation tag: grey, RGB or CMYK.
        alpha: `[H, W]` of the same type, not premultiplied.
        bilevel: whether it is stored with one bit a pixel.
    """

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    bilevel: bool = False
    metadata: Metadata = dataclasses.field(default_factory=Metadata)

    def with_pixels(self, pixels: np.ndarray, *, bilevel: bool = False) -> "Page":
        """This page with other values, of any type. Grey becomes RGB where a colour profile needs that."""
        metadata = self.metadata
        if metadata.icc and pixels.shape[2] < self.pixels.shape[2]:
            pixels, bilevel = pixels.repeat(3, 2), False
        elif pixels.shape[2] > self.pixels.shape[2]:
            metadata = dataclasses.replace(metadata, icc=None)
        alpha = None if self.alpha is None else convert(self.alpha, pixels.dtype)
        return Page(pixels, alpha, bilevel and alpha is None, metadata)

    def samples(self) -> np.ndarray:
        """`[H, W, C]`, with alpha as the last channel."""
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])

    def image(self) -> Image.Image:
        """As an 8-bit Pillow image. CMYK loses its alpha."""
        if self.pixels.shape[2] == 4:
            return Image.frombytes("CMYK", self.pixels.shape[1::-1], convert(self.pixels, np.uint8).tobytes())
        samples = convert(self.samples(), np.uint8)
        return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)

    def displayed(self) -> Image.Image:
        """As `image`, turned the way that its orientation tag says."""
        from PIL import ImageOps

        image = self.image()
        image.getexif()[_TAG.Orientation] = self.metadata.tags.get(_TAG.Orientation, 1)
        return ImageOps.exif_transpose(image)


def split_alpha(samples: np.ndarray, colours: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The first `colours` channels, and the next one if there is one."""
    samples = np.atleast_3d(samples)
    if samples.shape[2] == colours:
        return samples, None
    return np.ascontiguousarray(samples[..., :colours]), samples[..., colours]


def descriptive_tags(exif: Image.Exif) -> dict[int, Any]:
    """The tags that still hold once the pixels are stored another way."""
    tags = {tag: _as_stored(exif[tag]) for tag in _DESCRIPTIVE_TAGS if tag in exif}
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if directory in exif and (entries := dict(exif.get_ifd(directory))):
            entries.pop(ExifTags.IFD.Interop, None)  # An offset into the old file.
            tags[directory] = {tag: _as_stored(value) for tag, value in entries.items()}
    return tags


def _as_stored(value: Any) -> Any:
    """Pillow reads a tag's bytes as Latin-1, and would write each one beyond ASCII as a question mark."""
    return value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"is {width}x{height}; expected 1 to {MAX_PIXELS:,} pixels in a page")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"has more than the limit of {MAX_PAGES:,} pages")
