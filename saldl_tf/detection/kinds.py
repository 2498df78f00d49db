"""The kinds of black and white halftone that are told apart, and the eight orientations.

The shipped `recogniser` and `dither` models use both by their position here.
"""

import numpy as np

from saldl_tf.runtime.tiling import Window

ERROR_DIFFUSION, ORDERED, RANDOM = "error-diffusion", "ordered", "random"
PALETTE, PRINT, NONE = "palette", "print", "none"

RASTER = (
    "floyd-steinberg",
    "sierra-lite",
    "burkes",
    "sierra-two-row",
    "sierra",
    "stucki",
    "jarvis",
    "atkinson",
    "other-kernel",
)
SERPENTINE = ("serpentine-floyd-steinberg", "serpentine-other-kernel")
FAMILY_OF = {
    **dict.fromkeys((*RASTER, *SERPENTINE, "riemersma", "hilbert"), ERROR_DIFFUSION),
    "white-noise": RANDOM,
    **dict.fromkeys(("blue-noise", "bayer", "clustered-dot"), ORDERED),
}
KINDS = tuple(FAMILY_OF)

ORIENTATIONS = (
    "upright",
    "turned-left",
    "upside-down",
    "turned-right",
    "mirrored",
    "transposed",
    "flipped",
    "transversed",
)
"""What was done to a halftone after it was made."""


def half_turn(orientation: str) -> str:
    return ORIENTATIONS[ORIENTATIONS.index(orientation) ^ 2]


def orient(upright: np.ndarray, orientation: str) -> np.ndarray:
    """A view of a picture in that orientation."""
    mirrored, turns = divmod(ORIENTATIONS.index(orientation), 4)
    return np.rot90(upright[:, ::-1] if mirrored else upright, turns)


def orient_window(window: Window, shape: tuple[int, ...], orientation: str) -> Window:
    """Where `orient` moves a window of an upright picture of that shape."""
    (rows, columns), (height, width) = window, shape[:2]
    mirrored, turns = divmod(ORIENTATIONS.index(orientation), 4)
    if mirrored:
        columns = slice(width - columns.stop, width - columns.start)
    for _ in range(turns):
        rows, columns, height, width = slice(width - columns.stop, width - columns.start), rows, width, height
    return rows, columns


def set_upright(picture: np.ndarray, orientation: str) -> np.ndarray:
    """A view that undoes `orient`."""
    mirrored, turns = divmod(ORIENTATIONS.index(orientation), 4)
    return np.rot90(picture, -turns)[:, :: -1 if mirrored else 1]
