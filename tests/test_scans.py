"""Measuring and removing the screens of scanned prints."""

import io
import itertools
import json
import re
import runpy
import shutil
import warnings

import numpy as np
import pikepdf
import pytest
from conftest import ROOT, needs, pixels_of, tiled
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from test_auto import gain, text_page

import saldl_tf
from saldl_tf.detection.looks import LOOKS
from saldl_tf.detection.measuring.measure import measure
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.screens import find_screens
from saldl_tf.detection.outlines import Shape
from saldl_tf.halftoning.ruling import screen_frequency
from saldl_tf.restoring.treatments import prints
from saldl_tf.restoring.treatments.dot_pattern import DotPattern
from saldl_tf.runtime.catalogue import WEIGHTS, load_model


def printed(grey, period, angle, lines=False):
    """A scan made without our simulator: cosine dots at three times the resolution."""
    y, x = np.indices(np.multiply(grey.shape, 3)) * 2 * np.pi / (3 * period)
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    spot = np.cos(x * sin + y * cos) + (not lines) * np.cos(x * cos - y * sin)
    levels = np.quantile(spot[::5, ::7], np.linspace(0, 1, 256)) + np.linspace(-0.01, 0.01, 256)
    white = spot < levels[grey.repeat(3, 0).repeat(3, 1)]
    soft = ndimage.gaussian_filter(255.0 * white, 1.3)[1::3, 1::3]
    return (soft + np.random.default_rng(0).normal(0, 2, soft.shape)).round().clip(0, 255).astype(np.uint8)


def strongest_peak(scan, restored):
    """How far it falls, in dB."""
    taper = np.outer(*map(np.hanning, scan.shape[:2]))
    before, after = (abs(np.fft.fft2(taper * np.atleast_3d(p).mean(2))) for p in (scan, restored))
    fine = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, taper.shape), indexing="ij")) > 0.1
    at = (before * fine).argmax()
    return 20 * np.log10(before.flat[at] / after.flat[at])


@pytest.fixture(scope="module")
def scan(grey):
    return printed(grey, 4.3, 45)


@given(st.floats(2.05, 24), st.floats(0, 90))
def test_period_and_angle(grey, period, angle):
    screen = find_screens(
        Sample.of(printed(grey, period, angle)[..., None], Shape.of_window(np.s_[0:256, 0:256]))
    )[0]
    assert screen.period == pytest.approx(period, rel=0.01)
    assert abs((screen.angle - angle + 45) % 90 - 45) < 0.5


def test_a_screen_that_was_reduced_to_moire(grey):
    scan = printed(np.array(Image.fromarray(grey).resize((600, 600))), 3.1, 45)
    small = np.array(Image.fromarray(scan).resize((256, 256), Image.Resampling.NEAREST))
    assert strongest_peak(small, saldl_tf.restore(small)) > 15


def test_type_on_a_tint_too_faint_to_measure_is_no_dither():
    ink = np.array(text_page(40))[:256, :256, None] < 128
    page = np.where(ink, (50, 50, 50), (198, 225, 235)) + np.random.default_rng(0).normal(0, 2, (256, 256, 3))
    shape = Shape(((0, 0), (0, 256), (256, 256), (256, 0)), ())
    found = measure(page.round().astype(np.uint8), shape, np.eye(len(LOOKS))[LOOKS.index("fine-print")])
    assert found.family == "print"


def test_a_compressed_one_bit_scan_that_looks_like_a_matrix_is_still_one_bit(grey):
    Image.fromarray((printed(grey, 4.37, 23) > 127) * np.uint8(255)).save(
        file := io.BytesIO(), "JPEG", quality=85
    )
    looks = np.array([{"dispersed": 0.55, "clustered": 0.15, "finest-print": 0.3}.get(n, 0) for n in LOOKS])
    shape = Shape(((0, 0), (0, 256), (256, 256), (256, 0)), ())
    found = measure(pixels_of(file)[..., None], shape, looks)
    assert (found.family, len(found.colours), found.lossy) == ("print", 2, True)


