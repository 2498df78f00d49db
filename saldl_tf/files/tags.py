"""EXIF and TIFF tags, each with its type. Pillow's `Exif` would guess the types anew when it writes."""

import io
import struct
from typing import Any, BinaryIO

from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import ASCII, LONG, RATIONAL, SHORT

TAG = ExifTags.Base
Tags = dict[int, tuple[int, Any]]
"""Type and value by number. The value of the EXIF and of the GPS directory is itself `Tags`."""

_NAMED = """DocumentName ImageDescription Make Model Orientation PageName PageNumber Software DateTime Artist
    HostComputer Copyright WhitePoint PrimaryChromaticities Rating RatingPercent ImageID XPTitle XPComment
    XPAuthor XPKeywords XPSubject NewSubfileType ImageResources"""
_POSITION, _FAX_RECEPTION = (286, 287), (34908, 34909, 34910)
_DESCRIPTIVE = {*(getattr(TAG, name) for name in _NAMED.split()), *_POSITION, *_FAX_RECEPTION}
_DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
_STRUCTURAL_DESCRIPTIONS = (b'{"shape"', b"ImageJ=")


def read_directory(
    file: BinaryIO, offset: int | None = None, group: int | None = None
) -> ImageFileDirectory_v2:
    """One directory of a TIFF or an EXIF block; by default the first."""
    file.seek(0)
    header = file.read(8)
    big = b"+" in header[2:4]  # Pillow recognises BigTIFF only by its little-endian header.
    directory = ImageFileDirectory_v2(b"II+\0" + bytes(12) if big else header, header[:2], group)
    file.seek(offset or directory.next or 0)
    directory.load(file)
    return directory


def descriptive_tags(file: BinaryIO, directory: ImageFileDirectory_v2) -> Tags:
    """The tags that still hold once the pixels are stored another way."""
    tags = {tag: entry for tag, entry in _typed(directory).items() if tag in _DESCRIPTIVE}
    for group in _DIRECTORIES:
        if isinstance(directory.get(group), int):
            tags[group] = LONG, _typed(read_directory(file, directory[group], group))
            tags[group][1].pop(ExifTags.IFD.Interop, None)  # An offset into the old file.
    description = tags.get(TAG.ImageDescription, (ASCII, b""))[1]
    if isinstance(description, bytes) and description.startswith(_STRUCTURAL_DESCRIPTIONS):
        del tags[TAG.ImageDescription]
    if directory.get(TAG.ResolutionUnit) == 3:  # We write inches.
        tags |= {tag: (RATIONAL, float(directory[tag]) / 2.54) for tag in _POSITION if tag in directory}
    return tags


def read_exif(block: bytes) -> Tags:
    file = io.BytesIO(block.removeprefix(b"Exif\0\0"))
    return descriptive_tags(file, read_directory(file))


def resolution_tags(density: tuple[float, float], *, inches: bool) -> Tags:
    across, down = ((RATIONAL, value) for value in density)
    return {TAG.XResolution: across, TAG.YResolution: down, TAG.ResolutionUnit: (SHORT, 1 + inches)}


def lay_out(tags: Tags, start: int) -> tuple[bytes, int]:
    """The bytes of some tags at an even offset of a little-endian file, and the offset of their directory.

    Strip offsets are counted from the end of these bytes.
    """
    data, directory = b"", ImageFileDirectory_v2(prefix=b"II")
    for tag, (kind, value) in tags.items():
        if isinstance(value, dict):
            inner, value = lay_out(value, start + len(data))
            data += inner
        directory.tagtype[tag] = kind
        directory[tag] = value
    return data + directory.tobytes(start + len(data)), start + len(data)


def exif_block(tags: Tags) -> bytes:
    """As PNG holds it. JPEG puts `Exif` and two zeros in front."""
    data, offset = lay_out(tags, 8)
    return b"II*\0" + struct.pack("<I", offset) + data


def _typed(directory: ImageFileDirectory_v2) -> Tags:
    """Pillow reads text as Latin-1, and would write what is beyond ASCII as question marks."""
    return {
        tag: (directory.tagtype[tag], value.encode("latin-1") if isinstance(value, str) else value)
        for tag, value in directory.items()
    }
