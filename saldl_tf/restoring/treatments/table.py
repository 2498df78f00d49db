"""The treatment of each kind of halftone."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from saldl_tf.detection.halftones import (
    Dither,
    Enlarged,
    Halftone,
    Keep,
    Other,
    Palette,
    Planes,
    Print,
    Stored,
)
from saldl_tf.detection.measuring.plain_form import few_colours
from saldl_tf.files.samples import convert
from saldl_tf.restoring.treatments import dither, enlarged, general, palette, prints
from saldl_tf.restoring.treatments.tiled import Crop, Inference, Style, Treatment


def treat(crop: Crop, halftone: Halftone, style: Style) -> Treatment:
    return _TREATMENTS[type(halftone)](crop, halftone, style)


def _planes(crop: Crop, halftone: Planes, style: Style) -> Treatment:
    models: dict[str, None] = {}
    steps = []
    for index, plane in enumerate(halftone.planes):
        channel = slice(index, index + 1)
        own = treat(
            dataclasses.replace(crop, pixels=np.ascontiguousarray(crop.pixels[..., channel])), plane, style
        )
        models |= dict.fromkeys(own.models)
        steps += [dataclasses.replace(step, channels=channel) for step in own.steps]
    return Treatment(tuple(models), steps)


def _stored(crop: Crop, _: Stored, style: Style) -> Treatment:
    """The named model, told nothing but the palette."""
    model, told = style.named, dither.conditioning(crop.pixels)
    assert model
    if model.card.restores == "palette":
        stored = convert(crop.pixels, np.uint8)
        told = palette.conditioning(stored, few_colours(stored))
    return Inference(model, crop.pixels, told, style.tone == "linear").treatment()


_TREATMENTS: dict[type, Callable[[Crop, Any, Style], Treatment]] = {
    Dither: dither.treat,
    Palette: palette.treat,
    Print: prints.treat,
    Planes: _planes,
    Enlarged: functools.partial(enlarged.treat, treat_dots=treat),
    Other: general.treat,
    Stored: _stored,
    Keep: lambda *_: Treatment((), []),
}
