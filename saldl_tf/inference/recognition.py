"""Finds the pictures in a plane of dots or in a palette image, and tells how each was made."""

import dataclasses

import cv2
import numpy as np

from saldl_tf.files.samples import convert
from saldl_tf.inference import kinds, regions
from saldl_tf.inference.direction import settle_direction
from saldl_tf.inference.edges import picture_window
from saldl_tf.inference.hints import colour_codes
from saldl_tf.inference.kinds import FAMILY_OF, KINDS, ORIENTATIONS
from saldl_tf.inference.periodicity import find_period
from saldl_tf.inference.regions import CELL
from saldl_tf.inference.screens import Screen
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.tiling import Tile, Window, for_each_tile

SURE = 0.95
_SAMPLES, _SAMPLE_SIDE = 5, 96
_FAMILIES = np.array(list(FAMILY_OF.values()))


@dataclasses.dataclass(frozen=True)
class Region:
    """One halftoned picture.

    Attributes:
        window: where it is, in dots.
        confidence: in its family.
        kind: the likeliest of `kinds.KINDS`, if it is black and white.
        kind_confidence: in that kind and, where it has one, its orientation.
        period: the side of its threshold matrix, where one shows.
        screens: those of a scanned print.
    """

    window: Window
    family: str
    confidence: float
    kind: str | None = None
    kind_confidence: float = 0.0
    orientation: str | None = None
    period: int | None = None
    screens: tuple[Screen, ...] = ()

    @property
    def is_floyd_steinberg(self) -> bool:
        return self.kind == "floyd-steinberg" and self.kind_confidence >= SURE


