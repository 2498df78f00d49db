"""The kinds of halftone that a region can hold, each with the measurements that rendering it needs.

They are also the schema of a plan's file. What is left out there is measured.
"""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from saldl_tf.detection import kinds
from saldl_tf.detection.measuring.plain_form import LARGEST_SCALE
from saldl_tf.detection.measuring.resampling import Axis
from saldl_tf.detection.measuring.screens import Screen

Colour = Annotated[tuple[Annotated[int, Meta(ge=0, le=255)], ...], Meta(min_length=1, max_length=4)]
Colours = Annotated[tuple[Colour, ...], Meta(max_length=256)]
_Scale = Annotated[int, Meta(ge=1, le=LARGEST_SCALE)]
_Offset = Annotated[int, Meta(ge=0, lt=LARGEST_SCALE)]
_Cycles = Annotated[float, Meta(ge=-0.6, le=0.6)]
_SLOWEST = 0.02
_Family = Literal["error-diffusion", "ordered", "random", "palette", "print"]


class _Kind(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    """`kind` names the class in a file."""


class Keep(_Kind, frozen=True, tag="keep"):
    """An area whose pixels are copied, whatever other region lies there."""

    family: ClassVar[str] = kinds.NONE


class Auto(_Kind, frozen=True, tag="auto"):
    """An area that the user says is a halftone, of whatever kind it measures as."""

    family: ClassVar[str] = kinds.NONE


class Dots(_Kind, frozen=True):
    """A halftone whose pixels may have a few colours, and be a whole-number enlargement.

    Attributes:
        colours: the dark and the light colour, or the palette; each a tuple of 8-bit channels.
        scale: pixels in a dot, down and across.
        offset: a row and a column of the page at which a dot begins.
        lossy: whether compression has moved the pixels off those colours.
    """

    colours: Colours = ()
    scale: tuple[_Scale, _Scale] = (1, 1)
    offset: tuple[_Offset, _Offset] = (0, 0)
    lossy: bool = False


class Dither(Dots, frozen=True, tag="dither"):
    """Two colours, set by a program.

    Attributes:
        method: one of `kinds.KINDS`, where it can be told.
        likeliest: the nearest of them, where it cannot.
        orientation: of error diffusion; one of `kinds.ORIENTATIONS`.
        period: the side in dots of an ordered dither's matrix.
        tint: whether it is mostly flat, as under type. That shows little of how it was made.
    """

    family: _Family = "error-diffusion"
    method: str | None = None
    likeliest: str | None = None
    orientation: str | None = None
    period: Annotated[int, Meta(ge=2, le=128)] | None = None
    tint: bool = False

    def __post_init__(self) -> None:
        told = (
            (self.method, kinds.KINDS),
            (self.likeliest, kinds.KINDS),
            (self.orientation, kinds.ORIENTATIONS),
        )
        for name, names in told:
            if name not in (None, *names):
                raise ValueError(f"expected one of {', '.join(names)}, got {name!r}")


class Palette(Dots, frozen=True, tag="palette"):
    """A dither among three or more colours."""

    family: ClassVar[str] = kinds.PALETTE


class Wave(Struct, frozen=True, forbid_unknown_fields=True):
    """A frequency in cycles a pixel, and the amplitude that the network leaves of it, in levels of 255."""

    across: _Cycles
    down: _Cycles
    amplitude: Annotated[float, Meta(ge=0, le=1000)]

    def __post_init__(self) -> None:
        if abs(self.frequency) < _SLOWEST:
            raise ValueError(f"expected a wave of at least {_SLOWEST} cycles a pixel")

    @property
    def frequency(self) -> complex:
        return complex(self.across, self.down)


class Print(Dots, frozen=True, tag="print"):
    """A scan of a screened page. It has `colours` only if it was scanned in black and white.

    Attributes:
        screens: one for each ink, in pixels of the page.
        lpi: a ruling that the user gives, in place of theirs.
        moire: the waves to notch out of the result and its grain. None until it has been tried.
        stubborn: whether even that left the screen, where it was tried.
    """

    family: ClassVar[str] = kinds.PRINT
    screens: Annotated[tuple[Screen, ...], Meta(max_length=32)] = ()
    lpi: Annotated[float, Meta(gt=0, le=1e5)] | None = None
    moire: Annotated[tuple[Wave, ...], Meta(max_length=64)] | None = None
    stubborn: bool = False


class Planes(_Kind, frozen=True, tag="planes"):
    """Each channel was halftoned by itself, to two levels. `colours` are the mixtures that occur."""

    planes: Annotated[tuple[Dither | Print | Keep, ...], Meta(min_length=1, max_length=4)]
    colours: Colours = ()

    @property
    def family(self) -> str:
        return self.main.family

    @property
    def main(self) -> Dither | Print | Keep:
        """The plane of which most is known."""
        return max(self.planes, key=lambda p: (not isinstance(p, Keep), bool(getattr(p, "method", None))))


class Other(_Kind, frozen=True, tag="other"):
    """A halftone that no specialist was shown to fit, such as a dither that was resized.

    Attributes:
        blur: the sigma of the Gaussian that removes it best.
        amplitude: of its dots, in levels.
    """

    family: _Family = "print"
    blur: Annotated[float, Meta(gt=0, le=30)] | None = None
    amplitude: Annotated[float, Meta(ge=0, le=255)] | None = None


class Enlarged(_Kind, frozen=True, tag="enlarged"):
    """A dither that was enlarged smoothly, or by no whole number. `dots` is the halftone before that."""

    down: Axis
    across: Axis
    dots: Dither | Palette | Other

    @property
    def family(self) -> str:
        return self.dots.family

    @property
    def colours(self) -> Colours:
        return getattr(self.dots, "colours", ())

    @property
    def scale(self) -> tuple[float, float]:
        return round(self.down.scale, 3), round(self.across.scale, 3)


class Stored(_Kind, frozen=True, tag="stored"):
    """Pixels that go through the model that the user named, as they are."""

    family: ClassVar[str] = kinds.NONE


Halftone = Dither | Palette | Print | Planes | Enlarged | Other | Keep | Auto | Stored
