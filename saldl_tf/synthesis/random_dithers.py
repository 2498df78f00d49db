"""Draws black and white dithers from a family wide enough that an unseen one is nothing new."""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.halftoning import curve, ordered
from saldl_tf.halftoning.diffusion import KERNELS, Kernel, diffuse, diffuse_in_order, diffuse_to_palette

NAMELESS = "nameless"
_LEAKY_CHANCES = np.array([[0, 0, 0, 1, 0.4], [0.35, 0.8, 1, 0.5, 0.15], [0.1, 0.3, 0.4, 0.2, 0.1]])
_BLACK_AND_WHITE = np.array([[0.0], [1.0]])


@dataclasses.dataclass(frozen=True)
class Dithered:
    """A halftone.

    Attributes:
        white: `[H, W]` bool.
        period: the side of its threshold matrix, if it has one.
    """

    white: np.ndarray
    period: int | None = None


def dither(grey: np.ndarray, kind: str, rng: Generator) -> Dithered:
    """A random upright halftone of one of `detection.kinds.KINDS`, from `[H, W]` uint8.

    The kind `nameless` stands for all the dithers that have none of those names.
    """
    if kind == NAMELESS:
        return Dithered(_nameless(grey, rng))
    if kind == "riemersma":
        carry = None if rng.random() < 0.3 else min(1, rng.uniform(0.85, 1.3))
        history = int(rng.choice([8, 16, 16, 16, 32]))
        return Dithered(
            curve.riemersma(grey[..., None] / 255, _BLACK_AND_WHITE, history=history, carry=carry) > 0
        )
    if kind == "hilbert":
        return Dithered(curve.clumps(grey / 255, int(rng.choice([1, 3, 4, 5, 5, 5, 5, 7]))))
    if kind == "white-noise":
        return Dithered(grey > 255 * rng.random(grey.shape, np.float32))
    if kind == "clustered-dot" and rng.random() < 0.2:
        return Dithered(_free_screen(grey, rng))
    if kind in ("blue-noise", "bayer", "clustered-dot"):
        matrix = random_matrix(kind, rng)
        return Dithered(grey > ordered.tiled(255 * matrix, *grey.shape), len(matrix))
    return Dithered(_diffused(grey, kind, rng))


def random_kernel(rng: Generator) -> Kernel:
    """Weights that fall off with distance, unlike any named kernel."""
    while True:
        y, x = np.ogrid[:3, -2:3]
        weights = rng.gamma(2, size=(3, 5)) * (rng.random((3, 5)) < 0.75)
        weights /= (x**2 + y**2 + 1e-9) ** rng.uniform(0.5, 2)
        weights[0, :3] = 0
        weights /= weights.sum() + 1e-12
        named = (np.pad(k.weights(), ((0, 2 - len(k.below)), (0, 0))) for k in KERNELS.values())
        if min(weights[0].sum(), weights[1:].sum()) > 0.15 and all(
            abs(weights - w).sum() > 0.3 for w in named
        ):
            return _kernel(weights, 1)


