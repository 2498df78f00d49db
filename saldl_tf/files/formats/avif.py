"""AVIF, still or animated."""

from collections.abc import Iterable
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ImageFile

from saldl_tf.files.formats import boxes
from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile, metadata_options
from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Page, split_alpha
from saldl_tf.files.samples import stretch

_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20  # In the third byte of the codec's settings.


class _File(PillowFile):
    pillow_name = "AVIF"

    def _plays(self, image: ImageFile.ImageFile) -> int:
        """Pillow does not tell, and browsers go on for ever."""
        return 0

    def _still(self, image: ImageFile.ImageFile) -> Page:
        """Pillow cuts 10 and 12 bits to 8."""
        data = self.path.read_bytes()
        if not (flags := data[data.index(b"av1C") + 6]) & _HIGH_DEPTH:
            return from_image(image)
        samples = stretch(np.atleast_3d(imagecodecs.avif_decode(data)), 12 if flags & _TWELVE_BITS else 10)
        return Page(*split_alpha(samples, 1 if samples.shape[2] < 3 else 3))


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """At quality 95."""
    first, *rest = pages
    first.image().save(
        file,
        "AVIF",
        quality=95,
        subsampling="4:4:4",
        speed=8,
        max_threads=2,  # One thread codes differently from several.
        append_images=[page.image() for page in rest],
        duration=[round(page.metadata.milliseconds) for page in (first, *rest)],
        **metadata_options(first.metadata),
    )
    boxes.add_stamp(file, stamp)


AVIF = Format(
    (".avif",),
    rb"(?s)....ftyp(....){0,8}?avi[fs]",
    _File,
    _write,
    ("animation", "transparency"),
    lambda page, _: page.as_rgb(),
    lossy=True,
    add_stamp=boxes.add_stamp,
)
