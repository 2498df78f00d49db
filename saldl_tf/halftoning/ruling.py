"""From a screen's lines per inch to its period in pixels."""

import cmath
import math
from numbers import Real

from saldl_tf.errors import InputError

_SHORTEST, _LONGEST = 0.75, 50


def screen_period(lpi: float, dpi: float) -> float:
    if not (isinstance(lpi, Real) and dpi / _LONGEST <= lpi <= dpi / _SHORTEST):
        raise InputError(
            f"expected {dpi / _LONGEST:g} to {dpi / _SHORTEST:g} lpi at {dpi:g} dpi, got {lpi!r}"
        )
    return dpi / lpi


def screen_frequency(period: float, angle: float) -> complex:
    """The wave across rows at `angle` degrees, in cycles a pixel: across plus `1j` times down."""
    return cmath.rect(1 / period, math.radians(90 - angle))
