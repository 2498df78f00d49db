"""Finds and measures the screens of a scanned print."""

import cmath
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from saldl_tf.halftoning.ruling import screen_frequency
from saldl_tf.inference import spectrum
from saldl_tf.inference.lattices import ALONE, Lattice, angle_from, find_inks, find_lattices, is_harmonic
from saldl_tf.inference.spectrum import SIDE, brightness, wrapped
from saldl_tf.runtime.tiling import Window, in_parallel

_SMALLEST_SIDE = 48
_CANDIDATES, _POOLED_BLOCKS, _FIRST_BLOCKS = 4, 12, 24


@dataclasses.dataclass(frozen=True)
class Screen:
    """The dots of one ink.

    Attributes:
        period: from one dot to the next, in pixels.
        angle: of its rows, in degrees anticlockwise from the horizontal: 0 to 90, or to 180 for lines.
            None if the user gave the ruling.
        lpi: lines per inch, where the resolution is known.
        amplitude: of its strongest wave, in levels of 255.
        prominence: how far its peak stands out of the spectrum, in dB.
    """

    period: float
    angle: float | None
    lpi: float | None = None
    amplitude: float | None = None
    prominence: float | None = None

    @property
    def is_prominent(self) -> bool:
        return self.prominence is None or self.prominence > 28

    @property
    def confidence(self) -> float:
        return 1 if self.prominence is None else 1 - 10 ** (-self.prominence / 20)

    @property
    def frequency(self) -> complex:
        """Of the wave across its rows."""
        return screen_frequency(self.period, self.angle or 0)

    def scaled(self, scale: float, dpi: float | None) -> "Screen":
        """This screen in a picture that is enlarged so much, and then has that resolution."""
        period = round(self.period * scale, 3)
        return dataclasses.replace(self, period=period, lpi=round(dpi / period, 1) if dpi else None)

    def has_the_ruling(self, period: float) -> bool:
        """Whether it is as near to that period as the inks of one job are to each other."""
        return abs(self.period / period - 1) < 0.15

    def repeats_every(self, pixels: int) -> bool:
        """Whether it keeps step with the pixels, as a threshold matrix of that side does."""
        return abs(wrapped(self.frequency * pixels)) < 6e-4 * pixels

    def __str__(self) -> str:
        ruling = f" ({self.lpi:.0f} lpi)" if self.lpi else ""
        angle = "" if self.angle is None else f" at {self.angle:.1f} degrees"
        return f"period {self.period:.2f}{ruling}{angle}"


Judge = Callable[[list[Window], complex, float, int], bool]
"""From some blocks, a wave in them and its screen's period: whether so many of them look printed."""


def find_screens(pixels: np.ndarray, is_screen: Judge) -> tuple[Screen, ...]:
    """The screens of `[H, W, C]` uint8, picture by picture, and within each strongest first."""
    if min(pixels.shape[:2]) < _SMALLEST_SIDE:
        return ()
    blocks = spectrum.blocks(*pixels.shape[:2])
    if len(blocks) > 2 * _FIRST_BLOCKS:  # A few nearly always settle it.
        few = [blocks[n] for n in np.random.default_rng(0).permutation(len(blocks))[:_FIRST_BLOCKS]]
        if (screens := _search(pixels, few, is_screen)) and screens[0].is_prominent:
            return screens
    return _search(pixels, blocks, is_screen)


