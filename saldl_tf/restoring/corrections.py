"""The changes that someone makes to a plan by hand, as plain data. Regions count from 0."""

import dataclasses
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from saldl_tf.detection.halftones import Auto, Dither, Halftone, Planes, Print
from saldl_tf.detection.outlines import Shape
from saldl_tf.detection.regions import Region
from saldl_tf.errors import InputError
from saldl_tf.restoring import edits
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.plan_file import MOST_REGIONS
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.tiling import Workers, overlap, whole

_Side = Annotated[int, Meta(ge=-(10**6), le=10**6)]
_Index = Annotated[int, Meta(ge=0)]
Box = tuple[_Side, _Side, _Side, _Side]
"""Left, top, right and bottom."""


class _Correction(Struct, frozen=True, tag=str.lower, tag_field="do", forbid_unknown_fields=True):
    """`do` names the class."""


class Draw(_Correction, frozen=True):
    """A new region, over the others."""

    box: Box
    kind: Literal["keep", "auto"]


class Move(_Correction, frozen=True):
    """Moves and stretches a region's outline to fill a box."""

    region: _Index
    box: Box


class Delete(_Correction, frozen=True):
    region: _Index


class Kind(_Correction, frozen=True):
    """Makes a region one of the kinds of a plan's file, and measures it anew."""

    region: _Index
    kind: str


class Ruling(_Correction, frozen=True):
    """Makes a region a print of that ruling, or with None of the one that it measures as."""

    region: _Index
    lpi: Annotated[float, Meta(gt=0, le=1e5)] | None


class Resolution(_Correction, frozen=True):
    dpi: Annotated[float, Meta(gt=0, le=1e6)]


Correction = Draw | Move | Delete | Kind | Ruling | Resolution


def corrected(plan: Plan, correction: Correction, pixels: np.ndarray, workers: Workers) -> Plan:
    """With the correction made, and what that leaves open measured on `[H, W, C]` uint8."""
    regions, dpi = list(plan.regions), plan.dpi
    if getattr(correction, "region", -1) >= len(regions):
        raise InputError(f"the page has only {len(regions)} regions")
    match correction:
        case Draw(box, kind):
            if len(regions) >= MOST_REGIONS:
                raise InputError(f"a page may have {MOST_REGIONS:,} regions")
            regions.append(Region(_on_the_page(box, plan).outline, _of_kind(kind)))
        case Move(index, box):
            _on_the_page(box, plan)
            regions[index] = _stretched(regions[index], box)
        case Delete(index):
            del regions[index]
        case Kind(index, "print") | Ruling(index, _):
            regions[index] = _as_print(plan, regions[index], getattr(correction, "lpi", None))
        case Kind(index, kind):
            regions[index] = dataclasses.replace(regions[index], halftone=_of_kind(kind))
        case Resolution(given):
            dpi = given
            regions = [dataclasses.replace(r, halftone=_for_another_dpi(r.halftone)) for r in regions]
    return edits.completed(dataclasses.replace(plan, regions=tuple(regions), dpi=dpi), pixels, workers)


def bounds(region: Region) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of its outline, which may reach beyond the page."""
    across, down = zip(*region.outline, strict=True)
    return min(across), min(down), max(across), max(down)


def _of_kind(kind: str) -> Halftone:
    try:
        if kind != "stored":
            return msgspec.convert({"kind": kind}, Halftone)
    except msgspec.ValidationError:
        pass
    raise InputError(f"a region cannot be made one of the kind {kind!r}")


def _on_the_page(box: Box, plan: Plan) -> Shape:
    left, top, right, bottom = box
    if not (window := overlap((slice(top, bottom), slice(left, right)), whole((plan.height, plan.width)))):
        raise InputError("that area has no pixel of the page")
    return Shape.of_window(window)


def _stretched(region: Region, box: Box) -> Region:
    (start, stop), (new_start, new_stop) = np.reshape(bounds(region), (2, 2)), np.reshape(box, (2, 2))
    outline, *holes = (
        tuple(map(tuple, (new_start + (ring - start) * (new_stop - new_start) / (stop - start)).tolist()))
        for ring in map(np.array, (region.outline, *region.holes))
    )
    return Region(outline, _untried(region.halftone), tuple(holes))


def _as_print(plan: Plan, region: Region, lpi: float | None) -> Region:
    """Dots of two colours keep their form, as under `--model print` and `--lpi`."""
    halftone = region.halftone if isinstance(region.halftone, Print | Dither | Planes) else Auto()
    alone = dataclasses.replace(plan, regions=(dataclasses.replace(region, halftone=_unruled(halftone)),))
    ruled = edits.with_ruling(alone, lpi) if lpi else edits.with_model(alone, load_model("print").card)
    return ruled.regions[0]


def _unruled(halftone: Halftone) -> Halftone:
    """A ruling that was given has replaced the measured screens, so they are measured again."""
    if isinstance(halftone, Planes):
        return replace(halftone, planes=tuple(map(_unruled, halftone.planes)))
    given = isinstance(halftone, Print) and halftone.lpi
    return _untried(replace(halftone, screens=(), lpi=None) if given else halftone)


def _for_another_dpi(halftone: Halftone) -> Halftone:
    return (
        _untried(replace(halftone, screens=())) if isinstance(halftone, Print) and halftone.lpi else halftone
    )


def _untried(halftone: Halftone) -> Halftone:
    """What the network leaves of a print depends on its place and its ruling."""
    return replace(halftone, moire=None, stubborn=False) if isinstance(halftone, Print) else halftone
