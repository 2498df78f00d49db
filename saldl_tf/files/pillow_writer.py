"""Writes the formats that are made only when asked for by name: JPEG, WebP, GIF, BMP and PNM."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from saldl_tf.errors import InputError
from saldl_tf.files.page import Page
from saldl_tf.files.tags import exif_block, resolution_tags


def write_described(
    format_name: str, file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes
) -> None:
    """JPEG at quality 95, or lossless WebP. Both hold a profile, EXIF and XMP."""
    first, *rest = pages
    metadata = first.metadata
    tags = metadata.tags | (resolution_tags(metadata.dpi, inches=True) if metadata.dpi else {})
    options: dict[str, Any] = {
        "exif": tags and b"Exif\0\0" + exif_block(tags),
        "icc_profile": metadata.icc,
        "xmp": metadata.xmp,
        "dpi": metadata.dpi,
    }
    if format_name == "JPEG":
        options |= {"quality": 95, "comment": metadata.text.get("Comment")}
    first.image().save(
        file,
        format_name,
        **{name: value for name, value in options.items() if value},
        subsampling=0,
        lossless=True,
        append_images=[page.image() for page in rest],
        duration=[round(page.metadata.milliseconds) for page in (first, *rest)],
        loop=metadata.plays,
    )
    file.write(stamp)


def write_gif(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """Each frame gets 255 colours of its own, undithered. Pillow's `save` would merge equal frames."""
    for index, page in enumerate(pages):
        image = page.displayed()
        frame = image.convert("RGB").quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
        frame.putpalette([*(frame.getpalette() or []), *[0] * 768][:768])
        options = {"duration": page.metadata.milliseconds, "include_color_table": True}
        if page.alpha is not None:
            frame.paste(255, mask=image.getchannel("A").point([255] * 128 + [0] * 128))
            options |= {"transparency": 255, "disposal": 2}
        if index == 0:
            plays = page.metadata.plays
            frame.info["version"] = b"89a"
            loop = {"loop": max(0, plays - 1)} if count > 1 and plays != 1 else {}
            file.writelines(GifImagePlugin.getheader(frame.copy(), info=loop)[0])
        file.writelines(GifImagePlugin.getdata(frame, (0, 0), **options))
    file.write(b";" + stamp)


def write_bare(format_name: str, file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """BMP or PNM, which have no orientation tag, so that the picture is turned instead."""
    [page] = pages
    image, dpi = page.displayed(), page.metadata.dpi
    if page.bilevel:
        image = image.convert("1", dither=Image.Dither.NONE)
    if format_name == "BMP":
        turned = page.metadata.orientation > 4
        image.save(file, "BMP", dpi=dpi[:: -1 if turned else 1] if dpi else (0, 0))
        file.write(stamp)
    elif page.pixels.dtype == np.uint8:
        image.save(file, "PPM")  # Netpbm would take a stamp for another picture.
    elif page.metadata.orientation == 1:
        height, width, channels = page.pixels.shape
        file.write(
            b"P%d\n%d %d\n65535\n" % (5 + channels // 3, width, height) + page.pixels.astype(">u2").tobytes()
        )
    else:
        raise InputError("16-bit PNM cannot hold an orientation; name a .png or .tif")
