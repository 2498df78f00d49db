"""Finds the sharp peaks that a regular pattern puts in the spectrum of a picture.

A frequency is a complex number, across plus `1j` times down, in cycles a pixel.
"""

import dataclasses
import functools
import math

import cv2
import numpy as np

SIDE = 256
_NEPERS = np.log(10) / 10  # In a decibel of power.


@dataclasses.dataclass(frozen=True)
class Peak:
    """One wave.

    Attributes:
        amplitude: in grey levels.
        prominence: in dB above its surroundings.
    """

    frequency: complex
    amplitude: float
    prominence: float


def spread[Item](items: list[Item], count: int) -> list[Item]:
    """Up to so many, from all through the list. The golden ratio keeps them off any one column of a grid."""
    if len(items) <= count:
        return items
    return [items[int(len(items) * (n + n * 0.618 % 1) / count)] for n in range(count)]


def brightness(pixels: np.ndarray) -> np.ndarray:
    """The `[H, W]` float32 mean of the channels, in which every ink shows."""
    return pixels.astype(np.float32) @ np.full(pixels.shape[2], 1 / pixels.shape[2], np.float32)


def power(block: np.ndarray) -> np.ndarray:
    """The `[SIDE, SIDE]` squared amplitudes in an `[h, w]` block, with frequency 0 at the corner."""
    padded = np.zeros((SIDE, SIDE), np.float32)
    padded[: block.shape[0], : block.shape[1]] = (block - np.float32(block.mean())) * _taper(*block.shape)
    waves = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)
    return np.square(cv2.magnitude(*cv2.split(waves)))


def peaks(powers: np.ndarray, least: float, most: int, side: int) -> list[Peak]:
    """The `most` strongest peaks that stand at least `least` dB out, in that order.

    Args:
        side: of the block; a smaller one has wider peaks.
    """
    lobe = round(2 * SIDE / side)
    pad = 4 * lobe
    # The rounding of 8-bit pixels is the least noise that there can be.
    level = cv2.log(np.pad(powers, pad, "wrap")[: SIDE // 2 + 2 * pad + 1] + 0.75 / side**2)
    above = level - cv2.blur(level, (2 * pad + 1,) * 2)
    tops = (above > least * _NEPERS) & (level >= cv2.dilate(level, np.ones((2 * lobe + 1,) * 2, np.uint8)))
    tops = tops[pad:-pad, pad:-pad]
    tops[[0, -1], SIDE // 2 + 1 :] = False  # These rows hold each wave twice.
    y, x = pad + np.array(np.divmod(np.flatnonzero(tops), SIDE))
    top = level[y, x]
    across = (x - pad + _vertex(level[y, x - 1], top, level[y, x + 1])) / SIDE
    down = (y - pad + _vertex(level[y - 1, x], top, level[y + 1, x])) / SIDE
    frequency = across - across.round() + 1j * down
    # A straight edge makes a ridge through the origin, which stands out sideways only.
    ray = np.exp(1j * np.angle(frequency)) * lobe * np.array([-3, -2.5, -2, -1.5, 1.5, 2, 2.5, 3])[:, None]
    ridge = level[y + ray.imag.round().astype(int), x + ray.real.round().astype(int)].mean(0)
    prominence = np.minimum(above[y, x], top - ridge) / _NEPERS
    real = np.flatnonzero((prominence > least) & (abs(frequency) > 4 / side))
    return [
        Peak(complex(frequency[n]), math.exp(top[n] / 2), float(prominence[n]))
        for n in real[np.argsort(-top[real])][:most]
    ]


def wrapped(frequency: complex) -> complex:
    """The frequency that this one looks like once it is sampled."""
    return frequency - complex(round(frequency.real), round(frequency.imag))


@functools.lru_cache(8)
def _taper(height: int, width: int) -> np.ndarray:
    """Hann's window, scaled so that a wave's peak is its amplitude."""
    window = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])
    return (2 * window / window.sum()).astype(np.float32)


def _vertex(before: np.ndarray, top: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three values is highest."""
    return (after - before) / (2 * (2 * top - before - after) + 1e-9)
