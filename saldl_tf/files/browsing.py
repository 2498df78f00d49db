"""Lists the pictures of a file without decoding them, and reads any one of them."""

import contextlib
import copy
import dataclasses
import functools
import itertools
import threading
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from saldl_tf.files.formats import archive
from saldl_tf.files.formats.archive import Archive
from saldl_tf.files.formats.format import Pictures, Unreadable, decoding
from saldl_tf.files.formats.table import PAGE_SUFFIXES
from saldl_tf.files.page import Page, Place
from saldl_tf.files.reading import open_entry, read_pages

_OFTEN_SEVERAL = (".pdf", ".tif", ".tiff", ".gif")  # Other entries are not unpacked just to be counted.
_OPEN_PDFS = 2


@dataclasses.dataclass(frozen=True)
class Bookmark:
    """Finds a picture again: `index` counts from 0 in its file, which may be an `entry` of an archive."""

    place: Place
    index: int
    entry: zipfile.ZipInfo | None = None


class Browser:
    """Keeps the last PDFs open, since finding their figures takes a pass over every page."""

    def __init__(self) -> None:
        self._figures: Any = functools.lru_cache(_OPEN_PDFS)(_figures)
        self._in_a_pdf = threading.Lock()

    def bookmarks(self, pictures: Pictures) -> list[Bookmark]:
        """In the order in which they are read."""
        if isinstance(pictures, Archive):
            entries = pictures.numbers(PAGE_SUFFIXES).items()
            return [mark for entry, number in entries for mark in self._of_entry(pictures, entry, number)]
        if pictures.suffix != ".pdf":
            return [Bookmark(Place(index + 1), index) for index in range(pictures.count)]
        with self._in_a_pdf, decoding():
            figures = self._figures(pictures)[1]
            return [Bookmark(Place(figure.stacks[0][0].page), index) for index, figure in enumerate(figures)]

    @contextlib.contextmanager
    def read(self, pictures: Pictures, mark: Bookmark) -> Iterator[tuple[Pictures, Page]]:
        """As `read_all` gives it. A file out of an archive lasts as long as the context."""
        with _unpacked(pictures, mark) as inner:
            yield inner, dataclasses.replace(self._page(inner, mark.index), place=mark.place)

    def close(self) -> None:
        self._figures.cache_clear()

    def _page(self, pictures: Pictures, index: int) -> Page:
        with decoding():
            if pictures.suffix == ".pdf":
                with self._in_a_pdf:
                    return self._figures(pictures)[1][index].decode()
            if hasattr(pictures, "page"):
                return pictures.page(index)
            return next(itertools.islice(read_pages(pictures), index, None))

    def _of_entry(self, outer: Archive, entry: zipfile.ZipInfo, number: int) -> list[Bookmark]:
        first, count = Bookmark(Place(number, archive.shown(entry)), 0, entry), 1
        if PurePosixPath(entry.filename).suffix.lower() in _OFTEN_SEVERAL:
            # An entry that is damaged says so when it is read.
            with contextlib.suppress(Unreadable), _unpacked(outer, first) as inner:
                count = len(self.bookmarks(inner))
        return [dataclasses.replace(first, index=index) for index in range(count)]


@contextlib.contextmanager
def _unpacked(pictures: Pictures, mark: Bookmark) -> Iterator[Pictures]:
    if not (mark.entry and isinstance(pictures, Archive)):
        yield pictures
        return
    single = copy.copy(pictures)
    single.entries = [mark.entry]
    with single.unpacked() as entries:
        yield open_entry(next(entries)[1], mark.place)


def _figures(pictures: Pictures) -> tuple[Any, list[Any]]:
    """The document, which must outlive them, and its figures."""
    import pikepdf

    from saldl_tf.files.formats.pdf.figures import find_figures
    from saldl_tf.files.formats.pdf.inline import InlineImages

    pdf = pikepdf.open(pictures.path)
    return pdf, find_figures(pdf, InlineImages(pdf))
