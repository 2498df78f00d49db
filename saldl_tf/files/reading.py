"""Opens a file of pictures by what it holds, whatever its name says."""

import contextlib
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from PIL import Image, PngImagePlugin, UnidentifiedImageError

from saldl_tf.errors import InputError
from saldl_tf.files.page import MAX_METADATA_BYTES, Page
from saldl_tf.files.pillow_reader import PillowFile

PICTURE_SUFFIXES = frozenset(
    [
        ".png",
        ".apng",
        ".tif",
        ".tiff",
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".bmp",
        ".gif",
        ".webp",
        ".pbm",
        ".pgm",
        ".ppm",
        ".pnm",
    ]
)


class Pictures(Protocol):
    """An opened file.

    Attributes:
        count: of pages or frames.
        pixels: in the largest of them.
        suffix: of the format that can hold the result.
    """

    count: int
    pixels: int
    suffix: str
    animated: bool

    def pages(self) -> Iterator[Page]:
        """Decodes one page at a time."""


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
    with decoding():
        if start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            from saldl_tf.files.tiff_reader import TiffFile

            return TiffFile(path)
        if start.lstrip().startswith(b"%PDF-") or (path.suffix.lower() == ".pdf" and b"%PDF-" in start):
            from saldl_tf.files.pdf import PdfFile

            return PdfFile(path)
        if start.startswith(b"P7\n"):
            raise InputError("is PAM, which cannot be read; convert it with pamtopnm")
        return PillowFile(path)


def read_pages(pictures: Pictures) -> Iterator[Page]:
    with decoding():
        yield from pictures.pages()


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise errors of every type on a damaged file; this makes them one."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise InputError("is not a picture in a format that can be read, or its header is damaged") from error
    except Exception as error:
        raise InputError(f"cannot be decoded: {error or type(error).__name__}") from error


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
