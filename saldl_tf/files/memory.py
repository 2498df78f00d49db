"""Arrays and Pillow images as pages, and back."""

import dataclasses
from typing import Any

import numpy as np
from PIL import Image

from saldl_tf.errors import InputError
from saldl_tf.files.page import Metadata, Page, split_alpha
from saldl_tf.files.samples import convert

_BAND_PIXELS = 2**18


def from_image(image: Image.Image) -> Page:
    """The pixels of a Pillow image, with palettes and transparent colours resolved."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        values = np.asarray(image)[..., None]
        if values.min() < 0 or values.max() > (1 if image.mode == "F" else 65535):
            raise InputError(f"holds values from {values.min()} to {values.max()}, beyond 16 bits or 0..1")
        return Page(convert(values, np.uint16) if image.mode == "F" else values.astype(np.uint16))
    grey = Image.getmodebase(image.mode) == "L"
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        grey = bool((palette == palette[:, :1]).all()) and "icc_profile" not in image.info
    colours = "CMYK" if image.mode == "CMYK" else "L" if grey else "RGB"
    mode = colours + "A" * image.has_transparency_data
    samples = _samples(image, mode)
    bilevel = mode == "L" and (
        image.mode == "1" or image.getpalette() in ([0] * 3 + [255] * 3, [255] * 3 + [0] * 3)
    )
    return Page(*split_alpha(samples, len(colours)), bilevel=bilevel)


def _samples(image: Image.Image, mode: str) -> np.ndarray:
    """`[H, W, C]` uint8. It is copied in bands, as Pillow would make three more copies of the whole."""
    width, height = image.size
    samples, rows = np.empty((height, width, len(mode)), np.uint8), max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        samples[top : top + rows] = np.atleast_3d(
            np.asarray(band if band.mode == mode else band.convert(mode))
        )
    return samples


def from_memory(image: Any, *, dots: bool = False) -> Page:
    """Checks a caller's picture. Bool becomes uint8, and floats stay as they are.

    Args:
        dots: it should be a halftone, so uint8 of only 0 and 1 is black and white.
    """
    if isinstance(image, Image.Image):
        if 0 in image.size:
            raise InputError(f"expected a picture with pixels, got size {image.size}")
        across, down = np.resize(np.abs(np.array(image.info.get("dpi") or 0, float)), 2)
        return dataclasses.replace(from_image(image), metadata=Metadata(dpi=(across, down)))
    values = np.asarray(image)
    if values.ndim not in (2, 3) or not values.size or np.atleast_3d(values).shape[2] > 4:
        raise InputError(f"expected an array of shape [H, W] or [H, W, 1 to 4], got {values.shape}")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind == "f":
        if not 0 <= values.min() <= values.max() <= 1:
            raise InputError(f"expected floats in 0..1, got {values.min()} to {values.max()}")
    elif values.dtype not in (bool, np.uint8, np.uint16):
        raise InputError(f"expected bool, uint8, uint16 or floats, got {values.dtype}")
    elif values.dtype == bool or (dots and values.dtype == np.uint8 and values.max() == 1):
        values = convert(values.astype(bool), np.uint8)
    return Page(*split_alpha(values, 1 if np.atleast_3d(values).shape[2] < 3 else 3))


def like(given: Any, page: Page, pixels: np.ndarray) -> Any:
    """New pixels for the page made from `given`, in the form that the caller used."""
    if pixels.shape[2] < page.pixels.shape[2]:
        pixels = pixels.repeat(page.pixels.shape[2], 2)
    page = page.with_pixels(pixels)
    if not isinstance(given, Image.Image):
        samples = page.samples()
        return samples[..., 0] if np.ndim(given) == 2 and samples.shape[2] == 1 else samples
    image = page.image()
    if pixels.dtype == np.uint16:
        image = Image.fromarray(convert(pixels[..., 0], np.float32 if given.mode == "F" else np.uint16))
    image.info = {key: given.info[key] for key in ("dpi", "icc_profile", "exif", "xmp") if key in given.info}
    return image
