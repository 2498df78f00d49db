"""Writes a file's pages in any format that can hold them."""

import dataclasses
import itertools
from typing import BinaryIO

import numpy as np

from saldl_tf.errors import InputError, look_up
from saldl_tf.files.formats.format import Change, Feature, Pictures
from saldl_tf.files.formats.table import OUTPUT_FORMATS
from saldl_tf.files.page import Page
from saldl_tf.files.profiles import with_fitting_profile
from saldl_tf.files.reading import read_pages
from saldl_tf.files.samples import convert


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
    output = look_up(OUTPUT_FORMATS, suffix, "output format")
    assert output.write

    def require(needs: dict[Feature, bool]) -> None:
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
            page = page.as_rgb()
        transparent = page.alpha is not None and page.alpha.min() < np.iinfo(page.alpha.dtype).max
        require(
            {
                "CMYK": page.pixels.shape[2] == 4,
                "16 bits": page.pixels.itemsize > 1,
                "transparency": transparent,
            }
        )
        page = page if "transparency" in output.holds else dataclasses.replace(page, alpha=None)
        return with_fitting_profile(output.fit(page, suffix))

    require({"animation" if pictures.animated else "several pages": pictures.count > 1})
    output.write(file, map(changed, itertools.count(1), read_pages(pictures)), pictures.count, stamp)
    return notes
