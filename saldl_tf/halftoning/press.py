"""A printing press: a picture is separated into inks, and each ink is laid down as a screen of dots.

Lengths are in pixels of the scan. Light is `stored ** gamma`, from 0 to 1, and inks multiply it.
"""

import dataclasses
import functools
import math

import cv2
import numpy as np
from numpy.random import Generator

from saldl_tf.halftoning.compiling import compiled
from saldl_tf.halftoning.ruling import screen_frequency

Colour = tuple[float, ...]

SPOTS = {
    "round": lambda x, y: x**2 + y**2,
    # Round dots that meet as a checkerboard at half cover, and leave round holes beyond it.
    "euclidean": lambda x, y: -np.cos(np.pi * x) - np.cos(np.pi * y),
    "elliptical": lambda x, y: -np.cos(np.pi * x) - 0.6 * np.cos(np.pi * y),
    "diamond": lambda x, y: abs(x) + abs(y),
    "square": lambda x, y: np.maximum(abs(x), abs(y)),
    "line": lambda x, y: abs(x) + 0 * y,
}
"""Each gives the order in which a cell fills, for `x` and `y` in -1..1."""

PROCESS_ANGLES = (15, 75, 0, 45)
PROCESS_INKS = ((0.0, 0.68, 0.94), (0.93, 0.0, 0.55), (1.0, 0.95, 0.0), (0.14, 0.12, 0.13))
"""Solid cyan, magenta, yellow and black on coated paper, as sRGB."""

_CELL = 128
_NOISE_SIDE = 1499


@dataclasses.dataclass(frozen=True)
class Ink:
    """One plate.

    Attributes:
        colour: stored values in 0..1 of the solid ink on white; one channel or three.
        period: from one dot to the next.
        angle: of the rows of dots, in degrees anticlockwise from the horizontal.
        phase: where the dots sit, in cells from the page's corner.
        shift: the plate's misregistration, across and down.
    """

    colour: Colour
    period: float
    angle: float
    spot: str = "euclidean"
    phase: tuple[float, float] = (0, 0)
    shift: tuple[float, float] = (0, 0)

    @property
    def frequency(self) -> complex:
        return screen_frequency(self.period, self.angle)


@dataclasses.dataclass(frozen=True)
class Press:
    """One ink for grey, or cyan, magenta, yellow and black.

    Attributes:
        black: the share of the grey in a colour that black ink takes over.
        gain: the cover that ink spread adds to a tint of a half.
        ragged: noise in the outline of each dot, in cover.
        uneven: noise in the size of the dots, in cover.
        mottle: noise in the darkness of the ink, as a share of it.
        fibre: noise in the lightness of the paper, as a share of it.
        grain: the size of the last two, along and across the paper's fibres.
        grid: if set, dots are whole device pixels, so many to a pixel, which beat with the screen.
    """

    inks: tuple[Ink, ...]
    paper: Colour = (1.0,)
    black: float = 0.7
    gain: float = 0.0
    ragged: float = 0.0
    uneven: float = 0.0
    mottle: float = 0.0
    fibre: float = 0.0
    grain: tuple[float, float] = (1, 1)
    grid: int = 0

    @property
    def period(self) -> float:
        return min(ink.period for ink in self.inks)

    def enlarged(self, scale: float) -> Press:
        """The same press, in pixels that are so many times smaller."""
        inks = (
            dataclasses.replace(
                ink, period=scale * ink.period, shift=(scale * ink.shift[0], scale * ink.shift[1])
            )
            for ink in self.inks
        )
        grain = scale * self.grain[0], scale * self.grain[1]
        return dataclasses.replace(self, inks=tuple(inks), grain=grain, grid=math.ceil(self.grid / scale))


@dataclasses.dataclass(frozen=True)
class Plates:
    """What is to be printed.

    Attributes:
        cover: `[inks, H, W]` float32, the share of the paper that each ink's dots cover.
        solid: `[H, W]` float32, where text and line art replace the tints; they have no screen.
        solid_colour: their stored values on white.
    """

    cover: np.ndarray
    solid: np.ndarray
    solid_colour: Colour = (0.0,)


