"""Reads PNG and animated PNG."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from PIL import ImageFile

from saldl_tf.files.formats.pillow import PillowFile, read_metadata
from saldl_tf.files.formats.png.animation import Animation
from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Page, split_alpha


class PngFile(PillowFile):
    pillow_name = "PNG"

    def pages(self) -> Iterator[Page]:
        with self._open() as image:
            has_frames, plays = _has_frames(image), self._plays(image)
        if not has_frames:
            yield from super().pages()
            return
        animation = Animation(self.path)
        metadata = read_metadata(animation.default_image(), plays)
        for frame, milliseconds in animation.frames(self.count):
            timed = dataclasses.replace(metadata, milliseconds=milliseconds)
            yield dataclasses.replace(from_image(frame), metadata=timed)

    def _count(self, image: ImageFile.ImageFile) -> int:
        """Pillow counts a default image that is no part of the animation."""
        if _has_frames(image) and _is_deep(image):
            raise ValueError("animations are read only at 8 bits")
        return super()._count(image) - bool(image.info.get("default_image"))

    def _still(self, image: ImageFile.ImageFile) -> Page:
        """Pillow cuts 16-bit colour to 8 bits, and misses the transparent colour of some greys."""
        if not (_is_deep(image) or (image.mode == "L" and "transparency" in image.info)):
            return from_image(image)
        import imagecodecs

        samples = np.atleast_3d(imagecodecs.png_decode(self.path.read_bytes()))
        return Page(*split_alpha(samples, 1 if samples.shape[2] < 3 else 3))


def _has_frames(image: ImageFile.ImageFile) -> bool:
    return getattr(image, "is_animated", False)


def _is_deep(image: ImageFile.ImageFile) -> bool:
    return any(";16" in str(tile.args) for tile in image.tile)
