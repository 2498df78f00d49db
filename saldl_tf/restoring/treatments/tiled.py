"""What the treatments share: tiled inference, on a picture that may be turned or enlarged."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping

import cv2
import numpy as np

from saldl_tf.detection import kinds
from saldl_tf.detection.measuring.plain_form import Grid
from saldl_tf.errors import InputError, look_up
from saldl_tf.files.samples import convert
from saldl_tf.halftoning.tone import to_linear, to_srgb
from saldl_tf.runtime.catalogue import AUTO, load_model
from saldl_tf.runtime.model import Model
from saldl_tf.runtime.tiling import Tile, Window, grown, overlap, relative, tiles, whole

Conditioning = Mapping[str, Callable[[Window, np.ndarray], np.ndarray]]
"""A model's further inputs: for each, what gives its `[h, w, C]` values from a window and its dots."""

_CUBIC_REACH = 2


@dataclasses.dataclass(frozen=True)
class Style:
    """The user's choices that hold for every region.

    Attributes:
        model: `auto`, or anything that `load_model` takes.
        fast: `auto` takes `fs-fast` in place of `fs-best`, and `print` works at a lower resolution.
        tone: `linear` if the dithering was done in linear light, else `srgb`.
        smooth: from 0, which removes only a print's screen, to 1, which takes the grain of its paper too.
        floats: no network computes in 8-bit integers, as suits a result of more than 8 bits.
    """

    model: str | os.PathLike[str] = AUTO
    fast: bool = False
    tone: str = "srgb"
    smooth: float = dataclasses.field(default=0.0, kw_only=True)
    floats: bool = dataclasses.field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        look_up({"srgb": 0, "linear": 1}, self.tone, "tone")
        if not 0 <= self.smooth <= 1:
            raise InputError(f"expected smooth from 0 to 1, got {self.smooth}")

    @property
    def named(self) -> Model | None:
        return None if self.model == AUTO else self.load(self.model)

    def model_for(self, restores: str, usual: str) -> Model:
        """The named model if it restores that kind of halftone, and otherwise the usual one."""
        named = self.named
        return self.load(self.model if named and named.card.restores == restores else usual)

    def load(self, name: str | os.PathLike[str]) -> Model:
        model = load_model(name)
        return model.in_floats() if self.floats and model.in_floats else model


@dataclasses.dataclass(frozen=True)
class Crop:
    """The box around a region.

    Attributes:
        pixels: `[h, w, C]` of any type.
        corner: the row and column of the page at which it begins.
        mask: gives the `[h, w]` bool pixels that are the region's own, or None if all are.
    """

    pixels: np.ndarray
    corner: tuple[int, int] = (0, 0)
    mask: Callable[[], np.ndarray | None] = lambda: None


@dataclasses.dataclass(frozen=True)
class Step:
    """One tile's work: `tones` gives `[h, w, C]` float32 in 0..1 for a window of the crop."""

    window: Window
    tones: Callable[[], np.ndarray]
    channels: slice = dataclasses.field(default_factory=lambda: slice(None))


@dataclasses.dataclass(frozen=True)
class Treatment:
    """How a region is restored. Its steps depend on the crop alone, and not on what part is asked for."""

    models: tuple[str, ...]
    steps: list[Step]

    def whole(self, shape: tuple[int, ...]) -> np.ndarray:
        """The tones of all of a small crop, on the calling thread."""
        tones = np.empty(shape, np.float32)
        for step in self.steps:
            tones[step.window][..., step.channels] = step.tones()
        return tones


