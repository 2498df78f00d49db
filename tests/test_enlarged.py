"""Dithers that were resized, and dots on a transparent ground."""

import io
import json

import cv2
import numpy as np
import pikepdf
import pytest
from conftest import pixels_of
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from test_auto import gain

import saldl_tf
from saldl_tf.detection.cell_map import map_cells
from saldl_tf.detection.continuation import enlarged_matrix_cells
from saldl_tf.detection.halftones import Enlarged, Other
from saldl_tf.detection.measuring.blur import dot_amplitude
from saldl_tf.detection.measuring.enlargement import cleanest_dots, find_axes
from saldl_tf.detection.measuring.resampling import Axis
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.restoring.treatments import general
from saldl_tf.restoring.treatments.tiled import Crop, Style
from saldl_tf.runtime.tiling import Workers

FILTERS = {"nearest": "NEAREST", "linear": "BILINEAR", "cubic": "BICUBIC", "lanczos": "LANCZOS"}


def resized(pixels, down, across=None, how="cubic"):
    size = round(pixels.shape[1] * (across or down)), round(len(pixels) * down)
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling[FILTERS[how]]))


@pytest.mark.parametrize("how", FILTERS)
def test_the_filters_are_pillows(how):
    row = np.random.default_rng(0).random((1, 50), np.float32)
    ours = Axis(136 / 50, 0, how).weights(slice(0, 136)) @ row[0]
    np.testing.assert_allclose(ours, resized(row, 1, 136 / 50, how)[0], atol=2e-3)


@given(st.floats(1.2, 4), st.sampled_from(list(FILTERS)))
@example(factor=2.5, how="nearest")
@example(factor=3, how="nearest")
@example(factor=3, how="linear")
@example(factor=3.25, how="linear")
@example(factor=4, how="nearest")
def test_the_dots_come_back(dots, factor, how):
    small = dots[:160, :160]
    large = resized(small, factor, how=how)[..., None]
    found = cleanest_dots(large, (0, 0), [fit.axis for fit in find_axes(Sample.whole(large))])
    assert np.mean((found.levels[..., 0] > 127) == (small > 127)) > 0.99


@pytest.mark.parametrize(
    ("down", "across", "how"),
    [(1.25, 1.25, "nearest"), (2, 2, "linear"), (2.4, 1, "cubic"), (3.3, 3.3, "lanczos")],
)
def test_an_enlarged_dither_is_restored_as_its_dots_would_be(down, across, how, dots):
    large = resized(dots, down, across, how)
    found = saldl_tf.identify(large)
    assert found.method == "floyd-steinberg"
    assert found.scale == pytest.approx((down, across), rel=3e-3)
    assert psnr(resized(saldl_tf.restore(dots), down, across), saldl_tf.restore(large, plan=found)) > 36


def test_a_screenshot_keeps_its_window_and_needs_no_particular_phase(grey, dots):
    move = np.array([[1.7, 0, 43.3], [0, 1.7, 57.8]])
    shot, truth = (cv2.warpAffine(p, move, (540, 560), borderValue=200) for p in (dots, grey))
    restored, inside = saldl_tf.restore(shot), np.s_[70:480, 55:465]
    assert gain(truth[inside], shot[inside], restored[inside]) > 2.5
    assert (restored[:48] == 200).all()
    assert (restored[:, :34] == 200).all()


@pytest.mark.parametrize("how", ["nearest", "linear"])
def test_a_palette_comes_back(how, colour):
    small = saldl_tf.halftone(colour, palette=6)
    large = resized(small, 2.5, 1.5, how)
    found = saldl_tf.identify(large)
    theirs = np.unique(small.reshape(-1, 3), axis=0).astype(int)
    assert abs(theirs[:, None] - np.array(found.colours)).max(2).min(1).max() <= 2
    assert psnr(resized(saldl_tf.restore(small), 2.5, 1.5), saldl_tf.restore(large, plan=found)) > 35


def test_a_large_one_has_no_seams_and_its_plan_can_be_saved(grey):
    small = saldl_tf.halftone(np.tile(grey[:128], (1, 4)))
    large = resized(small, 1.5)
    plan = json.loads(json.dumps(saldl_tf.identify(large).as_dict()))
    restored = saldl_tf.restore(large, plan=plan)
    errors = abs(restored - resized(saldl_tf.restore(small), 1.5).astype(float)).mean(0)
    assert errors[700:840].max() < 2 * np.median(errors) + 1
    assert (saldl_tf.restore(large, plan=plan, window=(700, 9, 900, 99)) == restored[9:99, 700:900]).all()


