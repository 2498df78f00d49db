"""Writes a file's pages in any format that can hold them, or copies the file if nothing changes."""

import contextlib
import dataclasses
import itertools
import shutil
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from saldl_tf.errors import InputError, look_up
from saldl_tf.files.formats import archive
from saldl_tf.files.formats.archive import Archive
from saldl_tf.files.formats.format import Change, Feature, Pictures, Saving, Unreadable, lanes_for
from saldl_tf.files.formats.table import DOCUMENTS, OUTPUT_FORMATS, PAGE_SUFFIXES
from saldl_tf.files.page import Page, Place
from saldl_tf.files.profiles import with_fitting_profile
from saldl_tf.files.reading import format_of, open_entry, read_pages
from saldl_tf.files.samples import convert
from saldl_tf.files.suffixes import FORMAT_NAMES, Suffixes, is_own, result_suffixes
from saldl_tf.runtime.cores import overlapped

_ENTRIES_AT_ONCE = 2

Begin = Callable[[Pictures], Change]
"""Gives the change for the pages of a file, or of one of an archive's files."""


@dataclasses.dataclass(frozen=True)
class Written:
    """What became of a file.

    Attributes:
        changed: whether any page did.
        copied: whether the file was copied, and so is in its own format.
        notes: a line for each picture that was damaged, or had to be left as it was.
    """

    changed: bool
    copied: bool
    notes: list[str]


def rewrite(
    pictures: Pictures, begin: Begin, file: BinaryIO, suffixes: Suffixes, stamp: bytes, saving: Saving
) -> Written:
    """Writes a file's pages, each through its change. Nothing is dropped.

    With `saving.changed_only`, what `file` holds is of no use unless a page changed.
    """
    own, output = format_of(pictures.path), look_up(OUTPUT_FORMATS, suffixes.changed.lower(), "output format")
    if own is not output and (own in DOCUMENTS or output in DOCUMENTS):
        kind = "a PDF" if ".pdf" in own.suffixes + output.suffixes else "an archive"
        raise InputError(f"{kind} is written only from {kind}, and only as one; name a {pictures.suffix}")
    notes: list[str] = []
    if isinstance(pictures, Archive):
        changed = wrote = _rewrite_archive(pictures, begin, file, stamp, saving, notes)
    elif hasattr(pictures, "rewrite"):
        changed = wrote = pictures.rewrite(begin(pictures), file, stamp, saving, notes)
    else:
        changed, wrote = _rewrite_pages(pictures, begin(pictures), file, suffixes, stamp, saving, notes)
    if not (wrote or saving.changed_only):
        file.seek(0)
        file.truncate()
        with pictures.path.open("rb") as source:
            shutil.copyfileobj(source, file)
        own.add_stamp(file, stamp)
    return Written(changed, not wrote, notes)


def _rewrite_pages(
    pictures: Pictures,
    change: Change,
    file: BinaryIO,
    suffixes: Suffixes,
    stamp: bytes,
    saving: Saving,
    notes: list[str],
) -> tuple[bool, bool]:
    """Returns whether a page changed, and whether the file was written."""
    suffix, changed = suffixes.changed.lower(), False
    may_copy = is_own(pictures.path, suffixes.unchanged)
    if not may_copy:  # Known from the headers, so it is said before any work.
        _require(
            {"animation" if pictures.animated else "several pages": pictures.count > 1}, suffix, pictures
        )

    def result(page: Page) -> Page | None:
        return change(page) if saving.takes(page.place.number) else None

    def chosen(page: Page, new: Page | None) -> Page:
        nonlocal changed
        if page.damage:
            notes.append(f"page {page.place.number} is damaged: {page.damage}")
        changed |= new is not None
        return new or page

    def needs_encoding(page: Page) -> bool:
        return changed or (
            not saving.changed_only and bool(page.damage or _at_depth(page, saving) is not page)
        )

    pages: Iterator[Page] = itertools.starmap(
        chosen, overlapped(result, read_pages(pictures), lanes_for(pictures))
    )
    if may_copy or saving.changed_only:
        # Nothing is encoded until a page needs it. Then those before it are read again.
        needed = ((index, page) for index, page in enumerate(pages) if needs_encoding(page))
        if not (first := next(needed, None)):
            return False, False
        pages = itertools.chain(itertools.islice(read_pages(pictures), first[0]), iter(first[1:]), pages)
        del needed, first  # Or they would hold a page to the end.
    write = OUTPUT_FORMATS[suffix].write
    assert write
    write(file, (_fitted(_at_depth(page, saving), suffix, pictures) for page in pages), pictures.count, stamp)
    return changed, True


