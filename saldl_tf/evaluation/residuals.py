"""The two residuals that SALDL's paper compares (figure 3)."""

from collections.abc import Iterable

import cv2
import numpy as np

LEVELS = np.arange(-255, 256)


def residual_counts(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
    """Histograms over `LEVELS` of original - halftone, and of that under the 5x5 Gaussian (eq. 4)."""
    counts = {name: np.zeros(len(LEVELS), np.int64) for name in ("additive", "GCM")}
    for original, dots in pairs:
        additive = original.astype(np.float32) - dots
        for name, residual in zip(counts, (additive, cv2.GaussianBlur(additive, (5, 5), 1)), strict=True):
            counts[name] += np.bincount(residual.round().astype(int).ravel() + 255, minlength=len(LEVELS))
    return counts


def spread(histogram: np.ndarray) -> float:
    """Its standard deviation in grey levels."""
    return float(np.sqrt(np.cov(LEVELS, fweights=histogram, bias=True)))
