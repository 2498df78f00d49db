"""Opens a file of pictures by what it holds, whatever its name says."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, PngImagePlugin

from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import UNRECOGNISED, Pictures, decoding
from saldl_tf.files.formats.table import FORMATS, PICTURE_SUFFIXES
from saldl_tf.files.page import MAX_METADATA_BYTES, Page


def take_over_decoders() -> None:
    """For commands: our limits replace Pillow's, and our one line replaces the decoders' warnings."""
    Image.MAX_IMAGE_PIXELS = None
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = MAX_METADATA_BYTES
    warnings.filterwarnings("ignore", module="PIL")
    for name in ("tifffile", "imagecodecs"):  # Not disabled, since a fax's errors are read from the log.
        log = logging.getLogger(name)
        log.handlers, log.propagate = [logging.NullHandler()], False


def open_pictures(path: Path) -> Pictures:
    """Reads the headers, and refuses what is past the limits."""
    with path.open("rb") as file:
        start = file.read(1024)
    found = [each for each in FORMATS if re.match(each.signature, start)]
    # A PDF may have other bytes in front. Then it takes its name to say so too.
    found += [
        each for each in FORMATS if path.suffix.lower() in each.suffixes and re.search(each.signature, start)
    ]
    if not found:
        raise InputError(UNRECOGNISED)
    with decoding():
        return found[0].open(path)


def read_pages(pictures: Pictures) -> Iterator[Page]:
    with decoding():
        yield from pictures.pages()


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
