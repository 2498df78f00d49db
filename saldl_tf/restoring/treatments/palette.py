"""Restores a dither among several colours, and makes the conditioning of `palette`, in training too."""

import dataclasses
from collections.abc import Callable

import numpy as np

from saldl_tf.detection.halftones import Palette
from saldl_tf.detection.measuring.plain_form import Grid, colour_gaps
from saldl_tf.files.samples import convert
from saldl_tf.restoring.treatments.tiled import Conditioning, Crop, Inference, Style, Treatment

# Other tools' dithers to many close colours err by more than the gaps. Telling the model so gained 0.04 to
# 0.17 dB at 32 to 256 colours, on eight validation pictures.
_MANY, _NARROW, _WIDENING = 24, 16, 1.3
_MOST_IN_8_BITS = 32  # The dither of more colours is so faint that the rounding costs over 0.05 dB.


def treat(crop: Crop, halftone: Palette, style: Style) -> Treatment:
    grid = Grid.at(crop.corner, halftone.scale, halftone.offset)
    dots = grid.shrink(convert(crop.pixels, np.uint8))
    told = conditioning(dots, np.array(halftone.colours, np.uint8) if halftone.colours else None)
    if len(halftone.colours) > _MOST_IN_8_BITS:
        style = dataclasses.replace(style, floats=True)
    inference = Inference(style.model_for("palette", "palette"), dots, told, style.tone == "linear")
    return inference.treatment(crop.pixels.shape, grid)


def conditioning(dots: np.ndarray, palette: np.ndarray | None) -> Conditioning:
    """For `[H, W, C]` uint8. With no palette, the model is told that the colours have no gaps."""
    if palette is None:
        return {"gaps": lambda _, halftone: 0 * halftone[..., :1]}
    palette = np.unique(palette, axis=0)
    fine = len(palette) > _MANY and np.median(colour_gaps(palette)) < _NARROW
    gaps = palette_gaps(palette, _WIDENING if fine else 1)
    return {"gaps": lambda window, _: gaps(dots[window])[..., None]}


def palette_gaps(palette: np.ndarray, widening: float = 1) -> Callable[[np.ndarray], np.ndarray]:
    """For a sorted palette, what gives the `[H, W]` uint8 gaps of a picture, on a square-root scale."""
    codes, gaps = (
        _codes(palette),
        np.sqrt(255 * (widening * colour_gaps(palette)).clip(0, 255)).round().astype(np.uint8),
    )
    return lambda pixels: gaps.take(np.searchsorted(codes, _codes(pixels)), mode="clip")


def _codes(pixels: np.ndarray) -> np.ndarray:
    """One uint32 for each colour of a `[..., C]` uint8 array, in the order that the colours sort in."""
    codes = pixels[..., 0].astype(np.uint32)
    for channel in range(1, pixels.shape[-1]):
        codes <<= 8
        codes |= pixels[..., channel]
    return codes
