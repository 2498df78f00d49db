"""A page's ruling is followed into tints that the detector doubts."""

import numpy as np
import pytest
from conftest import pixels_of
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import saldl_tf
from saldl_tf.detection.ruling import ruled_cells

Y, X = np.indices((256, 256))
ASKED = np.ones((32, 32), bool)


def tint(period, angle, amplitude=3, waves=2):
    """On paper whose grain is twice as strong as the dots."""
    turns = np.radians(angle + 90 * np.arange(waves))
    dots = sum(np.cos(2 * np.pi * (X * np.cos(a) + Y * np.sin(a)) / period) for a in turns)
    paper = np.random.default_rng(0).normal(180, 6, X.shape)
    return (paper + amplitude * dots).round().astype(np.uint8)[..., None]


@given(st.floats(2.2, 12), st.floats(0, 90))
def test_faint_dots_are_found_at_any_angle(period, angle):
    assert ruled_cells(tint(period, angle), ASKED, period)[4:-8, 4:-8].mean() > 0.9


@pytest.mark.parametrize(
    "page",
    [
        tint(6, 15, amplitude=0),
        tint(6, 15, waves=1),
        tint(4, 15),
        data.page()[..., None].repeat(2, 0)[:256, :256],
        data.camera()[128:384, 128:384, None],
    ],
    ids=["paper", "hatching", "another ruling", "type", "a photograph"],
)
def test_nothing_else_is(page):
    assert not ruled_cells(page, ASKED, 6).any()


def test_only_the_cells_that_were_asked_about():
    asked = np.tril(ASKED)
    assert not (ruled_cells(tint(6, 15), asked, 6) & ~asked).any()


def test_a_page_smaller_than_a_block():
    assert not ruled_cells(tint(6, 15)[:50], ASKED[:7], 6).any()


def test_the_flesh_tints_of_a_comic(shared):
    page = pixels_of(shared / "real/restore/comic-1941-page-400dpi.jpg", "RGB")[2000:3900, 300:1700]
    shoulder = slice(1600, 1728), slice(180, 308)
    assert any(region.shape.mask(shoulder).mean() > 0.9 for region in saldl_tf.identify(page).regions)