def test_a_line_screen(grey):
    scan = printed(grey, 5.2, 120, lines=True)
    [screen] = saldl_tf.identify(scan).screens
    assert (screen.period, screen.angle) == pytest.approx((5.2, 120), rel=0.003)
    restored = saldl_tf.restore(scan)
    assert gain(grey, scan, restored) > 0.5
    assert strongest_peak(scan, restored) > 30


@pytest.mark.parametrize("dpi", [210, 300])
def test_inks_show_the_ruling_of_a_screen_that_is_finer_than_the_pixels(dpi, colour):
    found = saldl_tf.identify(saldl_tf.halftone(colour, "print", dpi=dpi), dpi=dpi)
    assert found.screens[0].lpi == pytest.approx(150, rel=0.01)


@given(st.floats(2.05, 20), st.floats(0, 90), st.floats(-1e-3, 1e-3))
def test_the_pattern_follows_the_dots_though_the_period_is_a_little_off(period, angle, error):
    flat = printed(np.full((200, 230), 128, np.uint8), period, angle)
    frequency = screen_frequency(period * (1 + error), angle)
    planes = DotPattern(flat[..., None], [frequency])(np.s_[20:200, 7:190])
    assert (planes[..., :3] == 0.5).all()
    assert np.corrcoef(planes[..., 3].ravel(), flat[20:200, 7:190].ravel())[0, 1] > 0.8


def test_each_ink_gets_its_own_plane():
    inks = [printed(np.full((200, 200), 150, np.uint8), 5, angle) for angle in (15, 75, 0)]
    frequencies = [screen_frequency(5, angle) for angle in (0, 15, 75)]
    planes = DotPattern(np.dstack(inks), frequencies)(np.s_[0:200, 0:200])
    for plate, ink in enumerate(inks):
        assert np.corrcoef(planes[..., plate].ravel(), ink.ravel())[0, 1] > 0.8


@pytest.mark.parametrize("model", ["auto", "print"])
@pytest.mark.parametrize(("period", "used"), [(2.1, "print-fine"), (3, "print")])
def test_a_fine_screen_has_its_own_network(model, period, used, saldl, grey, tmp_path):
    Image.fromarray(printed(grey, period, 45)).save(tmp_path / "scan.png")
    [line] = saldl("restore", tmp_path / "scan.png", "--model", model)[2]
    assert re.search(r"restored with ([\w-]+)", line)[1] == used


@needs("gs")
@pytest.mark.parametrize(
    ("mode", "period"), [("colour", 1.4), *itertools.product(("grey", "colour"), (2, 3.5, 8, 14))]
)
def test_pages_that_ghostscript_screened(mode, period, request):
    tool = runpy.run_path(str(ROOT / "tools/score_prints.py"))
    page = tool["make_page"](request.getfixturevalue(mode), period, np.random.default_rng(0))
    _, whole, text, period_error, angle_error = tool["judge"](page)
    assert whole > {1.4: 1, 2: 3}.get(period, 2)
    assert text > 3
    assert period_error < 2
    assert angle_error < 1


@pytest.mark.parametrize("period", [6, 11, 23])
@pytest.mark.parametrize("fast", [False, True])
def test_coarse_screens_keep_their_size_and_tone(period, fast, grey):
    large = np.asarray(Image.fromarray(grey[40:180, 60:200]).resize((421, 389), Image.Resampling.BICUBIC))
    scan = printed(large, period, 44)
    restored = saldl_tf.restore(scan, fast=fast)
    assert gain(large, scan, restored) > (0.5 if fast else 2)
    assert abs(restored.mean() - scan.mean()) < 1


@pytest.mark.parametrize("period", [4, 20])
def test_tiles_leave_no_seams(period):
    scan = np.random.default_rng(0).integers(256, size=(131, 1103, 3), dtype=np.uint8)
    model = prints.descreener(load_model("print"), scan, period)
    told = prints.conditioning(scan, [screen_frequency(period, 45)])
    pattern = told["pattern"](np.s_[0:131, 0:1103], scan)
    [whole] = model.run({"halftone": scan / np.float32(255), "pattern": pattern}, ("output",))
    np.testing.assert_allclose(tiled(model, scan, told), whole.clip(0, 1), atol=2e-3)


