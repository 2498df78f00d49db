"""The files that are open, their pictures, and what was found in each."""

import contextlib
import dataclasses
import functools
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from saldl_tf.app.display import Display
from saldl_tf.app.preview import NetworkMemory, Preview
from saldl_tf.app.words import as_text
from saldl_tf.batch.sources import Source
from saldl_tf.errors import InputError
from saldl_tf.evaluation.views import shrunk, telling_window
from saldl_tf.files.browsing import Bookmark, Browser
from saldl_tf.files.formats.format import Pictures
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.planning import Planner, visible
from saldl_tf.runtime.tiling import Workers

_USUAL_VIEW = 900, 700


class Document:
    """A file in the list.

    Attributes:
        name: as the list shows it.
        given: as `saldl inspect` would name it.
        error: why it cannot be shown.
    """

    def __init__(self, number: int, source: Source, given: str, browser: Browser, workers: Workers) -> None:
        self.id, self.source, self.given = number, source, given
        self.name = as_text((source.branch / source.path.name).as_posix())
        self.marks: list[Bookmark] = []
        self.error: Exception | None = None
        self._browser, self._workers = browser, workers
        try:
            self._opened_as = _version(source.path) if source.path.is_file() else None
            self.marks = browser.bookmarks(self.pictures)
            if not self.marks:
                raise InputError("holds no images")
        except Exception as error:  # Whatever one file does to a library, the others open.
            self.error = error

    @property
    def pictures(self) -> Pictures:
        if isinstance(self.source.pictures, Exception):
            raise self.source.pictures
        if _version(self.source.path) != self._opened_as:
            raise InputError("has changed since it was opened; open it again")
        return self.source.pictures

    def labels(self) -> list[str]:
        """For each picture, what tells it from the file's others."""
        if len(self.marks) < 2 and (self.error or self.pictures.count == 1):
            return [""] * len(self.marks)
        totals, seen, labels = Counter(mark.place for mark in self.marks), Counter[object](), []
        for mark in self.marks:
            seen[mark.place] += 1
            page = f"frame {mark.place.number}" if self.pictures.animated else str(mark.place)
            labels.append(page + f", image {seen[mark.place]}" * (totals[mark.place] > 1))
        return labels

    @contextlib.contextmanager
    def read(self, mark: Bookmark) -> Iterator[tuple[Planner, Page]]:
        with self._browser.read(self.pictures, mark) as (inner, page):
            yield (Planner(None, self._workers, inner) if mark.entry else self.planner), page

    @functools.cached_property
    def planner(self) -> Planner:
        """One for all frames, as an animation is judged once."""
        return Planner(None, self._workers, self.pictures)


def _version(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_size, status.st_mtime_ns


@dataclasses.dataclass(frozen=True)
class Findings:
    """What is kept of a picture once it has been looked at. It is small.

    Attributes:
        overview: a JPEG.
        turn: as `Display.turn`.
        focus: x and y of where the result is best judged.
    """

    plan: Plan
    overview: bytes
    turn: list[int]
    focus: tuple[float, float]
    damage: str | None


@dataclasses.dataclass(eq=False)
class Picture:
    """A page or a frame, or an image of a PDF."""

    id: int
    document: Document
    mark: Bookmark
    label: str
    findings: Findings | None = None
    looking: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class Decoded:
    """A picture in memory, with the preview of its latest plan."""

    def __init__(self, page: Page, workers: Workers) -> None:
        self.page, self.display, self._pixels = page, Display(page), visible(page)
        self.stored: np.ndarray = convert(self._pixels, np.uint8)
        self._memory, self._workers = NetworkMemory(), workers
        self._preview: Preview | None = None

    def findings(self, planner: Planner) -> Findings:
        plan = planner.plan(self.page, self.stored)
        rows, columns = telling_window(self.page, shrunk(self.page), plan.restored, _USUAL_VIEW)
        focus = (columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2
        return Findings(plan, self.display.overview(), self.display.turn(), focus, self.page.damage)

    def preview(self, plan: Plan) -> Preview:
        if not self._preview or self._preview.plan != plan:
            self._preview = Preview(self._pixels, plan, self._memory, self._workers)
        return self._preview
