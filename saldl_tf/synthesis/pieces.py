"""The pictures that a mixed page is pasted up from, each with where its dots are."""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.detection.looks import LOOKS, PRINT_PERIODS
from saldl_tf.detection.measuring.spectrum import brightness
from saldl_tf.halftoning import ordered
from saldl_tf.halftoning.press import Plates
from saldl_tf.halftoning.scanner import Scanner, scan, scan_continuous
from saldl_tf.synthesis import drawings, random_dithers, random_palettes, scenes
from saldl_tf.synthesis.random_machines import between, random_press, random_scanner
from saldl_tf.synthesis.random_plates import SIDE, random_plates
from saldl_tf.synthesis.tint_plates import flat_tints, with_laid_tints

Shape = tuple[int, int]

_DITHER_SHARES = {
    "floyd-steinberg": 7,
    "serpentine-floyd-steinberg": 2,
    **dict.fromkeys(("sierra-lite", "burkes", "sierra", "stucki", "jarvis", "serpentine-other-kernel"), 0.5),
    **dict.fromkeys(("other-kernel", "riemersma", "hilbert", "blue-noise", random_dithers.NAMELESS), 1.2),
    "atkinson": 2,
    "white-noise": 4.5,
    "bayer": 6,
    "clustered-dot": 8,
}
_LOOK_OF = {
    "floyd-steinberg": "floyd-steinberg",
    "white-noise": "noise",
    "blue-noise": "noise",
    "bayer": "dispersed",
    "clustered-dot": "clustered",
}


@dataclasses.dataclass(frozen=True)
class Piece:
    """A picture, and what of it is a halftone's doing.

    Attributes:
        pixels: `[H, W, 3]` uint8.
        dots: `[H, W]` float32, the levels that the halftone adds to the picture's brightness.
        look: `[H, W]` uint8: 0 for no halftone, or 1 plus its place in `LOOKS`.
    """

    pixels: np.ndarray
    dots: np.ndarray
    look: np.ndarray


def plain(pixels: np.ndarray) -> Piece:
    """A picture with no halftone."""
    return Piece(pixels, np.zeros(pixels.shape[:2], np.float32), np.zeros(pixels.shape[:2], np.uint8))


def real_screen(pixels: np.ndarray) -> Piece:
    """A real scan that is screened all over. Its period is not known, so it gets the most common look."""
    piece = _halftoned(pixels, smooth := cv2.medianBlur(pixels, 7), _number("fine-print"), 3)
    return dataclasses.replace(piece, dots=piece.dots * _is_calm(cv2.blur(smooth, (3, 3))))


def dithered(photograph: np.ndarray, shape: Shape, rng: Generator, clumpy: bool) -> Piece:
    """In two colours, or in two levels of each channel.

    Args:
        clumpy: allows the dithers whose dots form random clumps. Once enlarged, they are just like a code.
    """
    kind = scenes.draw_from(_DITHER_SHARES | ({} if clumpy else {"white-noise": 0, "hilbert": 0}), rng)
    # A flat tint of white noise is what a code is, so only pictures get that dither.
    original = _original(photograph, shape, rng, drawn=0 if kind == "white-noise" else 0.18)
    if kind == "clustered-dot" and rng.random() < 0.15:
        return _chessboard(shape, rng)
    if rng.random() < 0.06:
        planes = [random_dithers.dither(plane, kind, rng.spawn(1)[0]).white for plane in cv2.split(original)]
        return _halftoned(np.dstack(planes) * np.uint8(255), original, _number("palette"), 8)
    grey = cv2.cvtColor(original, cv2.COLOR_RGB2GRAY)
    white = random_dithers.dither(grey, kind, rng).white
    pixels, original = (cv2.cvtColor(p, cv2.COLOR_GRAY2RGB) for p in (white * np.uint8(255), grey))
    if rng.random() < 0.12:
        table = drawings.inked(np.linspace(1, 0, 256)[:, None], rng)
        pixels, original = cv2.LUT(pixels, table), cv2.LUT(original, table)
    return _halftoned(pixels, original, _number(_LOOK_OF.get(kind, "other-diffusion")), 8)


