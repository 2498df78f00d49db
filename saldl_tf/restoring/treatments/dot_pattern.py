"""Finds where the dots of each ink sit, to tell the print models. Training uses the same code.

A screen is two waves at right angles. Their phases are measured at the nodes of a coarse grid, so the
pattern follows a page that is stretched or does not lie flat.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from saldl_tf.runtime.tiling import Window

INKS = 4
_ABSORBED = np.array([[1, 0.3, 0.1], [0.1, 1, 0.45], [0, 0.1, 1], [1, 1, 1]])  # By C, M, Y and K.
_NODE_SPACING, _NODES_SPANNED = 24, 4
_PERIOD_AT_THAT_SPACING = 9  # A coarser screen needs a wider window to tell its inks apart.
_FAINT = 0.7  # In levels. A weaker screen fades out of the pattern.


class DotPattern:
    """Four planes, for cyan, magenta, yellow and black: 0 on a dot, 1 between dots, and 0.5 with no dots.

    Args:
        pixels: `[H, W, C]` uint8. Of grey, or of more than three channels, the mean is used.
        frequencies: one wave of each screen, as in `spectrum`. Only the first four count.
    """

    def __init__(self, pixels: np.ndarray, frequencies: Sequence[complex]) -> None:
        period = 1 / abs(frequencies[0]) if frequencies else 1
        self._spacing = _NODE_SPACING * math.ceil(period / _PERIOD_AT_THAT_SPACING)
        self._inks: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        if not frequencies:
            return
        waves = np.outer(frequencies[:INKS], [1, 1j])
        nodes, tones = _amplitudes(pixels, waves.ravel(), self._spacing)
        if pixels.shape[2] != 3:
            nodes, tones = (part.mean(-1, keepdims=True).repeat(3, -1) for part in (nodes, tones))
        pairs = nodes.reshape(*waves.shape, *tones.shape)
        # Black looks like cyan on a red ground, until it is taken as a share of the light that is there.
        colours = np.square(abs(pairs) / (tones + 20)).mean((1, 2, 3)) ** 0.5 + 1e-9
        for plate, wave, pair, colour in zip(_plates(colours), waves, pairs, colours, strict=True):
            mixed = pair @ (colour / colour.sum()).astype(np.float32)
            self._inks[plate] = wave, mixed / (abs(mixed).sum(0) + _FAINT)

    def __call__(self, window: Window) -> np.ndarray:
        """`[h, w, INKS]` float32."""
        planes = np.zeros((INKS, *(span.stop - span.start for span in window)), np.float32)
        (rows, down), (columns, across) = (_interpolation(span, self._spacing) for span in window)
        for plate, (waves, nodes) in self._inks.items():
            left = _carriers(waves.imag, np.r_[window[0]])[..., None] * down @ nodes[:, rows, columns]
            right = _carriers(waves.real, np.r_[window[1]])[:, None] * across.T
            # Only the real part of the product is wanted.
            np.matmul(
                np.hstack([*left.real, *-left.imag]), np.vstack([*right.real, *right.imag]), planes[plate]
            )
        return 0.5 + 0.5 * planes.transpose(1, 2, 0)


def _amplitudes(pixels: np.ndarray, waves: np.ndarray, spacing: int) -> tuple[np.ndarray, np.ndarray]:
    """Under a Hann window at each node: `[waves, rows, columns, C]` complex amplitudes, and the tones."""
    waves = np.append(waves, 0)
    length, (height, width, channels) = _NODES_SPANNED * spacing, pixels.shape
    offsets, taper = np.arange(length) - length // 2, np.hanning(length + 1)[:-1].astype(np.float32)
    down, across = (_carriers(-part, offsets) * taper / taper.sum() for part in (waves.imag, waves.real))
    tops, lefts = (np.arange(0, side + spacing, spacing) for side in (height, width))
    nodes = np.empty((len(waves), len(tops), len(lefts), channels), np.complex64)
    sums = np.zeros((len(waves), channels, lefts[-1] + length), np.complex64)
    rows, columns = np.add.outer(tops, offsets), np.add.outer(lefts, offsets)
    rows_inside, columns_inside = (rows >= 0) & (rows < height), (columns >= 0) & (columns < width)
    for row, inside in enumerate(rows_inside):
        strip = pixels[rows[row, inside]].reshape(-1, width * channels).astype(np.float32)
        weights = down[:, inside]
        real, imaginary = np.split(np.vstack([weights.real, weights.imag]) @ strip, 2)
        along = (real + 1j * imaginary).reshape(-1, width, channels).transpose(0, 2, 1)
        sums[..., length // 2 : length // 2 + width] = along
        windows = sliding_window_view(sums, length, 2)[:, :, ::spacing]
        nodes[:, row] = np.einsum("wcnl,wl->wnc", windows, across)
    # Where the window is cut off, the tone leaks into every wave.
    leaks = (down @ rows_inside.T)[:, :, None, None] * (across @ columns_inside.T)[:, None, :, None]
    tones = (nodes[-1] / leaks[-1]).real
    phases = _carriers(-waves.imag, tops)[:, :, None] * _carriers(-waves.real, lefts)[:, None]
    return (2 * (nodes - leaks * tones) * phases[..., None])[:-1], tones


def _plates(colours: np.ndarray) -> tuple[int, ...]:
    """The plate of each screen, from `[screens, 3]` depths of its waves in red, green and blue."""
    fit = colours @ (_ABSORBED / np.linalg.norm(_ABSORBED, axis=1, keepdims=True)).T
    screens = np.arange(len(colours))
    return max(
        itertools.permutations(range(INKS), len(colours)), key=lambda plates: fit[screens, plates].sum()
    )


def _interpolation(span: slice, spacing: int) -> tuple[slice, np.ndarray]:
    """The nodes around a span of pixels, and the `[pixels, nodes]` weights of a linear interpolation."""
    nodes = slice(span.start // spacing, (span.stop - 1) // spacing + 2)
    return nodes, (1 - abs(np.r_[span][:, None] / spacing - np.r_[nodes])).clip(0).astype(np.float32)


def _carriers(frequencies: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * np.outer(frequencies, places)).astype(np.complex64)
