"""Finds every wave that a print has all over: its screens, their beats, and what a scanner made of them.

A screen has exactly the same frequencies everywhere. Cloth and brickwork in the picture do not.
"""

import dataclasses

import cv2
import numpy as np

from saldl_tf.detection.measuring import spectrum
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.spectrum import SIDE, Peak, spread
from saldl_tf.runtime.tiling import Window

SAME_WAVE = 0.005
"""Frequencies this near are one wave, on a page that does not lie flat."""

_BLOCKS, _LEAST_BLOCKS, _LEAST_SHARE = 12, 2, 0.25
_PROMINENCE, _PEAKS = 11, 32
_SKEW = 0.07  # Four degrees.
_LONGEST = 16  # In pixels. Slower waves are as likely to be lines of type.


@dataclasses.dataclass(frozen=True)
class Waves:
    """Their frequencies, and their `[blocks, waves]` amplitudes in some blocks of the sample."""

    frequencies: np.ndarray
    blocks: list[Window]
    amplitudes: np.ndarray


def find_waves(sample: Sample) -> Waves:
    """Strongest first."""
    for side in (SIDE, SIDE // 2, SIDE // 4):
        if len(blocks := spread(sample.squares(side, side), _BLOCKS)) > 4:
            break
    seen = [block_peaks(sample.pixels[block]) for block in blocks]
    peaks = sorted(((p, n) for n, own in enumerate(seen) for p in own), key=lambda pair: -pair[0].amplitude)
    frequencies, levels, owners = (
        np.array([peak.frequency for peak, _ in peaks], complex),
        np.array([peak.amplitude for peak, _ in peaks]),
        np.array([number for _, number in peaks], int),
    )
    free, found, amplitudes = np.ones(len(peaks), bool), [], []
    for index in range(len(peaks)):
        if free[index]:
            free &= ~(same := free & is_same_wave(frequencies, frequencies[index]))
            np.maximum.at(own := np.zeros(len(blocks)), owners[same], levels[same])
            if np.count_nonzero(own) >= max(_LEAST_BLOCKS, _LEAST_SHARE * len(blocks)):
                found.append(frequencies[index])
                amplitudes.append(own)
    waves = np.array(found, complex)
    ours = [not _could_be_type(wave, waves) for wave in waves]
    return Waves(waves[ours], blocks, np.reshape(amplitudes, (-1, len(blocks))).T[:, ours])


def _could_be_type(wave: complex, waves: np.ndarray) -> bool:
    """Lines of type, rules and hatching run along the page, and have no partner at right angles."""
    level = min(abs(wave.real), abs(wave.imag)) < _SKEW * abs(wave)
    return level and not is_same_wave(waves, 1j * wave).any()


def block_peaks(block: np.ndarray) -> list[Peak]:
    """Of `[h, w, C]` levels, up to `SIDE` a side. Powers are added, so that no ink cancels another."""
    powers = sum(spectrum.power(plane) for plane in cv2.split(block)) / block.shape[2]
    peaks = spectrum.peaks(np.asarray(powers), _PROMINENCE, _PEAKS, max(32, min(block.shape[:2])))
    return [peak for peak in peaks if abs(peak.frequency) > 1 / _LONGEST]


def is_same_wave(frequencies: np.ndarray, frequency: complex) -> np.ndarray:
    gaps = np.array([frequencies - frequency, frequencies + frequency])
    return (abs(gaps - gaps.round()) < SAME_WAVE).any(0)