def scattered(photograph: np.ndarray, shape: Shape, rng: Generator) -> Piece:
    """As an inkjet or a stochastic plate lays three inks, each with dots of its own."""
    kind = str(rng.choice(["blue-noise", "floyd-steinberg", "riemersma", "serpentine-other-kernel"]))
    original = _original(photograph, shape, rng, drawn=0.1)
    planes = [random_dithers.dither(plane, kind, rng).white for plane in cv2.split(original)]
    look = _number(_LOOK_OF.get(kind, "other-diffusion"))
    return _halftoned(np.dstack(planes) * np.uint8(255), original, look, 8)


def _chessboard(shape: Shape, rng: Generator) -> Piece:
    """A tint of clustered dots at a half, under type."""
    y, x = (np.indices(shape) + rng.integers(8, size=(2, 1, 1))) // rng.integers(2, 6)
    paper = (1 - drawings.text(rng)[: shape[0], : shape[1]])[..., None].repeat(3, 2)
    pixels = ((x + y) % 2 == 0)[..., None] * (paper > 0.5) * np.uint8(255)
    return _halftoned(pixels, 128 * paper, _number("clustered"), 8)


def paletted(photograph: np.ndarray, shape: Shape, rng: Generator, loud: bool = False) -> Piece:
    """Dithered to a palette in any way. A `loud` palette has strong colours, and is not the picture's."""
    original = _original(photograph, (SIDE, SIDE), rng, drawn=0.05)
    if rng.random() < 0.12:
        original = cv2.cvtColor(cv2.cvtColor(original, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    palette, original = random_palettes.random_palette(original, rng)
    if loud:
        palette = (255 * np.vstack([[0] * 3, [1] * 3, rng.beta(0.5, 0.5, (rng.integers(4, 15), 3))])).astype(
            np.uint8
        )
    original = np.ascontiguousarray(original[: shape[0], : shape[1]])
    nearest = random_palettes.undithered(original, palette)
    if rng.random() < 0.2:  # Video tools add a fixed amount, whatever the palette.
        matrix = ordered.tiled(random_dithers.random_matrix("bayer", rng) - 0.5, *shape)[..., None]
        nudged = (original + between(10, 64, rng) * matrix).clip(0, 255).astype(np.uint8)
        pixels = random_palettes.undithered(nudged, palette)
    else:
        pixels = random_palettes.dithered(original, palette, rng)
    piece = _halftoned(pixels, nearest, _number("palette"), 3)
    # Where the dither only moved the edge between two bands of colour, there are no dots.
    lone = (pixels != np.roll(pixels, 1, 1)).any(2) & (pixels != np.roll(pixels, -1, 1)).any(2)
    return dataclasses.replace(piece, dots=piece.dots * (cv2.blur(lone * np.float32(1), (13, 13)) > 0.03))


def few_coloured(photograph: np.ndarray, rng: Generator) -> Piece:
    """A whole photograph with a small palette of its own."""
    original = scenes.vary(photograph, rng, scenes.SIDE)
    return _halftoned(random_palettes.few_coloured(original, rng), original, _number("palette"), 3)


def posterised(photograph: np.ndarray, rng: Generator) -> Piece:
    """A photograph with a palette and no dither."""
    picture = scenes.vary(photograph, rng, SIDE)
    if rng.random() < 0.6:  # Each pixel then takes its very nearest colour, which makes the bands ragged.
        banded = Image.fromarray(picture).quantize(int(2 ** rng.integers(4, 8)), Image.Quantize.MEDIANCUT)
        return plain(np.array(banded.convert("RGB")))
    palette, picture = random_palettes.random_palette(picture, rng)
    return plain(random_palettes.undithered(picture, palette))


def printed(photograph: np.ndarray, shape: Shape, paper: np.ndarray, rng: Generator, grey: bool) -> Piece:
    """A print on paper of that colour in 0..1, through a lens but with no noise yet."""
    bands = ((1.25, 2.6), (2.6, 5), (5, 9.5), (9.5, 29))
    low, high = bands[int(rng.choice(4, p=[0.27, 0.36, 0.23, 0.14]))]
    period = between(low, high, rng)
    rough = rng.choice([0, rng.beta(1, 2), rng.uniform(0.7, 1.3)], p=[0.35, 0.45, 0.2]) * min(1, period / 4)
    press = random_press(period, rough, rng, grey or rng.random() < 0.2)
    inks = press.inks
    if period < PRINT_PERIODS[-1] and rng.random() < 0.08:  # They are rare, and slow to learn.
        inks = tuple(dataclasses.replace(ink, spot="line", angle=rng.uniform(0, 180)) for ink in inks)
    if period > PRINT_PERIODS[-1] and inks[0].spot == "line":  # Lines so far apart are boards or blinds.
        inks = tuple(dataclasses.replace(ink, spot="round") for ink in inks)
    press = dataclasses.replace(press, inks=inks, paper=tuple(paper) if len(inks[0].colour) == 3 else (1,))
    if (flat := rng.random() < 0.3) and period < PRINT_PERIODS[-1] and rng.random() < 0.4:
        press = with_laid_tints(press, rng)
    lens = random_scanner(period, rough, rng)
    scanner = Scanner(min(lens.blur, 2.5), lens.aperture, lens.gamma)
    plates = flat_tints(press, rng) if flat else random_plates(photograph, press, rng)
    window = np.s_[: shape[0], : shape[1]]
    plates = Plates(plates.cover[:, *window].copy(), plates.solid[window].copy(), plates.solid_colour)
    pixels, smooth = scan(plates, press, scanner, rng), 255 * scan_continuous(plates, press, scanner)
    if pixels.shape[2] == 1:
        pixels, smooth = (pixels * paper).astype(np.uint8), smooth * paper
    look = _number("finest-print") + int(np.searchsorted(PRINT_PERIODS, period))
    dots = _waves_only(brightness(pixels) - brightness(smooth), [ink.frequency for ink in press.inks])
    tinted = (abs(plates.cover - 0.5) < 0.48).any(0)
    near = cv2.dilate(tinted.view(np.uint8), np.ones((25, 25), np.uint8))
    return Piece(pixels, dots * tinted, np.uint8(look) * near)


def _waves_only(plane: np.ndarray, frequencies: list[complex]) -> np.ndarray:
    """The part of a plane at the screens' own frequencies, and so without the grain of the paper."""
    passed = np.zeros((SIDE, SIDE), np.float32)
    for wave in np.outer(frequencies, [1, 1j, -1, -1j]).ravel():
        rows, columns = ((round(SIDE * part) + np.arange(-3, 4)) % SIDE for part in (wave.imag, wave.real))
        passed[np.ix_(rows, columns)] = 1
    spectrum = np.fft.rfft2(plane - plane.mean(), (SIDE, SIDE)) * passed[:, : SIDE // 2 + 1]
    return np.fft.irfft2(spectrum)[: len(plane), : plane.shape[1]]


def _is_calm(picture: np.ndarray) -> np.ndarray:
    """At a sharp edge, a halftone differs from its picture even where it has no dots."""
    return cv2.morphologyEx(brightness(picture), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) < 40


def _original(photograph: np.ndarray, shape: Shape, rng: Generator, drawn: float) -> np.ndarray:
    if rng.random() < drawn:
        picture = scenes.tints((SIDE, SIDE, 3), rng)
        if rng.random() < 0.55:
            picture = scenes.blend(picture, 0 * picture, drawings.text(rng))
    else:
        picture = scenes.vary(photograph, rng, SIDE)
        if rng.random() < 0.3:  # Large pictures are smooth at the scale of their dots.
            side = round(SIDE / between(1.5, 6, rng))
            picture = cv2.resize(picture[:side, :side], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(picture[: shape[0], : shape[1]])


def _halftoned(pixels: np.ndarray, smooth: np.ndarray, look: int, reach: float) -> Piece:
    """`reach` is the longest wave of the dots, in pixels. Slower differences are only those of tone."""
    dots = brightness(pixels) - brightness(smooth)
    dots -= cv2.blur(dots, (2 * round(reach * 0.6) + 1,) * 2)
    return Piece(pixels, dots, np.full(dots.shape, look, np.uint8))


def _number(look: str) -> int:
    return 1 + LOOKS.index(look)
