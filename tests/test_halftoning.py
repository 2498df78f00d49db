import io
import subprocess

import numpy as np
import pytest
from conftest import needs
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy.ndimage import gaussian_filter

import saldl_tf
from saldl_tf.halftoning import curve, ordered
from saldl_tf.halftoning.diffusion import diffuse_in_order
from saldl_tf.halftoning.methods import METHODS

# As published: rows of weights with the pixel at the top centre, and the divisor.
PUBLISHED = {
    "floyd-steinberg": ("0 0 0 7 0; 0 3 5 1 0", 16),
    "jarvis": ("0 0 0 7 5; 3 5 7 5 3; 1 3 5 3 1", 48),
    "stucki": ("0 0 0 8 4; 2 4 8 4 2; 1 2 4 2 1", 42),
    "burkes": ("0 0 0 8 4; 2 4 8 4 2", 32),
    "sierra": ("0 0 0 5 3; 2 4 5 4 2; 0 2 3 2 0", 32),
    "sierra-two-row": ("0 0 0 4 3; 1 2 3 2 1", 16),
    "sierra-lite": ("0 0 0 2 0; 0 1 1 0 0", 4),
    "atkinson": ("0 0 0 1 1; 0 1 1 1 0; 0 0 1 0 0", 8),
}
small_greys = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12))


def textbook(grey, method, serpentine):
    rows, divisor = PUBLISHED[method]
    weights = np.array([row.split() for row in rows.split(";")], float) / divisor
    values, dots = grey / 255, np.zeros_like(grey)
    for y in range(grey.shape[0]):
        step = -1 if serpentine and y % 2 else 1
        for x in range(grey.shape[1])[::step]:
            white = values[y, x] >= 0.5
            dots[y, x], error = 255 * white, values[y, x] - white
            for (down, tap), weight in np.ndenumerate(weights):
                if y + down < grey.shape[0] and 0 <= x + step * (tap - 2) < grey.shape[1]:
                    values[y + down, x + step * (tap - 2)] += error * weight
    return dots


def tool(command, grey):
    Image.fromarray(grey).save(buffer := io.BytesIO(), "PPM")
    output = subprocess.run(command.split(), input=buffer.getvalue(), capture_output=True, check=True).stdout
    return np.array(Image.open(io.BytesIO(output)).convert("L"))


def blurred_gap(first, second, sigma=4):
    return np.abs(gaussian_filter(first.astype(float) - second, (sigma, sigma, 0)[: first.ndim])).mean()


@given(small_greys, st.sampled_from(list(PUBLISHED)), st.booleans())
def test_diffusion_is_the_textbook_loop(grey, method, serpentine):
    assert np.array_equal(
        saldl_tf.halftone(grey, method, serpentine=serpentine), textbook(grey, method, serpentine)
    )


def test_floyd_steinberg_stays_exact_over_a_photograph(grey):
    assert np.array_equal(saldl_tf.halftone(grey[:96]), textbook(grey[:96], "floyd-steinberg", False))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_black_white_and_tone(method, grey):
    for level in (0, 255):
        assert (saldl_tf.halftone(np.full((9, 13), level, np.uint8), method) == level).all()
    dots = saldl_tf.halftone(grey, method)
    assert set(np.unique(dots)) == {0, 255}
    assert blurred_gap(dots, grey) < {"atkinson": 16, "bayer-2": 14, "white-noise": 8, "riemersma": 6}.get(
        method, 4
    )


@given(small_greys, st.sampled_from(list(METHODS)), st.integers(2, 9))
def test_levels_are_evenly_spaced(grey, method, levels):
    dots = saldl_tf.halftone(grey, method, levels=levels)
    assert dots.shape == grey.shape
    assert set(dots.ravel()) <= set(np.linspace(0, 255, levels).round())


def test_colour_is_three_planes(colour):
    dots = saldl_tf.halftone(colour)
    assert all(np.array_equal(dots[..., c], saldl_tf.halftone(colour[..., c])) for c in range(3))


