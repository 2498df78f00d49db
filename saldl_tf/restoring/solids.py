"""Keeps solid black and white pure within a region."""

import cv2
import numpy as np

from saldl_tf.detection.halftones import Halftone, Planes
from saldl_tf.files.samples import convert
from saldl_tf.runtime.tiling import Window, grown, relative

_LEAST_SIDE, _USUAL_MATRIX, _FEW_TONES = 17, 16, 4  # In dots.
_FADE = 5  # Sigma in pixels, of the step from a solid to the tones around it.


def solid_side(halftone: Halftone) -> int:
    """The pixels across a blank square that is solid: two periods, and more than dots leave by chance.

    A small matrix makes many dark tones black, so there it takes a larger square to mean black. The
    Floyd-Steinberg models keep smaller solids pure themselves.
    """
    halftone = halftone.main if isinstance(halftone, Planes) else halftone
    scale, period = max(getattr(halftone, "scale", [1])), getattr(halftone, "period", None) or 0
    wide = 0 < period <= _FEW_TONES or getattr(halftone, "method", None) == "floyd-steinberg"
    period = _USUAL_MATRIX if wide else min(period, _USUAL_MATRIX)
    longest = max([scale * period, *(screen.period for screen in getattr(halftone, "screens", ()))])
    return round(max(_LEAST_SIDE * scale, 2 * longest)) | 1


def with_solids(tones: np.ndarray, page: np.ndarray, window: Window, side: int) -> np.ndarray:
    """`[h, w, C]` tones for a window of the page, with the page's own pixels in its solids.

    Where a dither has no dots, a model guesses a dark or a light grey. That guess is also taken away, less
    and less, from the tones beside a solid, so that no edge shows.

    Args:
        side: of the least solid.
    """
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
