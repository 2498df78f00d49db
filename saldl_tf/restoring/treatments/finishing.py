"""What follows a print's network: the scan's texture is given back, and any moire is notched out."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from saldl_tf.detection.halftones import Wave
from saldl_tf.detection.measuring.spectrum import brightness
from saldl_tf.runtime.model import Model, Planes

_TEXTURE_SIGMA = 0.57  # In periods.
_FASTEST_GRAIN = 0.75  # In cycles a period. The filter passes a twentieth there.
_FINEST_TEXTURE = 2.6  # A finer screen shows as aliases, which are as coarse as one of this period.
_NOTCH_SIGMA = 14  # In pixels: how far around a place the strength of a wave is judged.
_CELL, _HEADROOM = 8, 4  # The peaks of a few waves together are up to so many times their mean size.


def finished(model: Model, period: float, texture: float, moire: Sequence[Wave]) -> Model:
    """With `texture` of the slow waves that the model took from the scan, and without those of `moire`.

    The network cannot tell a watercolour's grain from the mottle of ink, and removes both. A screen has
    nothing that slow but its beats, so `tones + lowpass(scan - tones)` is the picture with its grain. Only
    brightness is given back, since the inks' beats are mostly in hue.
    """
    taps = _lowpass(_TEXTURE_SIGMA * max(period, _FINEST_TEXTURE))
    left = tuple(wave for wave in moire if wave.amplitude)
    beats = tuple(wave for wave in moire if is_in_the_grain(wave.frequency, period))

    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        [tones] = model.run(planes, outputs)
        out = tones - _moire(tones, left) if left else tones
        if not texture:
            return [out]
        removed = _faded_at_the_edges(brightness(planes["halftone"] - tones.clip(0, 1)), len(taps) // 2)
        grain = cv2.sepFilter2D(removed, -1, texture * taps, taps)
        return [out + cv2.merge([grain - _waves_in(grain, beats) if beats else grain] * 3)]

    # The network's halo is generous: what lies near its end hardly counts, so a filter's reach can share it.
    halo = max(model.card.halo, math.ceil(len(taps) / model.card.multiple) * model.card.multiple)
    return dataclasses.replace(model, card=dataclasses.replace(model.card, halo=halo), run=run)


def is_in_the_grain(frequency: complex, period: float) -> bool:
    """Whether a wave is slow enough to come back with the grain."""
    return abs(frequency) * max(period, _FINEST_TEXTURE) < _FASTEST_GRAIN


def _lowpass(sigma: float) -> np.ndarray:
    """`2 G - G G` for a Gaussian `G`. It stops what `G` stops, and is flatter where it passes."""
    once, twice = (
        cv2.getGaussianKernel(2 * math.ceil(3.8 * sigma) + 1, width, cv2.CV_32F)
        for width in (sigma, sigma * 2**0.5)
    )
    return 2 * once - twice


def _faded_at_the_edges(plane: np.ndarray, reach: int) -> np.ndarray:
    """In place. A screen that ends abruptly has slow waves there, which would show as a rim."""
    ramp = np.sin(np.linspace(0, np.pi / 2, reach + 2, dtype=np.float32)[1:-1, None]) ** 2
    for lines in (plane, plane[::-1], plane.swapaxes(0, 1), plane.swapaxes(0, 1)[::-1]):
        lines[:reach] *= ramp[: len(lines)]
    return plane


def _moire(tones: np.ndarray, waves: tuple[Wave, ...]) -> np.ndarray:
    """The part of `tones` that is those waves.

    A notch rings at an edge. So it sees the detail only up to the height that is even over a few cells,
    as a wave's is and an edge's is not, and it takes nothing from a place that has no detail.
    """
    side = 2 * round(0.5 / min(abs(wave.frequency) for wave in waves)) + 1
    least = math.hypot(*(wave.amplitude for wave in waves)) / 255
    height, width = tones.shape[:2]

    def of_channel(plane: np.ndarray) -> np.ndarray:
        detail = plane - cv2.blur(cv2.blur(plane, (side, side)), (side, side))
        cells = cv2.resize(
            abs(detail), (-(-width // _CELL), -(-height // _CELL)), interpolation=cv2.INTER_AREA
        )
        even = cv2.morphologyEx(cells, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        detail = _within(detail, cv2.resize(_HEADROOM * even + least, (width, height)))
        return _within(_waves_in(detail, waves), 2 * _HEADROOM * cv2.blur(abs(detail), (side, side)))

    # A channel at a time stays in the cache.
    return np.atleast_3d(cv2.merge(list(map(of_channel, cv2.split(tones)))))


def _waves_in(plane: np.ndarray, waves: tuple[Wave, ...]) -> np.ndarray:
    height, width = plane.shape
    padded = np.zeros(size := (cv2.getOptimalDFTSize(height), cv2.getOptimalDFTSize(width)), np.float32)
    padded[:height, :width] = plane
    passed = cv2.dft(padded) * _passband(size, waves)
    return cv2.idft(passed, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[:height, :width]


def _within(values: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Clipped to `-limit` and `limit`. Both are overwritten."""
    np.minimum(values, limit, out=values)
    return np.maximum(values, np.negative(limit, out=limit), out=values)


@functools.lru_cache(8)
def _passband(size: tuple[int, int], waves: tuple[Wave, ...]) -> np.ndarray:
    """The gains of a band with a flat top around each wave, packed as OpenCV packs a real spectrum."""
    frequencies = np.array([sign * wave.frequency for wave in waves for sign in (1, -1)])
    gaps = (
        np.fft.fftfreq(length)[:, None] - part
        for length, part in zip(size, (frequencies.imag, frequencies.real), strict=True)
    )
    down, across = (np.exp(-2 * (np.pi * _NOTCH_SIGMA * (gap - gap.round())) ** 2) for gap in gaps)
    gains = np.minimum(1.3 * down @ across.T, 1).astype(np.float32)
    rows, columns = ((np.arange(length) + 1) // 2 for length in size)
    packed = gains[:, columns]
    for column in (0, -1)[: 2 - size[1] % 2]:
        packed[:, column] = gains[rows, columns[column]]
    return packed
