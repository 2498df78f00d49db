"""Cuts what was restored out of a 1-bit page, so that the rest can stay 1-bit."""

import dataclasses

import cv2
import numpy as np

_GAP = 9  # Changed pixels this near each other are of one picture.
_CELL, _REACH = 8, 5  # A cell is a block of JPEG's. Those within so many of each other share a patch.
_MOST_PATCHES = 32
_AROUND = np.ones((9, 9), np.uint8)  # A rim of four pixels.


@dataclasses.dataclass(frozen=True)
class Patch:
    """A window of the page, and `[h, w]` bool that is true where it is laid over the page."""

    window: tuple[slice, slice]
    covers: np.ndarray

    def pixels(self, page: np.ndarray) -> np.ndarray:
        """Blocks that do not show are blank, as that takes the fewest bytes."""
        height, width = self.covers.shape
        shows = _cells(self.covers).repeat(_CELL, 0).repeat(_CELL, 1)[:height, :width]
        return np.where(shows[..., None], page[self.window], np.iinfo(page.dtype).max)

    def hidden(self) -> np.ndarray:
        """All that it covers but a rim. Where a viewer blends its edge, the page shows and not a gap."""
        return cv2.erode(self.covers.view(np.uint8), _AROUND).view(bool)


def find_patches(changed: np.ndarray, *, with_rim: bool) -> list[Patch]:
    """They cover the true pixels of `[H, W]` bool, each once.

    Args:
        with_rim: so that the changed pixels are all `hidden`. Paint adds to the page's, so it needs that.
    """
    spread = np.pad(changed.view(np.uint8), _GAP)
    covered = cv2.morphologyEx(spread, cv2.MORPH_CLOSE, np.ones((_GAP, _GAP), np.uint8))
    covered = (cv2.dilate(covered, _AROUND) if with_rim else covered)[_GAP:-_GAP, _GAP:-_GAP].astype(bool)
    cells = _cells(covered)
    count, labels = cv2.connectedComponents(
        cv2.dilate(cells.view(np.uint8), np.ones((_REACH,) * 2, np.uint8))
    )
    labels = labels * cells if count <= _MOST_PATCHES else cells
    patches = []
    for label in range(1, int(labels.max()) + 1):
        left, top, width, height = cv2.boundingRect((labels == label).view(np.uint8))
        own = (labels[top : top + height, left : left + width] == label).repeat(_CELL, 0).repeat(_CELL, 1)
        part = covered[_CELL * top :, _CELL * left :][: len(own), : own.shape[1]]
        rows, columns = (
            slice(_CELL * a, _CELL * a + n) for a, n in zip((top, left), part.shape, strict=True)
        )
        patches.append(Patch((rows, columns), part & own[: len(part), : part.shape[1]]))
    return patches


def _cells(mask: np.ndarray) -> np.ndarray:
    """Whether each cell has a true pixel."""
    for axis in (0, 1):
        mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], _CELL), axis)
    return mask
