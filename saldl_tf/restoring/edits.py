"""Changes a plan as the user's settings say, and measures what the user left out of it."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from saldl_tf.detection.halftones import (
    Auto,
    Dither,
    Dots,
    Enlarged,
    Halftone,
    Keep,
    Other,
    Palette,
    Planes,
    Print,
    Stored,
)
from saldl_tf.detection.measuring import measure, plain_form
from saldl_tf.detection.measuring.blur import best_blur
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.screens import Screen, find_screens
from saldl_tf.detection.outlines import Shape
from saldl_tf.detection.regions import Region, measure_shape
from saldl_tf.errors import InputError
from saldl_tf.halftoning.ruling import screen_period
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.trial import tried
from saldl_tf.runtime.card import Card
from saldl_tf.runtime.tiling import Workers


def all_over(plan: Plan, halftone: Halftone) -> Plan:
    """With one region, which is the whole page."""
    outline = Shape.of_window((slice(0, plan.height), slice(0, plan.width))).outline
    return dataclasses.replace(plan, regions=(Region(outline, halftone),))


def with_ruling(plan: Plan, lpi: float) -> Plan:
    """Every region as a print of that ruling."""
    return _each(plan, lambda halftone: _as_print(halftone, lpi))


def with_model(plan: Plan, card: Card) -> Plan:
    """Every region as a kind that the model restores. `dither` leaves palettes to `palette`."""

    def suited(halftone: Halftone) -> Halftone:
        if card.restores == "print":
            return _as_print(halftone, None)
        if card.restores == "any":
            return halftone if isinstance(halftone, Other) else Other()
        if card.restores == "dither" and isinstance(halftone, Planes):
            return _each_plane(halftone, suited)
        if card.restores == "dither" and isinstance(halftone, Print) and halftone.colours:
            return Dither(**_form(halftone), family="ordered", likeliest="clustered-dot")
        usual = {"dither": (Dither, Palette), "palette": (Palette,)}.get(str(card.restores), ())
        return halftone if isinstance(getattr(halftone, "dots", halftone), usual) else Stored()

    return _each(plan, suited)


def for_frame(plan: Plan, pixels: np.ndarray) -> Plan:
    """An animation's plan for one of its frames, which may have colours of its own."""

    channels = pixels.shape[2]

    def recoloured(region: Region) -> Region:
        halftone = region.halftone
        if isinstance(halftone, Planes) and len(halftone.planes) != channels:
            halftone = halftone.main
        if isinstance(halftone, Enlarged) and (  # A frame's own palette cannot be read off its pixels.
            isinstance(halftone.dots, Palette) or any(len(colour) != channels for colour in halftone.colours)
        ):
            halftone = replace(halftone, dots=Other(halftone.family))  # type: ignore[arg-type]
        if not isinstance(halftone, Dither | Palette | Print) or not halftone.colours:
            return dataclasses.replace(region, halftone=halftone)
        colours = np.array(halftone.colours, np.uint8)
        if colours.shape[1] != channels:
            colours = colours.mean(1, keepdims=True).astype(np.uint8).repeat(channels, 1)
        own = plain_form.few_colours(Sample.of(pixels, region.shape).pixels)
        if own is not None and (isinstance(halftone, Palette) or len(own) == 2):
            colours = own if isinstance(halftone, Palette) else plain_form.dark_first(own)
        return dataclasses.replace(region, halftone=replace(halftone, colours=measure.as_tuples(colours)))

    return dataclasses.replace(plan, regions=tuple(map(recoloured, plan.regions)))


def completed(plan: Plan, pixels: np.ndarray, workers: Workers) -> Plan:
    """With all that rendering needs, measured on `[H, W, C]` uint8."""

    regions = [
        dataclasses.replace(region, halftone=measure_shape(pixels, region.shape, workers))
        if isinstance(region.halftone, Auto)
        else region
        for region in plan.regions
    ]

    def complete(region: Region) -> Region:
        halftone = region.halftone
        sample = functools.cache(lambda: Sample.of(pixels, region.shape))
        return dataclasses.replace(region, halftone=_completed(halftone, sample, pixels.shape[2], plan.dpi))

    return dataclasses.replace(plan, regions=tuple(workers.map(complete, regions)))


