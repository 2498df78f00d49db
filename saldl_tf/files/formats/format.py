"""What describes a file format, and what its reader gives."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from PIL import UnidentifiedImageError

from saldl_tf.errors import InputError
from saldl_tf.files.page import Page

UNRECOGNISED = "is not a picture in a format that can be read, or its header is damaged"

Feature = Literal["several pages", "animation", "transparency", "16 bits", "CMYK"]
Change = Callable[[Page], Page | None]
"""Gives a page's replacement, or None to leave it as it is."""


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


@dataclasses.dataclass(frozen=True)
class Format:
    """How to recognise, read and write one kind of file.

    Attributes:
        suffixes: of the files that are written in it.
        signature: a regular expression for its first bytes.
        open: reads the headers, and refuses what is past the limits.
        write: takes the file, the pages, their number, and a stamp to put in the last 128 bytes. A document
            has none; its reader's `rewrite` changes the pictures inside it.
        holds: what it can store. A page that needs more is refused.
        fit: gives a page the channels that a file with that suffix must have.
        rare_suffixes: further ones that folders are searched for.
    """

    suffixes: tuple[str, ...]
    signature: bytes
    open: Callable[[Path], Pictures]
    write: Callable[[BinaryIO, Iterable[Page], int, bytes], None] | None
    holds: tuple[Feature, ...] = ()
    fit: Callable[[Page, str], Page] = lambda page, suffix: page
    rare_suffixes: tuple[str, ...] = ()


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise errors of every type on a damaged file; this makes them one."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise InputError(UNRECOGNISED) from error
    except Exception as error:
        raise InputError(f"cannot be decoded: {error or type(error).__name__}") from error