@pytest.mark.parametrize(("factor", "how"), [(1.25, "cubic"), (1.6, "linear"), (2.6, "nearest")])
def test_an_enlarged_matrix_is_followed_over_flat_tints_but_not_into_a_photograph(factor, how, grey):
    tinted = np.hstack([grey[:, :160], np.full((len(grey), 120), 112, np.uint8)])
    large = resized(saldl_tf.halftone(tinted, "bayer"), factor, how=how)
    page = np.hstack([large, resized(grey, factor)])[..., None]
    halftone = saldl_tf.identify(large).regions[0].halftone
    found = enlarged_matrix_cells(page, map_cells(page, Workers()), halftone, 8)
    assert found[:, round(170 * factor / 8) : round(250 * factor / 8)].mean() > 0.95
    assert found[:, round(300 * factor / 8) :].mean() < 0.05


@pytest.mark.parametrize("method", ["floyd-steinberg", "bayer", "clustered-dot", "print"])
def test_what_was_never_enlarged_has_no_grid(method, grey):
    [region] = saldl_tf.identify(saldl_tf.halftone(grey, method)).regions
    assert not isinstance(region.halftone, Enlarged)


@pytest.mark.parametrize(("method", "factor"), [("floyd-steinberg", 0.7), ("bayer", 0.8)])
def test_a_reduced_dither_goes_to_general_which_beats_a_blur(method, factor, saldl, grey, tmp_path):
    large = resized(grey, 1.5)
    small = resized(saldl_tf.halftone(large, method), factor, how="lanczos")
    Image.fromarray(small).save(tmp_path / "in.png")
    [line] = saldl("restore", tmp_path / "in.png")[2]
    assert line.endswith("restored with general")
    assert gain(resized(large, factor), small, pixels_of(tmp_path / "in-restored.png")) > 0.3


@pytest.mark.parametrize(("factor", "how"), [(0.75, "lanczos"), (0.9, "linear")])
def test_a_reduced_palette_is_found_and_its_photograph_is_not(factor, how, saldl, tmp_path):
    picture = Image.fromarray(data.astronaut())
    dots = picture.quantize(palette=picture.quantize(16)).convert("RGB")
    original, small = (resized(np.array(image), factor, how=how) for image in (picture, dots))
    Image.fromarray(small).save(tmp_path / "in.png")
    [line] = saldl("restore", tmp_path / "in.png")[2]
    assert line.endswith("restored with palette-resized")
    assert gain(original, small, pixels_of(tmp_path / "in-restored.png")) > 0.3
    assert not saldl_tf.identify(original).regions


@pytest.mark.parametrize(("colours", "model"), [(16, "palette-resized"), (None, "general")])
def test_faint_dots_go_to_palette_resized_and_strong_ones_to_general(colours, model, colour):
    small = resized(saldl_tf.halftone(colour, palette=colours), 0.9)
    halftone = Other("palette", amplitude=dot_amplitude(Sample.whole(small)))
    assert general.treat(Crop(small), halftone, Style()).models == (model,)


def inked(dots):
    """Blue dots on a transparent ground, under which lies red."""
    return np.where(dots[..., None] > 0, [255, 0, 0, 0], [0, 40, 160, 255]).astype(np.uint8)


def test_dots_on_transparency_become_smooth_transparency(saldl, dots, tmp_path):
    Image.fromarray(inked(dots)).save(tmp_path / "in.gif")
    saldl("restore", tmp_path / "in.gif")
    for restored in (pixels_of(tmp_path / "in-restored.png", "RGBA"), saldl_tf.restore(inked(dots))):
        assert (restored[..., :3] == [0, 40, 160]).all()
        assert (255 - restored[..., 3] == saldl_tf.restore(dots)).all()


def test_a_gif_cannot_hold_it_but_keeps_the_tones(saldl, grey, dots, tmp_path):
    Image.fromarray(inked(dots)).save(tmp_path / "in.gif")
    saldl("restore", tmp_path / "in.gif", "-o", tmp_path / "out.gif")
    alpha = pixels_of(tmp_path / "out.gif", "RGBA")[..., 3]
    assert psnr(*(cv2.GaussianBlur(plane, (0, 0), 3) for plane in (grey, 255 - alpha))) > 38


def test_a_colour_key_in_a_pdf_becomes_a_soft_mask(saldl, dots, tmp_path):
    Image.fromarray(dots > 0).save(file := io.BytesIO(), "PDF")
    with pikepdf.open(file) as pdf:
        [image] = pdf.pages[0].Resources.XObject.values()
        image.write(np.packbits(dots > 0).tobytes())
        image.Mask = [1, 1]
        pdf.save(tmp_path / "in.pdf")
    saldl("restore", tmp_path / "in.pdf")
    with pikepdf.open(tmp_path / "in-restored.pdf") as pdf:
        [image] = pdf.pages[0].Resources.XObject.values()
        colour, alpha = (np.frombuffer(part.read_bytes(), np.uint8) for part in (image, image.SMask))
    assert not colour.any()
    assert (255 - alpha == saldl_tf.restore(dots).ravel()).all()
