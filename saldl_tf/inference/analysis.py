"""Takes a picture apart into layers of dots, and says what was found."""

import dataclasses
import math
from typing import Any

import numpy as np

from saldl_tf.inference import kinds, plain_form
from saldl_tf.inference.hints import colour_gaps
from saldl_tf.inference.plain_form import Grid
from saldl_tf.inference.recognition import Region, dotted_regions, palette_regions

_MOST_GREYS = 32
_LEAST_CONTRAST = 8


@dataclasses.dataclass(frozen=True)
class Layer:
    """Some channels of a picture, in their plain form.

    Attributes:
        dots: `[h, w, C]` uint8 with any enlargement undone: one channel of 0 and 255, or the
            colours of a palette image.
        colours: `[count, channels]` uint8: those of 0 and 255, or the palette.
        foreign: `[H, W]` bool, pixels of neither colour, such as smooth text beside the dots.
    """

    channels: slice
    dots: np.ndarray
    colours: np.ndarray
    grid: Grid
    regions: list[Region]
    lossy: bool = False
    foreign: np.ndarray | None = None

    @property
    def is_palette(self) -> bool:
        return len(self.colours) > 2


@dataclasses.dataclass(frozen=True)
class Identification:
    """What kind of halftone a picture is. Where a page holds several, this is about the largest.

    Attributes:
        family: `error-diffusion`, `ordered`, `random`, `palette`, or `none` for no halftone.
        confidence: in the family, from 0 to 1.
        method: such as `floyd-steinberg` or `bayer`; None where it cannot be told.
        orientation: of error diffusion, such as `upright` or `turned-left`.
        scale: the enlargement, down and across.
        period: the side in dots of an ordered dither's matrix.
        colours: the dark and the light colour, or the palette; each a tuple of 8-bit channels.
        lossy: whether the dots were blurred by compression.
        pictures: left, top, right and bottom of each halftoned area, in pixels.
    """

    family: str
    confidence: float
    method: str | None = None
    orientation: str | None = None
    scale: tuple[int, int] = (1, 1)
    period: int | None = None
    colours: tuple[tuple[int, ...], ...] = ()
    lossy: bool = False
    pictures: tuple[tuple[int, int, int, int], ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        if self.family == kinds.NONE:
            return "no halftone"
        parts = [f"{self.method} ({self.family})" if self.method else self.family]
        if self.period:
            parts.append(f"period {self.period}")
        if self.orientation not in (None, "upright"):
            parts.append(str(self.orientation))
        if self.scale != (1, 1):
            parts.append(f"enlarged {self.scale[1]}x{self.scale[0]}")
        if len(self.colours) > 2:
            parts.append(f"{len(self.colours)} colours")
        elif self.colours != ((0,), (255,)):
            parts.append(
                "tinted " + " and ".join("#" + bytes(c * 3 if len(c) == 1 else c).hex() for c in self.colours)
            )
        if self.lossy:
            parts.append("compressed")
        if len(self.pictures) > 1:
            parts.append(f"{len(self.pictures)} pictures")
        return ", ".join([*parts, f"{int(100 * self.confidence)}% sure"])


def analyse(pixels: np.ndarray) -> tuple[list[Layer], Identification]:
    """The layers of grey, RGB or CMYK `[H, W, C]` uint8 that hold a halftone, and what they are."""
    colours = plain_form.few_colours(pixels)
    layers, clean = _layers(pixels, colours)
    layers = [layer for layer in layers if layer.regions]
    if not layers:
        return [], Identification(kinds.NONE, round(clean, 4))
    layer = max(layers, key=lambda layer: layer.regions[0].kind_confidence)
    region, separated = layer.regions[0], layer.colours.shape[1] < pixels.shape[2]
    told = region.kind and region.kind_confidence > 0.8 and not region.kind.endswith("other-kernel")
    return layers, Identification(
        region.family,
        round(min(region.confidence, 0.999), 4),
        region.kind if told else None,
        region.orientation,
        layer.grid.scale,
        region.period,
        tuple(map(tuple, (colours if separated and colours is not None else layer.colours).tolist())),
        layer.lossy,
        tuple(
            (x.start, y.start, x.stop, y.stop)
            for y, x in (layer.grid.enlarge(r.window, pixels) for r in layer.regions)
        ),
    )


def _layers(pixels: np.ndarray, colours: np.ndarray | None) -> tuple[list[Layer], float]:
    """Also returns how sure it is that there is no halftone, should the layers have no regions."""
    everything, channels = slice(None), pixels.shape[2]
    if colours is not None and np.ptp(colours, 0).max() < _LEAST_CONTRAST:
        return [], 1.0
    if colours is not None and len(colours) == 2:
        layer, clean = _dotted(everything, plain_form.exact_two_tone(pixels, colours))
        return [layer], clean
    if colours is not None and _is_separated(colours):
        found = [
            _dotted(slice(c, c + 1), plain_form.exact_two_tone(pixels[..., c : c + 1], levels[:, None]))
            for c in range(channels)
            if len(levels := np.unique(colours[:, c])) == 2
        ]
        return [layer for layer, _ in found], min(clean for _, clean in found)
    # Colours one or two levels apart are a continuous tone, however few of them there are.
    if (
        colours is not None
        and channels < 4
        and (channels > 1 or len(colours) <= _MOST_GREYS)
        and np.median(colour_gaps(colours)) > 1.5
    ):
        grid = plain_form.find_grid(pixels)
        dots = grid.shrink(pixels)
        return [Layer(everything, dots, colours, grid, palette_regions(dots))], 0.9
    if channels < 4 and (whole := _nearly_dotted(pixels, everything)):
        return [whole], 0
    planes = (_nearly_dotted(pixels, slice(c, c + 1)) for c in range(channels if channels > 1 else 0))
    return [layer for layer in planes if layer], 0.99


def _is_separated(colours: np.ndarray) -> bool:
    """Whether each channel was dithered to two levels by itself, so that all their mixtures occur."""
    levels = [len(np.unique(channel)) for channel in colours.T]
    mixtures = math.prod(levels)
    return max(levels) == 2 and (len(levels) == 4 or len(colours) >= min(mixtures, 6))


def _dotted(channels: slice, two_tone: plain_form.TwoTone) -> tuple[Layer, float]:
    grid = plain_form.find_grid(two_tone.dots)
    dots = grid.shrink(two_tone.dots)
    regions, clean = dotted_regions(dots)
    if grid.scale != (1, 1) and dots.size < 180**2:
        # A QR code is enlarged noise of about this size, and must stay sharp.
        regions = [r for r in regions if r.period or (r.orientation and r.kind_confidence > 0.5)]
    return Layer(channels, dots[..., None], two_tone.colours, grid, regions), clean


def _nearly_dotted(pixels: np.ndarray, channels: slice) -> Layer | None:
    """Keeps the regions that were dots before the threshold too; any photograph is dots after it."""
    pixels = pixels[..., channels]
    two_tone = plain_form.near_two_tone(pixels)
    if two_tone is None or two_tone.error is None:
        return None
    layer = _dotted(channels, two_tone)[0]
    regions, exact = [], True
    for region in layer.regions:
        window = layer.grid.enlarge(region.window, pixels)
        dots, error = two_tone.dots[window], two_tone.error[window]
        edges = error[:, 1:][dots[:, 1:] != dots[:, :-1]]
        if not edges.size or np.mean(edges > 170) > 0.2:
            continue
        if not plain_form.keeps_the_colours(pixels[window], dots, layer.colours):
            continue
        exact &= np.mean(edges == 0) > 0.8
        if np.mean(edges > 230) > 0.01 and not exact:  # Some dots have flipped.
            region = dataclasses.replace(region, kind_confidence=min(region.kind_confidence, 0.9))
        regions.append(region)
    if not regions:
        return None
    return dataclasses.replace(
        layer, regions=regions, lossy=not exact, foreign=two_tone.error > 0 if exact else None
    )
