"""The two views of a page in a batch's report: all of it small, and a part at true size."""

import dataclasses
import io
import math

import cv2
import numpy as np
from PIL import Image

from saldl_tf.detection.halftones import Other
from saldl_tf.detection.regions import Region
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert
from saldl_tf.runtime.tiling import Window

_THUMBNAIL_SIDE = 224
_SURE, _DOUBTFUL = (0, 170, 60), (255, 120, 0)


def doubt(region: Region) -> str | None:
    """Why its result deserves a look."""
    if getattr(region.halftone, "stubborn", False):
        return "some of a screen is left"
    unfitted = isinstance(getattr(region.halftone, "dots", region.halftone), Other)
    return "no specialist fits a region" if unfitted else None


def shrunk(page: Page) -> np.ndarray:
    """`[h, w, 3]` uint8 on white, as it is stored."""
    height, width = page.pixels.shape[:2]
    scale = min(1, _THUMBNAIL_SIDE / max(height, width))
    size = max(1, round(scale * width)), max(1, round(scale * height))

    def small(planes: np.ndarray) -> np.ndarray:
        return cv2.resize(np.ascontiguousarray(planes), size, interpolation=cv2.INTER_AREA)

    image = Page(np.atleast_3d(small(page.pixels)), None if page.alpha is None else small(page.alpha)).image()
    return np.array(Image.alpha_composite(Image.new("RGBA", size, "white"), image.convert("RGBA")))[..., :3]


def thumbnail(page: Page, small: np.ndarray, regions: list[Region]) -> tuple[bytes, tuple[int, int]]:
    """A JPEG of `small` with the regions outlined, and its size."""
    canvas = small.copy()
    scale = (np.array(small.shape[1::-1]) - 1) / page.pixels.shape[1::-1]
    for region in regions:
        rings = [np.rint(np.array(ring) * scale).astype(np.int32) for ring in (region.outline, *region.holes)]
        cv2.polylines(canvas, rings, True, _DOUBTFUL if doubt(region) else _SURE, 2)
    image = dataclasses.replace(page, pixels=canvas, alpha=None).displayed()
    image.save(data := io.BytesIO(), "JPEG", quality=60, optimize=True)
    return data.getvalue(), image.size


def telling_window(page: Page, small: np.ndarray, regions: list[Region], size: tuple[int, int]) -> Window:
    """At most `size`, around the most detailed middle tones of the largest region, or of a doubtful one."""
    height, width = page.pixels.shape[:2]
    scale = np.array(small.shape[1::-1]) / (width, height)
    tone = convert(small, np.float32).mean(2)
    interest = cv2.blur(np.abs(cv2.Laplacian(tone, -1)).clip(0, 0.2), (3, 3)) + tone * (1 - tone)
    if regions:
        region = max(regions, key=lambda region: (bool(doubt(region)), region.shape.area()))
        rings = [np.rint(np.array(ring) * scale).astype(np.int32) for ring in (region.outline, *region.holes)]
        interest *= cv2.fillPoly(np.zeros(tone.shape, np.uint8), rings, 1)
    reach = [max(1, math.ceil(side / 3 * factor)) for side, factor in zip(size, scale, strict=True)]
    sums = cv2.boxFilter(interest, -1, reach, borderType=cv2.BORDER_CONSTANT)
    middle = (np.unravel_index(sums.argmax(), sums.shape)[::-1] + np.array(0.5)) / scale
    columns, rows = (
        slice(start := int(np.clip(centre - side / 2, 0, max(0, length - side))), min(length, start + side))
        for centre, side, length in zip(middle, size, (width, height), strict=True)
    )
    return rows, columns
