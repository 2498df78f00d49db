"""Reads pictures to train on or to score against."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from saldl_tf.errors import InputError
from saldl_tf.files.reading import files_under, open_pictures, read_pages


def find_originals(places: Sequence[Path]) -> list[Path]:
    """The pictures in each folder, and each file that is named by itself."""
    found = []
    for place in places:
        errors: list[OSError] = []
        paths = [place] if place.is_file() else files_under(place, errors.append)
        if errors:
            raise errors[0]
        if not paths:
            raise InputError(f"{place}: holds no images")
        found += paths
    return found


def read_original(path: Path, *, colour: bool) -> np.ndarray:
    """The first page on white paper, as uint8: `[H, W, 3]`, or `[H, W]` by Pillow's `convert("L")`."""
    try:
        page = next(read_pages(open_pictures(path)), None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if page is None:
        raise InputError(f"{path}: holds no images")
    if page.damage:
        raise InputError(f"{path}: is damaged: {page.damage}")
    image = page.image()
    if page.alpha is not None:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB" if colour else "L"))
