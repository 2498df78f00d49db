"""X11's XBM, which is C source. It cannot hold grey, so it is only read."""

import dataclasses
import io
from typing import BinaryIO

from PIL import Image, ImageFile

from saldl_tf.files.formats.format import Format, append
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Page


class _File(PillowFile):
    pillow_name = "XBM"

    def _open(self) -> ImageFile.ImageFile:
        """Pillow takes no comment in front."""
        text = self.path.read_bytes()
        return Image.open(io.BytesIO(text[text.index(b"#define") :]), formats=[self.pillow_name])

    def _still(self, image: ImageFile.ImageFile) -> Page:
        """A set bit is black, as X11 and Netpbm have it. Pillow makes it white."""
        page = from_image(image)
        return dataclasses.replace(page, pixels=~page.pixels)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    append(file, b"\n/* %s */\n" % stamp)


_HEADER = rb"(?s)\s*(/\*.*\*/\s*)?#define\s+\S*width\s"
XBM = Format((), _HEADER, _File, None, rare_suffixes=(".xbm",), successors={"": ".png"}, add_stamp=_add_stamp)