def dotted_regions(dots: np.ndarray) -> tuple[list[Region], float]:
    """The pictures in `[H, W]` uint8 dots, largest first, and how sure it is that there is none."""
    picture, marked, kind, orientation = _cells(dots)

    def judge(window: Window) -> Region:
        box = regions.in_cells(window)
        return _judge(dots, window, picture[box], kind[box], orientation[box])

    windows = [picture_window(dots, picture, box) for box in regions.picture_boxes(picture)]
    found = [judge(window) for window in windows]
    covered = sum(dots[window].size for window in windows) / dots.size
    if 0.4 < covered < 1 and (period := found[0].period):
        # A flat tone under a screen can look like ruled lines, but it repeats with the picture's matrix.
        marked &= regions.cell_means(cv2.absdiff(dots, np.roll(dots, (period, period), (0, 1)))) > 8
        marked[: -(-period // CELL)] = marked[:, : -(-period // CELL)] = False  # These wrapped around.
    if 0.4 < covered < 1 and not regions.has_ink_outside(windows, picture, marked):
        # Pure black or white can split one picture, or hide its edge.
        large = [region for region in found if dots[region.window].size >= 128**2]
        if len({(region.family, region.is_floyd_steinberg and region.orientation) for region in large}) <= 1:
            found = [judge((slice(0, dots.shape[0]), slice(0, dots.shape[1])))]
    return found, 1 - float(np.sort(picture, None)[-16:].mean()) / 2


def palette_regions(pixels: np.ndarray) -> list[Region]:
    """The dithered parts of an `[H, W, C]` uint8 picture of few colours.

    A dither is full of lone pixels between two of one colour. Drawings and text have few.
    """
    if min(pixels.shape[:2]) < 3:
        return []
    codes = np.pad(pixels[..., 0] if pixels.shape[2] == 1 else colour_codes(pixels), 1, "edge")
    across, down = codes[1:-1, 1:] != codes[1:-1, :-1], codes[1:, 1:-1] != codes[:-1, 1:-1]
    lone = across[:, 1:] & across[:, :-1] & down[1:] & down[:-1]
    left, above = codes[1:-1, :-2], codes[:-2, 1:-1]
    level, upright = left == codes[1:-1, 2:], above == codes[2:, 1:-1]
    # Small smooth text has such pixels too, so on paper they must have one colour all round.
    on_paper = max(np.mean(codes[::3, ::3] == paper) for paper in (codes.min(), codes.max())) > 0.6
    lone &= (level & upright & (left == above)) if on_paper else (level | upright)
    picture = (regions.cell_means(lone * np.uint8(255)) / (255 * (0.03 if on_paper else 0.05))).clip(0, 1)
    boxes = regions.picture_boxes(picture)
    if sum(picture[box].size for box in boxes) > picture.size / 2:
        boxes = [(slice(0, picture.shape[0]), slice(0, picture.shape[1]))]
    return [
        Region(regions.in_pixels(box, pixels), kinds.PALETTE, 0.5 + float(picture[box].mean()) / 2)
        for box in boxes
    ]


def _cells(dots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each cell: the chance of a picture, whether it has marks, and the chances of each class."""
    model, shape = load_model("recogniser"), [-(-length // CELL) for length in dots.shape]
    picture, marked = np.zeros(shape, np.float32), np.zeros(shape, bool)
    kind, orientation = (np.zeros((*shape, len(names)), np.float32) for names in (KINDS, ORIENTATIONS))

    def look(tile: Tile) -> None:
        own = dots[tile.write]
        if own.min() == own.max():
            return
        cells = regions.in_cells(tile.write)
        outputs = model.run(
            {"halftone": convert(dots[tile.read], np.float32)[..., None]}, ("output", "kind", "orientation")
        )
        content, kind[cells], orientation[cells] = (output[tile.keep(CELL)] for output in outputs)
        picture[cells], marked[cells] = content[..., 1], regions.cell_means(own) % 255 > 0

    for_each_tile(dots.shape[0], dots.shape[1], model, look)
    return picture, marked, kind, orientation


def _judge(
    dots: np.ndarray, window: Window, picture: np.ndarray, kind: np.ndarray, orientation: np.ndarray
) -> Region:
    inside = picture >= min(0.5, picture.max())
    kind_chances = _pooled(kind[inside])
    ordered = kind_chances[_FAMILIES == kinds.ORDERED].sum()
    period = None
    if kind_chances[KINDS.index("floyd-steinberg")] < SURE:
        # Dots that repeat exactly are better evidence than their look.
        side, share = find_period(dots[window])
        if share > (0.08 if ordered > 0.5 else 0.3):
            period = side
            kind_chances = np.where(_FAMILIES == kinds.ORDERED, kind_chances + 1e-3, 1e-6 * kind_chances)
            kind_chances /= kind_chances.sum()
    name = KINDS[kind_chances.argmax()]
    confidence = float(kind_chances[FAMILY_OF[name] == _FAMILIES].sum())
    region = Region(window, FAMILY_OF[name], confidence, name, float(kind_chances.max()), period=period)
    if name not in kinds.RASTER + kinds.SERPENTINE:
        return region
    # Each orientation goes with its half turn and, if the rows alternate, with its mirror image.
    alike = orientation[inside].reshape(-1, 2, 2, 2).sum(2)
    chances = _pooled(alike.sum(1) if name in kinds.SERPENTINE else alike.reshape(-1, 4))
    mirrored, turns = divmod(int(chances.argmax()), 2)
    settled = settle_direction(_samples(dots[window], inside), ORIENTATIONS[4 * mirrored + turns])
    sure = region.kind_confidence * float(chances.max())
    region = dataclasses.replace(region, orientation=settled, kind_confidence=sure)
    if region.is_floyd_steinberg or _has_many_tones(dots[window]):
        return region
    # A flat tint shows too little of its kernel, and a wrong guess of Atkinson would change its tone.
    return dataclasses.replace(region, kind_confidence=0)


def _has_many_tones(dots: np.ndarray) -> bool:
    counts = np.bincount(regions.cell_means(dots).ravel() // 8)
    return bool((counts > counts.sum() / 100).sum() >= 6)


def _samples(dots: np.ndarray, inside: np.ndarray) -> list[np.ndarray]:
    """Squares around a few cells that are `inside` the picture, spread over it."""
    cells, side = np.argwhere(inside), _SAMPLE_SIDE
    count = int(np.clip(dots.size // side**2, 1, _SAMPLES))
    corners = CELL * cells[(len(cells) * (np.arange(count) + 0.382) / count).astype(int)] - side // 2
    corners = corners.clip(0, np.maximum(0, np.subtract(dots.shape, side)))
    return [dots[top : top + side, left : left + side] for top, left in corners]


def _pooled(chances: np.ndarray) -> np.ndarray:
    """Joins the cells' opinions. Neighbours share their evidence, so many count as only a few."""
    evidence = np.log(chances + 1e-3).mean(0, np.float64) * np.clip(len(chances) ** 0.5 / 3, 1, 5)
    weights = np.exp(evidence - evidence.max())
    return weights / weights.sum()