@dataclasses.dataclass(frozen=True)
class Inference:
    """A model on `[H, W, C]` dots of any type, and how to read its result.

    Attributes:
        linear: whether the dots were mixed in linear light.
        colours: `[2, C]` uint8 to put in place of black and white.
    """

    model: Model
    dots: np.ndarray
    conditioning: Conditioning = dataclasses.field(default_factory=dict)
    linear: bool = False
    colours: np.ndarray | None = None

    def treatment(
        self, shape: tuple[int, ...] = (), grid: Grid | None = None, orientation: str = "upright"
    ) -> Treatment:
        """For a crop of that `shape`, which is the dots in an `orientation`, enlarged on a `grid`."""
        enlarged = grid is not None and grid.scale != (1, 1)
        size, steps = self.dots.shape[:2], []

        def oriented(tile: Tile) -> np.ndarray:
            return kinds.orient(self.tones(tile), orientation)

        card = dataclasses.replace(
            self.model.card, halo=self.model.card.halo + 2 * self.model.card.multiple * enlarged
        )
        for tile in tiles(size[0], size[1], dataclasses.replace(self.model, card=card)):
            window = kinds.orient_window(tile.write, size, orientation)
            if grid is None or not enlarged:
                steps.append(Step(window, functools.partial(oriented, tile)))
                continue
            wider = Tile(tile.read, grown(tile.write, _CUBIC_REACH, size))
            seen = grid.enlarge(kinds.orient_window(wider.write, size, orientation))
            if own := overlap(grid.enlarge(window), whole(shape)):
                steps.append(
                    Step(own, functools.partial(self._enlarged, oriented, wider, grid, relative(own, seen)))
                )
        return Treatment((self.model.card.name,), steps)

    def tones(self, tile: Tile) -> np.ndarray:
        values = self._light(convert(self.dots[tile.read], np.float32))
        channels, joint = values.shape[2], self.model.card.inputs["halftone"]
        if channels == joint:
            tones = self._run(values, tile)
        else:  # One plane at a time; a colour model sees each as grey.
            planes = [self._run(plane.repeat(joint, 2), tile) for plane in np.split(values, channels, 2)]
            tones = np.concatenate([plane.mean(2, keepdims=True) for plane in planes], 2)
        tones = tones.clip(0, 1)
        if self.colours is not None and self.colours.tolist() != [[0], [255]]:
            dark, light = self._light(convert(self.colours, np.float32))
            tones = dark + tones * (light - dark)
        return to_srgb(tones) if self.linear else tones

    def _run(self, halftone: np.ndarray, tile: Tile) -> np.ndarray:
        reach = self.model.card.pure_reach
        if reach and halftone.min() == halftone.max() in (0, 1):
            return halftone[tile.keep()]
        planes = {
            name: convert(look_up(self.conditioning, name, "model input")(tile.read, halftone), np.float32)
            for name in self.model.card.inputs
            if name != "halftone"
        }
        [tones] = self.model.run(planes | {"halftone": halftone}, ("output",))
        if self.linear:
            tones = _with_deep_shadows(tones.clip(0, 1), halftone)
        if reach:
            white = cv2.boxFilter(np.ascontiguousarray(halftone), -1, (2 * reach + 1,) * 2, normalize=False)
            np.copyto(tones, halftone, where=((white == 0) | (white == (2 * reach + 1) ** 2))[..., None])
        return tones[tile.keep()]

    def _enlarged(
        self, tones: Callable[[Tile], np.ndarray], tile: Tile, grid: Grid, keep: Window
    ) -> np.ndarray:
        large = cv2.resize(
            tones(tile), None, fx=grid.scale[1], fy=grid.scale[0], interpolation=cv2.INTER_CUBIC
        )
        ends = convert(np.array([[0], [255]], np.uint8) if self.colours is None else self.colours, np.float32)
        return np.atleast_3d(large)[keep].clip(ends.min(0), ends.max(0))

    def _light(self, stored: np.ndarray) -> np.ndarray:
        return to_linear(stored) if self.linear else stored


def _with_deep_shadows(tones: np.ndarray, dots: np.ndarray) -> np.ndarray:
    """Takes out the light that a network added to the shadows.

    Where dots are rare it guesses a dark grey, as suits stored values. As light, that is far too pale.
    """
    made, seen = (cv2.GaussianBlur(p, (0, 0), 2.5).reshape(tones.shape) for p in (tones, dots))
    added = cv2.GaussianBlur(made - seen, (0, 0), 2.5).reshape(tones.shape).clip(0)
    return tones - added * (1.3 - made / 0.15).clip(0, 1)
