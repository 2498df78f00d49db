"""Opens a file of pictures by what it holds, whatever its name says."""

import dataclasses
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, PngImagePlugin

from saldl_tf.errors import InputError
from saldl_tf.files.formats import archive
from saldl_tf.files.formats.format import UNRECOGNISED, Format, Pictures, Unreadable, decoding
from saldl_tf.files.formats.table import FORMATS, PAGE_SUFFIXES, PICTURE_SUFFIXES
from saldl_tf.files.page import MAX_METADATA_BYTES, Page, Place


def take_over_decoders() -> None:
    """For commands: our limits replace Pillow's, and our one line replaces the decoders' warnings."""
    Image.MAX_IMAGE_PIXELS = None
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = MAX_METADATA_BYTES
    warnings.filterwarnings("ignore", module="PIL")
    for name in ("tifffile", "imagecodecs"):  # Not disabled, since a fax's errors are read from the log.
        log = logging.getLogger(name)
        log.handlers, log.propagate = [logging.NullHandler()], False


def format_of(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(1024)
    found = [each for each in FORMATS if re.match(each.signature, start)]
    # A PDF may have other bytes in front. Then it takes its name to say so too.
    found += [
        each for each in FORMATS if path.suffix.lower() in each.suffixes and re.search(each.signature, start)
    ]
    if not found:
        raise Unreadable(UNRECOGNISED)
    return found[0]


def open_pictures(path: Path) -> Pictures:
    """Reads the headers, and refuses what is past the limits."""
    found = format_of(path)
    with decoding():
        return found.open(path)


def open_entry(path: Path, place: Place) -> Pictures:
    """Opens a file that came out of an archive."""
    if format_of(path) is archive.ZIP:
        raise InputError(archive.NESTED.format(place.entry))
    return open_pictures(path)


def read_pages(pictures: Pictures) -> Iterator[Page]:
    """Each with its place. A PDF numbers its own, as a page there may have any number of images."""
    with decoding():
        for number, page in enumerate(pictures.pages(), 1):
            yield page if pictures.suffix == ".pdf" else dataclasses.replace(page, place=Place(number))


def read_all(pictures: Pictures, warn: Callable[[str], object]) -> Iterator[tuple[Pictures, Page]]:
    """As `read_pages`, and for archives too. Each page comes with the file that it is directly in."""
    if not isinstance(pictures, archive.Archive):
        yield from ((pictures, page) for page in read_pages(pictures))
        return
    numbers = pictures.numbers(PAGE_SUFFIXES)
    with pictures.unpacked() as entries:
        for entry, path in (each for each in entries if each[0] in numbers):
            place = Place(numbers[entry], archive.shown(entry))
            try:
                inner = open_entry(path, place)
                yield from ((inner, dataclasses.replace(page, place=place)) for page in read_pages(inner))
            except Unreadable as error:
                warn(f"{place} is left as it was: {error}")


def files_under(
    folder: Path, on_error: Callable[[OSError], object], suffixes: frozenset[str] = PICTURE_SUFFIXES
) -> list[Path]:
    """The files of a tree that have one of the suffixes, in order. Hidden ones are passed over."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and Path(parent, name).resolve() not in seen
        )
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found)