def test_the_8_bit_graph_gives_what_the_float_one_does(colour, tmp_path):
    exact = shutil.copytree(WEIGHTS / "print", tmp_path / "print", ignore=shutil.ignore_patterns("*int8*"))
    scan = saldl_tf.halftone(colour, "print")
    assert 42 < psnr(saldl_tf.restore(scan, exact), saldl_tf.restore(scan)) < 60


@pytest.mark.parametrize("period", [2.1, 4, 12])
@pytest.mark.parametrize("level", [0, 255])
def test_blank_margins_stay_pure(level, period, grey):
    page = np.pad(printed(grey, period, 45), (0, 100), constant_values=level)
    assert saldl_tf.identify(page).family == "print"
    assert (saldl_tf.restore(page)[300:] == level).all()


def test_the_noise_level_follows_the_calmest_area():
    rng = np.random.default_rng(0)
    quiet, loud = (rng.normal(128, sigma, (128, 256, 1)).astype(np.uint8) for sigma in (3, 12))
    assert prints.noise_level(loud) - prints.noise_level(quiet) == pytest.approx(2 * 26, abs=4)
    assert prints.noise_level(np.vstack([quiet, loud])) - prints.noise_level(quiet) < 4


@pytest.mark.parametrize("saved", ["JPEG", "GIF", "16 bits", "CMYK"])
def test_a_scan_as_people_save_it(saved, colour):
    scan = saldl_tf.halftone(colour, "print")
    image = Image.fromarray(scan)
    reference = saldl_tf.restore(scan)
    if saved == "16 bits":
        restored = saldl_tf.restore(scan * np.uint16(257)) // 257
        reference = (255 * saldl_tf.restore(scan / 255)).round().astype(np.uint8)
    elif saved == "CMYK":
        restored = np.asarray(saldl_tf.restore(image.convert("CMYK")).convert("RGB"))
    else:
        image.save(file := io.BytesIO(), saved)
        restored = saldl_tf.restore(pixels_of(file, "RGB"))
    assert psnr(reference, restored.astype(np.uint8)) > (50 if saved == "16 bits" else 28)


def test_a_small_picture_is_found_on_a_page_and_the_text_stays(grey):
    page = np.array(text_page(20).resize((1280, 1120), Image.Resampling.BICUBIC))
    photo, place = grey[50:190, 60:200], np.s_[403:543, 601:741]
    scan = page.copy()
    scan[place] = printed(photo, 4.1, 45)
    restored = saldl_tf.restore(scan)
    assert gain(photo, scan[place], restored[place]) > 2
    assert psnr(page[:380], restored[:380]) > 36


def test_a_one_bit_scan_goes_to_print_and_its_text_is_copied(grey):
    page = np.uint8(255) * (np.array(text_page()) > 127)
    page[150:406, 200:456] = 255 * (printed(grey, 4.7, 44) > 127)
    assert saldl_tf.identify(page).family == "print"
    restored = saldl_tf.restore(page)
    assert gain(grey, page[150:406, 200:456], restored[150:406, 200:456]) > 0.5
    assert np.array_equal(restored[:100], page[:100])


@pytest.mark.parametrize("quality", [25, 60])
def test_clustered_dots_are_restored_however_they_were_compressed(quality, grey):
    Image.fromarray(saldl_tf.halftone(grey, "clustered-dot")).save(
        file := io.BytesIO(), "JPEG", quality=quality
    )
    assert gain(grey, pixels_of(file), saldl_tf.restore(pixels_of(file))) > 0.5


def test_a_dither_of_a_faintly_screened_picture_is_a_dither(colour):
    faint = (0.93 * colour + 0.07 * saldl_tf.halftone(colour, "print", lpi=233)).astype(np.uint8)
    assert saldl_tf.identify(saldl_tf.halftone(faint, palette=32)).family == "palette"


