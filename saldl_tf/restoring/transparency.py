"""Transparency: hidden colours must not reach visible ones, and dots may be the alpha itself."""

import dataclasses

import cv2
import numpy as np

from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert

_MIRRORED = 16
_BAND_ROWS = 512


def stencil_ink(page: Page) -> np.ndarray | None:
    """The `[C]` colour of a page that has only one, on a transparent ground. Its picture is its alpha."""
    if page.alpha is None or page.alpha.min() == page.alpha.max():
        return None
    ink = page.pixels[np.unravel_index(page.alpha.argmax(), page.alpha.shape)]
    bands = (np.s_[top : top + _BAND_ROWS] for top in range(0, len(page.alpha), _BAND_ROWS))
    return ink if all((page.pixels[rows][page.alpha[rows] > 0] == ink).all() for rows in bands) else None


def inverted(values: np.ndarray) -> np.ndarray:
    """Between alpha and black ink on white, in any type."""
    return 1 - values if values.dtype.kind == "f" else ~values


def with_result(page: Page, pixels: np.ndarray, ink: np.ndarray | None) -> Page:
    """A page or a crop of one, with its restored pixels. `ink` is the whole page's `stencil_ink`."""
    if ink is None:
        return page.with_pixels(pixels)
    flat = convert(np.tile(ink, (*pixels.shape[:2], 1)), pixels.dtype)
    return dataclasses.replace(page.with_pixels(flat), alpha=inverted(pixels[..., 0]))


def fill_hidden(pixels: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Mirrors the visible dots outwards for a few pixels, which keeps their tone, and flattens the rest.

    Args:
        pixels: `[H, W, C]`.
        alpha: `[H, W]`, 0 where hidden.
    """
    if alpha is None or alpha.all() or not alpha.any():
        return pixels
    filled, flat = pixels.copy(), pixels[np.unravel_index(alpha.argmax(), alpha.shape)]
    for top in range(0, len(alpha), _BAND_ROWS):  # The distances take 18 bytes a pixel.
        start, stop = max(0, top - 2 * _MIRRORED), top + _BAND_ROWS
        rows = slice(start, stop + 2 * _MIRRORED)
        filled[top:stop] = _fill(pixels[rows], np.ascontiguousarray(alpha[rows] == 0), flat)[
            top - start : stop - start
        ]
    return filled


def _fill(pixels: np.ndarray, hidden: np.ndarray, flat: np.ndarray) -> np.ndarray:
    filled = np.where(hidden[..., None], flat, pixels)
    if hidden.all() or not hidden.any():
        return filled
    distance, labels = cv2.distanceTransformWithLabels(
        hidden.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    visible = np.flatnonzero(~hidden)  # Labels count these in the same order, from 1.
    y, x = np.nonzero(hidden & (distance <= _MIRRORED))
    near_y, near_x = np.divmod(visible[labels[y, x] - 1], hidden.shape[1])
    far_y = (2 * near_y - y).clip(0, hidden.shape[0] - 1)
    far_x = (2 * near_x - x).clip(0, hidden.shape[1] - 1)
    blocked = hidden[far_y, far_x]
    filled[y, x] = pixels[np.where(blocked, near_y, far_y), np.where(blocked, near_x, far_x)]
    return filled