def random_matrix(kind: str, rng: Generator) -> np.ndarray:
    """Thresholds in 0..1, in any orientation and phase. `bayer` includes small irregular matrices."""
    if kind == "blue-noise":
        matrix = ordered.blue_noise(int(rng.choice([16, 32, 64, 64])), float(rng.choice([1.2, 1.5, 1.9])))
    elif kind == "bayer" and rng.random() < 0.7:
        matrix = ordered.bayer(int(rng.choice([2, 4, 4, 8, 8, 16])))
    elif kind == "bayer":
        matrix = ordered.blue_noise(int(rng.choice([3, 3, 4, 5, 6, 8])), 1.0, int(rng.integers(8)))
    elif rng.random() < 0.16:
        matrix = _lines(rng)
    else:
        across, down = [(1, 1), (1, 1), (1, 1), (1, 0), (1, 0), (2, 1), (3, 1), (2, 2)][rng.integers(8)]
        size = round(
            np.hypot(across, down) * np.exp(rng.uniform(np.log(2.7), np.log(17 / max(across, 1.0) ** 0.5)))
        )
        size += size % 2 * (across == down)
        matrix = ordered.clustered(size, across, down, min(rng.uniform(0, 2.5), rng.uniform(0.9, 1)))
        if across == down == 1 and rng.random() < 0.6:  # Both dots of the cell grow together.
            matrix = ordered.thresholds_from(matrix[: size // 2])
            matrix = np.vstack([matrix, np.roll(matrix, size // 2, 1)])
    if rng.random() < 0.25:  # With few thresholds, tones come in bands.
        steps = rng.choice([3, 4, 4, 4, 5, 6, 8])
        matrix = (np.floor(matrix * steps) + 0.5) / steps
    if rng.random() < 0.5:  # Tools differ on whether n thresholds sit at (k + 1/2) / n or (k + 1) / (n + 1).
        levels = len(np.unique(matrix))
        matrix = (matrix * levels + 0.5) / (levels + 1)
    matrix = np.rot90(matrix[:, :: rng.choice([1, -1])], int(rng.integers(4)))
    return np.roll(matrix if rng.random() < 0.5 else 1 - matrix, rng.integers(len(matrix), size=2), (0, 1))


def _lines(rng: Generator) -> np.ndarray:
    """A line screen, level or slanting. Each line fills dot by dot before the next is begun."""
    size = int(rng.choice([2, 2, 2, 3, 4, 4, 6, 8]))
    y, x = np.indices((size, size))
    across = (y + x * (size > 2 and rng.random() < 0.4)) % size
    return ordered.thresholds_from(abs(across - size / 2 + 0.25) + 0.4 * rng.random((size, size)))


def _diffused(grey: np.ndarray, kind: str, rng: Generator) -> np.ndarray:
    serpentine, name = kind.startswith("serpentine-"), kind.removeprefix("serpentine-")
    if kind == "floyd-steinberg" and rng.random() < 0.3:
        return np.asarray(Image.fromarray(grey).convert("1")).view(np.uint8) > 0
    if name == "atkinson" and rng.random() < 0.75:
        kernel = _leaky(rng)
    elif name in KERNELS:
        kernel = KERNELS[name]
    elif rng.random() < 0.4:
        kernel, grey = KERNELS[str(rng.choice(["floyd-steinberg", "sierra-lite"]))], _modulated(grey, rng)
    elif serpentine and rng.random() < 0.6:
        kernel = list(KERNELS.values())[rng.integers(1, len(KERNELS))]
    else:
        kernel = random_kernel(rng)
    if rng.random() < 0.25:  # Many tools clip the running value.
        return diffuse_to_palette(grey[..., None] / 255, _BLACK_AND_WHITE, kernel, serpentine=serpentine) > 0
    return diffuse(grey, kernel, serpentine=serpentine) > 0


def _nameless(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """Error that wanders: through blocks, along ragged fronts or at random, and often with noise."""
    y, x = np.indices(grey.shape)
    block, way = int(rng.choice([2, 3, 4, 4, 8, 8, 16])), rng.random()
    if way < 0.35:
        order = ordered.tiled(rng.random((block, block)), *grey.shape)
    elif way < 0.7:  # Blocks in turn, each from a corner of its own.
        corners = rng.normal(size=(2, len(grey) // block + 1, grey.shape[1] // block + 1))
        down, across = corners[:, y // block, x // block]
        order = 1e3 * (y // block * len(grey) + x // block) + down * (y % block) + across * (x % block)
    else:
        order = y + 2 * rng.random() * x + rng.uniform(0.5, 8) * rng.standard_normal(grey.shape)
    reach = rng.choice([1, 1, 2])
    weights = (np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) + 1e-3) ** -rng.uniform(0, 4)
    values = (_modulated(grey, rng) if rng.random() < 0.4 else grey) / 255
    return diffuse_in_order(values, order, weights)


def _leaky(rng: Generator) -> Kernel:
    """What marks Atkinson's dither is the error that it drops. Tools vary how much, and the kernel."""
    weights = KERNELS["atkinson"].weights() * rng.gamma(8, size=(3, 5))
    if rng.random() < 0.8:  # Any few neighbours, with at least one ahead and one below.
        weights = rng.gamma(8, size=(3, 5)) * (rng.random((3, 5)) < _LEAKY_CHANCES)
    return _kernel(weights, weights.sum() / rng.uniform(0.68, 0.88))


def _kernel(weights: np.ndarray, divisor: float) -> Kernel:
    return Kernel((weights[0, 3], weights[0, 4]), tuple(map(tuple, weights[1:])), divisor)


def _modulated(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """Varying the threshold equals adding its high frequencies to the picture (Eschbach and Knox)."""
    threshold = rng.uniform(0, 2) * grey.astype(np.float32)
    threshold += rng.uniform(15, 50) * rng.standard_normal(grey.shape, np.float32) * (grey % 255 > 0)
    return (grey + threshold - cv2.GaussianBlur(threshold, (0, 0), 0.8)).clip(0, 255).round().astype(np.uint8)


def _free_screen(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """Ragged dots whose period is no whole number of pixels, as in a 1-bit scan of a print."""
    y, x = np.indices(grey.shape, np.float32) * float(
        2 * np.pi / np.exp(rng.uniform(np.log(2.5), np.log(14)))
    )
    angle = rng.normal(np.pi / 4, 0.02) if rng.random() < 0.6 else rng.uniform(0, np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    spot = np.cos(cos * x + sin * y) + np.cos(cos * y - sin * x)
    spot += rng.uniform(0, 0.4) * rng.standard_normal(grey.shape, np.float32)
    levels = np.quantile(spot[::3, ::5], np.linspace(0, 1, 256))
    levels[[0, -1]] = -np.inf, np.inf
    return spot < levels[grey]
