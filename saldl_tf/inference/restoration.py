"""Chooses models for a picture, and restores it."""

import dataclasses
import os

import numpy as np
from numpy.typing import DTypeLike

from saldl_tf.errors import InputError, look_up
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert, is_neutral
from saldl_tf.halftoning.ruling import screen_period
from saldl_tf.inference import kinds
from saldl_tf.inference.analysis import Identification, analyse
from saldl_tf.inference.descreening import descreener, descreening_model
from saldl_tf.inference.fit import floyd_steinberg_misfit, misfit_warning
from saldl_tf.inference.hints import hints_for
from saldl_tf.inference.layers import Layer
from saldl_tf.inference.painting import Hints, Painter
from saldl_tf.inference.plain_form import few_colours
from saldl_tf.inference.recognition import Region
from saldl_tf.inference.screens import Screen, find_screens
from saldl_tf.inference.transparency import fill_hidden
from saldl_tf.runtime.catalogue import AUTO, load_model
from saldl_tf.runtime.model import Model


@dataclasses.dataclass(frozen=True)
class Settings:
    """The choices that a user has.

    Attributes:
        model: `auto`, or anything that `load_model` takes.
        fast: `auto` takes `fs-fast` in place of `fs-best`, and `print` works at a lower resolution.
        tone: `linear` if the dithering was done in linear light, else `srgb`.
        lpi: the ruling of a scanned print, in place of the measured one.
        dpi: the resolution, in place of the one that the file gives.
        check_fit: whether to look if a named model suits the picture.
    """

    model: str | os.PathLike[str] = AUTO
    fast: bool = False
    tone: str = "srgb"
    lpi: float | None = None
    dpi: float | None = None
    check_fit: bool = True

    def __post_init__(self) -> None:
        look_up({"srgb": 0, "linear": 1}, self.tone, "tone")
        if self.model != AUTO and "orientation" in load_model(self.model).outputs:
            raise InputError(f"{self.model}: recognises halftones, and does not restore them")
        if self.lpi is not None and self.model != AUTO and not _descreens(load_model(self.model), ()):
            raise InputError(f"lpi goes with auto or print; got {self.model}")


@dataclasses.dataclass(frozen=True)
class Restored:
    """A result, and how it came about.

    Attributes:
        pixels: `[H, W, C]`; one channel for grey stored as RGB. None if there is nothing to restore.
        found: what the picture was taken for, where that was looked into.
        models: the names of those that ran.
        warning: says why a named model does not suit the picture.
    """

    pixels: np.ndarray | None
    found: Identification | None = None
    models: tuple[str, ...] = ()
    warning: str | None = None

    def __str__(self) -> str:
        done = f"restored with {' and '.join(self.models)}" if self.models else "unchanged"
        return f"{self.found}; {done}" if self.found else done


def identify_page(page: Page, dpi: float | None = None) -> Identification:
    return analyse(convert(_visible(page), np.uint8), page.metadata.resolution(dpi))[1]


