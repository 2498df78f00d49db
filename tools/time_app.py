"""Times `saldl app` in Chromium, as docs/app.md reports. It needs the `test` extra, and Linux for memory."""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import pikepdf
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

import saldl_tf

_SIZE, _PAGES, _READING_SECONDS = (2736, 3648), 300, 3


def make_inputs(folder: Path) -> None:
    """A 10 MP colour scan that is screened all over, and PDFs of one and of many parts of it."""
    with Image.open(Path(saldl_tf.__file__).parent / "samples/coffee.png") as photograph:
        scan = saldl_tf.halftone(photograph.resize(_SIZE), "print", lpi=150, dpi=600)
    scan.save(folder / "scan.jpg", quality=92, subsampling=0, dpi=(600, 600))
    scan.crop((0, 0, 1700, 2200)).save(folder / "1.pdf", quality=85, resolution=600)
    with pikepdf.new() as book:
        for _ in range(_PAGES):  # From a new document each time, so that no two pages share an image.
            with pikepdf.open(folder / "1.pdf") as page:
                book.pages.extend(page.pages)
        book.save(folder / f"{_PAGES}.pdf")


def settle(page: Page) -> None:
    page.wait_for_function(
        "() => !corrections.hidden && corrections.offsetParent && stage.ariaBusy == 'false'", timeout=0
    )


def seconds(page: Page, action: Callable[[], object]) -> float:
    """Until both sides of the whole view are drawn."""
    start = time.perf_counter()
    action()
    settle(page)
    return time.perf_counter() - start


def pan(page: Page) -> None:
    page.mouse.move(250, 300)
    page.mouse.down()
    page.mouse.move(700, 300)
    page.mouse.up()


@contextlib.contextmanager
def started(browser: Browser, *inputs: Path) -> Iterator[tuple[Page, float, int]]:
    """Gives the page, when the command began, and its process id."""
    command = [sys.executable, "-m", "saldl_tf.cli.main", "app", "--no-browser", *map(str, inputs)]
    with browser.new_page(viewport={"width": 1360, "height": 820}) as page:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as app:
            try:
                assert app.stdout
                page.goto(app.stdout.readline())
                yield page, start, app.pid
            finally:
                app.terminate()


def time_scan(browser: Browser, scan: Path) -> Iterator[tuple[str, float]]:
    with started(browser) as (page, start, _):
        page.wait_for_selector("#empty")
        yield "command to page, s", time.perf_counter() - start
        yield "file to restored view, s", seconds(page, lambda: page.set_input_files("#chooser", scan))
        time.sleep(_READING_SECONDS)
        yield "pan by half a view, s", seconds(page, lambda: pan(page))
        yield "smoothing, s", seconds(page, lambda: page.fill("#smooth", "0.5"))
        yield "jump to a far corner, s", seconds(page, lambda: page.click("#map", position={"x": 4, "y": 4}))
        yield "the rest of the page, s", seconds(page, lambda: page.click("#fit"))
        yield "smoothing of the whole page, s", seconds(page, lambda: page.fill("#smooth", "1"))


def time_pdf(browser: Browser, path: Path) -> Iterator[tuple[str, float]]:
    with started(browser, path) as (page, start, process):
        settle(page)
        yield f"{path.name}: command to restored view, s", time.perf_counter() - start
        page.wait_for_function(
            "() => [...list.querySelectorAll('.picture')].slice(0, 4).every((p) => p.firstChild)"
        )
        peak = Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]
        yield f"{path.name}: peak with its thumbnails, MB", int(peak) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scan", type=Path, help="time only this file, in place of the simulated ones")
    parser.add_argument("--runs", type=int, default=3)
    flags, figures = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        if not flags.scan:
            make_inputs(folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for _ in range(flags.runs):
            pdfs = [row for path in sorted(folder.glob("*.pdf")) for row in time_pdf(browser, path)]
            for name, value in (*time_scan(browser, flags.scan or folder / "scan.jpg"), *pdfs):
                figures[name].append(value)
    for name, values in figures.items():
        print(f"{name}: {statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    main()
