"""Error diffusion: each pixel is rounded, and its error is shared among pixels yet to come."""

import dataclasses

import numpy as np

from saldl_tf.halftoning.compiling import compiled
from saldl_tf.halftoning.palette import nearest_colour


@dataclasses.dataclass(frozen=True)
class Kernel:
    """Where a pixel's error goes.

    Attributes:
        ahead: weights of the next two pixels in its row.
        below: weights of the five pixels centred under it, for each of the next rows.
    """

    ahead: tuple[float, float]
    below: tuple[tuple[float, ...], ...]
    divisor: float

    def weights(self) -> np.ndarray:
        """`[rows, 5]`, with the pixel itself at `[0, 2]`."""
        return np.array([(0, 0, 0, *self.ahead), *self.below], np.float64) / self.divisor


KERNELS = {
    "floyd-steinberg": Kernel((7, 0), ((0, 3, 5, 1, 0),), 16),
    "jarvis": Kernel((7, 5), ((3, 5, 7, 5, 3), (1, 3, 5, 3, 1)), 48),
    "stucki": Kernel((8, 4), ((2, 4, 8, 4, 2), (1, 2, 4, 2, 1)), 42),
    "burkes": Kernel((8, 4), ((2, 4, 8, 4, 2),), 32),
    "sierra": Kernel((5, 3), ((2, 4, 5, 4, 2), (0, 2, 3, 2, 0)), 32),
    "sierra-two-row": Kernel((4, 3), ((1, 2, 3, 2, 1),), 16),
    "sierra-lite": Kernel((2, 0), ((0, 1, 1, 0, 0),), 4),
    "atkinson": Kernel((1, 1), ((0, 1, 1, 1, 0), (0, 0, 1, 0, 0)), 8),
}

STORED_TONES = np.arange(256) / 255
"""The amount of light that each stored value is taken to mean, unless told otherwise."""


def diffuse(
    grey: np.ndarray, kernel: Kernel, *, serpentine: bool = False, tones: np.ndarray = STORED_TONES
) -> np.ndarray:
    """Black and white error diffusion in float64: `b = [x + H e >= 0.5]`, `e = x + H e - b`.

    Args:
        grey: `[H, W]` uint8.
        serpentine: run every other row from right to left.
        tones: the value in 0..1 of each stored value.

    Returns:
        `[H, W]` uint8, 0 or 255.
    """
    return _diffuse(np.ascontiguousarray(grey), tones, kernel.weights(), serpentine)


def diffuse_to_palette(
    image: np.ndarray, palette: np.ndarray, kernel: Kernel, *, serpentine: bool = False
) -> np.ndarray:
    """Error diffusion to the nearest of some colours.

    Args:
        image: `[H, W, C]` float64 in 0..1.
        palette: `[colours, C]` float64 in 0..1.

    Returns:
        `[H, W]` indices into the palette.
    """
    return _diffuse_to_palette(image.copy(), palette, kernel.weights(), serpentine)


def diffuse_in_order(values: np.ndarray, order: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Knuth's dot diffusion, in any order: a pixel's error goes to the neighbours that are yet to come.

    Args:
        values: `[H, W]` floats in 0..1.
        order: `[H, W]`; the lowest goes first.
        weights: of the neighbours, as a square with the pixel in the middle.

    Returns:
        `[H, W]` bool.
    """
    reach = len(weights) // 2
    rows, columns = np.divmod(np.argsort(order, None, kind="stable"), order.shape[1])
    waiting = np.pad(np.ones(order.shape), reach)
    return _diffuse_in_order(np.pad(values.astype(np.float64), reach), waiting, rows, columns, weights)


@compiled()
def _diffuse_in_order(
    wanted: np.ndarray, waiting: np.ndarray, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    side, reach = len(weights), len(weights) // 2
    white = np.empty((wanted.shape[0] - 2 * reach, wanted.shape[1] - 2 * reach), np.bool_)
    for y, x in zip(rows, columns):  # noqa: B905
        waiting[y + reach, x + reach], total = 0, 1e-9
        white[y, x] = wanted[y + reach, x + reach] >= 0.5
        error = wanted[y + reach, x + reach] - white[y, x]
        for down, across in np.ndindex(side, side):
            total += weights[down, across] * waiting[y + down, x + across]
        for down, across in np.ndindex(side, side):
            wanted[y + down, x + across] += (
                error / total * weights[down, across] * waiting[y + down, x + across]
            )
    return white


@compiled()
def _diffuse(grey: np.ndarray, tones: np.ndarray, weights: np.ndarray, serpentine: bool) -> np.ndarray:
    height, width = grey.shape
    rows = len(weights)
    dots = np.empty((height, width), np.uint8)
    errors = np.zeros((rows, width + 4))  # The last rows' errors, with two zeros at each end.
    wanted = np.empty(width)
    for y in range(height):
        for x in range(width):
            wanted[x] = tones[grey[y, x]]
        # Errors from the rows above are added a whole row at a time, which vectorises.
        for up in range(min(y, rows - 1), 0, -1):
            for tap in range(4, -1, -1):
                weight = weights[up, tap]
                if weight:
                    start = tap if serpentine and (y - up) % 2 else 4 - tap
                    above = errors[(y - up) % rows, start : start + width]
                    for x in range(width):
                        wanted[x] += weight * above[x]
        step = -1 if serpentine and y % 2 else 1
        _scan(wanted[::step], weights[0, 3], weights[0, 4], errors[y % rows, 2:-2][::step], dots[y, ::step])
    return dots


@compiled()
def _scan(wanted: np.ndarray, near: float, far: float, errors: np.ndarray, dots: np.ndarray) -> None:
    last = before_last = 0.0
    for x in range(len(wanted)):
        value = wanted[x] + far * before_last + near * last
        dot = np.float64(value >= 0.5)
        before_last, last = last, value - dot
        errors[x] = last
        dots[x] = np.uint8(dot * 255)


@compiled()
def _diffuse_to_palette(
    wanted: np.ndarray, palette: np.ndarray, weights: np.ndarray, serpentine: bool
) -> np.ndarray:
    height, width, channels = wanted.shape
    chosen = np.empty((height, width), np.int32)
    for y in range(height):
        step = -1 if serpentine and y % 2 else 1
        for x in range(width - 1 if step < 0 else 0, -1 if step < 0 else width, step):
            for channel in range(channels):  # Error that no colour can pay back must not pile up.
                wanted[y, x, channel] = min(max(wanted[y, x, channel], 0.0), 1.0)
            chosen[y, x] = index = nearest_colour(wanted[y, x], palette)
            for down in range(min(len(weights), height - y)):
                for tap in range(5):
                    to = x + step * (tap - 2)
                    if weights[down, tap] and 0 <= to < width:
                        for channel in range(channels):
                            error = wanted[y, x, channel] - palette[index, channel]
                            wanted[y + down, to, channel] += weights[down, tap] * error
    return chosen
