"""What is to be done with a page, as plain data."""

import dataclasses
import zlib
from typing import Any

import msgspec
import numpy as np

from saldl_tf.detection import kinds
from saldl_tf.detection.halftones import Enlarged, Halftone, Keep, Other, Planes
from saldl_tf.detection.measuring.screens import Screen
from saldl_tf.detection.regions import Region

FORMAT_VERSION = 1
SUMMARY = (
    *("family", "confidence", "method", "orientation", "scale", "period"),
    *("colours", "lossy", "pictures", "screens"),
)


@dataclasses.dataclass(frozen=True)
class Plan:
    """The regions of one page, each with its halftone. The properties describe the largest.

    Attributes:
        regions: a later one lies over an earlier one, and one that is kept over all.
        digest: of the picture that it was made for. With None, it fits any picture of that size.
        dpi: the resolution, where it is known.
        confidence: the chance that the page has a halftone or, if there is no region, that it has none.
        smooth: as `Style.smooth`, which takes its place unless that is 0.
    """

    width: int
    height: int
    regions: tuple[Region, ...] = ()
    digest: str | None = None
    dpi: float | None = None
    confidence: float = 1.0
    smooth: float = 0.0

    @property
    def restored(self) -> list[Region]:
        """The regions that are not kept."""
        return [region for region in self.regions if not isinstance(region.halftone, Keep)]

    @property
    def family(self) -> str:
        """`error-diffusion`, `ordered`, `random`, `palette`, `print`, or `none` for no halftone."""
        return self._main.family

    @property
    def method(self) -> str | None:
        """Such as `floyd-steinberg` or `bayer`; None where it cannot be told."""
        return getattr(self._main, "method", None)

    @property
    def orientation(self) -> str | None:
        """Of error diffusion, such as `upright` or `turned-left`."""
        return getattr(self._main, "orientation", None)

    @property
    def scale(self) -> tuple[float, float]:
        """The enlargement, down and across."""
        return getattr(self._largest, "scale", getattr(self._main, "scale", (1, 1)))

    @property
    def period(self) -> int | None:
        """The side in dots of an ordered dither's matrix."""
        return getattr(self._main, "period", None)

    @property
    def colours(self) -> tuple[tuple[int, ...], ...]:
        """The dark and the light colour, or the palette; each a tuple of 8-bit channels."""
        return getattr(self._largest, "colours", ())

    @property
    def lossy(self) -> bool:
        """Whether the dots were blurred by compression."""
        return getattr(self._main, "lossy", False)

    @property
    def pictures(self) -> tuple[tuple[int, int, int, int], ...]:
        """Left, top, right and bottom of each region."""
        boxes = (region.shape.box(self.height, self.width) for region in self.restored)
        return tuple((x.start, y.start, x.stop, y.stop) for y, x in boxes)

    @property
    def screens(self) -> tuple[Screen, ...]:
        """The period, angle and ruling of each screen of a print."""
        return getattr(self._main, "screens", ())

    @property
    def stubborn(self) -> bool:
        """Whether some region has a screen that no treatment was able to remove."""
        return any(getattr(region.halftone, "stubborn", False) for region in self.regions)

    def as_dict(self) -> dict[str, Any]:
        """As `saldl inspect --json` gives a page."""
        names = "width", "height", *SUMMARY, "dpi", "smooth", "digest", "regions"
        fields = msgspec.json.decode(msgspec.json.encode({name: getattr(self, name) for name in names}))
        return {"format_version": FORMAT_VERSION} | fields

    def __str__(self) -> str:
        if not self.restored:
            return "no halftone"
        count, others = (
            len(self.restored),
            {_name(region.halftone) for region in self.restored} - {_name(self._main)},
        )
        pictures = f"{count} pictures" + "".join(f", also {name}" for name in sorted(others))
        return ", ".join([_name(self._main), *self._details(), *[pictures] * (count > 1)])

    def _details(self) -> list[str]:
        parts = [*map(str, self.screens)]
        if self.period:
            parts.append(f"period {self.period}")
        if self.orientation not in (None, "upright"):
            parts.append(str(self.orientation))
        if self.scale != (1, 1):
            parts.append(f"enlarged {self.scale[1]:.3g}x{self.scale[0]:.3g}")
        if len(self.colours) > 2:
            parts.append(f"{len(self.colours)} colours")
        elif self.colours and [set(colour) for colour in self.colours] != [{0}, {255}]:
            codes = ("#" + bytes(c * 3 if len(c) == 1 else c).hex() for c in self.colours)
            parts.append(f"tinted {' and '.join(codes)}")
        return parts + ["compressed"] * self.lossy

    @property
    def _largest(self) -> Halftone:
        return (
            max(self.restored, key=lambda region: region.shape.area()).halftone if self.restored else Keep()
        )

    @property
    def _main(self) -> Halftone:
        return _plane(self._largest)


def picture_digest(pixels: np.ndarray) -> str:
    """Tells `[H, W, C]` uint8 pictures apart. It guards against a mix-up, and not against forgery."""
    return f"{zlib.crc32(np.ascontiguousarray(pixels).data):08x}"


def _plane(halftone: Halftone) -> Halftone:
    if isinstance(halftone, Enlarged):
        return halftone.dots
    return halftone.main if isinstance(halftone, Planes) else halftone


def _name(halftone: Halftone) -> str:
    halftone = _plane(halftone)
    if isinstance(halftone, Other):
        return "resized or irregular halftone"
    method = getattr(halftone, "method", None)
    return f"{method} ({halftone.family})" if method else halftone.family.replace(kinds.NONE, "a chosen area")
