"""Runs the detector over a page."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from saldl_tf.detection.looks import CELL, LOOKS, detector_inputs
from saldl_tf.detection.palettes import palette_evidence
from saldl_tf.files.samples import convert
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.model import Model
from saldl_tf.runtime.tiling import Tile, Window, Workers, tiles

MOST_EVIDENCE = 7.0
"""Log odds are clipped here, so that a few cells cannot outvote their neighbours."""

_TILE = 768
_SMALL = 2**19  # Up to so many pixels, 8 bits would save too little time to be worth their rounding.
# The network sees 80 pixels, but hardly heeds the last: this much changes 6 cells in 10,000 of real pages.
_HALO = 32


@dataclasses.dataclass(frozen=True)
class CellMap:
    """What the detector makes of each cell of a page.

    Attributes:
        evidence: `[rows, columns]` float32, the log odds of a halftone.
        looks: `[rows, columns, len(LOOKS)]` uint8, the chance of each look in 255ths.
        spread: `[rows, columns]` uint8, the levels from the cell's darkest pixel to its lightest.
        prior: log odds to add where it looks like a palette, for what only the whole page shows.
    """

    evidence: np.ndarray
    looks: np.ndarray
    spread: np.ndarray
    prior: float = 0.0

    @staticmethod
    def overlaid(maps: Sequence[CellMap]) -> CellMap:
        """For the frames of an animation: each cell as it is where it is most like a halftone."""
        evidence, looks = np.stack([m.evidence for m in maps]), np.stack([m.looks for m in maps])
        best = np.take_along_axis(looks, evidence.argmax(0)[None, ..., None], 0)[0]
        return CellMap(evidence.max(0), best, np.max([m.spread for m in maps], 0), max(m.prior for m in maps))


def map_cells(pixels: np.ndarray, workers: Workers, detector: Model | None = None) -> CellMap:
    """From grey, RGB or CMYK `[H, W, C]` uint8, by the shipped detector unless another is given."""
    model, shape = detector or load_model("detector"), [-(-length // CELL) for length in pixels.shape[:2]]
    if model.in_floats and pixels[..., 0].size <= _SMALL:
        model = model.in_floats()
    evidence, spread = np.full(shape, -MOST_EVIDENCE, np.float32), np.zeros(shape, np.uint8)
    looks = np.zeros((*shape, len(LOOKS)), np.uint8)

    def look(tile: Tile) -> None:
        rgb, cells, keep = _as_rgb(pixels[tile.read]), in_cells(tile.write), tile.keep(CELL)
        spread[cells] = _spread(rgb)[keep]
        if not spread[cells].any():
            return
        planes = {name: convert(plane, np.float32) for name, plane in detector_inputs(rgb).items()}
        verdict, chances = (output[keep] for output in model.run(planes, ("output", "look")))
        odds = np.log((verdict[..., 1] + 1e-9) / (verdict[..., 0] + 1e-9))
        evidence[cells], looks[cells] = odds.clip(-MOST_EVIDENCE, MOST_EVIDENCE), convert(chances, np.uint8)

    card = dataclasses.replace(model.card, halo=_HALO)
    workers.map(
        look, tiles(pixels.shape[0], pixels.shape[1], dataclasses.replace(model, card=card, tile=_TILE))
    )
    prior, own = palette_evidence(pixels)
    return CellMap(np.minimum(evidence + own, MOST_EVIDENCE), looks, spread, prior)


def in_cells(window: Window) -> Window:
    """The cells that a window of pixels touches."""
    rows, columns = (slice(span.start // CELL, -(-span.stop // CELL)) for span in window)
    return rows, columns


def _as_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 4:
        return cv2.multiply(255 - pixels[..., :3], (255 - pixels[..., 3:]).repeat(3, 2), scale=1 / 255)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)


def _spread(rgb: np.ndarray) -> np.ndarray:
    square = np.ones((CELL, CELL), np.uint8)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square, anchor=(0, 0))[::CELL, ::CELL]