def separate(picture: np.ndarray, press: Press) -> np.ndarray:
    """`Plates.cover` for `[H, W, C]` uint8: grey for one ink, or RGB for four."""
    wanted = 1 - np.moveaxis(picture, 2, 0).astype(np.float32, order="C") / 255
    if len(press.inks) == 4:
        grey = wanted.min(0)
        key = grey * (press.black + (1 - press.black) * grey**3)
        wanted = np.stack([*((wanted - key) / (1.0001 - key)).clip(0, 1), key])
    wanted += 4 * press.gain * wanted * (1 - wanted)
    for plate, ink in zip(wanted, press.inks, strict=True):
        if any(ink.shift):
            move = np.column_stack([np.eye(2), ink.shift])
            plate[:] = cv2.warpAffine(plate, move, plate.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return wanted


def continuous(plates: Plates, press: Press, gamma: float) -> np.ndarray:
    """The `[H, W, C]` light of the same page with no screen and no flaws."""
    absorbed, paper, solid = _colours(plates, press, gamma)
    channels = []
    for channel in range(len(paper)):
        light = np.prod(1 - plates.cover * absorbed[:, channel, None, None], 0)
        channels.append(paper[channel] * (light + plates.solid * (solid[channel] - light)))
    return np.dstack(channels)


def screened(
    plates: Plates, press: Press, gamma: float, fine: int, rng: Generator, top: int = 0
) -> np.ndarray:
    """The light of the printed page, `[H * fine, W * fine, C]`.

    Args:
        top: the row of the page at which these plates start.
    """
    height, width = plates.solid.shape
    cover = plates.cover
    if press.uneven:
        noise = np.stack([grain((height, width), (ink.period / 3,) * 2, rng) for ink in press.inks])
        noise += 0.6 * _fibres((height, width), tuple(np.add(press.grain, press.period / 8)), rng)
        cover = cover + press.uneven * noise * np.sqrt(4 * cover * (1 - cover).clip(0))
    lattices = np.empty((len(press.inks), 2, 3))
    for lattice, ink in zip(lattices, press.inks, strict=True):
        wave = ink.frequency / fine
        lattice[:, :2] = [[wave.real, wave.imag], [wave.imag, -wave.real]]
        lattice[:, 2] = lattice[:, :2] @ [0.5, top * fine + 0.5] + ink.phase
    outline = np.zeros((height * fine + 64, width * fine), np.float32)
    if press.ragged:
        outline = press.ragged * grain(outline.shape, (press.period * fine / 9,) * 2, rng)
    mottle, fibre = (
        amount * _fibres((height, width), press.grain, rng) if amount else 0 * plates.solid
        for amount in (press.mottle, press.fibre)
    )
    thresholds = np.stack([_thresholds(ink.spot) for ink in press.inks])
    softness = np.float32(1e-4 if press.grid else min(1, 2.2 / (press.period * fine)))
    absorbed, paper, solid = _colours(plates, press, gamma)
    dots = _dots(cover, thresholds, lattices * _CELL, outline, softness, fine)
    return _light(dots, absorbed, paper, plates.solid, solid, mottle, fibre)


def grain(shape: tuple[int, ...], size: tuple[float, float], rng: Generator) -> np.ndarray:
    """`[H, W]` float32 noise of unit variance, blurred by Gaussians of these widths down and across."""
    rows, columns = (rng.integers(_NOISE_SIDE) + np.arange(length) for length in shape[:2])
    white = _white_noise().take(rows, 0, mode="wrap").take(columns % _NOISE_SIDE, 1)
    down, across = (cv2.getGaussianKernel(2 * round(2.5 * sigma) + 1, sigma) for sigma in size)
    return cv2.sepFilter2D(white, -1, across / np.linalg.norm(across), down / np.linalg.norm(down))


def _fibres(shape: tuple[int, int], size: tuple[float, float], rng: Generator) -> np.ndarray:
    """Paper's noise comes in patches, with a few long strands. Its variance is about 1."""
    cells = shape[0] // 8 + 2, shape[1] // 8 + 2
    patches = cv2.resize(grain(cells, (rng.uniform(0.5, 2),) * 2, rng), shape[::-1])
    strands = grain(shape, (2.5 * size[0], size[1]) if size[0] > size[1] else (size[0], 2.5 * size[1]), rng)
    noise = 0.8 * grain(shape, size, rng) + rng.uniform(0, 0.2) * strands * strands * strands
    return noise * cv2.exp(rng.uniform(0, 0.6) * patches - 0.15)


@functools.cache
def _white_noise() -> np.ndarray:
    """Cutting from one sheet is faster than drawing anew."""
    return np.random.default_rng(0).standard_normal((_NOISE_SIDE,) * 2, np.float32)


@functools.cache
def _thresholds(spot: str) -> np.ndarray:
    """For each place in a cell, the cover at which it takes ink."""
    x = (2 * np.arange(_CELL) + 1) / _CELL - 1
    order = SPOTS[spot](x, x[:, None]).round(9)
    ranks = (np.searchsorted(np.sort(order, None), order, side) for side in ("left", "right"))
    return (sum(ranks) / (2 * order.size)).astype(np.float32)


def _colours(plates: Plates, press: Press, gamma: float) -> tuple[np.ndarray, ...]:
    """The light that each ink absorbs, and that of the paper and of the solids."""
    colours = np.broadcast_arrays(*(ink.colour for ink in press.inks), press.paper, plates.solid_colour)
    light = np.array(colours, np.float32) ** np.float32(gamma)
    return 1 - light[:-2], light[-2], light[-1]


@compiled(fastmath=True)
def _dots(
    cover: np.ndarray,
    thresholds: np.ndarray,
    lattices: np.ndarray,
    outline: np.ndarray,
    softness: np.float32,
    fine: int,
) -> np.ndarray:
    """A dot's edge is a ramp one sample wide. It narrows near paper and solid, so the mean stays `cover`."""
    inks, height, width = cover.shape
    dots = np.empty((inks, height * fine, width * fine), np.float32)
    wanted, steepness, slack = np.empty((3, width * fine), np.float32)
    for ink in range(inks):
        (ux, uy, u0), (vx, vy, v0) = lattices[ink]
        for y in range(height * fine):
            if y % fine == 0:
                for x in range(width):
                    value = cover[ink, y // fine, x]
                    room = max(1e-6, 2 * min(value, 1 - value))
                    for column in range(x * fine, (x + 1) * fine):
                        wanted[column], steepness[column] = value, 1 / min(softness, room)
                        slack[column] = min(1, 4 * room)
            u, v = u0 + uy * y + 2.0**30, v0 + vy * y + 2.0**30
            cell, noise, row = thresholds[ink], outline[y + 21 * ink], dots[ink, y]
            for x in range(width * fine):
                row[x] = cell[np.int64(v + vx * x) & (_CELL - 1), np.int64(u + ux * x) & (_CELL - 1)]
            for x in range(width * fine):
                inked = (wanted[x] + slack[x] * noise[x] - row[x]) * steepness[x] + np.float32(0.5)
                row[x] = min(max(inked, np.float32(0)), np.float32(1))
    return dots


@compiled(fastmath=True)
def _light(
    dots: np.ndarray,
    absorbed: np.ndarray,
    paper: np.ndarray,
    solid: np.ndarray,
    solid_light: np.ndarray,
    mottle: np.ndarray,
    fibre: np.ndarray,
) -> np.ndarray:
    inks, height, width = dots.shape
    fine, one = height // len(solid), np.float32(1)
    light = np.empty((height, width, len(paper)), np.float32)
    row, near = np.empty(width, np.float32), np.arange(width) // fine
    for y in range(height):
        if y % fine == 0:
            opacity, darkness, lightness = (
                solid[y // fine][near],
                mottle[y // fine][near],
                fibre[y // fine][near],
            )
        for channel in range(len(paper)):
            row[:] = 1
            for ink in range(inks):
                for x in range(width):
                    row[x] *= one - dots[ink, y, x] * absorbed[ink, channel]
            for x in range(width):
                value = row[x] + opacity[x] * (solid_light[channel] - row[x])
                value += darkness[x] * (one - value)
                light[y, x, channel] = paper[channel] * value * (one + lightness[x])
    return light
