"""Finds the grid of a dither that was enlarged by any factor and filter, and the colours of its dots."""

import dataclasses
import typing
from collections.abc import Callable, Sequence
from itertools import product

import cv2
import numpy as np
from msgspec.structs import replace

from saldl_tf.detection.measuring.plain_form import LARGEST_SCALE, main_colours, snapped
from saldl_tf.detection.measuring.resampling import Axis, Filter, Recovered, recover_dots
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.spectrum import brightness, spread

_LEAST_SIDE, _LEAST_SCALE = 40, 1.08
_LINES, _SEGMENT, _SEGMENTS = 192, 64, 2
_BEATS, _PROMINENCE = 4, 6  # A beat's amplitude is at least so many times the median's.
_NEARLY_REPEATED, _NUDGES = 0.3, np.linspace(-0.32, 0.32, 9)
_DRIFTS = np.arange(-75, 76) / 50  # In pixels, from one end of a line to the other.
_EXACT = 0.02  # As the ratio of a `Fit`.
_UNEXPLAINED = 0.16  # Enlargements left up to 0.12, and scans of stochastic screens from 0.18.
_ROUNDING = 0.3  # The squared error that storing a pixel leaves.
_MOST_COLOURS, _COVERED, _APART = 64, 0.85, 2.5


@dataclasses.dataclass(frozen=True)
class Fit:
    """How well an axis explains the pixels.

    Attributes:
        ratio: of the error that least squares leaves to what it leaves on a grid that is half a dot off.
            Near 1, there is no grid. It is 0 where pixels were repeated, and are unchanged since.
    """

    axis: Axis = dataclasses.field(default_factory=Axis)
    ratio: float = 1.0


def find_axes(sample: Sample) -> tuple[Fit, Fit]:
    """The best fits down and across."""
    rows, columns = core = sample.core_window()
    pixels = sample.pixels[core]
    if min(pixels.shape[:2]) < _LEAST_SIDE:
        return Fit(), Fit()
    return (
        _fit(_lines(pixels.transpose(1, 0, 2)), sample.corner[0] + rows.start),
        _fit(_lines(pixels), sample.corner[1] + columns.start),
    )


def _lines(pixels: np.ndarray) -> np.ndarray:
    return brightness(pixels[spread(list(range(len(pixels))), _LINES)])


def _fit(lines: np.ndarray, start: int) -> Fit:
    """Neighbours differ most where two dots meet, so their squared difference beats with the grid.

    Args:
        start: where on the page the lines begin.
    """
    energy = np.square(np.diff(lines)).mean(0)
    side = min(_SEGMENT, lines.shape[1])
    busy = np.convolve(energy, np.ones(side - 1), "valid")
    firsts = [
        part[0] + int(busy[part].argmax())
        for part in np.array_split(np.r_[: len(busy)], min(_SEGMENTS, len(busy)))
    ]
    segments = [
        (lines[:, first : first + side], slice(start + first, start + first + side)) for first in firsts
    ]

    def error(axis: Axis) -> float:
        left = (part - part @ axis.inverse(span).T @ axis.weights(span).T for part, span in segments)
        return float(np.mean([np.square(part[:, 3:-3]) for part in left]))

    def stray(axis: Axis) -> float:
        """Where pixels were repeated, they change only once between the middles of two dots."""
        middles = axis.offset + axis.scale * (np.array(axis.dots(slice(start, start + len(energy)))) + 0.5)
        steps = (middles[1:-1] - start).astype(int)
        strays = (np.add.reduceat(energy, steps) - np.maximum.reduceat(energy, steps))[:-1]
        return float(strays.sum() / max(1, len(strays)))  # A sliver may hold no two dots.

    def fit(axis: Axis, measure: Callable[[Axis], float]) -> Fit:
        own, off = measure(axis), measure(replace(axis, offset=axis.offset + axis.scale / 2))
        return Fit(axis, (own + _ROUNDING) / (off + _ROUNDING))

    def placed(scale: float, offset: float) -> Axis:
        return Axis(round(scale, 7), round((start + offset) % scale, 4))

    found = _grids(energy)
    # By an odd factor, a linear filter takes equal steps. Its lines only bend, in the middle of each dot.
    bends = _grids(np.square(np.diff(lines, 2)).mean(0))
    grids = [placed(*grid) for grid in found] + [placed(s, at + (1 - s) / 2) for s, at in bends if s % 2 == 1]
    for scale, offset in sorted(found, reverse=True) * bool(np.mean(energy == 0) > 1 - 1 / _LEAST_SCALE):
        # Under a whole factor, pixels change once in each step wherever the steps begin.
        if fit(placed(scale, offset), stray).ratio < _NEARLY_REPEATED or not scale % 1:
            # A tool's rounding wanders, which moves the beat a little. So each end of the grid may move too.
            moved = ((scale * (1 + (b - a) / len(energy)), offset + a) for a, b in product(_NUDGES, repeat=2))
            near = [(scale, offset)] if not stray(placed(scale, offset)) else moved
            if exact := [grid for grid in near if not stray(placed(*grid))]:
                return Fit(placed(*_nearest_to_every_edge(energy, *np.mean(exact, 0))), 0)
    fits = [fit(replace(axis, filter=how), error) for axis in grids for how in ("linear", "cubic")]
    # A linear enlargement fits a grid of half its scale too, so the coarsest of the exact fits wins.
    if (best := min(fits, key=lambda f: (max(f.ratio, _EXACT), -f.axis.scale), default=Fit())).ratio >= 1:
        return Fit()
    axis = min((replace(best.axis, filter=how) for how in typing.get_args(Filter)), key=error)
    return Fit(axis, min(best.ratio, fit(axis, error).ratio))


