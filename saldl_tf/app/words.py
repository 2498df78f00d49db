"""Plain words for regions, pages and failures."""

import dataclasses
import os
import re
from collections import Counter
from typing import Any

from saldl_tf.detection.halftones import Enlarged, Halftone, Keep, Planes
from saldl_tf.detection.regions import Region
from saldl_tf.errors import InputError
from saldl_tf.restoring.corrections import bounds
from saldl_tf.restoring.plan import Plan

KINDS = {
    "print": "printed screen",
    "dither": "dither",
    "palette": "palette dither",
    "other": "other halftone",
    "keep": "kept area",
}
"""The kinds of a plan that a user can choose."""


def kind_of(halftone: Halftone) -> str:
    return str(_main(halftone).__struct_config__.tag)


def summary(plan: Plan) -> str:
    """Such as `2 printed screens, dither`."""
    counts = Counter(_noun(region.halftone) for region in plan.restored)
    found = ", ".join(f"{n} {noun}s" if n > 1 else noun for noun, n in counts.items()) or str(plan)
    return found + "; some is left" * plan.stubborn


def describe(region: Region, plan: Plan) -> dict[str, Any]:
    alone, halftone = dataclasses.replace(plan, regions=(region,)), region.halftone
    details = str(alone).replace(", period", "\nperiod").replace(" degrees", "\N{DEGREE SIGN}")
    measured = next((screen.lpi for screen in alone.screens), None)
    given = getattr(_main(halftone), "lpi", None)
    return {
        "rings": [region.outline, *region.holes],
        "box": bounds(region),
        "kind": kind_of(halftone),
        "name": _noun(halftone) + (f", {lpi:.0f} lpi" if (lpi := given or measured) else ""),
        "details": "its pixels are copied" if isinstance(halftone, Keep) else details,
        "stubborn": alone.stubborn,
        "lpi": given,
        "measuredLpi": None if given else measured,
    }


def reason(error: BaseException) -> str:
    """Without a path, which for an upload would mean nothing."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, InputError | OSError):
        # The library's lines follow a file's name, and so may have no subject.
        text = getattr(error, "strerror", None) or str(error)
        return as_text(re.sub(r"^(?=(is|has|holds|cannot|unpacks) )", "it ", text))
    return as_text(f"{type(error).__name__}: {error}")


def as_text(name: str) -> str:
    """A file's name may hold bytes that are no letters. They are spelled out, so names stay distinct."""
    return os.fsencode(name).decode(errors="backslashreplace").replace("\\x", "%")


def _main(halftone: Halftone) -> Halftone:
    if isinstance(halftone, Enlarged):
        return halftone.dots
    return halftone.main if isinstance(halftone, Planes) else halftone


def _noun(halftone: Halftone) -> str:
    return "enlarged " * isinstance(halftone, Enlarged) + KINDS.get(kind := kind_of(halftone), kind)
