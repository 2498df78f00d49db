"""What the detector is shown and what it answers, in training too."""

import cv2
import numpy as np

CELL = 8
"""The side in pixels of the squares that the detector marks."""

LOOKS = (
    "floyd-steinberg",
    "other-diffusion",
    "noise",
    "dispersed",
    "clustered",
    "palette",
    "finest-print",
    "fine-print",
    "coarse-print",
    "coarsest-print",
)
"""The classes of the output `look`, by position. They are finer than the families, to part neighbours."""

PALETTE_LOOK, FIRST_PRINT = LOOKS.index("palette"), LOOKS.index("finest-print")

PRINT_PERIODS = (2.6, 5, 9.5)
"""Where one look of print ends and the next begins."""

_STEP = np.arange(256) - 128
_COMPRESSED = (128 + 127 * np.arcsinh(_STEP / 1.5) / np.arcsinh(128 / 1.5)).round().astype(np.uint8)


def detector_inputs(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """uint8 planes, from RGB uint8. The grey is the channels' mean, in which every ink shows."""
    return {
        "halftone": cv2.transform(pixels, np.full((1, 3), 1 / 3))[..., None],
        "contrast": _contrast(pixels),
    }


def _contrast(pixels: np.ndarray) -> np.ndarray:
    """`[H, W, 4]` uint8 from RGB uint8, with 128 where the picture is flat.

    Three planes are each pixel's difference from its surroundings on a logarithmic scale, so that a screen
    of two levels shows as plainly as black dots do. The fourth is high where a colour comes again exactly
    but not next to itself, as a palette's colours do in a dither.
    """
    around = cv2.blur(pixels, (5, 5))
    planes = cv2.cvtColor(
        cv2.LUT(cv2.addWeighted(pixels, 1, around, -1, 128), _COMPRESSED), cv2.COLOR_RGB2RGBA
    )
    height, width = pixels.shape[:2]
    padded = cv2.copyMakeBorder(pixels, 2, 0, 2, 1, cv2.BORDER_REFLECT_101)
    codes = cv2.cvtColor(padded, cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]

    def same(up: int, left: int) -> np.ndarray:
        return (codes[2:, 2:-1] == codes[2 - up :, 2 - left :][:height, :width]).view(np.uint8)

    apart, touching = same(1, 1) + same(1, -1) + same(2, 0) + same(0, 2), same(1, 0) + same(0, 1)
    planes[..., 3] = 128 + 30 * apart - 60 * touching
    return planes
