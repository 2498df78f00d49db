"""The report by which a batch is checked."""

import base64
import html
import io
import json
import os
import re
import subprocess
import tempfile

import numpy as np
import pytest
from conftest import needs, pixels_of
from PIL import Image

from saldl_tf.detection.halftones import Enlarged, Other, Print
from saldl_tf.detection.measuring.resampling import Axis
from saldl_tf.detection.regions import Region
from saldl_tf.evaluation import batch_report, views
from saldl_tf.files.page import Page, Place
from saldl_tf.restoring.pages import Restored


def pictures(path, kind):
    found = re.findall(f'alt="{kind}" src="data:[^,]*,([^"]*)"', path.read_text())
    return [pixels_of(io.BytesIO(base64.b64decode(data)), "RGB") for data in found]


@pytest.fixture
def batch(dots, grey, saldl, tmp_path):
    """A page of each group, with the worst last."""
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(np.pad(dots, ((500, 144), (700, 44)), constant_values=255)).save(folder / "a-dots.png")
    Image.fromarray(np.full((99, 99), 200, np.uint8)).save(folder / "b-paper.png")
    Image.fromarray(grey).save(folder / "c-blurred.png")
    plans = json.loads(saldl("inspect", folder, "--json")[1])
    plans[2]["regions"] = [{"outline": [[9, 9], [99, 9], [99, 99]], "halftone": {"kind": "other", "blur": 2}}]
    (tmp_path / "plan.json").write_text(json.dumps(plans))
    (folder / "d-empty.png").touch()

    def run(name):
        saldl(
            "restore",
            folder,
            "-o",
            tmp_path / "out",
            "--fast",
            "--plan",
            tmp_path / "plan.json",
            "--report",
            tmp_path / name,
        )
        return tmp_path / name

    return run


def test_the_summary_comes_first_and_the_worst_next(batch, tmp_path):
    text = (report := batch("a.html")).read_text()
    assert "3 pages in 4 files: 2 restored and 1 unchanged. 1 doubtful, 1 failed." in text.partition("<h2")[0]
    assert re.findall(r"<h3>[^<]*/(\w)-", text) == ["d", "c", "a", "b"]
    green = (pictures(report, "thumbnail")[1].astype(int) @ [-1, 1, 0]) > 60
    rows, columns = np.nonzero(green)
    outline = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * 1000 / green.shape[1]
    assert np.abs(outline - [700, 500, 956, 756]).max() < 20
    for kind, folder in (("before", "in"), ("after", "out")):
        view, whole = pictures(report, kind)[1][..., 0], pixels_of(tmp_path / folder / "a-dots.png", "L")
        assert (view.std() > 20, all(row.tobytes() in whole.tobytes() for row in view[::40])) == (True, True)


def test_a_resumed_batch_shows_the_same(batch):
    first, second = batch("a.html"), batch("b.html")
    assert "done earlier" in second.read_text()
    for kind in ("thumbnail", "before", "after"):
        assert all(
            np.array_equal(*pair) for pair in zip(pictures(first, kind), pictures(second, kind), strict=True)
        )


def test_the_pictures_share_a_fixed_number_of_bytes(tmp_path, monkeypatch):
    """A hundredth of the pages and of the bytes of the stated limit, with noise that cannot be compressed."""
    monkeypatch.setattr(batch_report, "_PICTURE_BYTES", batch_report._PICTURE_BYTES // 100)
    noise = np.random.default_rng(0).integers(0, 256, (900, 700, 3), np.uint8)
    with tempfile.TemporaryFile() as scratch:
        report = batch_report.BatchReport(scratch)
        for number in (1, 2, 3):
            page = Page(noise, place=Place(number))
            report.add("book", page, Restored(noise), page.cropped)
        report.finish("book", None, [])
        report.write(tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 300_000


@needs("chromium")
def test_the_filter_in_a_browser(batch, tmp_path):
    script = """
    const shown = () => [...document.querySelectorAll("h3")].filter((h) => h.offsetParent).length;
    const counts = [shown()], search = document.querySelector("[type=search]");
    for (const group of ["doubtful", ""]) {
      document.querySelector(`button[value="${group}"]`).click();
      counts.push(shown());
    }
    search.value = "FLOYD dots";
    search.dispatchEvent(new Event("input", { bubbles: true }));
    document.title = [...counts, shown()];
    """
    (report := batch("a.html")).write_text(report.read_text() + f"<script>{script}</script>")
    flags = (
        "headless disable-gpu no-first-run disable-background-networking disable-component-update dump-dom"
    )
    flags = [*flags.split(), f"user-data-dir={tmp_path}/profile", *["no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *(f"--{flag}" for flag in flags), report.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>4,1,4,1</title>" in html.unescape(page)


def test_a_screen_that_is_left_and_an_unfitted_region_are_doubtful():
    kinds = Print(), Print(stubborn=True), Other(), Enlarged(Axis(2), Axis(2), Other())
    doubts = [views.doubt(Region((), kind)) for kind in kinds]
    assert doubts == [None, "some of a screen is left", *["no specialist fits a region"] * 2]
