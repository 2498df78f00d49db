"""The 8-bit graphs, against Keras and against the float graphs."""

import shutil

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import saldl_tf
from saldl_tf.runtime.catalogue import WEIGHTS


def network(name):
    from saldl_tf.models.detail_net import detail_net
    from saldl_tf.models.recipe import Size
    from saldl_tf.models.unet import unet

    return {
        "colour, gated, on cells": lambda: detail_net(Size(16, 1, 3, 3, fold=2, coarse_depth=1, inks=4), 3),
        "grey, told its kind": lambda: detail_net(Size(24, 1), 1, ("thresholds",), 5),
        "unet": lambda: unet(Size(16, 2, levels=1)),
    }[name]()


@pytest.mark.parametrize("name", ["colour, gated, on cells", "grey, told its kind", "unet"])
def test_a_graph_gives_what_keras_does_at_any_size(name, backend):
    from saldl_tf.training.int8.calibration import calibrate
    from saldl_tf.training.int8.equalising import equalise
    from saldl_tf.training.int8.lowering import lower

    model, rng = network(name), np.random.default_rng(0)
    for weight in model.weights:  # So that the biases and the gates count.
        weight.assign(weight + rng.normal(0, 0.03, weight.shape).astype("f4"))

    def planes(count, *size):
        return {
            key: rng.integers(256, size=(count, *((1, 1) if key == "kind" else size), t.shape[-1])).astype(
                "f4"
            )
            / 255
            for key, t in model.input.items()
        }

    examples, trials = planes(32, 24, 24), [planes(2, *size) for size in ((1, 1), (19, 26), (32, 37))]
    wanted = [np.asarray(model(trial)["output"]) for trial in trials]
    equalise(model, examples)
    np.testing.assert_allclose(model(trials[1])["output"], wanted[1], atol=1e-4)
    session = onnxruntime.InferenceSession(lower(model, calibrate(model, examples)).SerializeToString())
    learned = np.std(model(trials[2]).get("detail", wanted[2]))
    for trial, exact in zip(trials, wanted, strict=True):
        [rounded] = session.run(["output"], trial)
        assert rounded.shape == exact.shape
        assert np.sqrt(np.mean((rounded - exact) ** 2)) < 0.12 * learned


@pytest.mark.parametrize("paired", [False, True])
def test_rounded_weights_beat_the_nearest_and_cannot_overflow(paired, backend):
    from saldl_tf.training.int8.rounding import round_weights

    rng = np.random.default_rng(0)
    weights, windows = rng.normal(size=(36, 8)), 40 * ndimage.gaussian_filter1d(rng.normal(size=(999, 36)), 2)
    rounded, steps = round_weights(weights, windows, paired)
    errors = [np.std(windows @ (each * steps - weights)) for each in (rounded, (weights / steps).round())]
    assert errors[0] < errors[1] / 2
    pairs = rounded.astype(int).reshape(-1, 2, 8).sum(1) if paired else 2 * rounded.astype(int)
    assert 255 * abs(pairs).max() < 2**15


@pytest.mark.parametrize(
    ("model", "settings"),
    [("fs-best", {}), ("fs-fast", {}), ("dither", {"method": "bayer"}), ("palette", {"palette": 16})],
)
def test_a_shipped_graph_costs_little_and_puts_no_bands_in_a_sky(model, settings, tmp_path):
    exact = shutil.copytree(WEIGHTS / model, tmp_path / model, ignore=shutil.ignore_patterns("*int8*"))
    picture = np.array(
        Image.fromarray(data.astronaut()[:256, 100:356]).convert("RGB" if model == "palette" else "L")
    )
    dots = saldl_tf.halftone(picture, **settings)
    floats, integers = (saldl_tf.restore(dots, each) for each in (exact, model))
    assert not np.array_equal(floats, integers)
    assert psnr(picture, floats) - psnr(picture, integers) < 0.1
    sky = np.tile(np.linspace(120, 220, 400).round().astype(np.uint8), (128, 1))
    dots = saldl_tf.halftone(sky, **settings)
    floats, integers = (saldl_tf.restore(dots, each).astype(float) for each in (exact, model))
    assert abs(ndimage.gaussian_filter1d((integers - floats).mean(0), 4, axis=0))[16:-16].max() < 1
