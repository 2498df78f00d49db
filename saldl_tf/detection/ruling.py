"""Where else a page has dots of a ruling that was measured on it.

A page is printed with one ruling, though each ink has an angle of its own. Knowing it, two waves at right
angles show a tint that is too faint, or on paper too rough, for the detector.
"""

import math

import numpy as np

from saldl_tf.detection.looks import CELL

_LEAST_SIDE, _LEAST_PERIODS = 64, 8  # Of a block.
_STRETCHES = np.array([0.96, 1, 1.04])
_BESIDE = np.array(
    [0.72, 1.28]
)  # An edge is as strong at these shares of the frequency, and a screen is not.
_PROMINENCE = 12  # In power, over the rest of the ring.
_FAINTEST = 0.5  # In levels.


def ruled_cells(pixels: np.ndarray, asked: np.ndarray, period: float) -> np.ndarray:
    """Those of the `asked` cells of `[H, W, C]` uint8 around which dots are `period` pixels apart."""
    step = math.ceil(max(_LEAST_SIDE, _LEAST_PERIODS * period) / (4 * CELL)) * 2  # In cells: half a block.
    side, found = 2 * step * CELL, np.zeros_like(asked)
    if min(pixels.shape[:2]) < side:
        return found
    blocks = np.lib.stride_tricks.sliding_window_view(pixels, (side, side), (0, 1))[
        :: side // 2, :: side // 2
    ]
    middles = np.s_[
        step // 2 : step // 2 + step * blocks.shape[0], step // 2 : step // 2 + step * blocks.shape[1]
    ]
    wanted = asked[middles].reshape(blocks.shape[0], step, -1, step).mean((1, 3)) > 0.5
    ruled = np.zeros_like(wanted)
    for row in np.flatnonzero(wanted.any(1)):
        ruled[row, wanted[row]] = _has_dots(blocks[row, wanted[row]], period)
    found[middles] = ruled.repeat(step, 0).repeat(step, 1)
    return found & asked


def _has_dots(blocks: np.ndarray, period: float) -> np.ndarray:
    """For each of `[N, C, side, side]` uint8."""
    side = blocks.shape[-1]
    grey, taper = blocks.mean(1, np.float32), np.hanning(side + 2)[1:-1].astype(np.float32)
    grey -= grey.mean((1, 2), keepdims=True)
    spectra = np.fft.rfft2(grey * (2 * np.outer(taper, taper) / taper.sum() ** 2))
    angles = np.linspace(0, np.pi, 2 * math.ceil(np.pi * side / period), endpoint=False)

    def powers(shares: np.ndarray) -> np.ndarray:
        """`[N, angles]`, the highest at any of those shares of the ruling's frequency."""
        waves = np.outer(shares, np.exp(1j * angles)) * side / period
        down, across = (part.round().astype(int) % side for part in (waves.imag, waves.real))
        sign = np.where(across > side // 2, -1, 1)
        return np.square(abs(spectra[:, sign * down % side, sign * across % side])).max(1)

    ring = powers(_STRETCHES)
    noise = np.maximum(np.median(ring, 1, keepdims=True), powers(_BESIDE) / 3)
    clear = (ring > _PROMINENCE * noise) & (ring > _FAINTEST**2)
    return (clear & np.roll(clear, len(angles) // 2, 1)).any(1)
