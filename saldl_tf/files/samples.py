"""Conversions between the types that pixel values come in. White is 1, True or the type's largest."""

import numpy as np
from numpy.typing import DTypeLike


def white_of(dtype: DTypeLike) -> int:
    return int(np.iinfo(dtype).max) if np.dtype(dtype).kind == "u" else 1


def convert(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The same tones as another type, rounded and clipped; `values` itself if it has that type."""
    source, target = white_of(values.dtype), white_of(dtype)
    if values.dtype == dtype:
        return values
    if values.dtype == bool:  # Pillow's True is the byte 255, so bytes cannot be reused.
        return np.multiply(values, target, dtype=dtype)
    if values.dtype.kind == "u" and target % source == 0:
        return np.multiply(values, target // source, dtype=dtype)
    if np.dtype(dtype).kind == "f":
        return np.divide(values, source, dtype=dtype)
    scaled = np.multiply(values, target / source, dtype=np.float32)
    return np.rint(scaled, out=scaled).clip(0, target, out=scaled).astype(dtype)


def stretch(values: np.ndarray, bits: int) -> np.ndarray:
    """Unsigned values of so many bits, spread over the whole range of their type."""
    if bits == 8 * values.itemsize:
        return values
    if bits == 1:
        return values * np.uint8(255)
    return np.linspace(0, white_of(values.dtype), 2**bits).round().astype(values.dtype)[values]


def is_neutral(pixels: np.ndarray) -> bool:
    """Whether `[H, W, C]` is grey stored as RGB."""
    return pixels.shape[2] == 3 and all(
        np.array_equal(part[..., 0], part[..., channel])
        for part in (pixels[::16, ::16], pixels)
        for channel in (1, 2)
    )
