"""From a screen's lines per inch to its period in pixels."""

from numbers import Real

from saldl_tf.errors import InputError

_SHORTEST, _LONGEST = 0.75, 50


def screen_period(lpi: float, dpi: float) -> float:
    if not (isinstance(lpi, Real) and dpi / _LONGEST <= lpi <= dpi / _SHORTEST):
        raise InputError(
            f"expected {dpi / _LONGEST:g} to {dpi / _SHORTEST:g} lpi at {dpi:g} dpi, got {lpi!r}"
        )
    return dpi / lpi
