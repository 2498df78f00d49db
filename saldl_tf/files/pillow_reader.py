"""Reads PNG, JPEG, BMP, GIF, WebP and PNM."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile
from PIL.GifImagePlugin import GifImageFile

from saldl_tf.files.apng import Animation
from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Metadata, Page, check_pages, check_size, split_alpha
from saldl_tf.files.samples import white_of
from saldl_tf.files.tags import read_exif

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM")
_IPTC_RESOURCE = 0x0404
_PNG_PLUMBING = ("XML:com.adobe.xmp", "Raw profile type exif", "exif")


class PillowFile:
    """A file's header. Its pixels are decoded only by `pages`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as image:
            check_size(*image.size)
            self.pixels = image.width * image.height
            # A camera's second JPEG is a preview or a depth map, not a page.
            self.count: int = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            self._apng = image.format == "PNG" and image.custom_mimetype == "image/apng"
            self.count -= bool(image.info.get("default_image"))
            self.suffix = ".tif" if image.mode == "CMYK" else ".png"
            self._apng &= self.count > 1 or bool(image.info.get("default_image"))
            if self._apng and ";16" in str(image.tile[0].args):
                raise ValueError("animations are read only at 8 bits")
            if image.format == "GIF":
                _check_trailer(path)
        check_pages(self.count)
        self.animated = self.count > 1

    def pages(self) -> Iterator[Page]:
        with self._open() as image:
            transparent, plays = image.has_transparency_data or image.format == "GIF", _plays(image)
            if self._apng:
                animation = Animation(self._path)
                metadata = dataclasses.replace(_metadata(animation.default_image()), plays=plays)
                for frame, milliseconds in animation.frames(self.count):
                    timed = dataclasses.replace(metadata, milliseconds=milliseconds)
                    yield dataclasses.replace(from_image(frame), metadata=timed)
                return
            for index in range(self.count):
                image.seek(index)
                check_size(*image.size)
                if self.animated:
                    frame = image.convert("RGBA" if transparent else "RGB")
                    page = from_image(frame)
                    if isinstance(image, GifImageFile):
                        _dispose_as_browsers_do(image, frame)
                else:
                    page = _still(image, self._path)
                page = dataclasses.replace(page, metadata=dataclasses.replace(_metadata(image), plays=plays))
                if index == self.count - 1:
                    image.close()  # Frees Pillow's copy of a huge page.
                yield page

    def _open(self) -> ImageFile.ImageFile:
        return Image.open(self._path, formats=_FORMATS)


def _check_trailer(path: Path) -> None:
    """A GIF that is cut between two frames looks whole to Pillow."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        tail = file.read()
    if tail.endswith(b"\0") and not tail.rstrip(b"\0").endswith(b";"):
        raise ValueError("it is cut off")


def _dispose_as_browsers_do(image: GifImageFile, frame: Image.Image) -> None:
    """If the first frame is opaque, Pillow draws the rest on an opaque canvas. Give it a clear one."""
    if image.tell() == 0:
        image.im, image._mode = frame.im, "RGBA"
        image.info.pop("transparency", None)
    left, top, right, bottom = image.dispose_extent or (0, 0, 0, 0)
    if image.disposal_method == 2 or (image.disposal_method == 3 and image.tell() == 0):
        image.dispose = Image.new("RGBA", (right - left, bottom - top)).im


def _still(image: ImageFile.ImageFile, path: Path) -> Page:
    """Pillow cuts 16-bit colour to 8 bits, and misses the transparent colour of some PNG greys."""
    layout = image.tile[0].args if image.tile else None
    if image.format == "PNG" and (
        ";16" in str(layout) or (image.mode == "L" and "transparency" in image.info)
    ):
        import imagecodecs

        samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        return Page(*split_alpha(samples, 1 if samples.shape[2] < 3 else 3))
    if image.format == "PPM" and image.mode == "RGB" and isinstance(layout, tuple) and layout[1] > 255:
        import cv2

        samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise ValueError("image file is truncated")
        return Page((samples[..., ::-1] * (white_of(np.uint16) / layout[1])).round().astype(np.uint16))
    if image.format == "PPM" and image.tile[0].codec_name != "ppm_plain":
        _check_one_picture(image, path)
    return from_image(image)


def _check_one_picture(image: ImageFile.ImageFile, path: Path) -> None:
    """Netpbm allows pictures one after another, and Pillow would read only the first."""
    bits = {"1": 1, "L": 8, "I": 16, "RGB": 24}.get(image.mode, 32)
    with path.open("rb") as file:
        file.seek(image.tile[0].offset + -(-image.width * bits // 8) * image.height)
        if re.match(rb"\s*P[1-6]\s", file.read(16)):
            raise ValueError("it holds several pictures; split it with pamsplit")


def _plays(image: Image.Image) -> int:
    """GIF counts repeats after the first play, and has no count if there are none."""
    loop = image.info.get("loop")
    return 1 if loop is None else loop + 1 if loop and image.format == "GIF" else loop


def _metadata(image: Image.Image) -> Metadata:
    exif, info = image.getexif(), image.info
    text = {key: str(value) for key, value in getattr(image, "text", {}).items() if key not in _PNG_PLUMBING}
    if isinstance(info.get("comment"), bytes):
        text["Comment"] = info["comment"].decode(errors="replace")
    dpi = info.get("dpi")
    if image.format in ("JPEG", "MPO", "WEBP") and info.get("jfif_unit") not in (1, 2):
        unit = {2: 1, 3: 2.54}.get(exif.get(296, 2))  # Pillow would make up 72 dpi.
        dpi = (exif[282] * unit, exif.get(283, exif[282]) * unit) if unit and 282 in exif else None
    return Metadata(
        dpi=(float(dpi[0]), float(dpi[1])) if dpi and dpi[0] > 0 and dpi[1] > 0 else None,
        aspect=info.get("aspect"),
        icc=info.get("icc_profile"),
        xmp=info.get("xmp"),
        tags=read_exif(info.get("exif") or exif.tobytes()) if len(exif) else {},
        iptc=info.get("photoshop", {}).get(_IPTC_RESOURCE),
        gamma=info.get("gamma"),
        chromaticity=info.get("chromaticity"),
        srgb=info.get("srgb"),
        text=text,
        milliseconds=info.get("duration", 0),
    )
