"""Restores a scan of a print, with a model that is fitted to its period and noise."""

import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np

from saldl_tf.detection.halftones import Print
from saldl_tf.detection.measuring.spectrum import brightness
from saldl_tf.files.samples import convert
from saldl_tf.restoring.treatments.dot_pattern import INKS, DotPattern
from saldl_tf.restoring.treatments.finishing import finished
from saldl_tf.restoring.treatments.shrinking import shrinking, shrunk
from saldl_tf.restoring.treatments.tiled import Conditioning, Crop, Inference, Style, Treatment
from saldl_tf.restoring.treatments.two_tone import plain_dots, sparing_others
from saldl_tf.runtime.model import Model, Planes

LONGEST_PERIOD, LONGEST_FAST_PERIOD = 8.5, 3.9
_NOISE_SIDE, _NOISE_BAND = 32, (0.05, 0.3)
_LONGEST_FINE_PERIOD = 2.4


def treat(crop: Crop, halftone: Print, style: Style) -> Treatment:
    pixels, colours, grid = crop.pixels, None, None
    if halftone.colours:
        pixels, colours, grid = plain_dots(crop, halftone)
    scale, stored = grid.mean_scale if grid else 1, convert(pixels, np.uint8)
    longest = period(halftone) / scale
    fine = (
        bool(halftone.screens) and not grid and longest / _factor(longest, style.fast) < _LONGEST_FINE_PERIOD
    )
    usual = "print-fine" if fine else "print"
    network = style.load(usual) if style.model == "print" else style.model_for("print", usual)
    model = descreener(network, stored, longest, fast=style.fast)
    if not halftone.colours:
        model = finished(model, longest, 1 - style.smooth, halftone.moire or ())
    told = conditioning(stored, [scale * s.frequency for s in halftone.screens if s.angle is not None])
    treatment = Inference(model, pixels, told, style.tone == "linear", colours).treatment(
        crop.pixels.shape, grid
    )
    return sparing_others(treatment, crop, halftone) if grid else treatment


def period(halftone: Print) -> float:
    """The longest, since the network leaves what is too coarse for it."""
    return max((screen.period for screen in halftone.screens), default=1)


def conditioning(pixels: np.ndarray, frequencies: Sequence[complex]) -> Conditioning:
    pattern = DotPattern(pixels, frequencies)
    return {"pattern": lambda window, _: pattern(window)}


def _factor(period: float, fast: bool) -> int:
    """How much a scan is shrunk."""
    return max(math.ceil(period / LONGEST_PERIOD), fast * min(4, math.ceil(period / LONGEST_FAST_PERIOD)))


def descreener(model: Model, pixels: np.ndarray, period: float, *, fast: bool = False) -> Model:
    """The model for one `[H, W, C]` uint8 scan: told about it, and run on a copy that is small enough.

    It takes the planes `halftone` and `pattern`, at the scan's size.
    """
    factor = _factor(period, fast)
    told = {"screened": 1.0, "noise": noise_level(pixels, factor) / 255}

    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        scan = planes["halftone"]
        levels = {name: np.full_like(scan[..., :1], value) for name, value in told.items()}
        [tones] = model.run({**planes, **levels}, outputs)
        np.copyto(tones, scan, where=_is_blank(scan))
        return [tones]

    card = dataclasses.replace(model.card, inputs={"halftone": 3, "pattern": INKS})
    return shrinking(Model(card, run, tile=model.tile), factor, twice=factor > 1 and not fast)


def noise_level(pixels: np.ndarray, factor: int = 1) -> int:
    """The noise between the screens' peaks in the calmest mid-tones, from 0 to 255 on a log scale.

    Close up, sand looks like the grain of rough paper. Only a smooth area elsewhere shows that it is not.

    Args:
        pixels: `[H, W, C]` uint8, which is measured as if it were shrunk by `factor`.
    """
    return int(np.clip(64 + 26 * np.log2(_calmest(pixels, factor) + 0.1), 0, 255))


def _calmest(pixels: np.ndarray, factor: int) -> float:
    """The floor of the spectrum in the calmest squares. White noise gives 0.6 of its sigma."""
    side = _NOISE_SIDE * factor
    tops, lefts = (np.linspace(0, n - side, min(n // side, 24)).astype(int) for n in pixels.shape[:2])
    if not len(tops) * len(lefts):
        return 5
    column = np.vstack([pixels[top : top + side, left : left + side] for top in tops for left in lefts])
    squares = shrunk(brightness(column), factor).reshape(-1, _NOISE_SIDE, _NOISE_SIDE)
    tones, taper = squares.mean((1, 2)), np.outer(*[np.hanning(_NOISE_SIDE)] * 2)
    middling = (tones > 40) & (tones < min(225, 0.88 * np.percentile(squares[:, ::4, ::4], 98)))
    waves = np.abs(np.fft.rfft2((squares - tones[:, None, None]) * (taper / np.linalg.norm(taper))))
    radius = np.hypot(np.fft.fftfreq(_NOISE_SIDE)[:, None], np.fft.rfftfreq(_NOISE_SIDE))
    levels = np.percentile(waves[:, (radius > _NOISE_BAND[0]) & (radius < _NOISE_BAND[1])], 30, 1)
    return float(np.percentile(levels[middling] if middling.sum() > 3 else levels, 10))


def _is_blank(scan: np.ndarray) -> np.ndarray:
    """Where nothing varies for a period around, as on clipped paper, which must stay pure."""
    side = 2 * math.ceil(LONGEST_PERIOD) + 1
    spread = cv2.morphologyEx(brightness(scan), cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    return (spread == 0)[..., None]
