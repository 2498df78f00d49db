"""Collects the clean pictures that a detector most takes for halftones, for it to train on again."""

import heapq
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from saldl_tf.detection.cell_map import map_cells
from saldl_tf.detection.strength import strengths
from saldl_tf.files.originals import find_originals, read_original
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.tiling import Workers
from saldl_tf.synthesis.mixed_pages import RealPictures, clean_page


def mine_mistakes(
    run: str | Path,
    images: Sequence[Path],
    unscreened: Sequence[Path],
    folder: Path,
    looks: int,
    keeps: int,
    seed: int,
) -> list[float]:
    """Draws `looks` pages with no halftone, and writes the `keeps` worst into a new folder.

    Returns:
        Their strengths, the worst first.
    """
    photographs, clean = (
        [read_original(p, colour=True) for p in find_originals(f)] for f in (images, unscreened)
    )
    detector, real, workers = load_model(run), RealPictures(unscreened=clean), Workers()

    def page(number: int) -> np.ndarray:
        return clean_page(photographs[number % len(photographs)], np.random.default_rng([seed, number]), real)

    scores = ((float(strengths(map_cells(page(n), workers, detector)).max()), n) for n in range(looks))
    worst = heapq.nlargest(keeps, scores)
    folder.mkdir()
    for _, number in worst:
        Image.fromarray(page(number)).save(folder / f"{number}.png", compress_level=1)
    return [strength for strength, _ in worst]
