"""Chooses the kind of a region's halftone. The detector suggests one, and the pixels must bear it out."""

import math

import numpy as np
from msgspec.structs import replace

from saldl_tf.detection import kinds
from saldl_tf.detection.halftones import Dither, Dots, Enlarged, Halftone, Keep, Other, Palette, Planes, Print
from saldl_tf.detection.looks import LOOKS
from saldl_tf.detection.measuring import plain_form
from saldl_tf.detection.measuring.blur import best_blur, dot_amplitude
from saldl_tf.detection.measuring.dithers import measure_dither
from saldl_tf.detection.measuring.enlargement import Fit, cleanest_dots, explains, find_axes, true_colours
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.screens import Screen, find_screens
from saldl_tf.detection.outlines import Shape

_MATRIX_SIDES = (10, 12, 14, 16)  # And so their divisors.
_LONGEST_SURE_MATRIX = 32  # Any screen nearly repeats at some long distance.
_FINEST_IN_ONE_BIT = 1.75  # A scanner's threshold loses finer dots, and a dither makes them.
_POSSIBLE = 0.15  # With this chance from the detector, a kind is worth checking.
_SURE_GRID, _POSSIBLE_GRID = 0.4, 0.9  # Ratios of a `Fit`.
_REDUCED_MATRIX = 0.57  # The chance of dispersed dots: from 0.69 for those, and up to 0.45 for prints.
_DOTS_MEASURED = 320
_FAMILY_OF_LOOK = np.array(
    [*[kinds.ERROR_DIFFUSION] * 2, kinds.RANDOM, *[kinds.ORDERED] * 2, kinds.PALETTE, *[kinds.PRINT] * 4]
)


def measure(pixels: np.ndarray, shape: Shape, looks: np.ndarray) -> Halftone:
    """The halftone within a shape on `[H, W, C]` uint8, given the detector's chance of each look there."""
    sample = Sample.of(pixels, shape)
    found = _as_stored(sample, looks)
    return enlarged(sample, found) or found


def _as_stored(sample: Sample, looks: np.ndarray) -> Halftone:
    chance = {family: float(looks[family == _FAMILY_OF_LOOK].sum()) for family in set(_FAMILY_OF_LOOK)}
    family = str(max(sorted(chance), key=chance.__getitem__))
    screened = chance[kinds.PRINT] + float(looks[LOOKS.index("clustered")])
    colours = plain_form.few_colours(sample.pixels)
    if colours is not None and len(colours) == 2:
        return two_tone(sample, colours, screened)
    if colours is not None and plain_form.is_separated(colours):
        planes = ((sample.channel(c), np.unique(levels)[:, None]) for c, levels in enumerate(colours.T))
        measured = (two_tone(*plane, 0.5) if len(plane[1]) == 2 else Keep() for plane in planes)
        return Planes(tuple(measured), as_tuples(colours))
    paletted = colours is not None and plain_form.is_a_palette(colours, sample.pixels)
    if paletted and family == kinds.PALETTE:
        return palette(sample, colours)
    # With too many colours for a palette, what looks like one may be a faint or fine screen.
    maybe = not paletted and chance[kinds.PRINT] > _POSSIBLE
    scanned, dispersed = chance[kinds.PRINT] + chance[kinds.PALETTE] * maybe, looks[LOOKS.index("dispersed")]
    screens = find_screens(sample) if screened + scanned > _POSSIBLE else ()
    if screens and dispersed > _REDUCED_MATRIX and all(map(_is_square_on, screens)):
        screens = ()  # A matrix that was resized has many waves, of which a print's model removes only one.
    if screens and scanned > 0.5 and not _is_a_matrix(screens[0]):
        return Print(screens=screens)
    near = plain_form.near_two_tone(sample.pixels)
    if near and (scanned < 0.5 or not near.lossy or screens):
        return replace(two_tone(sample, near.colours, screened), lossy=near.lossy)
    # Type on a faint tint has two levels in each channel too.
    separable = sample.pixels.shape[2] == 3 and not paletted and (scanned < 0.5 or screens)
    if separable and (planes_found := _lossy_planes(sample)):
        return planes_found
    # So may what looks like a matrix, once it is known not to be dots of two colours.
    if screens and max(screened, scanned + dispersed * maybe) > 0.5:
        return Print(screens=screens)
    if paletted and plain_form.is_sharp(sample.core()):
        return palette(sample, colours)
    return _other(family, sample)


def _other(family: str, sample: Sample) -> Other:
    return Other(family, best_blur(sample), dot_amplitude(sample))  # type: ignore[arg-type]


