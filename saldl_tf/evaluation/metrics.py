"""PSNR and SSIM, on the scale of 8-bit grey levels."""

import math

import cv2
import numpy as np

from saldl_tf.classical.gaussian import gaussian

SSIM_WINDOW = 11


def psnr(original: np.ndarray, restored: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB over all values; infinite for equal arrays."""
    error = float(np.mean(np.square(np.subtract(original, restored, dtype=np.float64))))
    return 10 * math.log10(255**2 / error) if error else math.inf


def best_blur(original: np.ndarray, dots: np.ndarray) -> np.ndarray:
    """The Gaussian blur of `dots` that is nearest the original. PSNR rises and then falls with its width."""
    best, score, values = dots, psnr(original, dots), dots.astype(np.float32)
    for sigma in 0.3 * (8 / 0.3) ** (np.arange(46) / 35):
        blurred = gaussian(values, sigma).round()
        if (new := psnr(original, blurred)) < score - 0.01:
            break
        if new > score:
            best, score = blurred, new
    return best


def ssim(original: np.ndarray, restored: np.ndarray) -> float:
    """Structural similarity (Wang et al. 2004) under an 11x11 Gaussian window of sigma 1.5.

    Args:
        original: `[H, W]` or `[H, W, C]`, whose channels are averaged.
        restored: of the same shape.

    Returns:
        The mean over the windows that lie inside the picture; NaN if there is none.
    """
    if min(original.shape[:2]) < SSIM_WINDOW:
        return math.nan
    x, y, edge = original.astype(np.float64), restored.astype(np.float64), SSIM_WINDOW // 2

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (SSIM_WINDOW, SSIM_WINDOW), 1.5)[edge:-edge, edge:-edge]

    mean_x, mean_y = mean(x), mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    luminance = (2 * product + c1) / (squares + c1)
    structure = (2 * (mean(x * y) - product) + c2) / (mean(x * x + y * y) - squares + c2)
    return float(np.mean(luminance * structure))
