"""Sorts the peaks of a spectrum into lattices, and finds those that are the inks of one print."""

import cmath
import dataclasses
import itertools
import math
from statistics import fmean

import numpy as np

from saldl_tf.detection.measuring import spectrum
from saldl_tf.detection.measuring.spectrum import SIDE, Peak, wrapped

# Prominences in dB. Noise alone reaches 13, but not twice at right angles.
_ONE_OF_A_PAIR, _ALONE = 15, 22
_SHORTEST_PERIOD, _LONGEST_PERIOD = 1.25, 28
_TURNS = (1, 1j, -1, -1j)
_HARMONICS = [complex(m, n) for m in range(1, 5) for n in range(4) if m + n > 1]


@dataclasses.dataclass(frozen=True)
class Lattice:
    """A peak, with its partner at right angles if it has one."""

    frequency: complex
    amplitude: float
    prominence: float
    paired: bool

    @property
    def is_alias(self) -> bool:
        """Whether it is too fine for the pixels, and shows as a coarser one."""
        return max(abs(self.frequency.real), abs(self.frequency.imag)) > 0.5

    def matches(self, frequency: complex, slack: float = 1) -> bool:
        return any(abs(wrapped(self.frequency * turn - frequency)) < slack / SIDE for turn in _TURNS)


def find_lattices(powers: np.ndarray, side: int, peaks: int, pooled: bool = False) -> list[Lattice]:
    """Those of so many peaks, strongest first and without harmonics. Pooled blocks have less noise."""
    ease = 5 * pooled
    left = spectrum.peaks(powers, _ONE_OF_A_PAIR - ease, peaks, side)
    found: list[Lattice] = []
    while left:
        peak = left.pop(0)
        lattice = _paired(peak, left, side)
        sure = lattice.paired or peak.prominence > _ALONE - ease
        if sure and not any(_is_harmonic(lattice, of) for of in found):
            # Tiny dots have harmonics as strong as their fundamental.
            found = [f for f in found if not (_is_harmonic(f, lattice) and _is_near_in_strength(lattice, f))]
            found.append(lattice)
    fine = [lattice for lattice in found if 1 / abs(lattice.frequency) < min(_LONGEST_PERIOD, side / 5)]
    # A coarse grid with sharp edges, such as a chessboard, has harmonics everywhere.
    return [] if found and found[0].paired and found[0] not in fine else fine


def _paired(peak: Peak, others: list[Peak], side: int) -> Lattice:
    """Takes the peak's partner out of `others`. Paper and scanners skew a screen a little."""
    frequency, slack = peak.frequency, 0.6 / side + 0.02 * abs(peak.frequency)
    for other, turn in itertools.product(others, (1j, -1j)):
        if abs(gap := wrapped(other.frequency * turn - frequency)) < slack:
            others.remove(other)
            share = other.amplitude**2 / (other.amplitude**2 + peak.amplitude**2)
            return Lattice(frequency + share * gap, peak.amplitude, peak.prominence, True)
    # At the highest frequency that pixels can hold, a peak is its own partner.
    alone = min(abs(wrapped(frequency * turn - frequency)) for turn in (1j, -1j)) > 5 / side
    return Lattice(frequency, peak.amplitude, peak.prominence, not alone and abs(frequency) > 0.5)


def _is_harmonic(lattice: Lattice, of: Lattice) -> bool:
    multiples = (m for m in _HARMONICS if of.paired or not m.imag)
    return any(lattice.matches(m * of.frequency, 0.5 + 0.4 * abs(m)) for m in multiples)


def _is_near_in_strength(lower: Lattice, higher: Lattice) -> bool:
    return abs(lower.frequency) < abs(higher.frequency) < 0.3 and lower.amplitude > 0.6 * higher.amplitude


def find_inks(lattices: list[Lattice]) -> list[Lattice]:
    """The inks share a ruling. Other peaks are their beats, and a fine screen shows only as its alias."""
    lattices = [lattice for lattice in lattices[:10] if lattice.amplitude > 0.04 * lattices[0].amplitude]
    aliases = [_aliases(lattice) for lattice in lattices]

    def ring(anchor: Lattice) -> list[Lattice]:
        inks = [anchor]
        nearest = (min(options, key=lambda option: _misfit(option, anchor)) for options in aliases)
        for ink in sorted(nearest, key=lambda ink: _distance(ink, anchor) / ink.amplitude):
            apart = all(_angle_from(ink, other, 90) > 8 for other in inks)
            if apart and _misfit(ink, anchor) < 1:
                inks.append(ink)
        return sorted(inks, key=lambda ink: -ink.amplitude)[:4]

    def weight(inks: list[Lattice]) -> float:
        """The lens dims fine screens more than their beats. Only several inks can vouch for an alias."""
        radii = [abs(ink.frequency) for ink in inks]
        vouched = len(inks) > 2 or not all(ink.is_alias for ink in inks)
        amplitude = sum(ink.amplitude for ink in (inks if vouched else inks[1:]))
        # Beats can make a ring of their own, but a less exact one.
        gaps = [min((_distance(a, b) for b in inks if b is not a), default=math.inf) for a in inks]
        exactness = math.prod(1 + 0.04 / gap for gap in gaps) ** 0.15
        return amplitude * exactness * math.exp(4 * min(fmean(radii), 0.6) ** 2 - np.std(np.log(radii)))

    return max((ring(alias) for options in aliases for alias in options), key=weight)


def _aliases(lattice: Lattice) -> list[Lattice]:
    """The screens that would look like this one, itself first."""
    waves = (lattice.frequency + complex(m, n) for m, n in itertools.product((0, -1, 1), repeat=2))
    return [dataclasses.replace(lattice, frequency=f) for f in waves if abs(f) < 1 / _SHORTEST_PERIOD]


def _misfit(ink: Lattice, anchor: Lattice) -> float:
    """Under 1 if they could be plates of one job. Printers set those multiples of 15 degrees apart."""
    ruling = abs(math.log(abs(ink.frequency / anchor.frequency))) / 0.1
    return max(ruling, _angle_from(ink, anchor, 15) / (2.5 if ink.is_alias or anchor.is_alias else 8))


def _distance(ink: Lattice, other: Lattice) -> float:
    """From an exact fit as plates of one job, as a share of the frequency. None can be told under 0.005."""
    ruling = math.log(abs(ink.frequency / other.frequency))
    return 0.005 + math.hypot(ruling, math.radians(_angle_from(ink, other, 15)))


def _angle_from(one: Lattice, other: Lattice, step: float) -> float:
    """How many degrees the angle between them is from a multiple of `step`."""
    return abs(math.remainder(math.degrees(cmath.phase(one.frequency / other.frequency)), step))
