"""Turns a page's pixels into what a screen shows."""

import contextlib
import dataclasses
import io
import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from PIL import Image, ImageCms

from saldl_tf.errors import InputError
from saldl_tf.files.page import Page
from saldl_tf.restoring.transparency import stencil_ink, with_result
from saldl_tf.runtime.tiling import Window, grown

TILE_SIDE, _OVERVIEW_SIDE = 256, 480
_LANCZOS_REACH = 3
_Place = Annotated[int, Meta(ge=0)]
_Side = Annotated[int, Meta(ge=1, le=TILE_SIDE)]


class Tile(Struct, frozen=True):
    """A rectangle of a page that is reduced to `across` by `down` pixels."""

    across: int
    down: int
    left: _Place
    top: _Place
    width: _Side
    height: _Side

    def box(self, shape: tuple[int, ...]) -> np.ndarray:
        """Left, top, right and bottom in the page's own pixels."""
        right, bottom = self.left + self.width, self.top + self.height
        if not (right <= self.across <= shape[1] and bottom <= self.down <= shape[0]):
            raise InputError("that tile is not on the page")
        return (
            np.array([self.left, self.top, right, bottom])
            * (shape[1::-1] * 2)
            / ((self.across, self.down) * 2)
        )

    def window(self, shape: tuple[int, ...]) -> Window:
        """The pixels that the filter reads."""
        left, top, right, bottom = self.box(shape)
        factor = max(shape[1] / self.across, shape[0] / self.down)
        covered = slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))
        return grown(covered, math.ceil(_LANCZOS_REACH * factor) * (factor > 1), shape)


class Display:
    """Shows a page in sRGB, on white."""

    def __init__(self, page: Page) -> None:
        self._page, self._to_srgb, self._ink = page, _to_srgb(page), stencil_ink(page)

    def tile(self, tile: Tile, pixels: np.ndarray | None = None) -> bytes:
        """A BMP of the page, or of other `pixels` for the tile's window.

        A browser would reduce it with a short filter, and so fold the screen into moire.
        """
        shape = self._page.pixels.shape
        part = self._page.cropped(window := tile.window(shape))
        box = tile.box(shape) - (window[1].start, window[0].start) * 2
        image = self._on_white(part if pixels is None else with_result(part, pixels, self._ink))
        small = image.resize((tile.width, tile.height), Image.Resampling.LANCZOS, tuple(box))
        return self._encoded(small, "BMP")

    def overview(self) -> bytes:
        """A small JPEG of all of it, in which no dots are left to beat with a screen's pixels."""
        image = self._on_white(self._page)
        side = min(_OVERVIEW_SIDE, max(*image.size, 128) // 2)
        image.thumbnail((side, side), Image.Resampling.LANCZOS, reducing_gap=3)
        return self._encoded(image, "JPEG", quality=85)

    def turn(self) -> list[int]:
        """Where the orientation tag sends a step across, and a step down: x and y of each."""
        marks = np.array([[[0], [1]], [[2], [3]]], np.uint8)
        shown = np.asarray(dataclasses.replace(self._page, pixels=marks, alpha=None).displayed())
        corner, across, down = (np.argwhere(shown == mark)[0, ::-1] for mark in range(3))
        return np.concatenate([across - corner, down - corner]).tolist()

    def _on_white(self, page: Page) -> Image.Image:
        image = page.image()
        if not image.has_transparency_data:
            return image
        white = Image.new(image.mode[:-1], image.size, "white")
        white.paste(image, mask=image)
        return white

    def _encoded(self, image: Image.Image, kind: str, **options: int) -> bytes:
        image = self._to_srgb(image) if self._to_srgb else image
        image = image.convert("RGB") if image.mode == "CMYK" else image
        image.save(data := io.BytesIO(), kind, icc_profile=None, **options)
        return data.getvalue()


def _to_srgb(page: Page) -> Callable[[Image.Image], Image.Image] | None:
    """None with no profile, or with one that does not fit the pixels."""
    if page.metadata.icc:
        mode = {1: "L", 3: "RGB", 4: "CMYK"}[page.pixels.shape[2]]
        with contextlib.suppress(ImageCms.PyCMSError):
            profiles = io.BytesIO(page.metadata.icc), ImageCms.createProfile("sRGB")
            return ImageCms.buildTransform(*profiles, mode, "RGB", flags=ImageCms.Flags.NOCACHE).apply
    return None
