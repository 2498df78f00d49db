"""Originals for our own models: photographs, varied, and what photographs under-represent."""

import functools
import importlib.util
import string
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

SIDE = 320
_SHEETS = 300
_LETTERS = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + ".,-()" + " " * 20)


def scene(
    photograph: np.ndarray, rng: Generator, side: int = SIDE, drawn: float = 0.15, woven: bool = True
) -> np.ndarray:
    """A `side` x `side` uint8 original, with the channels of `photograph`.

    Args:
        drawn: the share of scenes that are flat tones, ramps, text and line art.
        woven: whether some get stripes or checks with periods from 2.4 pixels.
    """
    picture = vary(photograph, rng, side)
    kind = rng.random()
    if kind < drawn / 2:
        return tints(picture.shape, rng)
    if kind < drawn:
        on = rng.choice(3, p=[0.2, 0.2, 0.6])
        paper = [picture, tints(picture.shape, rng), np.full_like(picture, 255)][on]
        ink = np.broadcast_to(_tone(picture.shape[2:], rng, extremes=0.9 if on == 2 else 0.6), picture.shape)
        return blend(paper, ink if (paper != ink).any() else 255 - ink, marks(side, rng))
    return _woven(picture, rng) if woven and kind > 0.88 else picture


def turned(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """One of the eight orientations."""
    mirrored = bool(rng.choice([1, -1]) < 0)
    return oriented(picture, mirrored, int(rng.integers(4)))


def oriented(picture: np.ndarray, mirrored: bool, turns: int) -> np.ndarray:
    """A copy that is mirrored and then turned left. OpenCV does it many times as fast as NumPy."""
    picture = cv2.flip(picture, 1) if mirrored else picture.copy()
    return cv2.rotate(picture, 3 - turns) if turns else picture


def vary(photograph: np.ndarray, rng: Generator, side: int) -> np.ndarray:
    """A random square of the photograph: turned, and often rescaled or with other tones."""
    picture = turned(photograph, rng)
    scale = 1.0 if rng.random() < 0.5 else rng.uniform(0.55, 1.25)
    window = round(side / scale)
    top, left = (rng.integers(max(1, length - window + 1)) for length in picture.shape[:2])
    picture = picture[top : top + window, left : left + window]
    picture = cv2.copyMakeBorder(
        picture, 0, window - picture.shape[0], 0, window - picture.shape[1], cv2.BORDER_REFLECT
    )
    if window != side:
        picture = np.asarray(Image.fromarray(picture).resize((side, side), Image.Resampling.LANCZOS))
    if rng.random() < 0.4:
        curve = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.25))
        curve = (curve - 0.5) * rng.uniform(0.7, 1.25) * rng.choice([1, 1, 1, -1]) + rng.normal(0.5, 0.05)
        picture = cv2.LUT(picture, (255 * curve).clip(0, 255).round().astype(np.uint8))
    return picture


