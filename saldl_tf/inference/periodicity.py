"""Finds the period of an ordered dither."""

import cv2
import numpy as np

_LONGEST = 128
_LARGEST_SAMPLE = 768


def find_period(dots: np.ndarray) -> tuple[int, float]:
    """The side of the square that best explains the dots when repeated, and the share that it explains.

    The mean autocorrelation over a lattice of shifts is the variance that repeats on that lattice.
    A longer period always fits as well, so each pays for the thresholds that it must estimate.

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
    # Near shifts also match because the picture is smooth, which would favour short periods.
    far = np.maximum.outer(shifts, shifts) > reach // 3
    sums, overlap = sums * far, overlap * far

    periods = np.arange(2, min(reach, height, width) + 1)
    if not len(periods):
        return 1, 0.0
    shares = np.array([sums[::p, ::p].sum() / max(overlap[::p, ::p].sum(), 0.1) for p in periods])
    scores = shares - (1 - shares) * periods**2 / sample.size
    best = periods[scores.argmax()]
    # Shares are noisy, so a divisor of the best period that does almost as well is the true one.
    index = np.flatnonzero((best % periods == 0) & (scores >= scores.max() - 0.004))[0]
    return int(periods[index]), float(shares[index])