def _search(pixels: np.ndarray, blocks: list[Window], is_screen: Judge) -> tuple[Screen, ...]:
    side = min(*pixels.shape[:2], SIDE)

    def glance(block: Window) -> list[Lattice]:
        grey = brightness(pixels[block])
        return find_lattices(spectrum.power(grey), side, 6) if np.ptp(grey[::3, ::3]) > 4 else []

    seen = in_parallel(glance, blocks)
    screens: list[Screen] = []
    explained: list[Lattice] = []
    for lattice in itertools.islice(_candidates(seen), _CANDIDATES):
        alike = [
            block
            for block, found in zip(blocks, seen, strict=True)
            if _shows(found, [lattice]) and not _shows(found, explained)
        ]
        faint = lattice.amplitude < 2 and len(alike) < min(3, len(blocks))
        secondary = screens and (not lattice.paired or any(is_harmonic(lattice, of) for of in explained))
        if not alike or faint or secondary:
            continue
        pooled = [pixels[block] for block in _spread(alike, _POOLED_BLOCKS)]
        inks = _inks(pooled, lattice)
        if pixels.shape[2] == 3 and any(ink.is_alias for ink in inks):
            inks = _inks([_light_parts(block) for block in pooled], lattice)
        main = _screen(inks[0])
        if not inks[0].paired and (_is_ruled(main) or _in_perspective(lattice, seen)):
            continue
        if any(main.has_the_ruling(screen.period) for screen in screens):
            continue
        judged = _spread(alike, 3)
        needed = 0 if _is_plain(inks, len(alike) / len(blocks)) else 1 if inks[0].paired else len(judged)
        if is_screen(judged, lattice.frequency, main.period, needed):
            screens += map(_screen, inks)
            explained += [lattice, *inks]
    return tuple(screens)


def _inks(blocks: list[np.ndarray], lattice: Lattice) -> list[Lattice]:
    powers = np.mean([spectrum.power(plane) for block in blocks for plane in cv2.split(block)], 0)
    return find_inks(find_lattices(powers, min(blocks[0].shape[:2]), 24, pooled=len(blocks) > 3) or [lattice])


def _light_parts(block: np.ndarray) -> np.ndarray:
    """Fades out the shadows. An ink's beat with black can look just like an ink, but shows only there."""
    cells = cv2.resize(block, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA).max(2)
    weight = cv2.resize(cells + np.float32(1), block.shape[1::-1])[..., None] ** 2
    return (block - block.mean((0, 1), np.float32)) * (weight / weight.mean())


def _shows(found: list[Lattice], wanted: list[Lattice]) -> bool:
    return any(one.matches(other.frequency, 2) for one in wanted for other in found)


def _is_plain(inks: list[Lattice], share: float) -> bool:
    """No scene has two lattices of one period, or one that is all over it and as fine as its pixels."""
    main = inks[0]
    finest = min(abs(main.frequency.real), abs(main.frequency.imag)) > 0.32
    if main.paired and finest and main.amplitude > 0.5 and share > 0.5:
        return True
    return sum(ink.paired and ink.prominence > ALONE and angle_from(ink, main, 15) < 3 for ink in inks) > 1


def _is_ruled(lines: Screen) -> bool:
    """Faint lines, or those that follow the rows or columns, come from a camera, a display or a drawing."""
    return (lines.amplitude or 0) < 10 or abs(math.remainder(lines.angle or 0, 90)) < 0.1


def _in_perspective(lines: Lattice, seen: list[list[Lattice]]) -> bool:
    """A screen is the same all over. Blinds and fences are a little different in each block."""
    strongest = (found[0] for found in seen if found and not found[0].paired)
    gaps = [min(abs(other.frequency * sign / lines.frequency - 1) for sign in (1, -1)) for other in strongest]
    same = sum(gap < 0.01 for gap in gaps)
    return sum(gap < 0.4 for gap in gaps) - same > same / 2


def _spread(blocks: list[Window], count: int) -> list[Window]:
    return blocks[:: -(-len(blocks) // count)]


def _candidates(seen: list[list[Lattice]]) -> Iterator[Lattice]:
    """Each block's strongest lattice, the plainest first, and no frequency twice."""
    given: list[Lattice] = []
    for lattice in sorted((found[0] for found in seen if found), key=lambda f: -f.prominence - 15 * f.paired):
        if not any(other.matches(lattice.frequency, 2) for other in given):
            given.append(lattice)
            yield lattice


def _screen(lattice: Lattice) -> Screen:
    radius, phase = cmath.polar(lattice.frequency)
    turn = 90 if lattice.paired else 180
    # Rows run at right angles to their wave, and down is a negative angle.
    angle = round(round(90 - math.degrees(phase), 2) % turn, 2)
    return Screen(1 / radius, angle, None, round(lattice.amplitude, 1), round(lattice.prominence, 1))
