"""What describes a file format, and what its reader gives."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from PIL import UnidentifiedImageError

from saldl_tf.errors import InputError
from saldl_tf.files.page import Page

STAMP_BYTES = 128
_OVERLAPPED_PIXELS = 40_000_000  # A4 at 600 dpi has 35 million.
UNRECOGNISED = "is not a picture in a format that can be read, or its header is damaged"

Feature = Literal["several pages", "animation", "transparency", "16 bits", "CMYK"]
Change = Callable[[Page], Page | None]
"""Gives a page's replacement, or None to leave it as it is."""


class Unreadable(InputError):
    """A file is damaged, of an unknown kind, or past the limits."""


@dataclasses.dataclass(frozen=True)
class Saving:
    """The choices about what is written.

    Attributes:
        bits: in each sample of every page that has more than one; by default as they come.
        format: the name of one, or `same`; by default one that loses nothing.
        pages: the numbers of those that may change; by default all.
        lossless: a PDF's new images lose nothing, whatever that does to its size.
        changed_only: a file in which no page changes is not written.
    """

    bits: int | None = None
    format: str | None = None
    pages: tuple[range, ...] | None = None
    lossless: bool = False
    changed_only: bool = False

    def takes(self, number: int) -> bool:
        return self.pages is None or any(number in span for span in self.pages)


class Pictures(Protocol):
    """An opened file.

    Attributes:
        count: of pages or frames.
        pixels: in the largest of them.
        suffix: of the format that can hold the result.
    """

    path: Path
    count: int
    pixels: int
    suffix: str
    animated: bool

    def pages(self) -> Iterator[Page]:
        """Decodes one page at a time."""


def lanes_for(pictures: Pictures) -> int:
    """For `cores.overlapped`. One page is changed while its neighbours are coded, unless they are huge."""
    return int(pictures.pixels <= _OVERLAPPED_PIXELS and pictures.count > 1)


def append(file: BinaryIO, stamp: bytes) -> None:
    file.seek(0, io.SEEK_END)
    file.write(stamp)


@dataclasses.dataclass(frozen=True, eq=False)
class Format:
    """How to recognise, read and write one kind of file.

    Attributes:
        suffixes: of the files that are written in it.
        signature: a regular expression for its first bytes.
        open: reads the headers, and refuses what is past the limits.
        write: takes the file, the pages, their number, and a stamp. A format that is only read has none, nor
            has a document, whose pictures are changed where they are.
        holds: what it can store. A page that needs more is refused.
        fit: gives a page the channels that a file with that suffix must have.
        rare_suffixes: further ones that folders are searched for.
        successors: for a suffix that cannot hold restored pictures, the nearest that can. The key of a format
            that is only read is empty.
        add_stamp: puts a stamp into a whole file, and leaves its pictures as they are.
        stamp_at: the offset, from the end if it is negative, and the size of the part that has the stamp.
    """

    suffixes: tuple[str, ...]
    signature: bytes
    open: Callable[[Path], Pictures]
    write: Callable[[BinaryIO, Iterable[Page], int, bytes], None] | None
    holds: tuple[Feature, ...] = ()
    fit: Callable[[Page, str], Page] = lambda page, suffix: page
    rare_suffixes: tuple[str, ...] = ()
    lossy: bool = False
    successors: Mapping[str, str] = dataclasses.field(default_factory=dict)
    add_stamp: Callable[[BinaryIO, bytes], None] = append
    stamp_at: tuple[int, int] = (-STAMP_BYTES, STAMP_BYTES)


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise errors of every type on a damaged file; this makes them one."""
    try:
        yield
    except Unreadable, MemoryError:
        raise
    except InputError as error:
        raise Unreadable(str(error)) from error
    except UnidentifiedImageError as error:
        raise Unreadable(UNRECOGNISED) from error
    except Exception as error:
        raise Unreadable(f"cannot be decoded: {error or type(error).__name__}") from error