def tints(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    """A few large areas, each flat or a slow ramp."""
    side, channels = shape[0], shape[2:]
    y, x = np.ogrid[:side, :side]
    picture = np.zeros(shape, np.uint8)
    for layer in range(rng.integers(1, 4)):
        area = np.broadcast_to(_tone(channels, rng, extremes=0.1), shape)
        if rng.random() < 0.4:
            angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
            along = ((x - side / 2) * np.cos(angle) + (y - side / 2) * np.sin(angle)) / side
            end = np.broadcast_to(_tone(channels, rng, extremes=0.3), shape)
            area = blend(area, end, (0.5 + along * rng.uniform(0.1, 1.5)).clip(0, 1))
        top, left = rng.integers(side, size=2) * bool(layer)
        picture[top:, left:] = area[top:, left:]
    return turned(picture, rng)


def marks(side: int, rng: Generator) -> np.ndarray:
    """Ink coverage in 0..1 of text, line art or both, smooth-edged or hard. `side` is at most `SIDE`."""
    coverage = turned(_sheet(int(rng.integers(_SHEETS))), rng)[:side, :side]
    return (coverage > 127 if rng.random() < 0.5 else coverage / 255).astype(np.float32)


def large_marks(zoom: int, rng: Generator) -> np.ndarray:
    """As `marks`, but drawn `zoom` times as large, on a sheet of `zoom * SIDE`."""
    return turned(_sheet(int(rng.integers(_SHEETS)), zoom), rng) / np.float32(255)


@functools.cache  # Setting type is slower than a training step.
def _sheet(seed: int, zoom: int = 1) -> np.ndarray:
    side, rng = zoom * SIDE, np.random.default_rng(seed)
    sheet = Image.new("L", (side, side))
    kind = rng.random()
    if kind < 0.7:
        size = round(zoom * np.exp(rng.uniform(np.log(9), np.log(48))))
        draw, font = ImageDraw.Draw(sheet), ImageFont.truetype(_fonts()[rng.integers(len(_fonts()))], size)
        for top in range(0, side, round(size * rng.uniform(1.05, 2))):
            draw.text((0, top), "".join(rng.choice(_LETTERS, 2 * side // size + 1)), 255, font)
    coverage = np.array(sheet)
    for _ in range(rng.integers(8, 40) if kind > 0.55 else 0):
        x0, y0, x1, y1 = (int(value) for value in rng.integers(side, size=4))
        width, shape = zoom * int(rng.choice([1, 1, 1, 2, 2, 3, 5])), rng.integers(3)
        if shape == 0:
            cv2.line(coverage, (x0, y0), (x1, y1), 255, width, cv2.LINE_AA)
        elif shape == 1:
            cv2.rectangle(coverage, (x0, y0), (x1, y1), 255, width)
        else:
            cv2.ellipse(coverage, (x0, y0), (x1 // 3, y1 // 3), x1, 0, 360, 255, width, cv2.LINE_AA)
    return coverage


def blend(under: np.ndarray, over: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    weight = coverage.astype(np.float32).reshape(coverage.shape + (1,) * (under.ndim - 2))
    return (under * (1 - weight) + over * weight).round().astype(np.uint8)


def _woven(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """Lays draped stripes or checks over parts of a picture. Fine regular texture is slow to learn."""
    side = len(picture)
    y, x = np.indices((side, side), np.float32)
    pattern = np.zeros((side, side), np.float32)
    for _ in range(rng.choice([1, 1, 2])):
        angle, period = rng.uniform(0, np.pi), np.exp(rng.uniform(np.log(2.4), np.log(9)))
        along = x * float(np.cos(angle)) + y * float(np.sin(angle))
        along += rng.uniform(0, 20) * smooth_field(side, 4, rng) + rng.uniform(0, 2) * smooth_field(
            side, 14, rng
        )
        pattern += np.sin(along * float(2 * np.pi / period))
    gain = 1 + rng.uniform(0.1, 0.45) * pattern * (
        rng.uniform(1, 20) * (smooth_field(side, 5, rng) + 0.5)
    ).clip(0, 1)
    return (
        (picture * gain.reshape(gain.shape + (1,) * (picture.ndim - 2))).clip(0, 255).round().astype(np.uint8)
    )


def grainy(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """With the grain of a wash, a crayon or a film, which belongs to the picture."""
    side, size = len(picture), np.exp(rng.uniform(0, 1.5))
    grain = smooth_field(side, round(side / size), rng) * (1 + 0.6 * smooth_field(side, 6, rng))
    grain = rng.uniform(0.02, 0.13) * grain.reshape(grain.shape + (1,) * (picture.ndim - 2))
    return (picture + grain * np.minimum(280 - picture.astype(np.float32), 128)).clip(0, 255).astype(np.uint8)


def patterned(picture: np.ndarray, rng: Generator, draped: bool = False) -> np.ndarray:
    """Covers a picture with cloth, bricks, a fence or a mesh, seen nearly square on.

    Args:
        draped: a fine pattern is never perfectly even, which only a screen is.
    """
    side, period, kind = len(picture), np.exp(rng.uniform(np.log(2.5), np.log(14))), rng.integers(4)
    y, x = np.indices((side, side), np.float32) / np.float32(period)
    angle = rng.choice([0, np.pi / 4, np.pi / 2, rng.uniform(0, np.pi)])
    u, v = (x * float(np.cos(a)) + y * float(np.sin(a)) for a in (angle, angle + np.pi / 2))
    drapes = [0.2, 0.3, 0.5, 1.0] if draped and period < 8 else [0, 0.15, 0.3, 0.8]
    folds = [rng.choice(drapes) * smooth_field(side, 4, rng) for _ in "uv"]
    # Hanging cloth folds along one direction only.
    u, v = u + folds[0], v + folds[not (draped and rng.random() < 0.4)]

    def bars(phase: np.ndarray, width: float) -> np.ndarray:
        return (0.5 + period * (width / 2 - abs(phase % 1 - 0.5))).clip(0, 1)

    if kind == 0:
        warp, weft = np.sin(2 * np.pi * u), np.sin(2 * np.pi * v)
        threads = [warp * weft, (warp + weft) / 2, warp][rng.integers(3)]
        threads *= 1 + rng.uniform(0.1, 0.6) * smooth_field(side, side // 3, rng)
        threads = rng.uniform(0.08, 0.45) * threads.reshape(threads.shape + (1,) * (picture.ndim - 2))
        return (picture + threads * (picture if rng.random() < 0.6 else 128)).clip(0, 255).astype(np.uint8)
    width = rng.uniform(0.12, 0.45)
    joints = [bars(u / 2 + np.floor(v + 0.5) / 2, width / 2), 0 * u, bars(u, width)][kind - 1]
    colour = np.broadcast_to(_tone(picture.shape[2:], rng, extremes=0.2), picture.shape)
    return blend(picture, colour, np.maximum(bars(v, width), joints) * rng.uniform(0.5, 1))


def draw_from(shares: Mapping[str, float], rng: Generator) -> str:
    return str(rng.choice(list(shares), p=np.array(list(shares.values())) / sum(shares.values())))


def smooth_field(side: int, knots: int, rng: Generator) -> np.ndarray:
    field = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(field, (side, side), interpolation=cv2.INTER_CUBIC)


def _tone(channels: tuple[int, ...], rng: Generator, extremes: float) -> np.ndarray:
    """Near black and white dots are sparse and form worms, so those tones are drawn more often."""
    if rng.random() < extremes:
        return np.full(channels, rng.choice([0, 255]), np.uint8)
    return np.array(255.99 * rng.beta(0.6, 0.6, channels)).astype(np.uint8)


@functools.cache
def _fonts() -> list[Path]:
    """The text faces that come with matplotlib."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    fonts = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
    faces = [*fonts.glob("DejaVu*.ttf"), *fonts.glob("STIXGeneral*.ttf")]
    return sorted(face for face in faces if "Display" not in face.name)