def cloth(photo):
    y, x = np.indices(photo.shape)
    drape = 6 * np.sin(x / 70) * np.cos(y / 90)
    return (photo * (0.8 + 0.2 * np.sin(x + drape) * np.sin(y + drape))).astype(np.uint8)


def fence(photo):
    return np.where(np.arange(photo.shape[1]) % 12 < 3, 235, photo).astype(np.uint8)


def mesh(photo):
    y, x = np.indices(photo.shape)
    wire = ((x + y) % 14 < 2) | ((x - y) % 14 < 2)
    return (photo + (190.0 - photo) * ndimage.gaussian_filter(wire * 1.0, 0.5)).astype(np.uint8)


def bricks(photo):
    return np.asarray(Image.fromarray(np.tile(data.brick(), (2, 2))).reduce(3))


@pytest.mark.parametrize("pattern", [cloth, fence, mesh, bricks])
def test_a_pattern_in_the_scene_is_no_screen(pattern):
    picture = pattern(data.camera())
    assert np.array_equal(saldl_tf.restore(picture), picture)


DRAWINGS = {
    "transparency": lambda y, x: np.where((x // 8 + y // 8) % 2, 204, 255),
    "dot grid": lambda y, x: np.where((x % 20 < 2) & (y % 20 < 2), 120, 250),
    "graph paper": lambda y, x: np.where((x % 10 == 0) | (y % 10 == 0), 170, 250),
    "hatching": lambda y, x: np.where(((x + y) % 9 == 0) | ((x - y) % 9 == 0), 30, 200),
    "scan lines": lambda y, x: data.camera() // (1 + y % 2),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_drawn_pattern_is_no_screen(name, grey):
    picture = DRAWINGS[name](*np.indices((512, 512))).astype(np.uint8)
    picture[200:400, 150:350] = grey[:200, :200]
    assert saldl_tf.identify(picture).family != "print"


def test_a_page_with_a_fine_and_a_coarse_screen_loses_both(grey):
    photo = np.vstack([grey, grey])
    halves = [printed(np.hstack([photo, photo]), period, 45) for period in (4.1, 13)]
    periods = [region.halftone.screens[0].period for region in saldl_tf.identify(np.hstack(halves)).regions]
    assert sorted(periods) == pytest.approx([4.1, 13], rel=0.01)
    for half, restored in zip(halves, np.hsplit(saldl_tf.restore(np.hstack(halves)), 2), strict=True):
        assert gain(np.hstack([photo, photo]), half, restored) > 0.5


def test_lpi_is_about_the_files_pixels_and_is_never_ignored(scan):
    enlarged = (scan > 127).repeat(2, 0).repeat(2, 1)
    assert np.array_equal(saldl_tf.restore(enlarged, lpi=70, dpi=600), saldl_tf.restore(enlarged))
    text = np.array(text_page()) > 127
    assert len(np.unique(saldl_tf.restore(text, lpi=100, dpi=300))) > 2
    with pytest.raises(saldl_tf.InputError, match="goes with auto or print"):
        saldl_tf.restore(scan, "fs-fast", lpi=100, dpi=300)


@pytest.mark.parametrize("stated", [430, (430,), (np.inf, np.inf), (0, 0), None])
def test_any_resolution_that_a_pillow_image_states(stated, scan):
    image = Image.fromarray(scan)
    image.info["dpi"] = stated
    assert saldl_tf.identify(image).screens[0].lpi in (None, pytest.approx(100, rel=0.005))


def test_a_pdfs_resolution_is_that_of_the_largest_use(saldl, scan, tmp_path):
    Image.fromarray(scan).save(tmp_path / "plain.pdf", quality=95)
    with pikepdf.open(tmp_path / "plain.pdf") as pdf:
        [page] = pdf.pages
        draw = "q 2 0 0 2 0 0 cm /image Do Q 1 2 cm q 3 0 0 3 0 0 cm 0 6 -6 0 9 0 cm /image Do Q"
        page.Contents, page.UserUnit = pdf.make_stream(draw.encode()), 2
        pdf.save(tmp_path / "scan.pdf")
    [found] = json.loads(saldl("inspect", tmp_path / "scan.pdf", "--json")[1])
    assert found["screens"][0]["lpi"] == pytest.approx(512 / 4.3, rel=0.005)


def test_lpi_overrides_the_measurement(saldl, scan, tmp_path):
    Image.fromarray(scan).save(tmp_path / "scan.png", dpi=(600, 600))
    status, _, [line] = saldl("restore", tmp_path / "scan.png", "-o", tmp_path / "out.png", "--lpi", 50)
    assert status == 0
    assert "period 12.00 (50 lpi)" in line
    assert np.array_equal(pixels_of(tmp_path / "out.png"), saldl_tf.restore(scan, lpi=25, dpi=300))
    assert not np.array_equal(pixels_of(tmp_path / "out.png"), saldl_tf.restore(scan))


@pytest.mark.parametrize(
    ("options", "said"),
    [({"lpi": 85}, "give dpi"), ({"dpi": (9, 9)}, "positive dpi"), ({"lpi": 1, "dpi": 600}, "12 to 800")],
)
def test_an_lpi_that_cannot_be_used(options, said, scan):
    with pytest.raises(saldl_tf.InputError, match=said):
        saldl_tf.restore(scan, **options)


@pytest.mark.parametrize(("dpi", "lpi"), [(430, pytest.approx(100, rel=0.005)), (72, None)])
def test_the_ruling_is_given_where_the_resolution_is_known(dpi, lpi, scan):
    Image.fromarray(scan).save(file := io.BytesIO(), "TIFF", dpi=(dpi, dpi))
    assert saldl_tf.identify(Image.open(file)).screens[0].lpi == lpi


def test_only_what_is_no_scan_is_warned_of(scan, grey, dots):
    for misfit, model in ((grey, "print"), (dots, "print"), (scan, "dither"), (scan, "fs-fast")):
        with pytest.warns(saldl_tf.ModelFitWarning, match=f"{model} does not fit"):
            saldl_tf.restore(misfit, model)
    with warnings.catch_warnings(action="error"):
        assert np.array_equal(saldl_tf.restore(scan, "print"), saldl_tf.restore(scan))


def test_a_scan_in_a_pdf(saldl, scan, tmp_path):
    Image.fromarray(scan).save(tmp_path / "scan.pdf", resolution=430, quality=95)
    [found] = json.loads(saldl("inspect", tmp_path / "scan.pdf", "--json")[1])
    assert found["screens"][0]["lpi"] == pytest.approx(100, rel=0.005)
    assert saldl("restore", tmp_path / "scan.pdf", "-o", tmp_path / "out.pdf")[0] == 0
    with pikepdf.open(tmp_path / "out.pdf") as pdf:
        [(_, image)] = pdf.pages[0].Resources.XObject.items()
        assert psnr(saldl_tf.restore(scan), np.asarray(pikepdf.PdfImage(image).as_pil_image())) > 38


@pytest.mark.parametrize(
    "name", ["scan-print-man-in-cap.jpg", "scan-cmyk-red-artwork.png", "scan-cmyk-orange-rosettes.bmp"]
)
def test_real_scans(name, shared):
    scan = pixels_of(shared / "wild" / name)
    restored = saldl_tf.restore(scan)
    assert strongest_peak(scan, restored) > 30
    assert np.abs(ndimage.gaussian_filter(restored - scan.astype(float), 8, axes=(0, 1))).mean() < 3


def test_only_the_scans_among_other_peoples_files_are_prints(saldl, shared):
    files = [path for path in (shared / "wild").glob("*.*") if path.suffix != ".tsv"]
    for found in json.loads(saldl("inspect", *files, "--json")[1]):
        assert (found["family"] == "print") == ("/scan-" in found["file"]), found["file"]


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_striped_clothes_are_left_alone(mode, shared):
    assert saldl_tf.identify(pixels_of(shared / "test/set14/img_002.png", mode)).family == "none"


def test_photographs_of_buildings_are_left_alone(shared):
    for path in (shared / "train/urban100").iterdir():
        assert saldl_tf.identify(pixels_of(path, "RGB")).family == "none", path