def _completed(
    halftone: Halftone, sample: Callable[[], Sample], channels: int, dpi: float | None
) -> Halftone:
    if isinstance(halftone, Planes):
        if len(halftone.planes) != channels:
            raise InputError(
                f"the plan has {len(halftone.planes)} planes for a picture of {channels} channels"
            )
        planes = (
            _completed(plane, lambda c=c: sample().channel(c), 1, dpi)  # type: ignore[misc]
            for c, plane in enumerate(halftone.planes)
        )
        return replace(halftone, planes=tuple(planes))
    colours, enlarged = getattr(halftone, "colours", ()), isinstance(halftone, Enlarged)
    if any(len(colour) != channels for colour in colours) or (
        len(colours) not in ((2,) if enlarged else (0, 2))
        and not isinstance(getattr(halftone, "dots", halftone), Palette | Other)
    ):
        raise InputError(
            f"the plan's {halftone.family} needs colours of {channels} channels: two, or a palette"
        )
    if isinstance(halftone, Dither) and not colours:
        if (main := plain_form.main_colours(sample().pixels)) is None:
            return Keep()
        measured = replace(measure.dither(sample(), main), lossy=True)
        given = {
            name: value for name in ("method", "orientation", "period") if (value := getattr(halftone, name))
        }
        return replace(measured, **given)
    if isinstance(halftone, Palette) and not colours:
        return measure.palette(sample(), plain_form.few_colours(sample().pixels))
    if isinstance(halftone, Other) and not halftone.blur:
        return replace(halftone, blur=best_blur(sample()))
    if isinstance(halftone, Print):
        screens = halftone.screens
        if not screens:
            own, scale = (
                (measure.plain(sample(), np.array(colours, np.uint8))[0] if colours else sample()),
                halftone.scale,
            )
            screens = tuple(screen.scaled(math.sqrt(math.prod(scale))) for screen in find_screens(own))
        if halftone.lpi is not None:
            screens = _of_the_ruling(screens, halftone.lpi, dpi)
        if [screen.period for screen in screens] != [screen.period for screen in halftone.screens]:
            halftone = replace(halftone, moire=None)
        halftone = replace(halftone, screens=tuple(screen.at(dpi) for screen in screens))
        return tried(halftone, sample()) if halftone.moire is None and not colours else halftone
    return halftone


def _of_the_ruling(screens: tuple[Screen, ...], lpi: float, dpi: float | None) -> tuple[Screen, ...]:
    """The user can give a ruling, but no angles. Those come from any measured screens that agree with it."""
    if dpi is None:
        raise InputError("its resolution is unknown, so lpi says nothing; give dpi too")
    period = round(screen_period(lpi, dpi), 3)
    return tuple(screen for screen in screens if screen.has_the_ruling(period)) or (Screen(period),)


def _as_print(halftone: Halftone, lpi: float | None) -> Halftone:
    if isinstance(halftone, Planes):
        return _each_plane(halftone, lambda plane: _as_print(plane, lpi))
    if isinstance(halftone, Print):
        return replace(halftone, lpi=lpi or halftone.lpi)
    return Print(**_form(halftone) if isinstance(halftone, Dither) else {}, lpi=lpi)


def _form(halftone: Dither | Print) -> dict[str, Any]:
    return {name: getattr(halftone, name) for name in Dots.__struct_fields__}


def _each(plan: Plan, change: Callable[[Halftone], Halftone]) -> Plan:
    regions = (
        r if isinstance(r.halftone, Keep) else dataclasses.replace(r, halftone=change(r.halftone))
        for r in plan.regions
    )
    return dataclasses.replace(plan, regions=tuple(regions))


def _each_plane(halftone: Planes, change: Callable[[Halftone], Halftone]) -> Planes:
    return replace(halftone, planes=tuple(p if isinstance(p, Keep) else change(p) for p in halftone.planes))
