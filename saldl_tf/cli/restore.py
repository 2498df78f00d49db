"""Turn halftones back into continuous tone."""

import dataclasses
import functools
import itertools
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path

from saldl_tf import __version__
from saldl_tf.batch.work import Change
from saldl_tf.cli import batch, shell
from saldl_tf.files.page import Page
from saldl_tf.files.reading import Pictures, open_pictures, read_pages


def add_flags(parser: ArgumentParser) -> None:
    batch.add_file_flags(parser)
    add = parser.add_argument
    add("--model", default="auto", metavar="NAME|RUN", help="see saldl models (default: auto)")
    add("--plan", type=Path, metavar="FILE.json", help="the regions to restore, as inspect --json gives them")
    add("--fast", action="store_true", help="fs-fast in place of fs-best, and scans at a lower resolution")
    add("--tone", choices=["srgb", "linear"], default="srgb", help="linear: it was dithered in linear light")
    add("--lpi", type=shell.positive(float), help="a scanned print's lines per inch (default: measured)")
    batch.add_dpi_flag(parser)
    add("--depth", type=int, choices=[8, 16], help="bits in each sample (default: 16 only for 16-bit input)")
    add("--report", type=Path, metavar="PAGE.html", help="write a page with each file before and after")


def run(flags: Namespace) -> int:
    from saldl_tf.batch.stamp import digest
    from saldl_tf.evaluation import page as report
    from saldl_tf.restoring.pages import Settings, restore_page
    from saldl_tf.restoring.plan_file import read_plans
    from saldl_tf.restoring.planning import Planner
    from saldl_tf.runtime.catalogue import model_files
    from saldl_tf.runtime.tiling import Workers

    settings = Settings(flags.model, flags.fast, flags.tone, flags.lpi, flags.dpi)
    plans = read_plans(flags.plan) if flags.plan else None
    weights = model_files(flags.model) or [flags.model]
    if flags.report:
        report.check_free(flags.report)
    comparisons: list[tuple[str, str]] = []
    warned = set()

    def begin(name: str, pictures: Pictures, cancel: threading.Event) -> Change:
        planner, numbers = Planner(flags.dpi, Workers(cancel=cancel), pictures), itertools.count(1)

        def change(page: Page) -> tuple[Page | None, str]:
            dtype = f"uint{flags.depth}" if flags.depth else page.pixels.dtype
            choose = functools.partial(plans.for_page, name=name, number=next(numbers)) if plans else None
            restored = restore_page(page, settings, dtype, choose_plan=choose, planner=planner)
            if restored.warning and name not in warned:
                warned.add(name)
                shell.say(f"warning: {name}: {restored.warning}")
            new = None if restored.pixels is None else page.with_pixels(restored.pixels)
            if flags.report:
                comparisons.append((name, report.before_and_after(name, str(restored), page, new or page)))
            return new, str(restored)

        return change

    def skip(name: str, pictures: Pictures, target: Path) -> None:
        if flags.report and pictures.suffix == ".pdf":
            comparisons.append((name, report.section(name, f"done earlier: see {target}")))
        elif flags.report:
            for old, new in zip(read_pages(pictures), read_pages(open_pictures(target)), strict=False):
                comparisons.append((name, report.before_and_after(name, "done earlier", old, new)))

    choices = repr(
        (__version__, dataclasses.replace(settings, model="auto"), flags.depth, plans and plans.pages)
    )
    status = batch.run_batch(
        flags, batch.Work("restore", "-restored", digest(choices, *weights), begin, flags.depth, skip)
    )
    if flags.report and comparisons:
        sections = [section for _, section in sorted(comparisons, key=lambda pair: pair[0])]
        report.write_page(flags.report, "Restored files", sections)
    elif flags.report:
        shell.say(f"{flags.report}: not written, as no file was restored")
    return status
