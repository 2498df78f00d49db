"""Finds the threshold matrix of an ordered dither, and its period."""

import cv2
import numpy as np

from saldl_tf.halftoning.ordered import tiled

_LONGEST = 128
_USUAL = 16  # Most matrices are no larger.
_TOLERANCE = 0.004  # A share that is this much lower explains as much.
_CANDIDATES = 24
_LARGEST_SAMPLE = 768


def find_period(dots: np.ndarray) -> tuple[int, float]:
    """The side of the square that best explains the dots when repeated, and the share that it explains.

    The mean autocorrelation over a lattice of shifts picks candidates, which are then tried in full.

    Args:
        dots: `[H, W]` uint8.
    """
    top, left = (max(0, length - _LARGEST_SAMPLE) // 2 for length in dots.shape)
    dots = np.ascontiguousarray(dots[top:, left:][:_LARGEST_SAMPLE, :_LARGEST_SAMPLE])
    sample = dots.astype(np.float32)
    sample -= cv2.blur(sample, (17, 17))
    (height, width), reach = sample.shape, min(_LONGEST, max(sample.shape) // 3)
    padded = np.zeros([cv2.getOptimalDFTSize(length + reach) for length in sample.shape], np.float32)
    padded[:height, :width] = sample
    spectrum = cv2.dft(padded)
    sums = cv2.idft(cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    if reach < 2 or sums[0, 0] <= 0:
        return 1, 0.0
    shifts = np.arange(reach + 1)
    sums = sums[: reach + 1, : reach + 1] / sums[0, 0]
    overlap = np.outer((1 - shifts / height).clip(0), (1 - shifts / width).clip(0))
    sums[0, 0] = overlap[0, 0] = 0
    rough = {
        p: sums[::p, ::p].sum() / overlap[::p, ::p].sum() for p in range(2, min(reach, height, width) + 1)
    }
    leaders = [p for p, share in rough.items() if share >= 0.7 * max(rough.values()) > 0.01]
    shares = {p: _predicted_share(sample, p) for p in leaders[:_CANDIDATES]}
    near_best = (pair for pair in shares.items() if pair[1] >= max(shares.values()) - _TOLERANCE)
    period, share = next(near_best, (1, 0.0))
    return _shortest(dots, sample, period), share


def estimate_matrix(dots: np.ndarray, period: int, own: np.ndarray | None = None) -> np.ndarray:
    """The threshold matrix of an ordered dither, from its dots alone.

    The lower a position's threshold, the more often it is white, so ranking the positions by that
    gives their thresholds. Positions that the picture cannot tell apart share a rank.

    Args:
        dots: `[H, W]` uint8, 0 or 255, at least one period each way.
        own: `[H, W]` bool, the dots that count; by default all.

    Returns:
        `[period, period]` uint8, in phase with the top left corner.
    """
    rows, columns = dots.shape[0] // period, dots.shape[1] // period

    def folded(plane: np.ndarray) -> np.ndarray:
        by_row = plane[: rows * period, : columns * period].reshape(rows, period, -1).sum(0, np.int64)
        return by_row.reshape(period, columns, period).sum(1)

    repeats = rows * columns if own is None else folded(own).clip(1)
    black = 1 - folded(dots if own is None else dots * own) / (255 * repeats)
    ranked, noise = np.sort(black, None), 0.1 / np.sqrt(np.mean(repeats))
    rank = (np.searchsorted(ranked, black - noise) + np.searchsorted(ranked, black + noise)) / 2
    return np.round(255 * rank / period**2).astype(np.uint8)


def _shortest(dots: np.ndarray, sample: np.ndarray, period: int) -> int:
    """A long period can be the picture's own, as of lines of text. The matrix then has a divisor of it."""
    if period <= _USUAL:
        return period
    shares = {p: _predicted_share(sample, p) for p in range(2, period) if period % p == 0}
    enough = max((share for p, share in shares.items() if p <= _USUAL), default=0) - _TOLERANCE
    wrong = 1.5 * _wrong_dots(dots, period) + 0.002  # A long one has learned some of the picture too.
    return next(
        (p for p, share in shares.items() if share >= enough and _wrong_dots(dots, p) <= wrong), period
    )


def _wrong_dots(dots: np.ndarray, period: int) -> float:
    """The share that the matrix does not give back from the local tone, in the smoother parts."""
    thresholds = tiled(estimate_matrix(dots, period), *dots.shape)
    side = period * max(1, round(12 / period)) if period <= _USUAL else _USUAL
    wrong = (cv2.blur(dots, (side, side)) > thresholds) != (dots > 0)
    return float(np.percentile(cv2.blur(wrong * np.float32(1), (_USUAL, _USUAL))[::4, ::4], 40))


def _predicted_share(sample: np.ndarray, period: int) -> float:
    """How much of the variance the other squares predict of each one, which is no gain for a long period."""
    sums, counts = sample, np.ones(())
    for length in sample.shape:
        sums = np.stack([sums[phase::period].sum(0) for phase in range(period)], -1)
        counts = np.multiply.outer(counts, np.bincount(np.arange(length) % period))
    unexplained = 1 - np.sum(sums**2 / counts) / np.einsum("ij,ij->", sample, sample, dtype=float)
    return float(1 - unexplained / (1 - period**2 / sample.size) ** 2)
