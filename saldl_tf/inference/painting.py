"""Runs a model on dots and writes the tones into a picture, in its colours and at its size."""

import dataclasses
from collections.abc import Callable, Mapping

import cv2
import numpy as np

from saldl_tf.files.samples import convert
from saldl_tf.halftoning.tone import to_linear, to_srgb
from saldl_tf.runtime.model import Model
from saldl_tf.runtime.tiling import Tile, Window, for_each_tile

Hints = Mapping[str, Callable[[Window, np.ndarray], np.ndarray]]
"""A model's further inputs: for each, what gives its `[h, w, C]` values from a window and its dots."""


@dataclasses.dataclass(frozen=True)
class Painter:
    """A model, and how to read its result.

    Attributes:
        linear: whether the dots were mixed in linear light.
        colours: `[2, C]` uint8 to put in place of black and white.
    """

    model: Model
    hints: Hints = dataclasses.field(default_factory=dict)
    linear: bool = False
    colours: np.ndarray | None = None

    def paint(self, dots: np.ndarray, out: np.ndarray) -> None:
        """Restores `[H, W, C]` into `out`, of the same height and width. Both may be of any type."""

        def work(tile: Tile) -> None:
            out[tile.write] = convert(self._tones(dots, tile), out.dtype)

        for_each_tile(dots.shape[0], dots.shape[1], self.model, work)

    def _tones(self, dots: np.ndarray, tile: Tile) -> np.ndarray:
        values = self._light(convert(dots[tile.read], np.float32))

        def run(halftone: np.ndarray) -> np.ndarray:
            if self.model.pure_reach and halftone.min() == halftone.max() in (
                0,
                1,
            ):  # Blank paper is most of a page.
                return halftone[tile.keep()]
            planes = {
                name: convert(hint(tile.read, halftone), np.float32) for name, hint in self.hints.items()
            }
            [tones] = self.model.run(planes | {"halftone": halftone}, ("output",))
            if self.linear:
                tones = _with_deep_shadows(tones.clip(0, 1), halftone)
            if reach := self.model.pure_reach:
                white = cv2.boxFilter(
                    np.ascontiguousarray(halftone), -1, (2 * reach + 1,) * 2, normalize=False
                )
                np.copyto(tones, halftone, where=((white == 0) | (white == (2 * reach + 1) ** 2))[..., None])
            return tones[tile.keep()]

        channels, joint = values.shape[2], self.model.card.inputs["halftone"]
        if channels == joint:
            tones = run(values)
        else:  # One plane at a time; a colour model sees each as grey.
            planes = [run(plane.repeat(joint, 2)) for plane in np.split(values, channels, 2)]
            tones = np.concatenate([plane.mean(2, keepdims=True) for plane in planes], 2)
        tones = tones.clip(0, 1)
        if self.colours is not None and self.colours.tolist() != [[0], [255]]:
            dark, light = self._light(convert(self.colours, np.float32))
            tones = dark + tones * (light - dark)
        return to_srgb(tones) if self.linear else tones

    def _light(self, stored: np.ndarray) -> np.ndarray:
        return to_linear(stored) if self.linear else stored


def _with_deep_shadows(tones: np.ndarray, dots: np.ndarray) -> np.ndarray:
    """Takes out the light that a network added to the shadows.

    Where dots are rare it guesses a dark grey, as suits stored values. As light, that is far too pale.
    """
    made, seen = (cv2.GaussianBlur(p, (0, 0), 2.5).reshape(tones.shape) for p in (tones, dots))
    added = cv2.GaussianBlur(made - seen, (0, 0), 2.5).reshape(tones.shape).clip(0)
    return tones - added * (1.3 - made / 0.15).clip(0, 1)