def _nearest_to_every_edge(energy: np.ndarray, scale: float, offset: float) -> tuple[float, float]:
    """The grid whose worst edge is least far off. An edge in the middle of a pixel may round either way."""
    edges = 1 + np.flatnonzero(energy)
    scales = scale * (1 + _DRIFTS / len(energy))
    offsets = edges - np.outer(scales, np.round((edges - offset) / scale))
    best = np.ptp(offsets, 1).argmin()
    return float(scales[best]), float(offsets[best].min() + offsets[best].max()) / 2


def _grids(energy: np.ndarray) -> list[tuple[float, float]]:
    """The scales and offsets that could make its strongest beats. Under 2, a scale shows as its alias."""
    even = energy / (cv2.blur(energy[None], (33, 1))[0] + 1) - 1
    places, taper = np.arange(1, len(even) + 1), np.hanning(len(even) + 2)[1:-1] ** 0.5
    size = 1 << (32 * len(even)).bit_length()
    levels = abs(np.fft.rfft(even * taper, size))
    least, lobe = _PROMINENCE * np.median(levels), 3 * size // len(even)
    grids: list[tuple[float, float]] = []
    levels[: size // LARGEST_SCALE] = 0
    while len(grids) < 2 * _BEATS and levels[top := int(levels.argmax())] > least:
        levels[max(0, top - lobe) : top + lobe] = 0
        beat = top / size
        for scale in {1 / beat, 1 / (1 - beat)}:
            # Most factors are simple ones, and at 2 a beat cannot be told from its own alias.
            simple = round(4 * scale) / 4
            scale = simple if abs(simple / scale - 1) * len(even) < (1.5 if simple == 2 else 0.08) else scale
            phase = np.angle((even * taper) @ np.exp(2j * np.pi * places / scale))
            grids.append((float(scale), float(scale * phase / (2 * np.pi))))
    return [(scale, offset) for scale, offset in grids if _LEAST_SCALE < scale <= LARGEST_SCALE]


def cleanest_dots(pixels: np.ndarray, corner: Sequence[int], axes: Sequence[Axis]) -> Recovered:
    """At twice the size, several filters fit equally well. The right one gives the fewest levels."""
    choices = {tuple(axes): None} | {
        tuple(axis if axis.filter == "nearest" else replace(axis, filter=how) for axis in axes): None
        for how in ("linear", "cubic", "lanczos")
    }

    def entropy(choice: Sequence[Axis]) -> float:
        levels = recover_dots(pixels[:side, :side], corner, choice).levels
        counts = np.unique(levels // 3, return_counts=True)[1]
        return -float(counts @ np.log(counts))

    side = round(_SEGMENT * max(axis.scale for axis in axes))
    return recover_dots(pixels, corner, min(choices, key=entropy))


def true_colours(found: Recovered, pixels: np.ndarray) -> np.ndarray | None:
    """The `[count, C]` uint8 colours of the dots, if dots of only those colours give the pixels back."""
    noise = float(np.std(found.enlarge(found.levels).clip(0, 255) - pixels))
    for colours in (main_colours(found.pixels), _gathered(found.levels, noise)):
        if colours is not None and explains(found.enlarge(snapped(found.pixels, colours)), pixels):
            return colours
    return None


def explains(levels: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether `[H, W, C]` levels have all but a small share of the pixels' detail."""
    detail = pixels - cv2.blur(pixels.astype(np.float32), (9, 9)).reshape(pixels.shape)
    return bool(np.std(levels.clip(0, 255) - pixels) < _UNEXPLAINED * np.std(detail))


def _gathered(dots: np.ndarray, noise: float) -> np.ndarray | None:
    """The `[count, C]` uint8 colours that `[h, w, C]` levels gather around, if they are few and far apart."""
    points = dots.reshape(-1, dots.shape[2])
    points = points[:: len(points) // 1500 + 1 | 1].clip(0, 255)
    squares = np.square(points).sum(1)
    radius = 1.5 + 3 * noise
    near = squares[:, None] + squares - 2 * points @ points.T < points.shape[1] * radius**2
    free = np.ones(len(points), np.float32)
    colours: list[np.ndarray] = []
    while len(colours) < _MOST_COLOURS and (counts := near @ free).max() > max(2, len(points) / 500):
        group = near[counts.argmax()]
        colours.append(np.median(points[group & (free > 0)], 0))
        free[group] = 0
    if len(colours) < 2 or free.mean() > 1 - _COVERED:
        return None
    found = np.array(colours)
    gaps = np.sort(np.sqrt(np.square(found[:, None] - found).mean(-1)))[:, 1]
    return np.unique(found.round().astype(np.uint8), axis=0) if np.median(gaps) > _APART * radius else None
