"""What the formats that go through Pillow share."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from PIL import Image, ImageFile

from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Metadata, Page, check_pages, check_size
from saldl_tf.files.tags import exif_block, read_exif, resolution_tags

_IPTC_RESOURCE = 0x0404
_PNG_PLUMBING = ("XML:com.adobe.xmp", "Raw profile type exif", "exif")


class PillowFile:
    """A file's header. Its pixels are decoded only by `pages`. A format overrides what Pillow gets wrong."""

    pillow_name: ClassVar[str]

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as image:
            check_size(*image.size)
            self.pixels = image.width * image.height
            self.count = self._count(image)
            self.suffix = ".tif" if image.mode == "CMYK" else ".png"
        check_pages(self.count)
        self.animated = self.count > 1

    def pages(self) -> Iterator[Page]:
        with self._open() as image:
            transparent, plays = image.has_transparency_data, self._plays(image)
            for index in range(self.count):
                image.seek(index)
                check_size(*image.size)
                page = self._frame(image, transparent) if self.animated else self._still(image)
                page = dataclasses.replace(page, metadata=read_metadata(image, plays))
                if index == self.count - 1:
                    image.close()  # Frees Pillow's copy of a huge page.
                yield page

    def _open(self) -> ImageFile.ImageFile:
        return Image.open(self.path, formats=[self.pillow_name])

    def _count(self, image: ImageFile.ImageFile) -> int:
        return getattr(image, "n_frames", 1)

    def _plays(self, image: ImageFile.ImageFile) -> int:
        return image.info.get("loop", 1)

    def _still(self, image: ImageFile.ImageFile) -> Page:
        return from_image(image)

    def _frame(self, image: ImageFile.ImageFile, transparent: bool) -> Page:
        return from_image(image.convert("RGBA" if transparent else "RGB"))


def read_metadata(image: Image.Image, plays: int) -> Metadata:
    exif, info = image.getexif(), image.info
    text = {key: str(value) for key, value in getattr(image, "text", {}).items() if key not in _PNG_PLUMBING}
    if isinstance(info.get("comment"), bytes):
        text["Comment"] = info["comment"].decode(errors="replace")
    dpi = info.get("dpi")
    if image.format in ("JPEG", "MPO", "WEBP", "AVIF") and info.get("jfif_unit") not in (1, 2):
        dpi = exif_resolution(exif)  # Pillow would make up 72 dpi.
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
        plays=plays,
    )


def exif_resolution(exif: Image.Exif) -> tuple[float, float] | None:
    unit = {2: 1, 3: 2.54}.get(exif.get(296, 2), 0)
    across, down = (float(exif.get(tag, exif.get(282, 0))) * unit for tag in (282, 283))
    return (across, down) if across > 0 and down > 0 else None


def metadata_options(metadata: Metadata) -> dict[str, Any]:
    """Pillow's options for a profile, EXIF and XMP."""
    tags = metadata.tags | (resolution_tags(metadata.dpi, inches=True) if metadata.dpi else {})
    exif = tags and b"Exif\0\0" + exif_block(tags)
    options = {"exif": exif, "icc_profile": metadata.icc, "xmp": metadata.xmp, "dpi": metadata.dpi}
    return {name: value for name, value in options.items() if value}
