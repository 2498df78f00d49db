"""What the `dither`, `palette` and `print` models are told besides the picture, in training too."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from saldl_tf.errors import look_up
from saldl_tf.inference.dot_pattern import DotPattern
from saldl_tf.inference.kinds import KINDS
from saldl_tf.inference.painting import Hints
from saldl_tf.runtime.model import Model
from saldl_tf.runtime.tiling import Tile, Window

NO_THRESHOLD = 128
_DEMODULATION_SIGMAS = (6, 3, 2)
DEMODULATION_HALO = 3 * sum(_DEMODULATION_SIGMAS)
_SOFTNESS = 0.03


def hints_for(
    model: Model,
    dots: np.ndarray,
    palette: np.ndarray | None,
    kind: str | None = None,
    period: int | None = None,
    frequencies: Sequence[complex] = (),
) -> Hints:
    """The inputs that a model takes besides the `[H, W, C]` uint8 picture, given what is known of that."""
    if period and dots[..., 0].size < period**2 * (25 if kind == "clustered-dot" else 80):
        period = None  # From so few repeats, the estimate is mostly the picture's own ghost.
    matrix = estimate_matrix(dots[..., 0], period) if period else np.full((1, 1), NO_THRESHOLD, np.uint8)
    gaps = palette_gaps(palette) if palette is not None and "gaps" in model.card.inputs else None
    pattern = DotPattern(dots, frequencies if "pattern" in model.card.inputs else ())

    def thresholds(window: Window) -> np.ndarray:
        rows, columns = (np.r_[span] % len(matrix) for span in window)
        return matrix[rows].take(columns, 1)

    def demodulated(window: Window) -> np.ndarray:
        rows, columns = (
            slice(max(0, span.start - DEMODULATION_HALO), min(length, span.stop + DEMODULATION_HALO))
            for span, length in zip(window, dots.shape, strict=False)
        )
        wide = demodulate(np.ascontiguousarray(dots[rows, columns, 0]), thresholds((rows, columns)))
        return wide[Tile((rows, columns), window).keep()]

    known: Hints = {
        "thresholds": lambda window, _: thresholds(window)[..., None],
        "demodulated": lambda window, halftone: demodulated(window)[..., None] if period else halftone,
        "pattern": lambda window, _: pattern(window),
        "kind": lambda *_: kind_hint(kind),
        "gaps": lambda window, halftone: gaps(dots[window])[..., None] if gaps else 0 * halftone[..., :1],
    }
    return {name: look_up(known, name, "model input") for name in model.card.inputs if name != "halftone"}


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


def demodulate(dots: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Takes the screen out of an ordered dither: a smooth estimate, plus the dots that it fails to predict.

    What is left looks alike for every matrix, so one small network serves them all.

    Args:
        dots: `[H, W]` uint8.
        thresholds: `[H, W]` uint8.

    Returns:
        `[H, W]` float32, near 0..1. It is exact `DEMODULATION_HALO` pixels from the edge.
    """
    result = white = dots / np.float32(255)
    for sigma in _DEMODULATION_SIGMAS:
        smooth = cv2.GaussianBlur(result, (6 * sigma + 1,) * 2, sigma)
        predicted = 1 / (1 + cv2.exp((thresholds / np.float32(255) - smooth) / _SOFTNESS))
        result = smooth + white - predicted
    return result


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