@pytest.mark.parametrize("method", ["floyd-steinberg", "bayer", "riemersma"])
def test_linear_light_makes_middle_grey_a_fifth_white(method):
    dots = saldl_tf.halftone(np.full((128, 128), 128, np.uint8), method, tone="linear")
    assert dots.mean() / 255 == pytest.approx(0.216, abs=0.025)


def test_palette_diffusion_is_as_faithful_as_pillows(colour):
    reference = Image.fromarray(colour).quantize(16, Image.Quantize.MEDIANCUT)
    palette = np.reshape(reference.getpalette(), (-1, 3)).tolist()
    ours = saldl_tf.halftone(colour, palette=palette)
    theirs = np.array(Image.fromarray(colour).quantize(palette=reference).convert("RGB"))
    assert {*map(tuple, ours.reshape(-1, 3))} <= {*map(tuple, palette)}
    assert blurred_gap(ours, theirs) < 1


@needs("convert")
@pytest.mark.parametrize("size", [2, 4, 8])
def test_bayer_is_imagemagicks_matrix(size):
    levels = np.arange(256, dtype=np.uint8)[None].repeat(size, 0).repeat(size, 1)

    def order(dots):
        return np.argsort(dots.reshape(size, 256, size).sum(1, int), None)

    theirs = order(tool(f"convert - -ordered-dither o{size}x{size} pbm:-", levels))
    ours = saldl_tf.halftone(levels, f"bayer-{size}").reshape(size, 256, size)
    assert any(np.array_equal(order(matrix), theirs) for matrix in (ours, ours.transpose(2, 1, 0)))


@needs("pgmtopbm")
@pytest.mark.parametrize(
    ("flag", "options"),
    [
        ("floyd", {"serpentine": True}),
        ("hilbert", {"method": "hilbert"}),
        ("cluster4", {"method": "clustered-dot"}),
        ("dither8", {"method": "bayer-16"}),
    ],
)
def test_grain_and_tone_are_netpbms(flag, options, grey):
    ours, theirs = saldl_tf.halftone(grey, **options), tool(f"pgmtopbm -{flag}", grey)
    assert blurred_gap(ours, theirs) < 6
    for axis in (0, 1):
        assert np.diff(ours > 0, axis=axis).mean() == pytest.approx(
            np.diff(theirs > 0, axis=axis).mean(), rel=0.12
        )


@given(st.integers(1, 40), st.integers(1, 40))
def test_the_curve_visits_each_pixel_once(height, width):
    assert sorted(curve.hilbert_path(height, width)) == list(range(height * width))


def test_the_curve_moves_one_pixel_at_a_time():
    assert (np.abs(np.diff(np.divmod(curve.hilbert_path(32, 32), 32))).sum(0) == 1).all()


def test_blue_noise_lacks_low_frequencies():
    power = np.abs(np.fft.fft2((ordered.blue_noise() < 0.3) - 0.3)) ** 2
    assert power[:5, :5].mean() < 0.05 * power.mean()


@pytest.mark.parametrize(
    "options",
    [
        {"method": "wavy"},
        {"levels": 1},
        {"method": "bayer", "serpentine": True},
        {"palette": [[1, 2]]},
        {"tone": "x"},
    ],
)
def test_bad_settings_are_refused(options, grey):
    with pytest.raises(saldl_tf.InputError):
        saldl_tf.halftone(grey, **options)


def test_dot_diffusion_in_raster_order_is_floyd_steinberg(grey):
    # It shares out the error that Floyd-Steinberg drops at the edges, so there must be none there.
    framed = np.pad(grey[100:140, 100:140], ((0, 0), (60, 60)))
    weights, order = np.array([[0, 0, 0], [0, 0, 7], [3, 5, 1.0]]), np.arange(framed.size).reshape(40, -1)
    white = diffuse_in_order(framed / 255, order, weights)
    assert np.array_equal(white[:-1], saldl_tf.halftone(framed)[:-1] > 0)
