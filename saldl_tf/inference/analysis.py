"""Tells dithers from scanned prints, and says what was found."""

import dataclasses
from typing import Any

import numpy as np

from saldl_tf.inference import kinds, plain_form
from saldl_tf.inference.hints import colour_gaps
from saldl_tf.inference.layers import Layer, find_layers, is_separated
from saldl_tf.inference.plain_form import Grid
from saldl_tf.inference.recognition import Region
from saldl_tf.inference.screen_judge import print_screens
from saldl_tf.inference.screens import Screen
from saldl_tf.runtime.tiling import Window

_MATRIX_SIDES = (10, 12, 14, 16)  # And so their divisors.
_FINEST_IN_ONE_BIT = 1.75  # A scanner's threshold loses finer dots, and a dither makes them.


@dataclasses.dataclass(frozen=True)
class Identification:
    """What kind of halftone a picture is. Where a page holds several, this is about the largest.

    Attributes:
        family: `error-diffusion`, `ordered`, `random`, `palette`, `print` for a scan of a screened page,
            or `none` for no halftone.
        confidence: in the family, from 0 to 1.
        method: such as `floyd-steinberg` or `bayer`; None where it cannot be told.
        orientation: of error diffusion, such as `upright` or `turned-left`.
        scale: the enlargement, down and across.
        period: the side in dots of an ordered dither's matrix.
        colours: the dark and the light colour, or the palette; each a tuple of 8-bit channels.
        lossy: whether the dots were blurred by compression.
        pictures: left, top, right and bottom of each halftoned area, in pixels.
        screens: the period, angle and ruling of each screen of a print.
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
    screens: tuple[Screen, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        if self.family == kinds.NONE:
            return "no halftone"
        parts = [f"{self.method} ({self.family})" if self.method else self.family]
        parts += map(str, self.screens)
        if self.period:
            parts.append(f"period {self.period}")
        if self.orientation not in (None, "upright"):
            parts.append(str(self.orientation))
        if self.scale != (1, 1):
            parts.append(f"enlarged {self.scale[1]}x{self.scale[0]}")
        if len(self.colours) > 2:
            parts.append(f"{len(self.colours)} colours")
        elif self.colours not in ((), ((0,), (255,))):
            parts.append(
                "tinted " + " and ".join("#" + bytes(c * 3 if len(c) == 1 else c).hex() for c in self.colours)
            )
        if self.lossy:
            parts.append("compressed")
        if len(self.pictures) > 1:
            parts.append(f"{len(self.pictures)} pictures")
        return ", ".join([*parts, f"{int(100 * self.confidence)}% sure"])


def analyse(
    pixels: np.ndarray, dpi: float | None = None, period: float | None = None
) -> tuple[list[Layer], Identification]:
    """The layers of grey, RGB or CMYK `[H, W, C]` uint8 that hold a halftone, and what they are.

    Args:
        dpi: the resolution, if it is known.
        period: of the screen, if the user says that there is one.
    """
    colours = plain_form.few_colours(pixels)
    layers, clean = _dithers_or_prints(pixels, colours, (Screen(period, None),) if period else ())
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
        tuple(screen.scaled(layer.grid.mean_scale, dpi) for screen in region.screens),
    )


def _dithers_or_prints(
    pixels: np.ndarray, colours: np.ndarray | None, given: tuple[Screen, ...]
) -> tuple[list[Layer], float]:
    """As `find_layers`, with scans of prints. An ordered dither has a screen too, in step with its pixels."""
    if colours is not None and (len(colours) < 3 or is_separated(colours)):
        layers, clean = find_layers(pixels, colours)
        if layers or not given:
            return [_with_screens(layer, given) for layer in layers], clean
    if screens := given or print_screens(pixels):
        everything = slice(0, pixels.shape[0]), slice(0, pixels.shape[1])
        scan = [Layer(slice(None), pixels, pixels[0, :0], Grid(), [_printed(everything, screens)])]
        if given or (colours is None and screens[0].is_prominent and not _is_a_matrix(screens[0])):
            return scan, 0
    layers, clean = find_layers(pixels, colours)
    # Clusters with soft edges were never pixels of two colours: they are a scan, or a fence.
    if any(layer.smeared and layer.regions[0].kind == "clustered-dot" for layer in layers):
        layers, clean = [], 0.5
    if screens and not (layers and _is_a_dither(layers[0], screens[0])):
        return scan, 0
    return layers, clean


def _is_a_dither(layer: Layer, screen: Screen) -> bool:
    region = layer.regions[0]
    if layer.is_palette and (screen.amplitude or 0) < np.median(colour_gaps(layer.colours)):
        return True  # The picture that was dithered had a faint screen of its own.
    if not layer.is_palette and not _may_be_printed(region):
        return True
    return _has_a_matrix(region) or _is_a_matrix(screen)


def _with_screens(layer: Layer, given: tuple[Screen, ...]) -> Layer:
    """Marks the pictures of a 1-bit page that were scanned from a print."""
    regions = []
    for region in layer.regions:
        screens = tuple(screen.scaled(1 / layer.grid.mean_scale, None) for screen in given)
        if not given and _may_be_printed(region) and not _has_a_matrix(region):
            screens = print_screens(layer.dots[region.window], one_bit=True)
        if given or (screens and screens[0].period > _FINEST_IN_ONE_BIT and not _is_a_matrix(screens[0])):
            region = _printed(region.window, screens)
        regions.append(region)
    return dataclasses.replace(layer, regions=regions)


def _printed(window: Window, screens: tuple[Screen, ...]) -> Region:
    # The kind is for `dither`, should the user name it.
    return Region(window, kinds.PRINT, screens[0].confidence, "clustered-dot", 0.5, screens=screens)


def _is_a_matrix(screen: Screen) -> bool:
    return any(map(screen.repeats_every, _MATRIX_SIDES))


def _has_a_matrix(region: Region) -> bool:
    """Any screen nearly repeats at some long distance, so only a short one is evidence."""
    return region.period is not None and region.period <= 32


def _may_be_printed(region: Region) -> bool:
    return region.family == kinds.ORDERED or region.confidence < 0.9
