"""Restores a dither that was enlarged: gets its dots back, restores those, and enlarges the result."""

import functools
import itertools
import math
from collections.abc import Callable

import cv2
import numpy as np

from saldl_tf.detection.halftones import Enlarged, Halftone, Other
from saldl_tf.detection.measuring.plain_form import snapped
from saldl_tf.detection.measuring.resampling import recover_dots
from saldl_tf.files.samples import convert
from saldl_tf.restoring.treatments.tiled import Crop, Step, Style, Treatment
from saldl_tf.runtime.tiling import Window, grown, relative

_TILE, _MARGIN = 640, 32  # In dots.
_FOREIGN = 20  # In levels. An area that is so far from what its dots imply is no part of the dither.


def treat(
    crop: Crop, halftone: Enlarged, style: Style, treat_dots: Callable[[Crop, Halftone, Style], Treatment]
) -> Treatment:
    axes, inner = (halftone.down, halftone.across), halftone.dots
    scale = max(axis.scale for axis in axes)

    def tones(window: Window) -> np.ndarray:
        seen = grown(window, math.ceil(_MARGIN * scale), crop.pixels.shape)
        pixels = convert(crop.pixels[seen], np.uint8)
        found = recover_dots(pixels, np.add(crop.corner, [span.start for span in seen]).tolist(), axes)
        dots = _snapped(found.pixels, inner)
        large = found.enlarge(treat_dots(Crop(dots), inner, style).whole(dots.shape), "cubic")
        if not isinstance(inner, Other):
            foreign = abs(found.enlarge(dots).clip(0, 255) - pixels).max(2) > _FOREIGN
            square = np.ones((math.ceil(3 * scale) | 1,) * 2, np.uint8)
            foreign = cv2.morphologyEx(foreign.view(np.uint8), cv2.MORPH_OPEN, square) > 0
            large = np.where(foreign[..., None], convert(crop.pixels[seen], np.float32), large)
        return large[relative(window, seen)]

    def spans(length: int, scale: float) -> list[slice]:
        ends = np.linspace(0, length, 1 + math.ceil(length / scale / _TILE)).astype(int).tolist()
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    rows, columns = (spans(n, axis.scale) for n, axis in zip(crop.pixels.shape, axes, strict=False))
    steps = [Step(window, functools.partial(tones, window)) for window in itertools.product(rows, columns)]
    return Treatment(
        treat_dots(Crop(_snapped(convert(crop.pixels[:1, :1], np.uint8), inner)), inner, style).models, steps
    )


def _snapped(pixels: np.ndarray, halftone: Halftone) -> np.ndarray:
    colours = getattr(halftone, "colours", ())
    return snapped(pixels, np.array(colours, np.uint8)) if colours else pixels
