"""Writes the formats that are made only when asked for by name: JPEG, WebP, GIF, BMP and PNM."""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from saldl_tf.errors import InputError
from saldl_tf.files.page import Metadata, Page
from saldl_tf.files.tags import exif_block, resolution_tags


def _described(metadata: Metadata) -> dict[str, Any]:
    """Pillow's options for a profile, EXIF and XMP."""
    tags = metadata.tags | (resolution_tags(metadata.dpi, inches=True) if metadata.dpi else {})
    exif = tags and b"Exif\0\0" + exif_block(tags)
    options = {"exif": exif, "icc_profile": metadata.icc, "xmp": metadata.xmp, "dpi": metadata.dpi}
    return {name: value for name, value in options.items() if value}


def write_jpeg(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """At quality 95. The stamp follows the closing marker, where cameras also put their own data."""
    [page] = pages
    comment = page.metadata.text.get("Comment", "")
    page.image().save(file, "JPEG", quality=95, subsampling=0, comment=comment, **_described(page.metadata))
    file.write(stamp)


def write_webp(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """Lossless. The stamp pads the last picture's data, since webpinfo warns of any chunk of our own.

    That puts EXIF and XMP before the pixels, as the format allows.
    """
    first, *rest = pages
    first.image().save(
        buffer := io.BytesIO(),
        "WEBP",
        lossless=True,
        append_images=[page.image() for page in rest],
        duration=[round(page.metadata.milliseconds) for page in (first, *rest)],
        loop=first.metadata.plays,
        **_described(first.metadata),
    )
    chunks = sorted(_riff_chunks(buffer.getvalue()[12:]), key=lambda chunk: chunk[0] in (b"VP8L", b"ANMF"))
    name, data = chunks.pop()
    if name == b"ANMF":  # A frame is a header of 16 bytes and a picture's chunk.
        [(inner, pixels)] = _riff_chunks(data[16:])
        chunks.append((name, data[:16] + _riff_chunk(inner, pixels + stamp)))
    else:
        chunks.append((name, data + stamp))
    file.write(_riff_chunk(b"RIFF", b"".join([b"WEBP", *(_riff_chunk(*chunk) for chunk in chunks)])))


def _riff_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(data):
        name, size = struct.unpack_from("<4sI", data, start)
        yield name, data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2


def _riff_chunk(name: bytes, data: bytes) -> bytes:
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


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
    file.write(b"!\xff\x0bSALDL-TF1.0%c%s\0;" % (len(stamp), stamp))  # An application extension.


def write_bmp(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """It has no orientation tag, so the picture is turned. The header's file size counts the stamp."""
    [page] = pages
    image, dpi = page.displayed(), page.metadata.dpi
    if page.bilevel:
        image = image.convert("1", dither=Image.Dither.NONE)
    image.save(file, "BMP", dpi=dpi[:: -1 if page.metadata.orientation > 4 else 1] if dpi else (0, 0))
    file.seek(0, io.SEEK_END)
    file.write(stamp)
    size = file.tell()
    file.seek(2)
    file.write(struct.pack("<I", size))


def write_pnm(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """PBM, PGM or PPM, as the page is. It has no stamp, which Netpbm would take for another picture."""
    [page] = pages
    if page.bilevel:
        page.displayed().convert("1", dither=Image.Dither.NONE).save(file, "PPM")
    elif page.pixels.dtype == np.uint8:
        page.displayed().save(file, "PPM")
    elif page.metadata.orientation == 1:
        height, width, channels = page.pixels.shape
        file.write(
            b"P%d\n%d %d\n65535\n" % (5 + channels // 3, width, height) + page.pixels.astype(">u2").tobytes()
        )
    else:
        raise InputError("16-bit PNM cannot hold an orientation; name a .png or .tif")
