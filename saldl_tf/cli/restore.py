"""Turn halftones back into continuous tone: dithers, faxes, and scans of printed pages."""

import contextlib
import dataclasses
import functools
import tempfile
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from saldl_tf import __version__
from saldl_tf.batch.work import Change, Outcome
from saldl_tf.cli import batch, shell
from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Pictures, Saving
from saldl_tf.files.formats.table import OUTPUT_FORMATS
from saldl_tf.files.page import Page
from saldl_tf.files.reading import read_all
from saldl_tf.files.suffixes import FORMAT_NAMES, SAME

if TYPE_CHECKING:
    from saldl_tf.restoring.pages import Restored

_HOW_TO_FORCE = "if a halftone was missed, force one: --model print for a scan, or --model dither"


def add_flags(parser: ArgumentParser) -> None:
    batch.add_file_flags(parser)
    add = parser.add_argument
    add("--model", default="auto", metavar="NAME|RUN", help="see saldl models (default: auto)")
    add("--plan", type=Path, metavar="FILE.json", help="the regions to restore, as inspect --json gives them")
    add("--fast", action="store_true", help="fs-fast for fs-best, no second looks, and scans made smaller")
    add("--tone", choices=["srgb", "linear"], default="srgb", help="linear: it was dithered in linear light")
    add("--smooth", type=float, default=0.0, metavar="0..1", help="also take away the grain of a print")
    add("--lpi", type=shell.positive(float), help="a scanned print's lines per inch (default: measured)")
    batch.add_dpi_flag(parser)
    add("--depth", type=int, choices=[8, 16], help="bits in each sample (default: 16 only for 16-bit input)")
    add("--pages", type=batch.page_ranges, metavar="3-7,9", help="restore only these; the rest pass through")
    add(
        "--format",
        type=lambda name: name.lower().removeprefix("."),
        choices=[SAME, *FORMAT_NAMES],
        metavar="same|png|tiff|...",
        help=f"each file's own, or one of {', '.join(FORMAT_NAMES)} (default: png, but TIFF stays)",
    )
    add("--lossless", action="store_true", help="no JPEG in a PDF or under --format same; files are larger")
    add("--changed-only", action="store_true", help="write nothing for a file that has no halftone")
    add("--report", type=Path, metavar="PAGE.html", help="write a page to check the batch by")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, whose workers share this file system")


def run(flags: Namespace) -> int:
    from saldl_tf.batch.stamp import digest
    from saldl_tf.runtime.catalogue import model_files

    saving = Saving(flags.depth, flags.format, flags.pages, flags.lossless, flags.changed_only)
    if flags.lossless and flags.format in FORMAT_NAMES and OUTPUT_FORMATS[FORMAT_NAMES[flags.format]].lossy:
        raise InputError(f"--format {flags.format} is lossy, so it does not go with --lossless")
    with tempfile.TemporaryFile() if flags.report else contextlib.nullcontext() as scratch:
        job = _Job(flags, saving, scratch)
        # What --changed-only writes is what is written without it, so either may resume the other.
        choices = (
            __version__,
            dataclasses.replace(job.settings, model="auto"),
            dataclasses.replace(saving, changed_only=False),
            job.plans and job.plans.pages,
        )
        settings = digest(repr(choices), *(model_files(flags.model) or [flags.model]))
        work = batch.Work("restore", "-restored", settings, job.begin, saving, job.skip, job.end)
        status = batch.run_batch(flags, work, job.finished, job.advice)
        if job.report:
            job.report.write(flags.report)
    return status


