"""Restores halftones with each model, and scores them against their originals."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from saldl_tf.errors import InputError
from saldl_tf.evaluation.metrics import psnr, ssim
from saldl_tf.files.originals import find_originals, read_original
from saldl_tf.files.page import Page
from saldl_tf.restoring.pages import Settings, restore_page
from saldl_tf.runtime.catalogue import AUTO, load_model


@dataclasses.dataclass(frozen=True)
class Case:
    """An original, and either the file of its halftone or the method that makes it."""

    name: str
    original: Path
    halftone: Path | str
    colour: bool

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The original and its halftone, as `[H, W, C]` uint8."""
        original = np.atleast_3d(read_original(self.original, colour=self.colour))
        if isinstance(self.halftone, str):
            from saldl_tf.halftoning.methods import Dither, dither

            return original, dither(original, Dither(self.halftone))
        dots = np.atleast_3d(read_original(self.halftone, colour=self.colour))
        if dots.shape != original.shape:
            sizes = ["{1}x{0}".format(*picture.shape) for picture in (dots, original)]
            raise InputError(f"{self.halftone}: is {sizes[0]}, but {self.original} is {sizes[1]}")
        return original, dots


@dataclasses.dataclass(frozen=True)
class Score:
    psnr: float
    ssim: float


@dataclasses.dataclass
class Result:
    """One model's scores by image. The counts are None where they do not apply."""

    model: str
    parameters: int | None
    multiply_adds: int | None
    scores: dict[str, Score] = dataclasses.field(default_factory=dict)
    pixels: int = 0
    seconds: float = 0

    @property
    def mean(self) -> Score:
        """Over the images; SSIM leaves out those smaller than its window."""
        scores = self.scores.values()
        return Score(_mean(score.psnr for score in scores), _mean(score.ssim for score in scores))

    @property
    def megapixels_per_second(self) -> float:
        return self.pixels / self.seconds / 1e6


def find_cases(
    originals: Sequence[Path],
    halftones: Sequence[Path] | None = None,
    method: str = "floyd-steinberg",
    colour: bool = False,
) -> list[Case]:
    """A halftone goes with the original that has its stem."""
    paths = list(dict.fromkeys(find_originals(originals)))
    names = Counter(path.name for path in paths)
    partners: dict[str, list[Path]] = {}
    for path in find_originals(halftones or []):
        partners.setdefault(path.stem, []).append(path)
    stems = Counter(path.stem for path in paths)
    cases = []
    for path in paths:
        found = partners.get(path.stem, [])
        if halftones and (len(found), stems[path.stem]) != (1, 1):
            raise InputError(
                f"{path}: expected one original and one halftone named {path.stem}, "
                f"found {stems[path.stem]} and {len(found)}"
            )
        cases.append(
            Case(
                path.name if names[path.name] == 1 else str(path), path, found[0] if found else method, colour
            )
        )
    return cases


def restore_with(model: str, dots: np.ndarray) -> np.ndarray:
    """`[H, W, C]` uint8 in and out."""
    pixels = restore_page(Page(dots), Settings(model, check_fit=False), np.uint8).pixels
    return dots if pixels is None else np.broadcast_to(pixels, dots.shape)


def evaluate(
    cases: Sequence[Case], models: Sequence[str], advance: Callable[[float], None] = lambda _: None
) -> list[Result]:
    """Speed is that of restoring alone, with the model already loaded."""
    results = []
    for model in models:
        card = None if model == AUTO else load_model(model).card
        results.append(
            Result(model, *((card.parameters or None, card.multiply_adds or None) if card else (None, None)))
        )
    for index, case in enumerate(cases):
        original, dots = case.load()
        for result in results:
            if index == 0:
                restore_with(result.model, dots[:96, :96])
            began = time.perf_counter()
            restored = restore_with(result.model, dots)
            result.seconds += time.perf_counter() - began
            result.pixels += dots[..., 0].size
            result.scores[case.name] = Score(psnr(original, restored), ssim(original, restored))
        advance(1)
    return results


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan
