"""Tells a screen from a pattern in the scene or a drawn one, by what the `print` model makes of it."""

import itertools
import math

import numpy as np

from saldl_tf.files.samples import convert
from saldl_tf.inference import spectrum
from saldl_tf.inference.descreening import LONGEST_PERIOD, descreener
from saldl_tf.inference.dot_pattern import INKS
from saldl_tf.inference.screens import Screen, find_screens
from saldl_tf.inference.spectrum import brightness
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.tiling import Window

_SAMPLE_SIDE = 96
_MOST_LEFT = 0.15


def print_screens(pixels: np.ndarray, *, one_bit: bool = False) -> tuple[Screen, ...]:
    """The screens of `[H, W, C]` uint8; none if its patterns are cloth, bricks, text or drawn."""

    def is_screen(blocks: list[Window], frequency: complex, period: float, needed: int) -> bool:
        if not one_bit and any(_repeats_exactly(pixels[block]) for block in blocks):
            return False
        printed = (block for block in blocks if _share_left(pixels, block, frequency, period) < _MOST_LEFT)
        return len(list(itertools.islice(printed, needed))) == needed

    return find_screens(pixels, is_screen)


def _sample(pixels: np.ndarray, block: Window, frequency: complex, period: float) -> np.ndarray:
    """A square around the place in a block where a wave is strongest."""
    side = _SAMPLE_SIDE * math.ceil(period / LONGEST_PERIOD)
    strength = spectrum.amplitudes(brightness(pixels[block]), frequency, side // 2)
    centre = np.add(np.unravel_index(strength.argmax(), strength.shape), [span.start for span in block])
    top, left = np.minimum(centre - side // 2, np.subtract(pixels.shape[:2], side)).clip(0)
    return pixels[top : top + side, left : left + side]


def _repeats_exactly(block: np.ndarray) -> bool:
    """Whether in several rows the edges come again further along, level for level, as in a drawn grid."""
    grey = brightness(block[::3])
    edges = grey[:, 1:] != grey[:, :-1]
    for shift in range(2, min(64, grey.shape[1] // 2)):
        same, counts = grey[:, shift:] == grey[:, :-shift], edges[:, shift:].sum(1)
        again = (same[:, 1:] & same[:, :-1] & edges[:, shift:]).sum(1)
        if np.count_nonzero((again >= 6) & (again > 0.8 * counts)) >= 4:
            return True
    return False


def _share_left(pixels: np.ndarray, block: Window, frequency: complex, period: float) -> float:
    """How much of a wave the network leaves when it is not told that there is a screen."""
    sample = convert(_sample(pixels, block, frequency, period), np.float32)
    if sample.shape[2] != 3:
        sample = brightness(sample)[..., None].repeat(3, 2)
    model = descreener(load_model("print"), pixels[block], period, screened=False)
    untold = np.full((*sample.shape[:2], INKS), 0.5, np.float32)
    [kept] = model.run({"halftone": sample, "pattern": untold}, ("output",))
    before, after = (spectrum.amplitude(brightness(picture), frequency) for picture in (sample, kept))
    return after / max(before, 1e-9)
