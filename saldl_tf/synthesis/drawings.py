"""Draws what has fine or regular marks but no halftone, and so must be kept."""

import functools

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.synthesis import scenes
from saldl_tf.synthesis.charts import chart
from saldl_tf.synthesis.random_machines import between
from saldl_tf.synthesis.random_plates import SIDE

_ROOMS = 64


def drawing(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """`[SIDE, SIDE, 3]` uint8. Some are derived from the RGB photograph."""
    kind = scenes.draw_from(_SHARES, rng)
    if kind in _PICTURES:
        return _PICTURES[kind](photograph, rng)
    return inked(_COVERAGES[kind](photograph, rng), rng)


def code(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """One of the drawings: a barcode of one or two dimensions."""
    return inked(_codes(photograph, rng), rng)


def inked(coverage: np.ndarray, rng: Generator) -> np.ndarray:
    """Lays ink on paper, most often black on white."""
    ink, paper, luck = np.zeros(3), np.full(3, 255), rng.random()
    if luck < 0.3:
        ink = 255 * rng.beta(0.7, 1.6, 3)
    if luck < 0.15:
        paper = 255 * rng.beta(2.5, 0.7, 3)
    ends = (paper, ink) if rng.random() < 0.88 else (ink, paper)
    table = np.linspace(ends[0], ends[1], 256).round().astype(np.uint8)
    return table[(255 * coverage).clip(0, 255).astype(np.uint8)]


def text(rng: Generator) -> np.ndarray:
    """Ink coverage of type and line art, from too small to read to a headline's size."""
    coverage, luck = scenes.marks(scenes.SIDE, rng), rng.random()
    if rng.random() < 0.15:  # Two layers of strokes are as dense as Chinese characters or a map.
        coverage = np.maximum(coverage, scenes.marks(scenes.SIDE, rng))
    if luck < 0.4:
        side = round(SIDE * rng.uniform(1, 2.2))
        coverage = cv2.resize(np.tile(coverage, (2, 2)), (side, side), interpolation=cv2.INTER_AREA)
        coverage = (rng.uniform(1, 1.5) * coverage).clip(0, 1)
    elif luck < 0.65:
        zoom = between(1, 3, rng)
        coverage = cv2.resize(coverage[:SIDE, :SIDE], None, fx=zoom, fy=zoom * between(1, 1.3, rng))
    return coverage[:SIDE, :SIDE]


def _symbol(rng: Generator) -> np.ndarray:
    """The modules of one code, with 1 for ink."""
    luck = rng.random()
    if luck < 0.5:
        letters = bytes(rng.integers(33, 127, round(between(8, 900, rng)), np.uint8)).decode()
        return cv2.QRCodeEncoder.create().encode(letters) == 0
    if luck < 0.7:  # Data Matrix and Aztec codes are noise with a few straight bars.
        side = int(rng.integers(14, 140))
        modules, step = rng.random((side, side)) < 0.5, int(rng.choice([16, 22, 26, side]))
        modules[:, ::step] = modules[step - 1 :: step] = True
        modules[::step], modules[:, step - 1 :: step] = np.arange(side) % 2, np.arange(side)[:, None] % 2
        return modules
    rows, width = (1 if luck < 0.85 else int(rng.integers(6, 50))), int(rng.integers(60, 200))
    bars = [(np.arange(width) % 2).repeat(rng.choice([1, 1, 2, 2, 3, 4], width))[:width] for _ in range(rows)]
    return np.repeat(bars, rng.integers(12, 70) if rows == 1 else rng.integers(2, 5), 0)


def _codes(_: np.ndarray, rng: Generator) -> np.ndarray:
    modules = np.pad(_symbol(rng), rng.integers(0, 10)).astype(np.float32)
    if rng.random() < 0.12:  # Some codes are dots, in rows that may be staggered.
        side = int(rng.integers(4, 13))
        dot = np.hypot(*np.indices((side, side)) - (side - 1) / 2) < side * rng.uniform(0.35, 0.55)
        rows = np.kron(modules[: SIDE // side, : SIDE // side], dot).reshape(
            -1, side, side * min(modules.shape[1], SIDE // side)
        )
        rows[::2] = np.roll(rows[::2], side // 2 * rng.integers(2), 2)
        return _filled(rows.reshape(-1, rows.shape[2]), rng)
    if rng.random() < 0.5:
        return _filled(_enlarged(modules, int(rng.choice([1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6]))), rng)
    # As a camera sees it: at any size and angle, and out of focus.
    zoom, angle = between(1.5, 12, rng), rng.choice([0.0, rng.normal(0, 4), rng.uniform(0, 90)])
    view = cv2.getRotationMatrix2D((0, 0), angle, zoom / 4) + rng.normal(0, 0.02 * zoom / 4, (2, 3)) * bool(
        angle
    )
    seen = cv2.warpAffine(modules.repeat(4, 0).repeat(4, 1), view, (SIDE, SIDE), borderMode=cv2.BORDER_WRAP)
    seen = cv2.GaussianBlur(seen, (0, 0), rng.uniform(0.02, 0.4) * zoom)
    return seen if rng.random() < 0.8 else (seen > rng.uniform(0.4, 0.6)).astype(np.float32)


def _maze(_: np.ndarray, rng: Generator) -> np.ndarray:
    """At times the walls are thinner than the ways."""
    wall = int(rng.choice([1, 1, 1, 1, 2, 3, 5]))
    way = wall if rng.random() < 0.7 else wall + int(rng.integers(1, 7))
    rooms = min(SIDE // (wall + way) + 1, _ROOMS)
    grid = _carved(int(rng.integers(40)))[: 2 * rooms, : 2 * rooms]
    widths = np.tile([wall, way], rooms)
    return _filled(grid.repeat(widths, 0).repeat(widths, 1), rng)


@functools.cache
def _carved(seed: int) -> np.ndarray:
    """Walls are 1. Going on from the newest room makes long ways, and from any room short ones."""
    rng, grid = np.random.default_rng(seed), np.ones((2 * _ROOMS,) * 2, np.float32)
    newest, rooms = rng.choice([1, rng.random()]), [(1, 1)]
    grid[1, 1] = 0
    while rooms:
        index = -1 if rng.random() < newest else int(rng.integers(len(rooms)))
        y, x = rooms[index]
        around = (y - 2, x), (y + 2, x), (y, x - 2), (y, x + 2)
        if not (new := [(v, u) for v, u in around if grid[v % len(grid), u % len(grid)]]):
            rooms.pop(index)
            continue
        v, u = new[rng.integers(len(new))]
        grid[(y + v) // 2 % len(grid), (x + u) // 2 % len(grid)] = grid[v % len(grid), u % len(grid)] = 0
        rooms.append((v, u))
    return grid


def _cloud(_: np.ndarray, rng: Generator) -> np.ndarray:
    """A scatter plot with a pixel for each point."""
    coverage, spread = np.zeros((SIDE, SIDE), np.float32), between(15, 90, rng)
    for _cluster in range(rng.choice([1, 1, 2, 3])):
        points = rng.normal(size=(round(between(0.5, 20, rng) * spread**2), 2))
        points = points @ (spread * (np.eye(2) + rng.normal(0, 0.2, (2, 2)))) + rng.uniform(0, SIDE, 2)
        coverage[*points[((points >= 0) & (points < SIDE)).all(1)].astype(int).T] = 1
    return coverage


def _ruled(_: np.ndarray, rng: Generator) -> np.ndarray:
    """Graph paper, hatching, a grid of dots or a chessboard, in step with the pixels."""
    y, x = np.indices((SIDE, SIDE))
    period, kind = round(between(5, 32, rng)), rng.integers(6)
    width = int(rng.integers(1, 2 + period // 8))
    if kind == 5 or (kind == 4 and period < 10):
        marks = (x // (period - 2) + y // (period - 2)) % 2 == 0
        if period < 8:  # At full strength, so fine a chessboard is a tint of clustered dots at a half.
            marks = marks * np.float32(0.35)
    else:
        u, v = (w % period < width for w in ((x + y, x - y) if kind in (1, 2) else (x, y)))
        marks = [u | v, u | v, u, v, u & v][kind]
    coverage = marks * np.float32(rng.choice([1, rng.uniform(0.1, 1)]))
    return np.maximum(coverage, text(rng)) if rng.random() < 0.3 else coverage


def _traced(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """An edge map, a silhouette or contours."""
    grey, luck = cv2.cvtColor(scenes.vary(photograph, rng, SIDE), cv2.COLOR_RGB2GRAY), rng.random()
    smooth = cv2.GaussianBlur(grey, (0, 0), between(0.3, 2, rng))
    if luck < 0.55:
        low = between(15, 150, rng)
        return cv2.Canny(smooth, low, 2 * low) / np.float32(255)
    if luck < 0.7:
        return (smooth < np.median(smooth)).astype(np.float32)
    if luck < 0.85:
        return (smooth < cv2.blur(smooth, (15, 15)) - rng.uniform(4, 15)).astype(np.float32)
    return abs(cv2.Laplacian(smooth, cv2.CV_32F)) / between(15, 100, rng)


def _speckled(_: np.ndarray, rng: Generator) -> np.ndarray:
    """A dirty fax or photocopy: ragged type among specks."""
    coverage = cv2.GaussianBlur(text(rng), (0, 0), rng.uniform(0.3, 1))
    coverage += rng.uniform(0, 0.14) * rng.standard_normal(coverage.shape, np.float32)
    specks = rng.random(coverage.shape) < between(1e-4, 1e-2, rng)
    return ((coverage > rng.uniform(0.38, 0.6)) ^ specks).astype(np.float32)


def _sprites(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """Small pictures of few colours, with no dither, side by side."""
    side, zoom = int(rng.choice([16, 24, 32, 48, 64, 128])), int(rng.choice([1, 1, 1, 2, 3, 4]))
    small = Image.fromarray(scenes.vary(photograph, rng, SIDE)).reduce(int(rng.integers(1, 4)))
    pixels = np.array(
        small.quantize(int(rng.choice([4, 8, 16, 32])), Image.Quantize.FASTOCTREE).convert("RGB")
    )
    y, x = np.indices(pixels.shape[:2]) % side - side / 2
    outside = np.hypot(y, x) - side * rng.uniform(0.3, 0.7)
    pixels[outside > 0], pixels[abs(outside) < 0.5] = rng.choice([255, int(rng.integers(256))]), 20
    return _filled(_enlarged(pixels, zoom), rng)


def _polka_dots(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """Spots of one size on draped cloth. Unlike a screen's, they do not grow with the tone."""
    picture, period = scenes.vary(photograph, rng, SIDE), between(4, 26, rng)
    y, x = np.indices((SIDE, SIDE), np.float32)
    angle, drape = rng.uniform(0, np.pi), rng.uniform(3, 12)
    u, v = (
        (x * np.cos(a) + y * np.sin(a) + drape * scenes.smooth_field(SIDE, int(rng.integers(3, 7)), rng))
        / period
        for a in (angle, angle + np.pi / 2)
    )
    seams = scenes.smooth_field(SIDE, 4, rng)
    u, v = np.where(seams > 0.3, (u + v) * 0.7, u), np.where(seams > 0.3, (u - v) * 0.7, v)
    spots = (0.5 + period * (rng.uniform(0.1, 0.3) - np.hypot(u % 1 - 0.5, v % 1 - 0.5))).clip(0, 1)
    shading = cv2.GaussianBlur(picture, (0, 0), 3).mean(2, keepdims=True) / 512 + 0.55
    cloth = (inked(spots, rng) * shading).clip(0, 255).astype(np.uint8)
    return scenes.blend(picture, cloth, (4 * (scenes.smooth_field(SIDE, 3, rng) + 0.7)).clip(0, 1))


def _scan_lines(photograph: np.ndarray, rng: Generator) -> np.ndarray:
    """As a display or an interlaced video has them."""
    period = int(rng.choice([2, 2, 2, 3, 4]))
    gains = np.where(np.arange(SIDE) % period, 1, rng.uniform(0.2, 0.95))[:, None, None]
    return (scenes.vary(photograph, rng, SIDE) * gains).astype(np.uint8)


def _enlarged(plane: np.ndarray, factor: int) -> np.ndarray:
    return plane[: SIDE // factor + 8, : SIDE // factor + 8].repeat(factor, 0).repeat(factor, 1)


def _filled(plane: np.ndarray, rng: Generator) -> np.ndarray:
    """Repeated over the sheet, from any place."""
    rows, columns = ((rng.integers(n) + np.arange(SIDE)) % n for n in plane.shape[:2])
    return scenes.turned(plane[rows].take(columns, 1), rng)


_COVERAGES = {
    "text": lambda _, rng: text(rng),
    "codes": _codes,
    "maze": _maze,
    "cloud": _cloud,
    "ruled": _ruled,
    "traced": _traced,
    "speckled": _speckled,
}
_PICTURES = {
    "chart": lambda _, rng: _filled(chart(int(rng.integers(1500))), rng),
    "sprites": _sprites,
    "scan lines": _scan_lines,
    "polka dots": _polka_dots,
    "patterned": lambda photograph, rng: scenes.patterned(scenes.vary(photograph, rng, SIDE), rng, True),
}
_SHARES = {
    "text": 2.5,
    "codes": 6,
    "maze": 1.3,
    "cloud": 1.8,
    "ruled": 2.5,
    "traced": 3,
    "speckled": 1,
    "chart": 7,
    "sprites": 1.5,
    "scan lines": 0.6,
    "polka dots": 1.5,
    "patterned": 13,
}
