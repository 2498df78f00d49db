"""One page or frame of a file, as every reader gives it and every writer takes it."""

import dataclasses
import math
from numbers import Real

import numpy as np
from PIL import Image, ImageOps

from saldl_tf.errors import InputError
from saldl_tf.files.samples import convert
from saldl_tf.files.tags import TAG, Tags

MAX_PIXELS = 400_000_000
"""In one page. A3 at 1200 dpi has 278 million."""
MAX_PAGES = 10_000
MAX_METADATA_BYTES = 2**28
"""Of a PNG's profile, and of all its text, once inflated."""


@dataclasses.dataclass(frozen=True)
class Metadata:
    """What a file says about a page besides its pixels.

    Attributes:
        dpi: across and down.
        drawn_dpi: the resolution at which a PDF draws it. Unlike a stated one, that is a fact.
        aspect: a resolution with no unit, where `dpi` is unknown.
        tags: descriptive EXIF and TIFF tags.
        iptc: captions and credits, as TIFF and JPEG hold them.
        gamma: with `chromaticity` and `srgb`, PNG's description of its colours.
        text: PNG's keywords, and `Comment` from other formats.
        milliseconds: how long a frame shows.
        plays: how often an animation runs; 0 is for ever.
    """

    dpi: tuple[float, float] | None = None
    drawn_dpi: float | None = None
    aspect: tuple[float, float] | None = None
    icc: bytes | None = None
    xmp: bytes | None = None
    tags: Tags = dataclasses.field(default_factory=dict)
    iptc: bytes | None = None
    gamma: float | None = None
    chromaticity: tuple[float, ...] | None = None
    srgb: int | None = None
    text: dict[str, str] = dataclasses.field(default_factory=dict)
    milliseconds: float = 0
    plays: int = 0

    def resolution(self, given: float | None = None) -> float | None:
        """Pixels to the inch, `given` or else the file's. Programs write 72 or 96 when they do not know."""
        if given is not None and not (isinstance(given, Real) and 0 < given < math.inf):
            raise InputError(f"expected a positive dpi, got {given!r}")
        stated = math.sqrt(math.prod(self.dpi or [0]))
        return given or (stated if 97 < stated < 1e5 else None)

    @property
    def orientation(self) -> int:
        """As EXIF numbers them; 1 is as stored."""
        return self.tags[TAG.Orientation][1] if TAG.Orientation in self.tags else 1


@dataclasses.dataclass(frozen=True)
class Place:
    """Where a picture is in its file: the page's number from 1, and in an archive the entry's name."""

    number: int = 1
    entry: str | None = None

    def __str__(self) -> str:
        return f"page {self.number}" + (f" ({self.entry})" if self.entry else "")


@dataclasses.dataclass(frozen=True)
class Page:
    """A picture and what goes with it.

    Attributes:
        pixels: `[H, W, C]` uint8 or uint16 as stored, before any orientation tag: grey, RGB or CMYK.
        alpha: `[H, W]` of the same type, not premultiplied.
        bilevel: whether it is stored with one bit a pixel.
        damage: what was wrong with its data, if it could be read only in part.
    """

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    bilevel: bool = False
    metadata: Metadata = dataclasses.field(default_factory=Metadata)
    damage: str | None = None
    place: Place = Place()

    def with_pixels(self, pixels: np.ndarray, *, bilevel: bool = False) -> Page:
        """This page with other values, of any type. Grey becomes RGB where a colour profile needs that."""
        metadata = self.metadata
        if metadata.icc and pixels.shape[2] < self.pixels.shape[2]:
            pixels, bilevel = pixels.repeat(3, 2), False
        elif pixels.shape[2] > self.pixels.shape[2]:
            metadata = dataclasses.replace(metadata, icc=None)
        alpha = None if self.alpha is None else convert(self.alpha, pixels.dtype)
        return Page(pixels, alpha, bilevel and alpha is None, metadata, place=self.place)

    def as_rgb(self) -> Page:
        """With grey as three equal channels."""
        pixels = np.broadcast_to(self.pixels, (*self.pixels.shape[:2], 3))
        return dataclasses.replace(self, pixels=pixels, bilevel=False)

    def cropped(self, window: tuple[slice, slice]) -> Page:
        alpha = None if self.alpha is None else self.alpha[window]
        return dataclasses.replace(self, pixels=self.pixels[window], alpha=alpha)

    def samples(self) -> np.ndarray:
        """`[H, W, C]`, with alpha as the last channel."""
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])

    def image(self) -> Image.Image:
        """As an 8-bit Pillow image. CMYK loses its alpha."""
        if self.pixels.shape[2] == 4:
            return Image.frombytes("CMYK", self.pixels.shape[1::-1], convert(self.pixels, np.uint8).tobytes())
        samples = convert(self.samples(), np.uint8)
        return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)

    def displayed(self, *, one_bit: bool = False) -> Image.Image:
        """As `image`, turned the way that its orientation tag says."""
        image = self.image()
        image.getexif()[TAG.Orientation] = self.metadata.orientation
        image = ImageOps.exif_transpose(image)
        return image.convert("1", dither=Image.Dither.NONE) if one_bit else image


def split_alpha(samples: np.ndarray, colours: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The first `colours` channels, and the next one if there is one."""
    samples = np.atleast_3d(samples)
    if samples.shape[2] == colours:
        return samples, None
    return np.ascontiguousarray(samples[..., :colours]), samples[..., colours]


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"is {width}x{height}; expected 1 to {MAX_PIXELS:,} pixels in a page")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"has more than the limit of {MAX_PAGES:,} pages")
