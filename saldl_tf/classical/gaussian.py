"""The baseline: a blur."""

import cv2
import numpy as np

SIGMA = 1.1
"""The best width for Floyd-Steinberg."""
HALO = 5


def gaussian(dots: np.ndarray, sigma: float = SIGMA) -> np.ndarray:
    return cv2.GaussianBlur(dots, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
