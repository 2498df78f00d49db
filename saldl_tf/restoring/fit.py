"""Looks whether a model that the user named suits the picture."""

import cv2
import numpy as np

from saldl_tf.detection import kinds
from saldl_tf.detection.halftones import Dither, Halftone, Planes
from saldl_tf.detection.measuring.measure import dither
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.outlines import Shape
from saldl_tf.restoring.plan import Plan
from saldl_tf.runtime.card import Card
from saldl_tf.runtime.tiling import whole

_SAMPLES, _CELL = (96, 256), 16


def misfit(card: Card, found: Plan) -> str | None:
    """A warning, unless the page holds what the model was made for."""
    halftones = [region.halftone for region in found.restored]
    fits = {
        "floyd-steinberg": bool(halftones) and all(map(_is_plain, halftones)),
        "dither": any(
            getattr(halftone, "colours", None) or isinstance(halftone, Planes) for halftone in halftones
        ),
        "palette": len(found.colours) > 2,
        "any": bool(halftones),
        "print": found.family == kinds.PRINT,
    }
    return (
        None
        if fits[str(card.restores)]
        else f"{card.name} does not fit this picture ({found}); auto would do better"
    )


def samples_are_plain(pixels: np.ndarray) -> bool:
    """Whether a small part of `[H, W, C]` uint8 is plain upright Floyd-Steinberg, which saves a look."""
    for side in _SAMPLES:
        square = _most_dotted(pixels, side)
        sample = Sample.of(square, Shape.of_window(whole(square.shape))).channel(0)
        if np.isin(square, (0, 255)).all() and _is_plain(dither(sample, np.array([[0], [255]], np.uint8))):
            return True
    return False


def _most_dotted(pixels: np.ndarray, side: int) -> np.ndarray:
    """The square where neighbours differ most often, judging by a few rows in each."""
    rows = np.ascontiguousarray(pixels[:: side // _CELL, :, 0])
    changes = cv2.blur(cv2.absdiff(rows, np.roll(rows, 1, 1)), (side, _CELL))[::_CELL, ::_CELL]
    y, x = np.unravel_index(changes.argmax(), changes.shape)
    corner = np.minimum((side * y - side // 2, _CELL * x - side // 2), np.subtract(pixels.shape[:2], side))
    top, left = corner.clip(0)
    return pixels[top : top + side, left : left + side]


def _is_plain(halftone: Halftone) -> bool:
    if isinstance(halftone, Planes):
        return _is_plain(halftone.main)
    if not isinstance(halftone, Dither) or any(not set(colour) <= {0, 255} for colour in halftone.colours):
        return False
    kind = halftone.method, halftone.orientation, halftone.scale, halftone.lossy
    return kind == ("floyd-steinberg", "upright", (1, 1), False)
