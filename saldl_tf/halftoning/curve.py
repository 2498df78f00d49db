"""Dithers that carry their error along a Hilbert curve, and so have no direction."""

import numpy as np

from saldl_tf.halftoning.compiling import compiled
from saldl_tf.halftoning.palette import nearest_colour


def riemersma(
    image: np.ndarray, palette: np.ndarray, *, history: int = 16, carry: float | None = None
) -> np.ndarray:
    """Dithers `[H, W, C]` floats to indices into `palette`, which is `[colours, C]`; both are in 0..1.

    Args:
        history: how many errors are remembered. The oldest counts a sixteenth as much as the newest.
        carry: by default an error is the original pixel less its colour, as Riemersma has it. Given
            this, errors include what was carried in, and their weights add up to `carry`.
    """
    weights = 16 ** np.linspace(0, -1, history)
    if carry is not None:
        weights *= carry / weights.sum()
    height, width, channels = image.shape
    path = hilbert_path(height, width)
    chosen = _walk(image.reshape(-1, channels), path, palette, weights, carry is not None)
    return chosen.reshape(height, width)


def clumps(values: np.ndarray, length: int = 5) -> np.ndarray:
    """Velho and Gomes's dither: each `length` pixels of the curve start with the white that is due.

    Args:
        values: `[H, W]` floats in 0..1.

    Returns:
        `[H, W]` bool.
    """
    path = hilbert_path(*values.shape)
    due = np.floor(np.cumsum(np.add.reduceat(values.ravel()[path], np.arange(0, len(path), length))) + 1e-6)
    white = np.empty(values.size, bool)
    white[path] = (np.arange(length) < np.diff(due, prepend=0)[:, None]).ravel()[: len(path)]
    return white.reshape(values.shape)


@compiled()
def hilbert_path(height: int, width: int) -> np.ndarray:
    """The flat index of every pixel, in the order of the Hilbert curve that covers the picture."""
    path, count, side = np.empty(height * width, np.int64), 0, 1
    while side < max(height, width):
        side *= 2
    # A square is a corner and two edges. It splits into four, unless it lies outside the picture.
    squares = [(0, 0, side, 0, 0, side)]
    while squares:
        y, x, ay, ax, by, bx = squares.pop()
        top, left = min(y, y + ay + by), min(x, x + ax + bx)
        if top >= height or left >= width:
            continue
        if abs(ay + ax) == 1:
            path[count] = top * width + left
            count += 1
            continue
        ay, ax, by, bx = ay // 2, ax // 2, by // 2, bx // 2
        squares.append((y + ay + 2 * by, x + ax + 2 * bx, -by, -bx, -ay, -ax))
        squares.append((y + ay + by, x + ax + bx, ay, ax, by, bx))
        squares.append((y + ay, x + ax, ay, ax, by, bx))
        squares.append((y, x, by, bx, ay, ax))
    return path


@compiled()
def _walk(
    pixels: np.ndarray, path: np.ndarray, palette: np.ndarray, weights: np.ndarray, cumulative: bool
) -> np.ndarray:
    channels = pixels.shape[1]
    chosen = np.empty(len(pixels), np.int32)
    errors, wanted = np.zeros((len(weights), channels)), np.empty(channels)
    for at in path:
        for channel in range(channels):
            value = pixels[at, channel]
            for age in range(len(weights) - 1, -1, -1):
                value += weights[age] * errors[age, channel]
                errors[age, channel] = errors[age - 1, channel]
            wanted[channel] = min(max(value, 0.0), 1.0) if cumulative else value
        chosen[at] = index = nearest_colour(wanted, palette)
        for channel in range(channels):
            source = wanted[channel] if cumulative else pixels[at, channel]
            errors[0, channel] = source - palette[index, channel]
    return chosen
