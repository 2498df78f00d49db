"""Keeps solid black and white pure within a region."""

import cv2
import numpy as np

from saldl_tf.files.samples import convert
from saldl_tf.runtime.tiling import Window, grown, relative

SOLID_SIDE = 33
"""A square of so many dots across with no dot is solid. Error diffusion leaves none in any other tone."""

_FADE = 5  # Sigma in pixels, of the step from a solid to the tones around it.


def with_solids(tones: np.ndarray, page: np.ndarray, window: Window, scale: int) -> np.ndarray:
    """`[h, w, C]` tones for a window of the page, with the page's own pixels in its solids.

    Where a dither has no dots, a model guesses a dark or a light grey. That guess is also taken away, less
    and less, from the tones beside a solid, so that no edge shows.

    Args:
        scale: pixels in a dot.
    """
    side = SOLID_SIDE * scale | 1
    around = grown(window, side, page.shape)
    pixels, square = convert(page[around], np.uint8), np.ones((side, side), np.uint8)
    solid = np.zeros(tones.shape[:2], np.uint8)
    for colour in ((0,) * page.shape[2], (255,) * page.shape[2]):
        same = cv2.inRange(pixels, colour, colour)
        if cv2.countNonZero(same) >= min(same.size, side**2 // 4) and (core := cv2.erode(same, square)).any():
            solid |= cv2.dilate(core, square)[relative(window, around)]
    if not solid.any():
        return tones
    stored, inside = convert(page[window], np.float32), (solid > 0)[..., None]
    guess = cv2.GaussianBlur((tones - stored) * inside, (0, 0), _FADE).reshape(stored.shape)
    return np.where(inside, stored, tones - 2 * guess)