def _at_depth(page: Page, saving: Saving) -> Page:
    if saving.bits in (None, 8 * page.pixels.itemsize) or page.bilevel:
        return page
    return page.with_pixels(convert(page.pixels, f"uint{saving.bits}"))


def _require(needs: dict[Feature, bool], suffix: str, pictures: Pictures) -> None:
    for need, needed in needs.items():
        if needed and need not in OUTPUT_FORMATS[suffix].holds:
            raise InputError(f"{suffix} cannot hold {need}; name a {pictures.suffix}")


def _fitted(page: Page, suffix: str, pictures: Pictures) -> Page:
    if pictures.animated:  # Frames must be alike, though some may be grey.
        page = page.as_rgb()
    transparent = page.alpha is not None and page.alpha.min() < np.iinfo(page.alpha.dtype).max
    needs: dict[Feature, bool] = {
        "CMYK": page.pixels.shape[2] == 4,
        "16 bits": page.pixels.itemsize > 1,
        "transparency": transparent,
    }
    _require(needs, suffix, pictures)
    output = OUTPUT_FORMATS[suffix]
    page = page if "transparency" in output.holds else dataclasses.replace(page, alpha=None)
    return with_fitting_profile(output.fit(page, suffix))


def _rewrite_archive(
    source: Archive, begin: Begin, file: BinaryIO, stamp: bytes, saving: Saving, notes: list[str]
) -> bool:
    """Returns whether an entry changed. The others keep their bytes."""
    numbers, changed = source.numbers(PAGE_SUFFIXES), False
    names = {entry.filename.casefold() for entry in source.entries}

    def rewritten(pictures: Pictures, place: Place, draft: BinaryIO) -> tuple[str | None, list[str]]:
        def begin_entry(pictures: Pictures) -> Change:
            change = begin(pictures)
            return lambda page: change(dataclasses.replace(page, place=place))

        inner = dataclasses.replace(saving, pages=None, changed_only=True)
        suffixes = result_suffixes(pictures, saving, place.entry)
        written = rewrite(pictures, begin_entry, draft, suffixes, stamp, inner)
        return suffixes.changed if written.changed else None, [f"{place}: {note}" for note in written.notes]

    def attempt(unpacked: tuple[zipfile.ZipInfo, Path]) -> tuple[str | None, list[str]]:
        """The entry's new suffix if it changed, and its notes. Its draft lies beside it."""
        entry, path = unpacked
        place = Place(numbers.get(entry, 0), archive.shown(entry))
        if not (place.number and saving.takes(place.number)):
            return None, []
        try:
            with path.with_suffix(".draft").open("w+b") as draft:
                return rewritten(open_entry(path, place), place, draft)
        except Unreadable as error:
            return None, [f"{place} is left as it was: {error}"]
        except InputError as error:
            raise InputError(f"{place}: {error}") from error

    with (
        zipfile.ZipFile(file, "w") as output,
        source.unpacked(_ENTRIES_AT_ONCE + 1) as entries,
        contextlib.closing(overlapped(attempt, entries, _ENTRIES_AT_ONCE)) as results,
    ):
        output.comment = b"" if source.comment.startswith(b"saldl-tf ") else source.comment
        for (entry, path), (suffix, own_notes) in results:
            name = _renamed(entry.filename, suffix, names) if suffix else entry.filename
            with (path.with_suffix(".draft") if suffix else path).open("rb") as data:
                archive.pack(output, entry, name, data)
            notes += own_notes
            changed |= bool(suffix)
    archive.add_stamp(file, stamp)
    return changed


def _renamed(name: str, suffix: str, taken: set[str]) -> str:
    """With another suffix. If that name is taken, the old suffix joins the stem, as it does in a folder."""
    stem, _, old = name.rpartition(".")
    if suffix.lower() in (f".{old.lower()}", FORMAT_NAMES.get(old.lower())):
        return name
    while (stem + suffix).casefold() in taken:
        stem += f"-{old}"
    taken.add((stem + suffix).casefold())
    return stem + suffix
