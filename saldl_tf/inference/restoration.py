"""Chooses models for a picture, and restores it."""

import dataclasses
import os

import cv2
import numpy as np
from numpy.typing import DTypeLike

from saldl_tf.errors import InputError, look_up
from saldl_tf.files.samples import convert, is_neutral
from saldl_tf.inference import kinds
from saldl_tf.inference.analysis import Identification, Layer, analyse
from saldl_tf.inference.catalogue import AUTO, load_model
from saldl_tf.inference.hints import hints_for
from saldl_tf.inference.model import Model
from saldl_tf.inference.painting import Painter
from saldl_tf.inference.plain_form import few_colours
from saldl_tf.inference.recognition import Region
from saldl_tf.inference.regions import cell_means
from saldl_tf.inference.transparency import fill_hidden

_FIT_SAMPLE = 128


@dataclasses.dataclass(frozen=True)
class Settings:
    """Attributes:
    model: `auto`, or anything that `load_model` takes.
    fast: `auto` takes `fs-fast` in place of `fs-best`.
    tone: `linear` if the dithering was done in linear light, else `srgb`.
    check_fit: whether to look if a named model suits the picture.
    """

    model: str | os.PathLike[str] = AUTO
    fast: bool = False
    tone: str = "srgb"
    check_fit: bool = True

    def __post_init__(self) -> None:
        look_up({"srgb": 0, "linear": 1}, self.tone, "tone")
        if self.model != AUTO and "orientation" in load_model(self.model).outputs:
            raise InputError(f"{self.model}: recognises halftones, and does not restore them")


@dataclasses.dataclass(frozen=True)
class Restored:
    """Attributes:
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


def identify_pixels(pixels: np.ndarray, alpha: np.ndarray | None = None) -> Identification:
    return analyse(convert(_visible(pixels, alpha), np.uint8))[1]


def restore_pixels(
    pixels: np.ndarray, alpha: np.ndarray | None, settings: Settings, dtype: DTypeLike
) -> Restored:
    """Restores grey, RGB or CMYK `[H, W, C]` of any type into a new array of `dtype`."""
    pixels = _visible(pixels, alpha)
    named = None if settings.model == AUTO else load_model(settings.model)
    if named and len(named.card.inputs) == 1:
        out = np.empty(pixels.shape, dtype)
        Painter(named, linear=settings.tone == "linear").paint(pixels, out)
        return Restored(out, None, (named.card.name,), _misfit(named, pixels) if settings.check_fit else None)

    stored = convert(pixels, np.uint8)
    layers, found = analyse(stored)
    if named and (not layers or "gaps" in named.card.inputs):
        out = np.empty(pixels.shape, dtype)
        Painter(named, hints_for(named, stored, few_colours(stored)), settings.tone == "linear").paint(
            pixels, out
        )
        fits = bool(layers) and len(found.colours) > 2
        return Restored(out, found, (named.card.name,), None if fits else _warning(named, found))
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


def _visible(pixels: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    pixels = fill_hidden(pixels, alpha)
    return np.ascontiguousarray(pixels[..., :1]) if is_neutral(pixels) else pixels


def _choose(layer: Layer, region: Region, named: Model | None, settings: Settings) -> Model:
    if layer.is_palette:
        return load_model("palette")
    if region.is_floyd_steinberg and not named:
        return load_model("fs-fast" if settings.fast else "fs-best")
    return named or load_model("dither")


def _restore_region(layer: Layer, region: Region, model: Model, settings: Settings, out: np.ndarray) -> None:
    orientation, enlarged = region.orientation or "upright", layer.grid.scale != (1, 1)
    dots = layer.dots[region.window]
    target = np.empty((*dots.shape[:2], out.shape[2]), np.float32) if enlarged else out[region.window]
    dots = kinds.set_upright(dots, orientation)
    kind = region.kind if region.kind_confidence > 0.3 else None
    colours = None if layer.is_palette else layer.colours
    painter = Painter(
        model, hints_for(model, dots, layer.colours, kind, region.period), settings.tone == "linear", colours
    )
    painter.paint(dots, kinds.set_upright(target, orientation))
    if enlarged:
        layer.grid.paste(target, region.window, out)


def _misfit(model: Model, pixels: np.ndarray) -> str | None:
    """Looks at the most dotted part of a picture, to warn if a Floyd-Steinberg model is wrong for it."""
    if model.card.name == "gaussian":
        return None
    # Every eighth row is enough to see where the dots change most.
    rows = convert(np.ascontiguousarray(pixels[::8, :, 0]), np.uint8)
    changes = cv2.blur(cell_means(cv2.absdiff(rows, np.roll(rows, 1, 1))), (_FIT_SAMPLE // 16, 1))
    y, x = np.unravel_index(changes.argmax(), changes.shape)
    top, left = (
        max(0, min(int(at), length - _FIT_SAMPLE))
        for at, length in zip((128 * y, 16 * x - 64), pixels.shape, strict=False)
    )
    if _suits(analyse(convert(pixels[top:, left:][:_FIT_SAMPLE, :_FIT_SAMPLE], np.uint8))[1]):
        return None
    found = analyse(convert(pixels, np.uint8))[1]
    return None if _suits(found) else _warning(model, found)


def _suits(found: Identification) -> bool:
    plain = (
        found.scale == (1, 1) and not found.lossy and all(set(colour) <= {0, 255} for colour in found.colours)
    )
    return plain and (found.method, found.orientation) == ("floyd-steinberg", "upright")


def _warning(model: Model, found: Identification) -> str:
    return f"{model.card.name} does not fit this picture ({found}); auto would do better"