def enlarged(sample: Sample, stored: Halftone) -> Enlarged | None:
    """The dither under an enlargement, if the pixels bear that out. `stored` is what they seemed to be."""
    askew = isinstance(stored, Print) and sum(not _is_square_on(screen) for screen in stored.screens) > 1
    two = isinstance(stored, Dither | Print) and stored.colours and not stored.lossy
    if (askew and not two) or isinstance(stored, Planes) or sample.pixels.shape[2] == 4:
        return None
    fits = [fit if fit.ratio <= (0 if two else _POSSIBLE_GRID) else Fit() for fit in find_axes(sample)]
    axes, worst = [fit.axis for fit in fits], max((f.ratio for f in fits if f.axis.scale > 1), default=None)
    whole = tuple(axis.scale for axis in axes) == getattr(stored, "scale", (1, 1))
    if worst is None or (whole and all(axis.filter == "nearest" for axis in axes)):
        return None
    if worst == 0 and isinstance(stored, Palette):
        return Enlarged(axes[0], axes[1], Palette(stored.colours))
    corner, core = np.add(sample.corner, [span.start for span in sample.core_window()]), sample.core()
    skipped = [
        max(0, round(n - _DOTS_MEASURED * a.scale) // 2) for n, a in zip(core.shape, axes, strict=False)
    ]
    pixels = core[skipped[0] : len(core) - skipped[0], skipped[1] : core.shape[1] - skipped[1]]
    found = cleanest_dots(pixels, (corner + skipped).tolist(), axes)
    axes = [axis for axis, _ in found.spans]
    colours = plain_form.main_colours(found.pixels) if two else true_colours(found, pixels)
    if colours is not None and len(colours) > 2:
        return Enlarged(axes[0], axes[1], Palette(as_tuples(colours)))
    if colours is not None:
        dots = dither(Sample.whole(found.pixels), colours)
        return Enlarged(axes[0], axes[1], dots) if dots.scale == (1, 1) else None
    sure = (
        worst < _SURE_GRID and stored.family != kinds.PRINT and explains(found.enlarge(found.levels), pixels)
    )
    return Enlarged(axes[0], axes[1], _other(stored.family, Sample.whole(found.pixels))) if sure else None


def _lossy_planes(sample: Sample) -> Planes | None:
    """Two levels in each channel, under JPEG."""
    planes = []
    for channel in map(sample.channel, range(3)):
        if not (near := plain_form.near_two_tone(channel.pixels)):
            return None
        planes.append(replace(two_tone(channel, near.colours, 0.5), lossy=near.lossy))
    return Planes(tuple(planes))


def two_tone(sample: Sample, colours: np.ndarray, screened: float) -> Dither | Print:
    """A dither of two colours, or a print that was scanned in black and white.

    Args:
        screened: the chance that its dots are clustered.
    """
    found = dither(sample, colours)
    if (screened > _POSSIBLE or found.family == kinds.ORDERED) and not 0 < (
        found.period or 0
    ) <= _LONGEST_SURE_MATRIX:
        screens = find_screens(plain(sample, colours)[0])
        if screens and screens[0].period > _FINEST_IN_ONE_BIT and not _is_a_matrix(screens[0]):
            scale = math.sqrt(math.prod(found.scale))
            return Print(
                found.colours, found.scale, found.offset, screens=tuple(s.scaled(scale) for s in screens)
            )
    return found


def dither(sample: Sample, colours: np.ndarray) -> Dither:
    dots, form = plain(sample, colours)
    return replace(measure_dither(dots), colours=form.colours, scale=form.scale, offset=form.offset)


def plain(sample: Sample, colours: np.ndarray) -> tuple[Sample, Dots]:
    """A pixel of 0 or 255 for each dot, and what that undoes."""
    colours = plain_form.dark_first(colours)
    dots = sample.with_pixels(plain_form.dots_of(sample.pixels, colours)[..., None])
    grid = plain_form.find_grid(dots.core())
    form = Dots(as_tuples(colours), grid.scale, dots.offset(grid))
    return dots.shrunk(form.scale, form.offset), form


def palette(sample: Sample, colours: np.ndarray | None) -> Palette:
    grid = plain_form.find_grid(sample.core())
    return Palette(() if colours is None else as_tuples(colours), grid.scale, sample.offset(grid))


def is_the_same(one: Halftone, other: Halftone) -> bool:
    """Whether a smaller part of an area can have the treatment of a larger one."""
    if isinstance(one, Print) and isinstance(other, Print):
        return other.screens[0].has_the_ruling(one.screens[0].period) and one.colours == other.colours
    if isinstance(one, Dither) and isinstance(other, Dither):
        ways = [(d.method == "floyd-steinberg", d.period, d.scale, d.colours) for d in (one, other)]
        return ways[0] == ways[1]
    if isinstance(one, Palette) and isinstance(other, Dither):  # Two of its colours.
        return set(other.colours) <= set(one.colours)
    return type(one) is type(other) or isinstance(other, Other)


def _is_a_matrix(screen: Screen) -> bool:
    """An ordered dither has a screen too, in step with its pixels."""
    return any(map(screen.repeats_every, _MATRIX_SIDES))


def _is_square_on(screen: Screen) -> bool:
    """Only a program sets a screen exactly along the pixels or their diagonals."""
    return abs(math.remainder(screen.angle or 0, 45)) < 0.2


def as_tuples(colours: np.ndarray) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, colours.tolist()))
