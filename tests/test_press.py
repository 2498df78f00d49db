"""The simulated press and scanner."""

import dataclasses
import json

import numpy as np
import pytest
from conftest import pixels_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import saldl_tf
from saldl_tf.halftoning import press, printing
from saldl_tf.halftoning.press import Ink, Plates, Press
from saldl_tf.halftoning.scanner import Scanner, scan, scan_continuous
from saldl_tf.synthesis import random_prints

SIDE = 200


def tint(cover, inks=1):
    return Plates(np.full((inks, SIDE, SIDE), cover, np.float32), np.zeros((SIDE, SIDE), np.float32))


def black(period=6.3, angle=37, spot="euclidean", **flaws):
    return Press((Ink((0.0,), period, angle, spot),), **flaws)


def scanned(plates, machine, **scanner):
    return scan(plates, machine, Scanner(**scanner), np.random.default_rng(0))


@given(st.floats(0, 1), st.floats(1.2, 12), st.floats(3, 42), st.sampled_from(list(press.SPOTS)))
def test_dots_cover_the_share_that_was_asked_for(cover, period, angle, spot):
    assert scanned(tint(cover), black(period, angle, spot)).mean() == pytest.approx(255 * (1 - cover), abs=3)


@pytest.mark.parametrize("period", [5, 9.5])
def test_there_is_one_dot_in_each_cell(period):
    dots = scanned(tint(0.2), black(period), blur=0)[..., 0] < 128
    labels, count = ndimage.label(dots)
    centres = np.array(ndimage.center_of_mass(dots, labels, range(1, count + 1)))
    inside = ((centres >= 20) & (centres < SIDE - 20)).all(1)
    assert inside.sum() == pytest.approx(((SIDE - 40) / period) ** 2, rel=0.03)


def test_the_angle_is_anticlockwise():
    lines = scanned(tint(0.5), black(8, 30, "line"))[..., 0]
    turned = np.asarray(Image.fromarray(lines).rotate(-30, Image.Resampling.BICUBIC))[60:140, 60:140]
    assert turned.std(1).mean() < 0.1 * turned.std(0).mean()


def test_four_inks_mix_as_demichel_says():
    inks = tuple(Ink(c, 4.1, a) for c, a in zip(press.PROCESS_INKS, press.PROCESS_ANGLES, strict=True))
    expected = 255 * np.prod(0.6 + 0.4 * np.array(press.PROCESS_INKS), 0)
    plates = tint(0.4, 4)
    np.testing.assert_allclose(scanned(plates, Press(inks)).mean((0, 1)), expected, atol=2.5)
    np.testing.assert_allclose(
        255 * scan_continuous(plates, Press(inks), Scanner())[9, 9], expected, atol=0.01
    )


def test_dot_gain_is_what_a_half_tint_gains():
    grey = np.uint8([[[0], [128], [255]]])
    np.testing.assert_allclose(press.separate(grey, black(gain=0.15)).ravel(), [1, 0.648, 0], atol=1e-3)


@pytest.mark.parametrize("aperture", [True, False])
@pytest.mark.parametrize("period", [1.5, 4.5, 8])
def test_solids_are_not_screened(period, aperture):
    solid = np.float32(np.random.default_rng(0).random((SIDE, SIDE)) < 0.3)
    plates, scanner = dataclasses.replace(tint(0), solid=solid), Scanner(0.6, aperture, gamma=2.2)
    gap = scan(plates, black(period), scanner, None) - 255 * scan_continuous(plates, black(period), scanner)
    assert np.abs(gap[4:-4, 4:-4]).max() < 1


def test_the_scanners_noise_and_threshold():
    assert scanned(tint(1), black(), levels=(-1, 1), noise=5 / 255).std() == pytest.approx(5, rel=0.05)
    assert set(np.unique(scanned(tint(0.4), black(), threshold=0.5))) == {0, 255}


@pytest.mark.parametrize("fine", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_training_target_has_the_tone_of_its_scan(seed, fine, colour):
    page = random_prints.scanned_page(colour, np.random.default_rng(seed), fine)
    shift = np.abs(ndimage.gaussian_filter(page.scan - page.target.astype(float), (16, 16, 0))).mean()
    assert shift < (1.5 if len(np.unique(page.scan)) > 2 else 2.5)


@pytest.mark.parametrize(("phase", "shows"), [((0.5, 0.5), False), ((0, 0.5), True)])
def test_dots_on_the_corners_of_pixels_cannot_be_seen(phase, shows):
    spread = scanned(tint(0.3), Press((Ink((0.0,), 2**0.5, 45, phase=phase),)))[9:-9, 9:-9].std()
    assert spread > 4 if shows else spread < 1


def test_bands_join_without_a_seam(grey, monkeypatch):
    monkeypatch.setattr(printing, "_SCANNER", Scanner())
    monkeypatch.setattr(printing, "Press", lambda inks, **_: Press(inks))
    whole = saldl_tf.halftone(grey, "print", lpi=133)
    monkeypatch.setattr(printing, "_BAND_PIXELS", 37 * 256)
    assert np.abs(saldl_tf.halftone(grey, "print", lpi=133) - whole.astype(int)).max() <= 3


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (70, 2, 3), (9, 9, 4)])
def test_any_size_prints(shape):
    assert saldl_tf.halftone(np.full(shape, 99, np.uint8), "print").shape == shape


def test_the_command_writes_a_scan_that_inspect_reads(saldl, colour, tmp_path):
    Image.fromarray(colour).save(tmp_path / "photo.png")
    flags = "--method", "print", "--lpi", 85, "--dpi", 400
    assert saldl("halftone", tmp_path / "photo.png", "-o", tmp_path / "scan.tif", *flags)[0] == 0
    assert np.array_equal(
        pixels_of(tmp_path / "scan.tif"), saldl_tf.halftone(colour, "print", lpi=85, dpi=400)
    )
    [found] = json.loads(saldl("inspect", tmp_path / "scan.tif", "--json")[1])
    assert [screen["lpi"] for screen in found["screens"]] == pytest.approx([85] * 4, rel=0.005)
    assert sorted(round(screen["angle"]) % 90 for screen in found["screens"]) == [0, 15, 45, 75]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"method": "print", "levels": 4}, "no levels"),
        ({"method": "print", "lpi": 0}, "expected 12 to 800 lpi"),
        ({"method": "print", "dpi": -1}, "positive dpi"),
        ({"lpi": 100}, "goes with print"),
    ],
)
def test_bad_settings(options, said, grey):
    with pytest.raises(saldl_tf.InputError, match=said):
        saldl_tf.halftone(grey, **options)
