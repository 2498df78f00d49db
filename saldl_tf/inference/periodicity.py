"""Finds the period of an ordered dither."""

import cv2
import numpy as np

_LONGEST = 128
_CANDIDATES = 24
_LARGEST_SAMPLE = 768


def find_period(dots: np.ndarray) -> tuple[int, float]:
    """The side of the square that best explains the dots when repeated, and the share that it explains.

    The mean autocorrelation over a lattice of shifts picks candidates, which are then tried in full.

    Args:
        dots: `[H, W]` uint8.
    """
    top, left = (max(0, length - _LARGEST_SAMPLE) // 2 for length in dots.shape)
    sample = dots[top:, left:][:_LARGEST_SAMPLE, :_LARGEST_SAMPLE].astype(np.float32)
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
    near_best = (pair for pair in shares.items() if pair[1] >= max(shares.values()) - 0.004)
    return next(near_best, (1, 0.0))


def _predicted_share(sample: np.ndarray, period: int) -> float:
    """How much of the variance the other squares predict of each one, which is no gain for a long period."""
    sums, counts = sample, np.ones(())
    for length in sample.shape:
        sums = np.stack([sums[phase::period].sum(0) for phase in range(period)], -1)
        counts = np.multiply.outer(counts, np.bincount(np.arange(length) % period))
    unexplained = 1 - np.sum(sums**2 / counts) / np.einsum("ij,ij->", sample, sample, dtype=float)
    return float(1 - unexplained / (1 - period**2 / sample.size) ** 2)
