"""Writes restored files, or their plans, for the browser to download."""

import dataclasses
import shutil
import threading
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from saldl_tf import __version__
from saldl_tf.app.documents import Document
from saldl_tf.app.words import as_text, reason
from saldl_tf.app.workspace import Workspace
from saldl_tf.batch.stamp import digest
from saldl_tf.batch.targets import Target, plan_targets
from saldl_tf.batch.task import Performer, Task
from saldl_tf.batch.work import Change, Work
from saldl_tf.files.formats.format import Pictures, Saving
from saldl_tf.files.page import Page
from saldl_tf.files.reading import read_all
from saldl_tf.files.samples import convert
from saldl_tf.restoring.pages import Settings, restore_page
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.plan_file import plans_as_text
from saldl_tf.restoring.planning import Planner, visible
from saldl_tf.runtime.tiling import Workers

_LEAST_SECONDS = 1.5  # Before that, the pace says little about the time left.


class Job:
    """Saves files as they stood when it was made. With no `saving`, it saves their plans.

    Attributes:
        state: `running`, `done`, `cancelled` or `failed`.
        problems: a line for each file that failed, and each page that was damaged.
    """

    def __init__(self, workspace: Workspace, documents: Sequence[Document], saving: Saving | None) -> None:
        self.state, self.folder, self.cancel = "running", workspace.new_folder(), threading.Event()
        self.result: Path | None = None
        self.problems: list[str] = []
        self._documents, self._saving, self._changes = documents, saving, workspace.history.now
        self._known: dict[int, dict[tuple[int, str | None], Plan]] = {each.id: {} for each in documents}
        # A PDF may draw one picture twice on a page. Then the one that was corrected counts.
        for picture in sorted(workspace.pictures, key=lambda picture: picture.id in self._changes.plans):
            if picture.document.id in self._known and (picture.findings or picture.id in self._changes.plans):
                plan = workspace.plan(picture)
                self._known[picture.document.id][picture.mark.place.number, plan.digest] = plan
        self._started, self._total = time.monotonic(), sum(map(_size, documents))
        self._done, self._saved, self._name = 0.0, 0, ""

    def status(self) -> dict[str, Any]:
        share, seconds = min(self._done / self._total, 1), time.monotonic() - self._started
        return {
            "state": self.state,
            "share": share,
            "secondsLeft": seconds * (1 - share) / share if share and seconds > _LEAST_SECONDS else None,
            "name": self.result.name if self.result else self._name,
            "saved": self._saved,
            "total": len(self._documents),
            "problems": self.problems,
        }

    def run(self) -> None:
        try:
            self.result = self._files(self._saving) if self._saving else self._plans()
        except CancelledError:
            pass
        except Exception as error:  # Such as a full disk, while the results are packed.
            self.problems.append(reason(error))
        if not self.result:
            self.discard()
        self.state = "done" if self.result else "cancelled" if self.cancel.is_set() else "failed"

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _each(self, work: Callable[[Document], Any]) -> Iterator[Any]:
        """One that fails does not stop the rest."""
        for document in self._documents:
            self._name, end = document.name, self._done + _size(document)
            try:
                result = work(document)
            except Exception as error:
                if self.cancel.is_set():
                    raise CancelledError from error
                self.problems.append(f"{document.name} was not saved: {reason(error)}")
            else:
                self._saved += 1
                yield result
            self._done = end

    def _files(self, saving: Saving) -> Path | None:
        out, alone = self.folder / "restored", len(self._documents) == 1
        named = plan_targets([each.source for each in self._documents], out, False, "", saving)
        if alone:
            named = [Target(str(out / f"{self._documents[0].source.path.stem}-restored"), named[0].suffixes)]
        targets = dict(zip(self._documents, named, strict=True))
        paths = self._each(lambda document: self._write(document, targets[document], saving))
        if alone:
            return next(iter(list(paths)), None)
        with zipfile.ZipFile(packed := out.with_suffix(".zip"), "w") as archive:
            for path in paths:
                archive.write(path, as_text(path.relative_to(out).as_posix()))
                path.unlink()
        return packed if self._saved else None

    def _write(self, document: Document, target: Target, saving: Saving) -> Path | None:
        pictures = document.pictures

        def begin(_: str, inner: Pictures, __: threading.Event) -> Change:
            planner = Planner(None, Workers(cancel=self.cancel), inner)
            return lambda page: (self._restored(document, page, planner, pictures.pixels), "")

        choices = __version__, saving, self._known[document.id], self._changes.smooth.get(document.id)
        performer = Performer(Work("restore", "", digest(repr(choices)), begin, saving))
        outcome = performer.perform(Task(0, document.name, pictures, target, overwrite=False), lambda: None)
        if outcome.error:
            raise outcome.error
        self.problems += [f"{document.name}: {note}" for note in outcome.warnings]
        return outcome.target

    def _restored(self, document: Document, page: Page, planner: Planner, weight: int) -> Page | None:
        plan, counted = self._plan(document, page, planner), 0.0

        def advance(share: float) -> None:
            nonlocal counted
            self._done += (share - counted) * weight
            counted = share

        return restore_page(
            page, Settings(), page.pixels.dtype, choose_plan=lambda _: plan, planner=planner, progress=advance
        ).onto(page)

    def _plans(self) -> Path | None:
        rows = [row for own in self._each(lambda document: list(self._rows(document))) for row in own]
        stem = f"{self._documents[0].source.path.stem}-plan" if len(self._documents) == 1 else "plan"
        (path := self.folder / f"{stem}.json").write_text(plans_as_text(rows) + "\n")
        return path if self._saved else None

    def _rows(self, document: Document) -> Iterator[dict[str, Any]]:
        planner, pictures = Planner(), document.pictures
        for inner, page in read_all(pictures, lambda note: self.problems.append(f"{document.name}: {note}")):
            if planner.pictures is not inner:
                planner = Planner(None, Workers(cancel=self.cancel), inner)
            yield {"file": document.given, "page": page.place.number} | self._plan(
                document, page, planner
            ).as_dict()
            self._done += pictures.pixels

    def _plan(self, document: Document, page: Page, planner: Planner) -> Plan:
        """The one that the user saw, or else what `restore` would find."""
        if self.cancel.is_set():
            raise CancelledError
        stored = convert(visible(page), "uint8")
        seen = self._known[document.id].get((page.place.number, planner.blank(page, stored).digest))
        smooth = self._changes.smooth.get(document.id, 0.0)
        return seen or dataclasses.replace(planner.plan(page, stored), smooth=smooth)


def _size(document: Document) -> int:
    return max(1, getattr(document.source.pictures, "pixels", 1) * len(document.marks))
