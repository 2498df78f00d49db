"""Restores a dither of two colours, and makes the conditioning of `dither`, in training too."""

import dataclasses

import cv2
import numpy as np

from saldl_tf.detection import kinds
from saldl_tf.detection.halftones import Dither
from saldl_tf.detection.kinds import KINDS
from saldl_tf.detection.measuring.matrices import estimate_matrix
from saldl_tf.restoring.treatments.tiled import Conditioning, Crop, Inference, Style, Treatment
from saldl_tf.restoring.treatments.two_tone import plain_dots, sparing_others
from saldl_tf.runtime.catalogue import AUTO
from saldl_tf.runtime.model import Model, Planes
from saldl_tf.runtime.tiling import Window, grown, relative

NO_THRESHOLD = 128
_DEMODULATION_SIGMAS = (6, 3, 2)
DEMODULATION_HALO = 3 * sum(_DEMODULATION_SIGMAS)
_LARGEST_IN_8_BITS = 8  # The rounding costs coarser clustered dots up to 0.3 dB.
_SOFTNESS = 0.03


def treat(crop: Crop, halftone: Dither, style: Style) -> Treatment:
    """Turns the dots upright, since error diffusion has a direction."""
    (dots, colours, grid), orientation = plain_dots(crop, halftone), halftone.orientation or "upright"
    usual = "general" if halftone.tint and not halftone.period else "dither"
    if halftone.method == "floyd-steinberg":
        usual = "fs-fast" if style.fast else "fs-best"
    dots, own = kinds.set_upright(dots, orientation), crop.mask() if halftone.period else None
    if own is not None:
        own = kinds.set_upright(grid.shrink(own), orientation)
    told = conditioning(dots, halftone.method or halftone.likeliest, halftone.period, own)
    if coarse := halftone.method != "bayer" and (halftone.period or 0) > _LARGEST_IN_8_BITS:
        style = dataclasses.replace(style, floats=True)
    model = style.model_for("dither", usual)
    if model.card.restores == "dither" and not (style.fast or coarse or halftone.method == "bayer"):
        model = _with_the_negative(model)
    if halftone.tint and halftone.period and style.model == AUTO and not style.fast:
        model = _with_general(model, style.model_for("any", "general"))
    inference = Inference(model, dots, told, style.tone == "linear", colours)
    return sparing_others(inference.treatment(crop.pixels.shape, grid, orientation), crop, halftone)


def _with_the_negative(model: Model) -> Model:
    """A second look, at the dots with black and white swapped, gains up to 0.1 dB, but little on Bayer's."""

    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        swapped = {name: plane if name == "kind" else 1 - plane for name, plane in planes.items()}
        return [(model.run(planes, outputs)[0] + 1 - model.run(swapped, outputs)[0]) / 2]

    return dataclasses.replace(model, run=run)


def _with_general(model: Model, general: Model) -> Model:
    """One knows the matrix, and the other knows type. Their mean gained 0.2 to 0.6 dB on text over tints."""

    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        [blind] = general.run({"halftone": planes["halftone"].repeat(3, 2)}, outputs)
        return [(model.run(planes, outputs)[0].clip(0, 1) + blind.mean(2, keepdims=True).clip(0, 1)) / 2]

    name, halo = f"{model.card.name} and {general.card.name}", max(model.card.halo, general.card.halo)
    return dataclasses.replace(model, card=dataclasses.replace(model.card, name=name, halo=halo), run=run)


def conditioning(
    dots: np.ndarray, kind: str | None = None, period: int | None = None, own: np.ndarray | None = None
) -> Conditioning:
    """For `[H, W, 1]` uint8 dots, of which the `[H, W]` bool `own` have the matrix."""
    count = dots[..., 0].size if own is None else np.count_nonzero(own)
    if period and (
        count < period**2 * (25 if kind == "clustered-dot" else 80) or min(dots.shape[:2]) < period
    ):
        period = None  # From so few repeats, the estimate is mostly the picture's own ghost.
    matrix = estimate_matrix(dots[..., 0], period, own) if period else np.full((1, 1), NO_THRESHOLD, np.uint8)

    def thresholds(window: Window) -> np.ndarray:
        rows, columns = (np.r_[span] % len(matrix) for span in window)
        return matrix[rows].take(columns, 1)

    def demodulated(window: Window) -> np.ndarray:
        wide = grown(window, DEMODULATION_HALO, dots.shape)
        return demodulate(np.ascontiguousarray(dots[wide][..., 0]), thresholds(wide))[relative(window, wide)]

    return {
        "thresholds": lambda window, _: thresholds(window)[..., None],
        "demodulated": lambda window, halftone: demodulated(window)[..., None] if period else halftone,
        "kind": lambda *_: kind_conditioning(kind),
    }


def demodulate(dots: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Takes the screen out of an ordered dither: a smooth estimate, plus the dots that it fails to predict.

    What is left looks alike for every matrix, so one small network serves them all.

    Args:
        dots: `[H, W]` uint8.
        thresholds: `[H, W]` uint8.

    Returns:
        `[H, W]` float32, near 0..1. It is exact `DEMODULATION_HALO` pixels from the edge.
    """
    result = white = dots / np.float32(255)
    for sigma in _DEMODULATION_SIGMAS:
        smooth = cv2.GaussianBlur(result, (6 * sigma + 1,) * 2, sigma)
        predicted = 1 / (1 + cv2.exp((thresholds / np.float32(255) - smooth) / _SOFTNESS))
        result = smooth + white - predicted
    return result


def kind_conditioning(kind: str | None) -> np.ndarray:
    """`[1, 1, kinds]` uint8: 255 for the kind, or all zeros if it is unknown."""
    return np.array([[[255 * (name == kind) for name in KINDS]]], np.uint8)
