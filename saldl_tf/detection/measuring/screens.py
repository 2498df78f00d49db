"""Measures the screens of a scanned print."""

import cmath
import math
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from saldl_tf.detection.measuring import spectrum
from saldl_tf.detection.measuring.lattices import Lattice, find_inks, find_lattices
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.spectrum import SIDE, brightness, spread, wrapped
from saldl_tf.halftoning.ruling import screen_frequency

_SMALLEST_SIDE, _STRIDE = 32, 208
_BLOCKS, _POOLED_BLOCKS = 24, 8
_Level = Annotated[float, Meta(ge=0, le=1e5)]


class Screen(Struct, frozen=True, forbid_unknown_fields=True):
    """The dots of one ink.

    Attributes:
        period: from one dot to the next, in pixels.
        angle: of its rows, in degrees anticlockwise from the horizontal: 0 to 90, or to 180 for lines.
            None if the user gave the ruling.
        lpi: lines per inch, where the resolution is known.
        amplitude: of its strongest wave, in levels of 255.
        prominence: how far its peak stands out of the spectrum, in dB.
    """

    period: Annotated[float, Meta(ge=0.75, le=500)]
    angle: Annotated[float, Meta(ge=-360, le=360)] | None = None
    lpi: _Level | None = None
    amplitude: _Level | None = None
    prominence: _Level | None = None

    @property
    def frequency(self) -> complex:
        """Of the wave across its rows."""
        return screen_frequency(self.period, self.angle or 0)

    def scaled(self, scale: float) -> Screen:
        """This screen in a picture that is enlarged so much."""
        return replace(self, period=round(self.period * scale, 3))

    def at(self, dpi: float | None) -> Screen:
        """With its ruling at that resolution."""
        return replace(self, lpi=round(dpi / self.period, 1) if dpi else None)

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


def find_screens(sample: Sample) -> tuple[Screen, ...]:
    """The screens of one print, strongest first; none if no lattice stands out of its spectrum."""
    side = min(*sample.pixels.shape[:2], SIDE)
    if side < _SMALLEST_SIDE:
        return ()
    blocks = [sample.pixels[block] for block in spread(sample.squares(SIDE, _STRIDE), _BLOCKS)]
    powers = [spectrum.power(brightness(block)) for block in blocks]
    seen = [_without_jpeg(find_lattices(power, side, 6)) for power in powers]
    if not any(seen) and len(blocks) > 3:  # A faint screen shows only in many blocks together.
        seen = [_without_jpeg(find_lattices(np.mean(powers, 0), side, 6, pooled=True))] * len(blocks)
    if not any(seen):
        return ()

    def support(lattice: Lattice) -> float:
        """A screen is the same all over, and has two waves. Lines of type and ruled lines are not both."""
        matches = (next((f for f in found if lattice.matches(f.frequency, 2)), None) for found in seen)
        return sum(f.prominence * (1 + f.paired) * f.amplitude**0.5 for f in matches if f)

    lattice = max((found[0] for found in seen if found), key=support)
    alike = (
        b
        for b, found in zip(blocks, seen, strict=True)
        if any(lattice.matches(f.frequency, 2) for f in found)
    )
    pooled = spread(list(alike), _POOLED_BLOCKS)
    inks = _inks(pooled, lattice)
    if sample.pixels.shape[2] == 3 and any(ink.is_alias for ink in inks):
        inks = _inks([_light_parts(block) for block in pooled], lattice)
    return tuple(map(_screen, inks))


def _without_jpeg(lattices: list[Lattice]) -> list[Lattice]:
    """Its blocks make faint waves that run exactly along the rows and columns."""
    return [
        lattice
        for lattice in lattices
        if lattice.amplitude > 3
        or abs(wrapped(8 * lattice.frequency)) > 0.01
        or min(abs(lattice.frequency.real), abs(lattice.frequency.imag)) > 0.002
    ]


def _inks(blocks: list[np.ndarray], lattice: Lattice) -> list[Lattice]:
    powers = np.mean([spectrum.power(plane) for block in blocks for plane in cv2.split(block)], 0)
    lattices = find_lattices(powers, min(blocks[0].shape[:2]), 24, pooled=len(blocks) > 3)
    return find_inks(_without_jpeg(lattices) or [lattice])


def _light_parts(block: np.ndarray) -> np.ndarray:
    """Fades out the shadows. An ink's beat with black can look just like an ink, but shows only there."""
    cells = cv2.resize(block, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA).max(2)
    weight = cv2.resize(cells + np.float32(1), block.shape[1::-1])[..., None] ** 2
    return (block - block.mean((0, 1), np.float32)) * (weight / weight.mean())


def _screen(lattice: Lattice) -> Screen:
    radius, phase = cmath.polar(lattice.frequency)
    turn = 90 if lattice.paired else 180
    # Rows run at right angles to their wave, and down is a negative angle.
    angle = round(round(90 - math.degrees(phase), 2) % turn, 2)
    return Screen(
        round(1 / radius, 3), angle, None, round(lattice.amplitude, 1), round(lattice.prominence, 1)
    )
