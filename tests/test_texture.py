"""A print keeps its texture, and loses its moire."""

import dataclasses

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from test_auto import text_page
from test_scans import printed

import saldl_tf
from saldl_tf.detection.halftones import Wave
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.waves import find_waves
from saldl_tf.errors import InputError
from saldl_tf.restoring.treatments import finishing, prints
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.model import function_model


def wave(shape, across, down):
    y, x = np.indices(shape)
    return np.cos(2 * np.pi * (across * x + down * y))


def amplitude(picture, across, down):
    y, x = np.indices(picture.shape)
    taper = np.outer(*map(np.hanning, picture.shape))
    return 2 * abs(
        np.average((picture - picture.mean()) * np.exp(2j * np.pi * (across * x + down * y)), weights=taper)
    )


def test_grain_is_kept_until_smoothing_takes_it():
    grain = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 22, (256, 256)), 2.5)
    scan = printed(np.uint8(150 + grain), 3.5, 45)
    kept = [np.mean((saldl_tf.restore(scan, smooth=s) - 150.0) * grain) / grain.var() for s in (0, 0.5, 1)]
    assert kept[0] > 0.75
    assert kept[0] > kept[1] > kept[2]


@pytest.mark.parametrize("smooth", [-0.1, 1.5, float("nan")])
def test_smoothing_is_from_0_to_1(smooth, dots):
    with pytest.raises(InputError, match="smooth"):
        saldl_tf.restore(dots, smooth=smooth)


@given(st.floats(-0.45, 0.45), st.floats(0.07, 0.45), st.integers(150, 170), st.integers(150, 170))
def test_a_notch_takes_its_wave_and_leaves_another(across, down, height, width):
    other = across - np.copysign(0.2, across), down
    picture = 0.5 + 0.02 * wave((height, width), across, down) + 0.02 * wave((height, width), *other)
    unchanged = dataclasses.replace(
        function_model("none", np.copy, 0), run=lambda planes, _: [planes["halftone"]]
    )
    model = finishing.finished(unchanged, 4, 0, [Wave(across, down, 5)])
    [out] = model.run({"halftone": np.float32(picture)[..., None].repeat(3, 2)}, ("output",))
    assert amplitude(out[..., 0], across, down) < 0.002
    assert amplitude(out[..., 0], *other) == pytest.approx(0.02, rel=0.1)


def test_moire_that_the_network_leaves_is_found_by_a_trial_and_removed(grey):
    large = np.asarray(Image.fromarray(grey).resize((640, 640), Image.Resampling.BICUBIC)) // 2 + 64
    scan = (printed(large, 3.2, 45) + 6 * wave(large.shape, 0.07, 0.05)).clip(0, 255).astype(np.uint8)
    plan = saldl_tf.identify(scan).as_dict()
    halftone = plan["regions"][0]["halftone"]
    assert (halftone["moire"][0]["across"], halftone["moire"][0]["down"]) == pytest.approx(
        (0.07, 0.05), abs=2e-3
    )
    assert not halftone["stubborn"]
    assert amplitude(saldl_tf.restore(scan, plan=plan), 0.07, 0.05) < 0.8
    halftone["moire"] = []
    assert amplitude(saldl_tf.restore(scan, plan=plan), 0.07, 0.05) > 3


def test_lines_of_type_are_no_moire():
    page = np.minimum(np.tile(text_page(), (2, 2))[:600, :600], 200)
    waves = find_waves(Sample.whole(printed(page, 3.2, 45)[..., None])).frequencies
    assert len(waves)
    assert np.minimum(abs(waves.real), abs(waves.imag))[abs(waves) < 0.25].min(initial=1) > 0.01


def test_a_screen_that_is_left_is_not_called_restored(saldl, grey, tmp_path, monkeypatch):
    Image.fromarray(printed(grey, 4.3, 45)).save(tmp_path / "in.png")
    idle = dataclasses.replace(load_model("print"), run=lambda planes, _: [planes["halftone"].copy()])
    descreener = prints.descreener
    monkeypatch.setattr(prints, "descreener", lambda _, *rest, **named: descreener(idle, *rest, **named))
    monkeypatch.setattr(finishing, "_moire", lambda tones, _: 0 * tones)
    [line] = saldl("restore", tmp_path / "in.png")[2]
    assert line.endswith("tried print, but some of the screen is left")
    assert "; restored" not in line


@pytest.mark.filterwarnings("ignore::saldl_tf.ModelFitWarning")
@pytest.mark.parametrize("choice", [{"lpi": 100, "dpi": 600}, {"model": "print"}])
def test_a_screen_too_faint_to_be_found_goes_when_the_user_says_so(choice, grey):
    soft = ndimage.gaussian_filter(np.tile(grey, (2, 2)) / 2 + 64, 3)
    screen = wave(soft.shape, 0.118, 0.118) + wave(soft.shape, -0.118, 0.118)
    restored = saldl_tf.restore(np.uint8(soft + 1.2 * screen + 0.5), **choice)
    assert amplitude(restored, 0.118, 0.118) < 0.2


def test_the_callers_blas_threads_neither_matter_nor_change(colour):
    scan, results = saldl_tf.halftone(colour, "print", lpi=120), []
    for count in (1, 2):
        with threadpoolctl.threadpool_limits(count, "blas"):
            before = threadpoolctl.threadpool_info()
            results.append(saldl_tf.restore(scan))
            assert threadpoolctl.threadpool_info() == before
    assert np.array_equal(*results)
