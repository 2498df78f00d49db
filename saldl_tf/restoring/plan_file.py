"""Writes plans as JSON, and reads them as people then edit and save them."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from saldl_tf.detection.halftones import Halftone, Print, Stored
from saldl_tf.detection.regions import Region
from saldl_tf.errors import InputError
from saldl_tf.restoring.plan import FORMAT_VERSION, Plan

Given = Plan | Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | os.PathLike[str]

MOST_BYTES, MOST_REGIONS, MOST_POINTS = 256_000_000, 10_000, 200_000

_Place = Annotated[float, Meta(ge=-1e7, le=1e7)]
_Polygon = Annotated[tuple[tuple[_Place, _Place], ...], Meta(min_length=3, max_length=MOST_POINTS)]


class _Region(msgspec.Struct, forbid_unknown_fields=True):
    outline: _Polygon
    halftone: Halftone
    holes: tuple[_Polygon, ...] = ()


class _Page(msgspec.Struct):
    """The fields that describe the largest region are only for reading, and are passed over."""

    width: int
    height: int
    regions: Annotated[tuple[_Region, ...], Meta(max_length=MOST_REGIONS)]
    digest: str | None = None
    dpi: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    smooth: Annotated[float, Meta(ge=0, le=1)] = 0.0
    file: str | None = None
    page: int | None = None


@dataclasses.dataclass(frozen=True)
class Plans:
    """The plans of some pages, each with the name of its file and its number there, if it has them."""

    source: str
    pages: tuple[tuple[Plan, str | None, int | None], ...]

    def for_page(self, made: Plan, name: str = "", number: int = 1) -> Plan:
        """The one for the picture that `made` has the size and digest of. Its pixels count, not its name."""
        fitting = [
            (
                plan.digest is not None,
                file == name,
                Path(file or "").name == Path(name).name,
                its == number,
                plan,
            )
            for plan, file, its in self.pages
            if (plan.width, plan.height) == (made.width, made.height) and plan.digest in (None, made.digest)
        ]
        if not fitting:
            raise InputError(
                f"{self.source} belongs to another picture: it has no page of {made.width}x{made.height} "
                f"with the digest {made.digest}"
            )
        return max(fitting, key=lambda fit: fit[:-1])[-1]


def plans_as_text(pages: Sequence[Mapping[str, Any]]) -> str:
    """JSON with each point and colour on one line. Strings stay: their line breaks are escaped."""
    return re.sub(
        r"\[\n[-\d.,\s]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), json.dumps(pages, indent=2)
    )


def read_plans(given: Given) -> Plans:
    """From a plan, a file, or what such a file holds: one page or a list of them."""
    source, fields = "the plan", given.as_dict() if isinstance(given, Plan) else given
    try:
        if isinstance(given, str | os.PathLike):
            source = str(given)
            with Path(given).open("rb") as file:
                if len(text := file.read(MOST_BYTES + 1)) > MOST_BYTES:
                    raise ValueError(f"it is over {MOST_BYTES // 10**6} MB")
            fields = json.loads(text)
        listed = fields if isinstance(fields, list | tuple) else [fields]
        for page in listed:
            if (
                version := page.get("format_version") if isinstance(page, Mapping) else None
            ) != FORMAT_VERSION:
                raise ValueError(f"expected pages with format_version {FORMAT_VERSION}, got {version}")
        pages = msgspec.convert(listed, list[_Page])
        return Plans(source, tuple((_plan(page), page.file, page.page) for page in pages))
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{source}: is not a plan that can be used: {error}") from error


def _plan(page: _Page) -> Plan:
    regions = tuple(Region(region.outline, region.halftone, region.holes) for region in page.regions)
    for number, region in enumerate(regions, 1):
        if any(span.start >= span.stop for span in region.shape.box(page.height, page.width)):
            raise ValueError(f"region {number} has no pixel of the page; points are [x, y]")
        if isinstance(region.halftone, Stored):
            raise ValueError(f"region {number} is of the kind stored, which only --model makes")
        for screen in region.halftone.screens if isinstance(region.halftone, Print) else ():
            if (
                screen.lpi
                and page.dpi
                and abs(page.dpi / screen.period - screen.lpi) > 0.06 + 0.002 * screen.lpi
            ):
                raise ValueError(
                    f"a screen of region {number} has a period and an lpi that disagree; "
                    "to set a ruling, give lpi beside the region's kind"
                )
    return Plan(page.width, page.height, regions, page.digest, page.dpi, smooth=page.smooth)
