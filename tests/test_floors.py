"""Each shipped model keeps its score, on pictures that come with scikit-image."""

import functools

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import saldl_tf
from saldl_tf.runtime.catalogue import SHIPPED

pytestmark = pytest.mark.filterwarnings("ignore::saldl_tf.ModelFitWarning")

HALFTONES = {
    "floyd-steinberg": {},
    "stucki": {"method": "stucki"},
    "bayer": {"method": "bayer"},
    "16 colours": {"palette": 16},
    "coarse screen": {"method": "print", "lpi": 133, "dpi": 600},
    "fine screen": {"method": "print", "lpi": 140, "dpi": 300},
}
# Mean PSNR in dB, 0.1 to 0.2 under what was measured.
FLOORS = {
    ("auto", "floyd-steinberg"): 33.7,
    ("fs-best", "floyd-steinberg"): 33.7,
    ("fs-fast", "floyd-steinberg"): 32.7,
    ("dither", "stucki"): 33.3,
    ("dither", "bayer"): 29.7,
    ("palette", "16 colours"): 30.3,
    ("palette-resized", "16 colours"): 29.8,
    ("print", "coarse screen"): 28.7,
    ("print-fine", "fine screen"): 31.6,
    ("general", "stucki"): 29.6,
    ("saldl", "floyd-steinberg"): 33.3,
    ("sa-dcnn", "floyd-steinberg"): 32.5,
    ("dcnn", "floyd-steinberg"): 32.6,
    ("unet", "floyd-steinberg"): 32.9,
    ("ddn", "floyd-steinberg"): 32.1,
    ("prl", "floyd-steinberg"): 32.8,
    ("lpa-ici", "floyd-steinberg"): 30.2,
    ("lld", "floyd-steinberg"): 31.4,
    ("gaussian", "floyd-steinberg"): 29.1,
}


@functools.cache
def pairs(halftone):
    settings = HALFTONES[halftone]
    mode = "RGB" if "palette" in settings else "L"
    originals = [
        np.array(Image.fromarray(getattr(data, name)()[20:276, 100:356]).convert(mode))
        for name in ("astronaut", "chelsea", "coffee", "rocket")
    ]
    return [(original, saldl_tf.halftone(original, **settings)) for original in originals]


def score(model, halftone):
    return np.mean([psnr(original, saldl_tf.restore(dots, model)) for original, dots in pairs(halftone)])


@pytest.mark.parametrize(("model", "halftone"), FLOORS)
def test_a_model_keeps_its_score_and_its_floor_is_close(model, halftone):
    assert 0 <= score(model, halftone) - FLOORS[model, halftone] <= 0.3


def test_every_shipped_model_has_a_floor():
    assert {model for model, _ in FLOORS} == set(SHIPPED)