class _Job:
    """Restores the pages that the batch brings, and keeps what the report and the last line need."""

    def __init__(self, flags: Namespace, saving: Saving, scratch: BinaryIO | None) -> None:
        from saldl_tf.evaluation.batch_report import BatchReport
        from saldl_tf.evaluation.markup import check_free
        from saldl_tf.restoring.pages import Settings
        from saldl_tf.restoring.plan_file import read_plans

        self.settings = Settings(
            flags.model, flags.fast, flags.tone, flags.lpi, flags.dpi, smooth=flags.smooth
        )
        self.plans = read_plans(flags.plan) if flags.plan else None
        if flags.report:
            check_free(flags.report)
        self.report = BatchReport(scratch) if scratch else None
        self._saving, self._found_none = saving, False
        self._misfits: dict[str, list[tuple[int, str]]] = {}
        self._on_worker = False

    def __getstate__(self) -> dict[str, Any]:
        """For a worker, which has another working directory and keeps a report of its own."""
        from saldl_tf.runtime.catalogue import SHIPPED

        model = self.settings.model
        settings = dataclasses.replace(
            self.settings, model=model if model in SHIPPED else Path(model).absolute()
        )
        return vars(self) | {"settings": settings, "report": bool(self.report), "_on_worker": True}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from saldl_tf.evaluation.batch_report import BatchReport

        vars(self).update(state)
        self.report = BatchReport(tempfile.TemporaryFile()) if self.report else None  # noqa: SIM115

    def begin(self, name: str, pictures: Pictures, cancel: threading.Event) -> Change:
        restore = self._restorer(name, pictures, cancel)

        def change(page: Page) -> tuple[Page | None, str]:
            restored = restore(page)
            if restored.warning:
                self._misfits.setdefault(name, []).append((page.place.number, restored.warning))
            new = restored.onto(page)
            if self.report:
                self.report.add(name, page, restored, new.cropped if new else None)
            return new, str(restored)

        return change

    def skip(self, name: str, pictures: Pictures, cancel: threading.Event) -> None:
        """An output does not say what was found. So a report looks again, and renders just what it shows."""
        if not self.report:
            return
        current, restore = pictures, self._restorer(name, pictures, cancel)
        for inner, page in read_all(pictures, lambda _: None):
            if cancel.is_set():
                return
            if inner is not current:
                current, restore = inner, self._restorer(name, inner, cancel)
            if self._saving.takes(page.place.number):
                restored = restore(page, window=(slice(0, 1), slice(0, 1)))
                view = functools.partial(self._view, restore, page, restored)
                self.report.add(name, page, restored, None if restored.pixels is None else view, earlier=True)

    def end(self, name: str) -> tuple[str | None, list[Any]]:
        """Why a named model did not suit the file, and its part of the report if that must travel."""
        _, misfit = min(self._misfits.pop(name, []), default=(0, None))
        return misfit, self.report.take(name) if self.report and self._on_worker else []

    def finished(self, outcome: Outcome) -> None:
        misfit, cards = outcome.findings or (None, [])
        if misfit:
            shell.say(f"warning: {outcome.name}: {misfit}")
        self._found_none |= any(
            what.startswith("no halftone") and what.endswith("unchanged") for what in outcome.done
        )
        if self.report:
            error = shell.explain(outcome.error) if outcome.error else None
            self.report.put(outcome.name, cards)
            self.report.finish(outcome.name, error, outcome.warnings)

    def advice(self) -> str | None:
        return _HOW_TO_FORCE if self._found_none and not self.plans else None

    def _restorer(self, name: str, pictures: Pictures, cancel: threading.Event) -> Callable[..., Restored]:
        from saldl_tf.restoring.pages import restore_page
        from saldl_tf.restoring.planning import Planner
        from saldl_tf.runtime.tiling import Workers

        planner = Planner(self.settings.dpi, Workers(cancel=cancel), pictures)

        def restore(page: Page, **options: Any) -> Restored:
            dtype = f"uint{self._saving.bits}" if self._saving.bits else page.pixels.dtype
            if self.plans:
                options["choose_plan"] = functools.partial(
                    self.plans.for_page, name=name, number=page.place.number
                )
            return restore_page(page, self.settings, dtype, planner=planner, **options)

        return restore

    def _view(
        self, restore: Callable[..., Restored], page: Page, first: Restored, window: tuple[slice, slice]
    ) -> Page:
        known = {} if self.settings.named else {"choose_plan": lambda _: first.found}
        part = restore(page, window=window, **known).onto(page.cropped(window))
        assert part
        return part
