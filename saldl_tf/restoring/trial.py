"""Tries a print's treatment on a few blocks, and changes the plan if that leaves the screen."""

import math

import numpy as np
from msgspec.structs import replace

from saldl_tf.detection.halftones import Print, Wave
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.waves import Waves, block_peaks, find_waves, is_same_wave
from saldl_tf.restoring.treatments import prints
from saldl_tf.restoring.treatments.finishing import is_in_the_grain
from saldl_tf.restoring.treatments.tiled import Crop, Style
from saldl_tf.runtime.tiling import Window, grown, relative

_SIDE, _MARGIN, _MOST_BLOCKS = 128, 8, 4
_PIXELS_FOR_A_BLOCK = 300_000  # So that a trial costs a small share of the restoring.
_VISIBLE = 0.3  # In levels.
_MOST_WAVES = 32
_LEAST_FALL = 4  # A screen that keeps more than a quarter of its amplitude is still there.


def tried(halftone: Print, sample: Sample) -> Print:
    """With the beats and what the network leaves as `moire`, and `stubborn` if notches leave them too."""
    halftone = replace(halftone, moire=())
    if not (waves := find_waves(sample)).frequencies.size:
        return halftone
    count = min(_MOST_BLOCKS, math.ceil(sample.pixels[..., 0].size / _PIXELS_FOR_A_BLOCK))
    side = _SIDE * min(2, math.ceil(prints.period(halftone) / prints.LONGEST_PERIOD))
    blocks = [_middle(block, side) for block in _telling(waves, count)]
    left = _left(halftone, sample, blocks, waves.frequencies)
    left[left < _VISIBLE] = 0
    moire = (
        Wave(round(float(f.real), 4), round(float(f.imag), 4), round(float(amplitude), 1))
        for f, amplitude in zip(waves.frequencies, left, strict=True)
        if amplitude or is_in_the_grain(f, prints.period(halftone))
    )
    halftone = replace(halftone, moire=tuple(sorted(moire, key=lambda wave: -wave.amplitude)[:_MOST_WAVES]))
    allowed = max(1, waves.amplitudes.max() / _LEAST_FALL)
    stubborn = left.max() > allowed and _left(halftone, sample, blocks, waves.frequencies).max() > allowed
    return replace(halftone, stubborn=bool(stubborn))


def _telling(waves: Waves, count: int) -> list[Window]:
    """Up to so many blocks, that between them show each wave as strongly as can be."""
    shares, shown = waves.amplitudes / waves.amplitudes.max(0), np.zeros(len(waves.frequencies))
    chosen: list[Window] = []
    while len(chosen) < count and (gains := (shares - shown).clip(0).sum(1)).max() > 0.5:
        shown = np.maximum(shown, shares[gains.argmax()])
        chosen.append(waves.blocks[gains.argmax()])
    return chosen


def _middle(block: Window, side: int) -> Window:
    rows, columns = (slice(s.start + max(0, s.stop - s.start - side) // 2, s.stop) for s in block)
    return slice(rows.start, rows.start + side), slice(columns.start, columns.start + side)


def _left(halftone: Print, sample: Sample, blocks: list[Window], frequencies: np.ndarray) -> np.ndarray:
    """The amplitude of each wave after the treatment, where that is highest; 0 if it does not stand out."""
    left = np.zeros(len(frequencies))
    for block in blocks:
        pixels = sample.pixels[around := grown(block, _MARGIN, sample.pixels.shape)]
        tones = 255 * prints.treat(Crop(pixels), halftone, Style(smooth=1)).whole(pixels.shape)
        for peak in block_peaks(tones[relative(block, around)]):
            left = np.maximum(left, peak.amplitude * is_same_wave(frequencies, peak.frequency))
    return left
