"""Groups the cells of a page that hold dots into the rectangles of its pictures."""

import cv2
import numpy as np

from saldl_tf.runtime.tiling import Window

CELL = 16
_SURE, _LIKELY, _INK = 0.9, 0.3, 0.1


def picture_boxes(picture: np.ndarray) -> list[Window]:
    """Rectangles of cells, largest first, with a margin and without overlap.

    Args:
        picture: for each cell, the probability that it holds a halftone.
    """
    sure, likely = (picture > _SURE).astype(np.uint8), (picture > _LIKELY).astype(np.uint8)
    core, needed = sure, min(3, picture.size / 3)
    if picture.size > 64 and min(picture.shape) > 3:  # Text can fool one row of cells, but seldom two.
        core = cv2.erode(sure, np.ones((2, 2), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=0)
        needed = 1 if picture.size < 256 else 3
    mask = cv2.dilate(likely, np.ones((3, 3), np.uint8))
    boxes = [
        box
        for box, own in _components(mask)
        if core[box][own].sum() >= needed and 2 * sure[box][own].sum() >= likely[box][own].sum()
    ]
    while True:
        mask[:] = 0
        for box in boxes:
            mask[box] = 1
        merged = [box for box, _ in _components(mask)]
        if len(merged) == len(boxes):
            return sorted(merged, key=lambda box: -picture[box].size)
        boxes = merged


def in_pixels(box: Window, pixels: np.ndarray) -> Window:
    rows, columns = (
        slice(span.start * CELL, min(span.stop * CELL, length))
        for span, length in zip(box, pixels.shape, strict=False)
    )
    return rows, columns


def in_cells(window: Window) -> Window:
    """The cells that a window of pixels touches."""
    rows, columns = (slice(span.start // CELL, -(-span.stop // CELL)) for span in window)
    return rows, columns


def has_ink_outside(windows: list[Window], picture: np.ndarray, marked: np.ndarray) -> bool:
    """Whether there is text or line art besides the pictures. `marked` cells are not one flat colour."""
    ink = marked & (picture < _INK)
    for window in windows:
        ink[in_cells(window)] = False
    return bool(ink.sum() > 3)


def cell_means(plane: np.ndarray) -> np.ndarray:
    """The mean of each cell of an `[H, W]` uint8 plane, with part cells filled out by reflection."""
    bottom, right = (-length % CELL for length in plane.shape)
    whole = cv2.copyMakeBorder(plane, 0, bottom, 0, right, cv2.BORDER_REFLECT)
    return cv2.resize(whole, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)


def _components(mask: np.ndarray) -> list[tuple[Window, np.ndarray]]:
    """Each one's bounding box, and its own cells within that."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    boxes = [(slice(y, y + height), slice(x, x + width)) for x, y, width, height, _ in stats[1:].tolist()]
    return [(box, labels[box] == label) for label, box in enumerate(boxes, 1)]
