"""Takes a picture apart into layers of dots."""

import dataclasses
import math

import numpy as np

from saldl_tf.inference import plain_form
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
            colours of a palette image or of a scan.
        colours: `[count, channels]` uint8: those of 0 and 255, or the palette; none for a scan.
        foreign: `[H, W]` bool, pixels of neither colour, such as smooth text beside the dots.
        smeared: whether so many pixels lie midway between the colours that `dots` has some wrong.
    """

    channels: slice
    dots: np.ndarray
    colours: np.ndarray
    grid: Grid
    regions: list[Region]
    lossy: bool = False
    foreign: np.ndarray | None = None
    smeared: bool = False

    @property
    def is_palette(self) -> bool:
        return len(self.colours) > 2

    @property
    def is_scan(self) -> bool:
        return not len(self.colours)


def find_layers(pixels: np.ndarray, colours: np.ndarray | None) -> tuple[list[Layer], float]:
    """The layers of `[H, W, C]` uint8 that hold a dither, and how sure it is that there is none."""
    layers, clean = _layers(pixels, colours)
    return [layer for layer in layers if layer.regions], clean


def _layers(pixels: np.ndarray, colours: np.ndarray | None) -> tuple[list[Layer], float]:
    everything, channels = slice(None), pixels.shape[2]
    if colours is not None and np.ptp(colours, 0).max() < _LEAST_CONTRAST:
        return [], 1.0
    if colours is not None and len(colours) == 2:
        layer, clean = _dotted(everything, plain_form.exact_two_tone(pixels, colours))
        return [layer], clean
    if colours is not None and is_separated(colours):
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


def is_separated(colours: np.ndarray) -> bool:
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
    regions, exact, smeared = [], True, False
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
            smeared = True
        regions.append(region)
    if not regions:
        return None
    return dataclasses.replace(
        layer,
        regions=regions,
        lossy=not exact,
        smeared=smeared,
        foreign=two_tone.error > 0 if exact else None,
    )
