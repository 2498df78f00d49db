"""Recognition, and what `auto` does with it."""

import csv
import io
import json
import warnings

import numpy as np
import pytest
from conftest import needs, pixels_of
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from test_halftoning import tool

import saldl_tf
from saldl_tf.detection import kinds
from saldl_tf.detection.measuring.matrices import estimate_matrix
from saldl_tf.halftoning import ordered


def gain(original, dots, restored):
    """In dB over the best blur."""
    blurs = (gaussian_filter(dots.astype(float), (s, s, 0)[: dots.ndim]) for s in np.geomspace(0.4, 6, 20))
    return psnr(original, restored) - max(psnr(original, blur.round().astype(np.uint8)) for blur in blurs)


def text_page(size=14):
    draw = ImageDraw.Draw(sheet := Image.new("L", (640, 560), 255))
    for top in range(10, 480, size * 4 // 3):
        draw.text(
            (10, top),
            f"{top}. Pack my box with five dozen liquor jugs; how vexingly quick! " * 2,
            0,
            ImageFont.load_default(size),
        )
    draw.rectangle((20, 500, 600, 550), outline=0)
    draw.line((20, 500, 600, 550), 0)
    return sheet


@pytest.fixture(scope="module")
def upright(dots):
    return saldl_tf.restore(dots, "fs-best")


@pytest.mark.parametrize("orientation", kinds.ORIENTATIONS)
def test_floyd_steinberg_in_any_orientation_equals_upright(orientation, dots, upright):
    turned = kinds.orient(dots, orientation)
    found = saldl_tf.identify(turned)
    assert (found.method, found.orientation) == ("floyd-steinberg", orientation)
    assert np.array_equal(saldl_tf.restore(turned), kinds.orient(upright, orientation))


def test_orientations_have_pillows_names(dots):
    turns = (
        "ROTATE_90",
        "ROTATE_180",
        "ROTATE_270",
        "FLIP_LEFT_RIGHT",
        "TRANSPOSE",
        "FLIP_TOP_BOTTOM",
        "TRANSVERSE",
    )
    for name, turn in zip(kinds.ORIENTATIONS[1:], turns, strict=True):
        assert np.array_equal(
            kinds.orient(dots, name), Image.fromarray(dots).transpose(Image.Transpose[turn])
        )


def test_fast_takes_the_fast_model(dots):
    assert np.array_equal(saldl_tf.restore(dots, fast=True), saldl_tf.restore(dots, "fs-fast"))


@pytest.mark.parametrize(("down", "across"), [(2, 2), (3, 3), (2, 1)])
def test_enlarged_and_cropped(down, across, dots, upright):
    large = dots.repeat(down, 0).repeat(across, 1)[1:, across - 1 :]
    assert saldl_tf.identify(large).scale == (down, across)
    smooth = Image.fromarray(upright).resize((256 * across, 256 * down), Image.Resampling.BICUBIC)
    assert psnr(np.array(smooth)[1:, across - 1 :], saldl_tf.restore(large)) > 45


def test_tinted(dots, upright):
    dark, light = np.array([[90, 10, 60], [40, 230, 200]])
    tinted = np.where(dots[..., None], light, dark).astype(np.uint8)
    assert saldl_tf.identify(tinted).colours == (tuple(dark), tuple(light))
    assert np.abs(saldl_tf.restore(tinted) - (dark + upright[..., None] / 255 * (light - dark))).max() <= 1


@pytest.mark.parametrize(("quality", "loss"), [(90, 0.01), (75, 0.1), (40, 3)])
def test_saved_as_jpeg(quality, loss, grey, dots, upright):
    Image.fromarray(dots).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    assert saldl_tf.identify(pixels_of(buffer)).lossy
    assert psnr(grey, saldl_tf.restore(pixels_of(buffer))) > psnr(grey, upright) - loss


@pytest.mark.parametrize(
    ("method", "options", "family"),
    [
        *(
            (name, {}, "error-diffusion")
            for name in ("jarvis", "burkes", "sierra-lite", "atkinson", "riemersma", "hilbert")
        ),
        ("floyd-steinberg", {"serpentine": True}, "error-diffusion"),
        *((name, {}, "ordered") for name in ("bayer-2", "bayer", "blue-noise", "clustered-dot")),
        ("white-noise", {}, "random"),
        ("floyd-steinberg", {"levels": 4}, "palette"),
        ("bayer", {"levels": 6}, "palette"),
    ],
)
def test_other_dithers(method, options, family, grey):
    """Tools disagree on the four thresholds of a 2x2 matrix, and its dots do not tell which were used."""
    dots = np.rot90(saldl_tf.halftone(grey, method, **options))
    assert saldl_tf.identify(dots).family == family
    assert gain(np.rot90(grey), dots, saldl_tf.restore(dots)) > (0.2 if method == "bayer-2" else 1)


@needs("pgmtopbm", "convert")
@pytest.mark.parametrize(
    ("command", "period"),
    [
        ("pgmtopbm -floyd -randomseed=1", None),
        ("pgmtopbm -cluster3", 6),
        ("convert - -ordered-dither o3x3 pbm:-", 3),
        ("convert - -ordered-dither h16x16o pbm:-", 16),
    ],
)
def test_other_tools(command, period, grey):
    dots = tool(command, grey)
    assert saldl_tf.identify(dots).period == period
    assert gain(grey, dots, saldl_tf.restore(dots)) > 1


@pytest.mark.parametrize("options", [{}, {"palette": 16}, {"palette": 128}, {"method": "bayer", "levels": 3}])
def test_colour_dithers(options, colour):
    dots = saldl_tf.halftone(colour, **options)
    assert gain(colour, dots, saldl_tf.restore(dots)) > (1 if options == {"palette": 16} else 1.5)


@pytest.mark.parametrize("level", [3, 20, 43, 64, 85, 128, 250])
def test_a_flat_tint_keeps_its_tone(level):
    restored = saldl_tf.restore(saldl_tf.halftone(np.full((256, 256), level, np.uint8)))
    # A quarter of the dots is also what a small matrix makes of any level from 51 to 102.
    assert abs(restored.mean() - level) < (4 if level == 64 else 3)


def test_the_threshold_matrix_is_recovered(grey):
    estimate = estimate_matrix(saldl_tf.halftone(grey, "bayer"), 8) / 255
    assert np.abs(estimate - ordered.bayer(8)).mean() < 0.02


@pytest.mark.parametrize("options", [{}, {"method": "bayer"}, {"levels": 4}])
def test_linear_tone(options, grey):
    dots = saldl_tf.halftone(grey, tone="linear", **options)
    right, wrong = (
        abs(saldl_tf.restore(dots, tone=tone).mean() - grey.mean()) for tone in ("linear", "srgb")
    )
    assert right < min(3, wrong / 2)


@pytest.mark.parametrize(
    "name", ["camera", "chelsea", "brick", "grass", "text", "page", "checkerboard", "horse", "logo"]
)
def test_continuous_tone_and_drawings_are_unchanged(name):
    picture = getattr(data, name)()
    assert saldl_tf.identify(picture).family == "none"
    assert np.array_equal(
        saldl_tf.restore(picture), picture * np.uint8(255) if picture.dtype == bool else picture
    )


@pytest.mark.parametrize("size", [10, 14, 30])
@pytest.mark.parametrize(
    "form",
    [
        lambda page: page,
        lambda page: page.convert("1"),
        lambda page: page.convert("1", dither=Image.Dither.NONE),
        lambda page: page.quantize(16),
    ],
    ids=["smooth", "dithered", "thresholded", "sixteen greys"],
)
def test_a_page_of_text_is_unchanged(size, form):
    page = np.array(form(text_page(size)).convert("L"))
    assert np.array_equal(saldl_tf.restore(page), page)


@pytest.mark.parametrize("module", [2, 3, 8])
def test_a_code_of_squares_is_unchanged(module):
    code = np.pad(np.random.default_rng(0).random((33, 33)) < 0.5, 4, constant_values=True)
    code = np.uint8(255) * code.repeat(module, 0).repeat(module, 1)
    assert np.array_equal(saldl_tf.restore(code), code)


@pytest.mark.parametrize("smooth_text", [False, True])
@pytest.mark.parametrize("method", ["floyd-steinberg", "bayer", "clustered-dot"])
def test_a_small_picture_is_found_among_text(method, smooth_text, grey):
    page = np.array(text_page())
    page = page if smooth_text else np.uint8(255) * (page > 127)
    photo, place = grey[70:166, 80:176], np.s_[203:299, 301:397]
    page[place] = saldl_tf.halftone(photo, method)
    restored = saldl_tf.restore(page)
    assert gain(photo, page[place], restored[place]) > 0.3
    restored[place] = page[place]
    assert psnr(page, restored) > 35
    restored[155:347, 253:445] = page[155:347, 253:445]
    assert np.array_equal(restored, page)


def test_hidden_colours_do_not_reach_visible_ones(dots, upright):
    alpha = np.uint8(255) * (np.hypot(*np.indices(dots.shape) - 128) < 100)
    results = [
        saldl_tf.restore(np.dstack([np.where(alpha, dots, hidden), alpha]))
        for hidden in np.uint8([0, 77, 255])
    ]
    assert all(np.array_equal(result, results[0]) for result in results)
    assert np.array_equal(results[0][..., 1], alpha)
    rim = (alpha > 0) & (np.hypot(*np.indices(dots.shape) - 128) > 98)
    assert abs(np.mean(results[0][..., 0][rim] - upright[rim].astype(int))) < 3


def test_only_a_model_that_does_not_fit_is_warned_of(grey, dots):
    for misfit in (grey, dots.T, saldl_tf.halftone(grey, "bayer")):
        with pytest.warns(saldl_tf.ModelFitWarning, match="fs-fast does not fit"):
            saldl_tf.restore(misfit, "fs-fast")
    with warnings.catch_warnings(action="error"):
        saldl_tf.restore(dots, "fs-fast")
        saldl_tf.restore(dots.T, "dither")


def test_inspect_and_restore_say_what_they_found(saldl, grey, dots, tmp_path):
    Image.fromarray(np.rot90(dots)).save(tmp_path / "dots.png")
    Image.fromarray(grey).save(tmp_path / "photo.png")
    first, second = json.loads(saldl("inspect", tmp_path, "--json")[1])
    assert (first["method"], first["orientation"], second["family"]) == (
        "floyd-steinberg",
        "turned-left",
        "none",
    )
    _, _, lines = saldl("restore", tmp_path)
    assert "turned-left" in lines[0]
    assert lines[0].endswith("restored with fs-best")
    assert lines[1].endswith("no halftone; unchanged")


def test_clean_photographs_are_left_alone(shared):
    for path in (shared / "val/bsds100").iterdir():
        assert {saldl_tf.identify(pixels_of(path, mode)).family for mode in ("L", "RGB")} == {"none"}, path


def test_other_peoples_dithers(shared):
    with (shared / "wild/manifest.tsv").open() as file:
        pairs = [row for row in csv.DictReader(file, delimiter="\t") if row["tone"] == "srgb"]
    gains = []
    for pair in pairs:
        dots, original = (pixels_of(shared / "wild" / pair[key], "L") for key in ("file", "original"))
        gains.append(gain(original, dots, saldl_tf.restore(dots)))
    assert np.mean(gains) > 1.5
    assert min(gains) > 0
