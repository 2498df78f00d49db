"""How a picture becomes a training example: named planes, each made on the whole picture."""

import dataclasses
import functools
from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.detection.kinds import KINDS, ORIENTATIONS, RASTER, SERPENTINE, orient
from saldl_tf.detection.measuring.plain_form import few_colours
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.screens import find_screens
from saldl_tf.errors import InputError
from saldl_tf.files.samples import convert
from saldl_tf.halftoning.diffusion import KERNELS, diffuse
from saldl_tf.halftoning.ordered import tiled
from saldl_tf.restoring.treatments import dither
from saldl_tf.restoring.treatments.dot_pattern import INKS, DotPattern
from saldl_tf.restoring.treatments.palette import palette_gaps
from saldl_tf.restoring.treatments.prints import noise_level
from saldl_tf.synthesis import one_bit_pages, random_dithers, random_palettes, random_prints, scenes
from saldl_tf.synthesis.mixed_pages import RealPictures, labelled_page
from saldl_tf.synthesis.random_dithers import NAMELESS
from saldl_tf.synthesis.random_misfits import misfit

Planes = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Examples:
    """One way of making examples.

    Attributes:
        make: from a uint8 picture to planes of one height and width, on the scale of grey levels.
            A plane that is the same everywhere may be `[1, 1, C]`, if the network spreads it.
        restores: what a model that learns from them is for, as its card says.
        colour: whether `make` takes `[H, W, 3]` pictures rather than `[H, W]`.
        keeps_size: whether the planes have the size of the picture, which must then hold a patch.
        takes_real: whether `make` can be given `real` pictures to use as they are.
    """

    make: Callable[[np.ndarray, Generator], Planes]
    restores: str | None = "floyd-steinberg"
    colour: bool = False
    keeps_size: bool = False
    takes_real: bool = False

    def with_real(self, real: RealPictures) -> Examples:
        if not self.takes_real:
            raise InputError("screened and unscreened pictures go with the detector")
        return dataclasses.replace(self, make=functools.partial(self.make, real=real))  # type: ignore[call-arg]


def laplacian(original: np.ndarray) -> np.ndarray:
    """The 4-neighbour Laplacian of `[H, W]` uint8, as int16."""
    return cv2.Laplacian(original, cv2.CV_16S, ksize=1, borderType=cv2.BORDER_REPLICATE)


def _papers(picture: np.ndarray, rng: Generator) -> Planes:
    """Floyd-Steinberg, and every target of the two papers."""
    original = scenes.turned(picture, rng)  # Before halftoning: error diffusion has a direction.
    values, border = original.astype(np.float32), cv2.BORDER_REPLICATE
    gradient = (cv2.Sobel(values, -1, dx, 1 - dx, borderType=border) for dx in (0, 1))
    return {
        "halftone": diffuse(original, KERNELS["floyd-steinberg"]),
        "original": original,
        "laplacian": laplacian(original),
        "blurred": cv2.GaussianBlur(values, (5, 5), 1, borderType=border),
        "sobel": cv2.magnitude(*gradient),
    }


def _floyd_steinberg(picture: np.ndarray, rng: Generator) -> Planes:
    """Varied scenes, in floating point or in Pillow's integer arithmetic."""
    original = scenes.scene(picture, rng)
    if rng.random() < 0.3:
        halftone = np.asarray(Image.fromarray(original).convert("1").convert("L"))
    else:
        halftone = diffuse(original, KERNELS["floyd-steinberg"])
    return {"halftone": halftone, "original": original}


# How often each kind is drawn. Matrices and curves vary more than a named kernel does.
_DITHER_SHARES = dict.fromkeys(KINDS, 1.0) | {
    "other-kernel": 2,
    "serpentine-floyd-steinberg": 4,
    "serpentine-other-kernel": 1.5,
    "riemersma": 3,
    "hilbert": 2,
    "blue-noise": 2,
    "bayer": 7,
    "clustered-dot": 10,
}
_PAGE_SHARES = _DITHER_SHARES | {
    "floyd-steinberg": 8,
    "atkinson": 7,
    "serpentine-floyd-steinberg": 2.5,
    "bayer": 2,
    "clustered-dot": 5,
    "riemersma": 2,
}


def _dithers(picture: np.ndarray, rng: Generator, shares: Mapping[str, float]) -> Planes:
    """Any dither, with what recognition would say of it: usually the truth, at times nothing or a lie."""
    original, kind = scenes.scene(picture, rng, drawn=0.12), scenes.draw_from(shares, rng)
    dithered = random_dithers.dither(original, kind, rng)
    dots, luck = dithered.white * np.uint8(255), rng.random()
    thresholds, demodulated = (
        np.broadcast_to(np.uint8(dither.NO_THRESHOLD), dots.shape),
        dots.astype(np.float32),
    )
    if dithered.period and rng.random() < (0.6 if kind == "blue-noise" else 0.95):
        thresholds = tiled(dither.estimate_matrix(dots, dithered.period), *dots.shape)
        demodulated = 255 * dither.demodulate(dots, thresholds)
    mistaken = luck < 0.14 or (kind == NAMELESS and luck > 0.6)
    told = None if luck < 0.12 else scenes.draw_from(shares, rng) if mistaken else kind
    orientation = (
        str(rng.choice(ORIENTATIONS)) if luck < 0.16 or kind not in RASTER + SERPENTINE else "upright"
    )
    planes = {"halftone": dots, "original": original, "thresholds": thresholds, "demodulated": demodulated}
    planes["kind"] = dither.kind_conditioning(told)
    return {name: orient(plane, orientation) for name, plane in planes.items()}


