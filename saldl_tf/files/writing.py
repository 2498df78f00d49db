"""The table of output formats, and what each can hold."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from typing import BinaryIO

import numpy as np

from saldl_tf.errors import InputError, look_up
from saldl_tf.files import pillow_writer
from saldl_tf.files.page import Page
from saldl_tf.files.png_writer import write_png
from saldl_tf.files.profiles import with_fitting_profile
from saldl_tf.files.reading import Pictures, read_pages
from saldl_tf.files.samples import convert, is_neutral, white_of
from saldl_tf.files.tiff_writer import write_tiff

Change = Callable[[Page], Page | None]
"""Gives a page's replacement, or None to leave it as it is."""


@dataclasses.dataclass(frozen=True)
class _Format:
    write: Callable[[BinaryIO, Iterable[Page], int, bytes], None]
    holds: set[str]
    fit: Callable[[Page], Page] = lambda page: page


def _as_rgb(page: Page) -> Page:
    pixels = np.broadcast_to(page.pixels, (*page.pixels.shape[:2], 3))
    return dataclasses.replace(page, pixels=pixels, bilevel=False)


def _as_pgm(page: Page) -> Page:
    if page.pixels.shape[2] > 1 and not is_neutral(page.pixels):
        raise InputError(".pgm and .pbm cannot hold colour; name a .ppm")
    return dataclasses.replace(page, pixels=page.pixels[..., :1], bilevel=False)


def _as_pbm(page: Page) -> Page:
    pixels = _as_pgm(page).pixels
    if ((pixels > 0) & (pixels < white_of(pixels.dtype))).any():
        raise InputError(".pbm cannot hold grey; name a .pgm")
    return dataclasses.replace(page, pixels=pixels, bilevel=True)


_FORMATS = {
    **dict.fromkeys((".png", ".apng"), _Format(write_png, {"animation", "transparency", "16 bits"})),
    **dict.fromkeys(
        (".tif", ".tiff"), _Format(write_tiff, {"several pages", "transparency", "16 bits", "CMYK"})
    ),
    **dict.fromkeys((".jpg", ".jpeg"), _Format(pillow_writer.write_jpeg, {"CMYK"})),
    ".webp": _Format(pillow_writer.write_webp, {"animation", "transparency"}, _as_rgb),
    ".gif": _Format(pillow_writer.write_gif, {"animation", "transparency"}),
    ".bmp": _Format(pillow_writer.write_bmp, set()),
    ".pnm": _Format(pillow_writer.write_pnm, {"16 bits"}),
    ".pbm": _Format(pillow_writer.write_pnm, {"16 bits"}, _as_pbm),
    ".pgm": _Format(pillow_writer.write_pnm, {"16 bits"}, _as_pgm),
    ".ppm": _Format(pillow_writer.write_pnm, {"16 bits"}, _as_rgb),
}
OUTPUT_SUFFIXES = frozenset([*_FORMATS, ".pdf"])


def rewrite(
    pictures: Pictures, change: Change, file: BinaryIO, suffix: str, stamp: bytes, bits: int | None
) -> list[str]:
    """Writes a file's pages, each through `change`, in the format of `suffix`. Nothing is dropped.

    Args:
        bits: in each sample of every page that has more than one; by default as they come.

    Returns:
        A line for each page that was damaged, and each picture of a PDF that was left as it was.
    """
    suffix = suffix.lower()
    if (pictures.suffix == ".pdf") != (suffix == ".pdf"):
        raise InputError(f"a PDF is written only from a PDF, and only as one; name a {pictures.suffix}")
    if hasattr(pictures, "rewrite"):
        return pictures.rewrite(change, file, stamp)
    output = look_up(_FORMATS, suffix, "output format")

    def require(needs: dict[str, bool]) -> None:
        for need in (need for need, needed in needs.items() if needed and need not in output.holds):
            raise InputError(f"{suffix} cannot hold {need}; name a {pictures.suffix}")

    notes = []

    def changed(number: int, page: Page) -> Page:
        if page.damage:
            notes.append(f"page {number} is damaged: {page.damage}")
        page = change(page) or page
        if bits and not page.bilevel:
            page = page.with_pixels(convert(page.pixels, f"uint{bits}"))
        if pictures.animated:  # Frames must be alike, though some may be grey.
            page = _as_rgb(page)
        transparent = page.alpha is not None and page.alpha.min() < np.iinfo(page.alpha.dtype).max
        require(
            {
                "CMYK": page.pixels.shape[2] == 4,
                "16 bits": page.pixels.itemsize > 1,
                "transparency": transparent,
            }
        )
        page = page if "transparency" in output.holds else dataclasses.replace(page, alpha=None)
        return with_fitting_profile(output.fit(page))

    require({"animation" if pictures.animated else "several pages": pictures.count > 1})
    output.write(file, map(changed, itertools.count(1), read_pages(pictures)), pictures.count, stamp)
    return notes
