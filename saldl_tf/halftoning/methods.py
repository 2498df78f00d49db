"""`halftone`, and the table of methods that it knows."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from saldl_tf.errors import InputError, look_up
from saldl_tf.halftoning import curve, ordered, printing
from saldl_tf.halftoning.diffusion import KERNELS, STORED_TONES, Kernel, diffuse, diffuse_to_palette
from saldl_tf.halftoning.palette import nearest_colours, palette_step
from saldl_tf.halftoning.tone import to_linear


@dataclasses.dataclass(frozen=True)
class _Job:
    """A picture to dither, and how.

    Attributes:
        stored: `[H, W, C]` uint8.
        palette: `[colours, C]` uint8.
        tones: the value in 0..1 that is dithered for each stored value.
    """

    stored: np.ndarray
    palette: np.ndarray
    tones: np.ndarray
    serpentine: bool
    rng: np.random.Generator

    def values(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tones[self.stored], self.tones[self.palette]

    def between_levels(self, rounds_up: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Gives each pixel of one plane the level below or above it, by its fraction of the way."""
        place = np.interp(self.tones, self.tones[self.palette[:, 0]], np.arange(len(self.palette)))
        below, plane = np.minimum(place, len(self.palette) - 2).astype(np.uint8), self.stored[..., 0]
        return self.palette[below[plane] + rounds_up((place - below).astype(np.float32)[plane])]


def _diffusion(kernel: Kernel, job: _Job) -> np.ndarray:
    if job.palette.tolist() == [[0], [255]]:
        return diffuse(job.stored[..., 0], kernel, serpentine=job.serpentine, tones=job.tones)[..., None]
    return job.palette[diffuse_to_palette(*job.values(), kernel, serpentine=job.serpentine)]


def _thresholds(thresholds: np.ndarray, job: _Job) -> np.ndarray:
    if job.stored.shape[2] == 1:
        return job.between_levels(lambda fraction: fraction > thresholds)
    values, palette = job.values()
    return job.palette[
        nearest_colours(values + palette_step(palette) * (0.5 - thresholds[..., None]), palette)
    ]


def _matrix(make: Callable[[], np.ndarray], job: _Job) -> np.ndarray:
    return _thresholds(ordered.tiled(make().astype(np.float32), *job.stored.shape[:2]), job)


def _hilbert(job: _Job) -> np.ndarray:
    if job.stored.shape[2] > 1:
        raise InputError("hilbert makes levels, not a palette; riemersma follows the same curve and can")
    return job.between_levels(lambda fraction: curve.clumps(fraction.astype(np.float64)))


METHODS: dict[str, Callable[[_Job], np.ndarray]] = {
    **{name: functools.partial(_diffusion, kernel) for name, kernel in KERNELS.items()},
    "riemersma": lambda job: job.palette[curve.riemersma(*job.values())],
    "hilbert": _hilbert,
    "bayer": functools.partial(_matrix, lambda: ordered.bayer(8)),
    **{f"bayer-{n}": functools.partial(_matrix, functools.partial(ordered.bayer, n)) for n in (2, 4, 8, 16)},
    "blue-noise": functools.partial(_matrix, ordered.blue_noise),
    "clustered-dot": functools.partial(_matrix, lambda: ordered.clustered(8)),
    "white-noise": lambda job: _thresholds(job.rng.random(job.stored.shape[:2], np.float32), job),
}
PRINT = "print"
_TONES = {"srgb": STORED_TONES, "linear": to_linear(STORED_TONES)}


@dataclasses.dataclass(frozen=True)
class Dither:
    """The choices of `saldl_tf.halftone`. Those that suit no picture are refused at once."""

    method: str = "floyd-steinberg"
    serpentine: bool = False
    levels: int = 2
    palette: int | Sequence[Sequence[int]] | None = None
    tone: str = "srgb"
    seed: int = 0
    lpi: float | None = None

    def __post_init__(self) -> None:
        look_up(dict.fromkeys([*METHODS, PRINT]), self.method, "method")
        look_up(_TONES, self.tone, "tone")
        if self.serpentine and self.method not in KERNELS:
            raise InputError(f"serpentine goes with {', '.join(KERNELS)}; got {self.method}")
        if not 2 <= self.levels <= 256 or (self.levels != 2 and self.palette is not None):
            raise InputError(
                f"expected 2 to 256 levels, or a palette in their place; got {self.levels} levels"
            )
        if isinstance(self.palette, int) and not 2 <= self.palette <= 256:
            raise InputError(f"expected a palette of 2 to 256 colours, got {self.palette}")
        if self.method == PRINT and (self.levels != 2 or self.palette is not None or self.tone != "srgb"):
            raise InputError("print has its own inks, and takes no levels, palette or tone")
        if self.method != PRINT and self.lpi is not None:
            raise InputError(f"lpi goes with print; got {self.method}")


def dither(pixels: np.ndarray, how: Dither, dpi: float | None = None) -> np.ndarray:
    """`saldl_tf.halftone` on `[H, W, C]` uint8. A palette that is not grey gives three channels."""
    rng = np.random.default_rng(how.seed)
    if how.method == PRINT:
        lpi = printing.LPI if how.lpi is None else how.lpi
        return printing.print_and_scan(pixels, lpi, dpi or printing.DPI, rng)
    if how.palette is None:
        colours = np.linspace(0, 255, how.levels).round().astype(np.uint8)[:, None]
    else:
        pixels, colours = _with_palette(pixels, how.palette)
    parts = np.split(pixels, pixels.shape[2] // colours.shape[1], 2)
    dots = [METHODS[how.method](_Job(part, colours, _TONES[how.tone], how.serpentine, rng)) for part in parts]
    return np.concatenate(dots, 2) if len(dots) > 1 else dots[0]


def _with_palette(
    pixels: np.ndarray, palette: int | Sequence[Sequence[int]]
) -> tuple[np.ndarray, np.ndarray]:
    if pixels.shape[2] == 4:
        raise InputError("a palette needs a grey or RGB picture, got CMYK")
    rgb = np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
    if isinstance(palette, int):
        chosen = Image.fromarray(rgb).quantize(palette, Image.Quantize.MEDIANCUT)
        colours = np.reshape(chosen.getpalette() or [], (-1, 3))
    else:
        colours = np.asarray(palette)
    if colours.ndim != 2 or colours.shape[1] != 3 or not 0 <= colours.min() <= colours.max() <= 255:
        raise InputError(f"expected a palette of red, green, blue triples in 0..255, got {palette}")
    colours = np.unique(colours.astype(np.uint8), axis=0)
    if pixels.shape[2] == 1 and (colours == colours[:, :1]).all():
        return pixels, colours[:, :1].repeat(2 if len(colours) == 1 else 1, 0)
    return rgb, colours
