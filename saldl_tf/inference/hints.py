"""What the `dither` and `palette` models are told besides the picture. Training uses the same code."""

from collections.abc import Callable

import numpy as np

from saldl_tf.inference.kinds import KINDS

NO_THRESHOLD = 128


def estimate_matrix(dots: np.ndarray, period: int) -> np.ndarray:
    """The threshold matrix of an ordered dither, from its dots alone.

    The lower a position's threshold, the more often it is white, so ranking the positions by that
    gives their thresholds. Positions that the picture cannot tell apart share a rank.

    Args:
        dots: `[H, W]` uint8, 0 or 255, at least one period each way.

    Returns:
        `[period, period]` uint8, in phase with the top left corner.
    """
    rows, columns = dots.shape[0] // period, dots.shape[1] // period
    by_row = dots[: rows * period, : columns * period].reshape(rows, period, -1).sum(0, np.int64)
    black = 1 - by_row.reshape(period, columns, period).sum(1) / (255 * rows * columns)
    ranked, noise = np.sort(black, None), 0.1 / np.sqrt(rows * columns)
    rank = (np.searchsorted(ranked, black - noise) + np.searchsorted(ranked, black + noise)) / 2
    return np.round(255 * rank / period**2).astype(np.uint8)


def kind_hint(kind: str | None) -> np.ndarray:
    """`[1, 1, kinds]` uint8: 255 for the kind, or all zeros if it is unknown."""
    return np.array([[[255 * (name == kind) for name in KINDS]]], np.uint8)


def colour_codes(pixels: np.ndarray) -> np.ndarray:
    """One uint32 for each colour of a `[..., C]` uint8 array, in the order that the colours sort in."""
    codes = pixels[..., 0].astype(np.uint32)
    for channel in range(1, pixels.shape[-1]):
        codes <<= 8
        codes |= pixels[..., channel]
    return codes


def colour_gaps(palette: np.ndarray) -> np.ndarray:
    """How many levels each colour is from its neighbours in the palette, which bounds a pixel's error."""
    colours = palette.astype(np.float32)
    return np.sort(np.sqrt(np.square(colours[:, None] - colours).mean(-1)))[:, :4].mean(1)


def palette_gaps(palette: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For a sorted palette, what gives the `[H, W]` uint8 gaps of a picture, on a square-root scale."""
    codes, gaps = colour_codes(palette), np.sqrt(255 * colour_gaps(palette)).round().astype(np.uint8)
    return lambda pixels: gaps.take(np.searchsorted(codes, colour_codes(pixels)), mode="clip")
