import csv
import html.parser
import io
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, needs, pixels_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import saldl_tf
from saldl_tf.evaluation.metrics import psnr, ssim
from saldl_tf.runtime.catalogue import SHIPPED

AWKWARD = "=<script>alert(1)<|[b]$x$.png"


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    shutil.copy(pictures / "camera.png", folder / AWKWARD)
    return folder


@given(st.integers(11, 40), st.integers(11, 40), st.sampled_from([1, 3]), st.integers(1, 120))
def test_metrics_are_scikit_images(height, width, channels, noise):
    rng = np.random.default_rng(noise)
    first = rng.integers(256, size=(height, width, channels), dtype=np.uint8)
    second = (first + rng.normal(0, noise, first.shape)).clip(0, 255).astype(np.uint8)
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": 2}
    assert psnr(first, second) == pytest.approx(peak_signal_noise_ratio(first, second))
    assert ssim(first, second) == pytest.approx(structural_similarity(first, second, **wang))


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_the_mean_is_over_images_of_rounded_output(mode, pictures, saldl):
    expected = {}
    for path in pictures.iterdir():
        original = pixels_of(path, mode)
        blurred = gaussian_filter(saldl_tf.halftone(original).astype(float), (1.1, 1.1, 0)[: original.ndim])
        expected[path.name] = peak_signal_noise_ratio(original, blurred.round().astype(np.uint8))
    result = json.loads(
        saldl("evaluate", pictures, "--models", "gaussian,saldl", "--json", *["--colour"] * (mode == "RGB"))[
            1
        ]
    )
    assert {name: row["psnr"] for name, row in result["gaussian"]["images"].items()} == pytest.approx(
        expected, abs=0.005
    )
    assert result["gaussian"]["psnr"] == pytest.approx(np.mean(list(expected.values())), abs=0.005)
    assert min(result["saldl"][key] for key in ("parameters", "multiply_adds", "megapixels_per_second")) > 0


def test_pairs_are_matched_by_stem(pictures, saldl, tmp_path):
    for path in pictures.iterdir():
        Image.fromarray(saldl_tf.halftone(pixels_of(path, "L"), "stucki")).save(tmp_path / f"{path.stem}.bmp")
    scores = [
        json.loads(saldl("evaluate", pictures, *flags, "--models", "gaussian", "--json")[1])["gaussian"][
            "images"
        ]
        for flags in (["--halftones", tmp_path], ["--method", "stucki"])
    ]
    assert scores[0] == scores[1]
    (tmp_path / "coins.bmp").unlink()
    status, _, [line] = saldl("evaluate", pictures, "--halftones", tmp_path)
    assert (status, "coins" in line) == (1, True)


def test_names_stay_text_in_every_table(awkward, saldl):
    def table(*flags):
        return saldl("evaluate", awkward, "--models", "gaussian", *flags)[1]

    assert AWKWARD in table()
    assert list(csv.reader(io.StringIO(table("--csv"))))[1][1] == "'" + AWKWARD
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in table("--markdown").splitlines()} == {3}


@pytest.mark.parametrize("command", ["evaluate", "restore"])
def test_reports_are_self_contained_and_names_stay_text(command, awkward, saldl, tmp_path):
    flags = (
        ["--models", "saldl,gaussian"]
        if command == "evaluate"
        else ["-o", tmp_path / "out", "--model=gaussian"]
    )
    assert saldl(command, awkward, *flags, "--report", tmp_path / "page.html")[0] == 0
    page = Tags((tmp_path / "page.html").read_text())
    assert AWKWARD in page.text
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert all(attrs["src"].startswith("data:") for _, attrs in page.tags if "src" in attrs)
    shown = {attrs["alt"] for tag, attrs in page.tags if tag == "img"}
    assert shown >= {"before", "after"} | (
        {"base", "structure map", "detail"} if command == "evaluate" else set()
    )


def test_a_report_does_not_replace_someones_page(pictures, saldl, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    assert saldl("evaluate", pictures, "--report", tmp_path / "page.html")[0] == 1
    assert (tmp_path / "page.html").read_text() == "mine"


@needs("chromium")
@pytest.mark.parametrize("ratio", [1, 1.25])
def test_a_browser_shows_true_pixels_either_side_of_the_slider(ratio, dots, saldl, tmp_path):
    Image.fromarray(dots).save(tmp_path / "in.png")
    saldl("restore", tmp_path / "in.png", "--fast", "--report", page := tmp_path / "page.html")
    drag = "s = document.querySelector('[type=range]'); s.value = 25;"
    drag += "s.dispatchEvent(new Event('input', {bubbles: true}))"
    page.write_text(page.read_text() + f"<script>{drag}</script>")
    flags = "headless disable-gpu disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update"
    flags = [
        *flags.split(),
        f"force-device-scale-factor={ratio}",
        f"user-data-dir={tmp_path}/profile",
        f"screenshot={tmp_path}/shot.png",
    ]
    flags += ["no-sandbox"] * (os.geteuid() == 0) + ["window-size=800,800"]
    subprocess.run(
        ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()],
        capture_output=True,
        check=True,
        timeout=120,
    )
    shot = pixels_of(tmp_path / "shot.png", "L").tobytes()
    assert dots[100, 4:56].tobytes() in shot
    assert pixels_of(tmp_path / "in-restored.png")[100, 72:250].tobytes() in shot


def test_lld_is_fitted_by_a_command(pictures, grey, dots, tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "tools/fit_lld.py", "--images", pictures, "--output", tmp_path], check=True
    )
    assert psnr(grey, saldl_tf.restore(dots, tmp_path)) > psnr(grey, saldl_tf.restore(dots, "gaussian"))


def test_models_lists_what_ships(saldl):
    assert [line.split()[0] for line in saldl("models")[1].splitlines()[2:]] == list(SHIPPED)


def test_the_demo_can_be_run_twice_and_spares_other_files(saldl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert saldl("demo")[0] == saldl("demo")[0] == 0
    original, dots, restored = np.hsplit(pixels_of("saldl-demo.png"), 3)
    assert set(np.unique(dots)) == {0, 255}
    assert psnr(original, restored) > 30
    (tmp_path / "mine.png").write_text("mine")
    assert (saldl("demo", "-o", "mine.png")[0], (tmp_path / "mine.png").read_text()) == (1, "mine")
