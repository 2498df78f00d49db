"""Netpbm's PBM, PGM and PPM."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ImageFile

from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Page
from saldl_tf.files.samples import is_neutral, white_of


class _File(PillowFile):
    pillow_name = "PPM"

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            if file.read(3) == b"P7\n":
                raise InputError("is PAM, which cannot be read; convert it with pamtopnm")
        super().__init__(path)

    def _still(self, image: ImageFile.ImageFile) -> Page:
        """Pillow cuts 16-bit colour to 8 bits."""
        layout = image.tile[0].args
        if image.mode == "RGB" and isinstance(layout, tuple) and layout[1] > 255:
            import cv2

            samples = cv2.imdecode(np.fromfile(self.path, np.uint8), cv2.IMREAD_UNCHANGED)
            if samples is None:
                raise ValueError("image file is truncated")
            return Page((samples[..., ::-1] * (white_of(np.uint16) / layout[1])).round().astype(np.uint16))
        if image.tile[0].codec_name != "ppm_plain":
            _check_one_picture(image, self.path)
        return from_image(image)


def _check_one_picture(image: ImageFile.ImageFile, path: Path) -> None:
    """Netpbm allows pictures one after another, and Pillow would read only the first."""
    bits = {"1": 1, "L": 8, "I": 16, "RGB": 24}.get(image.mode, 32)
    with path.open("rb") as file:
        file.seek(image.tile[0].offset + -(-image.width * bits // 8) * image.height)
        if re.match(rb"\s*P[1-6]\s", file.read(16)):
            raise ValueError("it holds several pictures; split it with pamsplit")


def _fit(page: Page, suffix: str) -> Page:
    """Three of the suffixes name one kind of file each."""
    if suffix == ".pnm":
        return page
    if suffix == ".ppm":
        return page.as_rgb()
    if page.pixels.shape[2] > 1 and not is_neutral(page.pixels):
        raise InputError(".pgm and .pbm cannot hold colour; name a .ppm")
    grey = page.pixels[..., :1]
    if suffix == ".pbm" and ((grey > 0) & (grey < white_of(grey.dtype))).any():
        raise InputError(".pbm cannot hold grey; name a .pgm")
    return dataclasses.replace(page, pixels=grey, bilevel=suffix == ".pbm")


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """PBM, PGM or PPM, as the page is."""
    [page] = pages
    if page.bilevel or page.pixels.dtype == np.uint8:
        page.displayed(one_bit=page.bilevel).save(file, "PPM")
    elif page.metadata.orientation == 1:
        height, width, channels = page.pixels.shape
        file.write(
            b"P%d\n%d %d\n65535\n" % (5 + channels // 3, width, height) + page.pixels.astype(">u2").tobytes()
        )
    else:
        raise InputError("16-bit PNM cannot hold an orientation; name a .png or .tif")
    _add_stamp(file, stamp)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """As the header's first comment. At the end, Netpbm would take it for another picture."""
    file.seek(2)
    rest = file.read()
    file.seek(2)
    file.writelines([b"\n#", stamp, b"" if rest.startswith(b"\n") else b"\n", rest])


PNM = Format(
    (".pnm", ".pbm", ".pgm", ".ppm"),
    rb"P[0-7fy]",
    _File,
    _write,
    ("16 bits",),
    _fit,
    successors={".pbm": ".pgm"},
    add_stamp=_add_stamp,
    stamp_at=(0, 80),
)
