"""Looks whether a model that the user named suits the picture."""

import cv2
import numpy as np

from saldl_tf.files.samples import convert
from saldl_tf.inference.analysis import Identification, analyse
from saldl_tf.inference.regions import CELL, cell_means
from saldl_tf.runtime.model import Model

_SAMPLES = (96, 256, 768)


def floyd_steinberg_misfit(model: Model, pixels: np.ndarray) -> str | None:
    """A warning, unless `[H, W, C]` is plain upright Floyd-Steinberg. A small sample usually settles it."""
    for side in _SAMPLES:
        if side**2 < pixels[..., 0].size / 2 and _is_plain(
            analyse(convert(_most_dotted(pixels, side), np.uint8))[1]
        ):
            return None
    found = analyse(convert(pixels, np.uint8))[1]
    return None if _is_plain(found) else misfit_warning(model, found)


def misfit_warning(model: Model, found: Identification) -> str:
    return f"{model.card.name} does not fit this picture ({found}); auto would do better"


def _most_dotted(pixels: np.ndarray, side: int) -> np.ndarray:
    """The square where neighbours differ most often, judging by a few rows in each."""
    cells = side // CELL
    rows = convert(np.ascontiguousarray(pixels[::cells, :, 0]), np.uint8)
    changes = cv2.blur(cell_means(cv2.absdiff(rows, np.roll(rows, 1, 1))), (cells, 1))
    y, x = np.unravel_index(changes.argmax(), changes.shape)
    corner = np.minimum((side * y, CELL * x - side // 2), np.subtract(pixels.shape[:2], side))
    top, left = corner.clip(0)
    return pixels[top : top + side, left : left + side]


def _is_plain(found: Identification) -> bool:
    untinted = all(set(colour) <= {0, 255} for colour in found.colours)
    kind = found.method, found.orientation, found.scale, found.lossy
    return untinted and kind == ("floyd-steinberg", "upright", (1, 1), False)
