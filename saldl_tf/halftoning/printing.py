"""`halftone --method print`: a picture as an ordinary offset press and an ordinary scanner would give it."""

import numpy as np
from numpy.random import Generator

from saldl_tf.errors import InputError
from saldl_tf.halftoning.press import PROCESS_ANGLES, PROCESS_INKS, Ink, Plates, Press, separate
from saldl_tf.halftoning.ruling import screen_period
from saldl_tf.halftoning.scanner import Scanner, scan

LPI, DPI = 150.0, 600.0
_SCANNER = Scanner(blur=0.45, noise=1.5 / 255)
_BAND_PIXELS, _MARGIN = 2**17, 4


def print_and_scan(pixels: np.ndarray, lpi: float, dpi: float, rng: Generator) -> np.ndarray:
    """Prints grey `[H, W, 1]` uint8 in black, or RGB in four inks, and scans it at the same size."""
    height, width, channels = pixels.shape
    if channels == 4:
        raise InputError("print needs a grey or RGB picture, got CMYK")
    plates = zip(PROCESS_INKS, PROCESS_ANGLES, strict=True) if channels == 3 else [((0.0,), 45)]
    inks = tuple(Ink(colour, screen_period(lpi, dpi), angle) for colour, angle in plates)
    press = Press(inks, ragged=0.04, uneven=0.01, fibre=0.005)
    result, rows = np.empty_like(pixels), max(4 * _MARGIN, _BAND_PIXELS // width)
    for top in range(0, height, rows):  # Dots are drawn at many times the resolution.
        start = max(0, top - _MARGIN)
        cover = separate(pixels[start : top + rows + _MARGIN], press)
        band = scan(Plates(cover, np.zeros_like(cover[0])), press, _SCANNER, rng, start)
        result[top : top + rows] = band[top - start :][:rows]
    return result
