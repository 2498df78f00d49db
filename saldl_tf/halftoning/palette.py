"""Geometry of palettes, which are `[colours, C]` floats."""

import numpy as np

from saldl_tf.halftoning.compiling import compiled


def palette_step(palette: np.ndarray) -> float:
    """The usual gap between neighbouring colours: how far a threshold must move a pixel to mix them."""
    return float(np.sort(np.abs(palette[:, None] - palette).max(-1))[:, :2].max(1).mean())


@compiled()
def nearest_colour(colour: np.ndarray, palette: np.ndarray) -> int:
    best, least = 0, np.inf
    for index in range(len(palette)):
        distance = 0.0
        for channel in range(len(colour)):
            distance += (colour[channel] - palette[index, channel]) ** 2
        if distance < least:
            best, least = index, distance
    return best


@compiled()
def nearest_colours(image: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """`[H, W]` indices into the palette, for `[H, W, C]` floats."""
    chosen = np.empty(image.shape[:2], np.int32)
    for y, x in np.ndindex(*chosen.shape):
        chosen[y, x] = nearest_colour(image[y, x], palette)
    return chosen