def _palettes(picture: np.ndarray, rng: Generator) -> Planes:
    dithered, original = random_palettes.palette_image(scenes.scene(picture, rng, drawn=0.08), rng)
    palette = few_colours(dithered)
    assert palette is not None
    gaps = palette_gaps(palette)(dithered)
    orientation = str(rng.choice(ORIENTATIONS)) if rng.random() < 0.2 else "upright"
    planes = {"halftone": dithered, "original": original, "gaps": gaps}
    return {name: orient(plane, orientation) for name, plane in planes.items()}


def _prints(picture: np.ndarray, rng: Generator) -> Planes:
    """Usually the network is told that there is a screen. When it is not, there often is none."""
    luck = rng.random()
    if luck < 0.07:
        page = random_prints.unscreened_page(picture, luck < 0.025, rng)
    else:
        page = random_prints.scanned_page(picture, rng, fine=rng.random() < 0.1)
    planes = _scan_planes(page, luck > 0.23, rng)
    return planes | {"screened": np.full_like(planes["noise"], 255 * (luck > 0.17 or 0.05 < luck < 0.07))}


def _fine_prints(picture: np.ndarray, rng: Generator) -> Planes:
    return _scan_planes(random_prints.scanned_page(picture, rng, fine=True), rng.random() > 0.04, rng)


def _scan_planes(page: random_prints.Scan, measured: bool, rng: Generator) -> Planes:
    height, width, channels = page.scan.shape
    pattern = DotPattern(page.scan, _as_measured(page, rng) if measured else [])
    noise = np.clip(noise_level(page.scan) + rng.normal(0, 5), 0, 255)
    return {
        "halftone": page.scan.repeat(3 // channels, 2),
        "original": page.target.repeat(3 // channels, 2),
        "noise": np.full((height, width), noise, np.uint8),
        "pattern": convert(pattern((slice(0, height), slice(0, width))), np.uint8),
    }


def _as_measured(page: random_prints.Scan, rng: Generator) -> list[complex]:
    """Really measured, or else a little off, at times without an ink, and at times with a beat for one."""
    if (frequencies := page.frequencies) and rng.random() < 0.3:
        return [screen.frequency for screen in find_screens(Sample.whole(page.scan))]
    error = rng.choice([5e-4, 4e-3], p=[0.85, 0.15])
    found = [
        frequency + complex(*rng.normal(0, error, 2))
        for ink, frequency in enumerate(frequencies)
        if len(frequencies) == 1 or rng.random() > (0.2 if ink == 2 else 0.06)
    ]
    return [*found, found[0] - found[1]] if 1 < len(found) < INKS and rng.random() < 0.2 else found


def _misfits(picture: np.ndarray, rng: Generator, palettes: float) -> Planes:
    return dict(zip(("halftone", "original"), misfit(picture, rng, palettes), strict=True))


def _pages(picture: np.ndarray, rng: Generator) -> Planes:
    """Labels for the recogniser."""
    kind, orientation = scenes.draw_from(_PAGE_SHARES, rng), str(rng.choice(ORIENTATIONS))
    white, tone = (
        orient(plane, orientation).astype(np.uint8) for plane in one_bit_pages.page(picture, kind, rng)
    )
    return {
        "halftone": white * 255,
        "content": tone + 1,
        "kind": tone * (KINDS.index(kind) + 1),
        "orientation": tone * (ORIENTATIONS.index(orientation) + 1 if kind in RASTER + SERPENTINE else 0),
    }


EXAMPLES = {
    "papers": Examples(_papers, keeps_size=True),
    "floyd-steinberg": Examples(_floyd_steinberg),
    "dithers": Examples(functools.partial(_dithers, shares=_DITHER_SHARES | {NAMELESS: 5}), "dither"),
    "palettes": Examples(_palettes, "palette", colour=True),
    "prints": Examples(_prints, "print", colour=True),
    "fine-prints": Examples(_fine_prints, "print", colour=True),
    "misfits": Examples(functools.partial(_misfits, palettes=0.15), "any", colour=True),
    "resized-palettes": Examples(functools.partial(_misfits, palettes=0.85), "any", colour=True),
    "pages": Examples(_pages, None),
    "mixed-pages": Examples(
        functools.partial(labelled_page, real=RealPictures()), None, colour=True, takes_real=True
    ),
}