def restore_page(page: Page, settings: Settings, dtype: DTypeLike) -> Restored:
    """Restores a page's pixels, which may be of any type, into a new array of `dtype`."""
    pixels, dpi = _visible(page), page.metadata.resolution(settings.dpi)
    named = None if settings.model == AUTO else load_model(settings.model)

    def as_it_is(model: Model, hints: Hints) -> np.ndarray:
        out = np.empty(pixels.shape, dtype)
        Painter(model, hints, settings.tone == "linear").paint(pixels, out)
        return out

    if named and len(named.card.inputs) == 1:
        checked = settings.check_fit and named.card.name != "gaussian"
        warning = floyd_steinberg_misfit(named, pixels) if checked else None
        return Restored(as_it_is(named, {}), None, (named.card.name,), warning)

    stored = convert(pixels, np.uint8)
    layers, found = analyse(stored, dpi, _given_period(settings.lpi, dpi))
    scanned = bool(layers) and layers[0].is_scan
    if _descreens(named, found.screens) and (scanned or not found.screens):
        if not named or (scanned and settings.model == "print"):
            named = load_model(descreening_model(_period(found.screens), settings.fast))
        model = _descreener(named, stored, found.screens, settings)
        warning = None if scanned else misfit_warning(model, found)
        hints = hints_for(model, stored, None, frequencies=_frequencies(stored, found.screens))
        return Restored(as_it_is(model, hints), found, (model.card.name,), warning)
    if named and (not layers or scanned or "gaps" in named.card.inputs):
        warning = None if len(found.colours) > 2 else misfit_warning(named, found)
        out = as_it_is(named, hints_for(named, stored, few_colours(stored)))
        return Restored(out, found, (named.card.name,), warning)
    if not layers:
        return Restored(None, found)

    out = convert(pixels, dtype)
    out, used = out.copy() if out is pixels else out, {}
    for layer in layers:
        for region in layer.regions:
            model = _choose(layer, region, named, settings)
            _restore_region(layer, region, model, settings, out[..., layer.channels])
            used[model.card.name] = True
        if layer.foreign is not None:
            out[layer.foreign] = convert(pixels[layer.foreign], dtype)
    return Restored(out, found, tuple(used))


def _given_period(lpi: float | None, dpi: float | None) -> float | None:
    if lpi is None:
        return None
    if dpi is None:
        raise InputError("its resolution is unknown, so lpi says nothing; give dpi too")
    return screen_period(lpi, dpi)


def _visible(page: Page) -> np.ndarray:
    pixels = fill_hidden(page.pixels, page.alpha)
    return np.ascontiguousarray(pixels[..., :1]) if is_neutral(pixels) else pixels


def _choose(layer: Layer, region: Region, named: Model | None, settings: Settings) -> Model:
    if layer.is_palette:
        return load_model("palette")
    if _descreens(named, region.screens):
        return _descreener(named or load_model("print"), layer.dots[region.window], region.screens, settings)
    if region.is_floyd_steinberg and not named:
        return load_model("fs-fast" if settings.fast else "fs-best")
    return named or load_model("dither")


def _descreens(named: Model | None, screens: tuple[Screen, ...]) -> bool:
    return "noise" in named.card.inputs if named else bool(screens)


def _period(screens: tuple[Screen, ...]) -> float:
    """The longest, since the network leaves what is too coarse for it."""
    return max((screen.period for screen in screens), default=1)


def _descreener(model: Model, pixels: np.ndarray, screens: tuple[Screen, ...], settings: Settings) -> Model:
    faint = max((screen.amplitude or 255 for screen in screens), default=255) < 1.5
    return descreener(model, pixels, _period(screens), fast=settings.fast, faint=faint)


def _frequencies(pixels: np.ndarray, screens: tuple[Screen, ...]) -> list[complex]:
    """The user can give a ruling, but no angles. Those come from any measured screens that agree with it."""
    if screens and screens[0].angle is None:
        measured = find_screens(pixels, lambda *_: True)
        screens = tuple(screen for screen in measured if screen.has_the_ruling(screens[0].period))
    return [screen.frequency for screen in screens]


def _restore_region(layer: Layer, region: Region, model: Model, settings: Settings, out: np.ndarray) -> None:
    orientation, enlarged = region.orientation or "upright", layer.grid.scale != (1, 1)
    dots = layer.dots[region.window]
    target = np.empty((*dots.shape[:2], out.shape[2]), np.float32) if enlarged else out[region.window]
    dots = kinds.set_upright(dots, orientation)
    kind = region.kind if region.kind_confidence > 0.3 else None
    colours = None if layer.is_palette else layer.colours
    hints = hints_for(model, dots, layer.colours, kind, region.period, _frequencies(dots, region.screens))
    Painter(model, hints, settings.tone == "linear", colours).paint(
        dots, kinds.set_upright(target, orientation)
    )
    if enlarged:
        layer.grid.paste(target, region.window, out)
