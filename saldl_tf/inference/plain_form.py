"""Undoes what happened to a halftone after it was made: enlargement, tint and lossy compression."""

import dataclasses
import math

import cv2
import numpy as np
from PIL import Image

from saldl_tf.files.samples import convert
from saldl_tf.runtime.tiling import Window

_LARGEST_SCALE = 16
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclasses.dataclass(frozen=True)
class Grid:
    """A whole-number enlargement. `cut` pixels of the first row and column of dots are cropped away."""

    scale: tuple[int, int] = (1, 1)
    cut: tuple[int, int] = (0, 0)

    @property
    def mean_scale(self) -> float:
        return math.sqrt(math.prod(self.scale))

    def shrink(self, pixels: np.ndarray) -> np.ndarray:
        """One pixel for each dot."""
        for axis, (scale, cut) in enumerate(zip(self.scale, self.cut, strict=True)):
            if scale > 1:
                pixels = pixels.take(np.arange(-cut, pixels.shape[axis], scale).clip(0), axis)
        return pixels

    def enlarge(self, window: Window, picture: np.ndarray) -> Window:
        """Where a window of dots lies in the enlarged picture."""
        rows, columns = (
            slice(max(0, span.start * scale - cut), min(length, span.stop * scale - cut))
            for span, scale, cut, length in zip(window, self.scale, self.cut, picture.shape, strict=False)
        )
        return rows, columns

    def paste(self, tones: np.ndarray, window: Window, picture: np.ndarray) -> None:
        """Enlarges the `[h, w, C]` floats of a window of dots smoothly, into their place in `picture`."""
        place = picture[self.enlarge(window, picture)]
        top, left = (cut if span.start == 0 else 0 for span, cut in zip(window, self.cut, strict=True))
        large = cv2.resize(tones, None, fx=self.scale[1], fy=self.scale[0], interpolation=cv2.INTER_CUBIC)
        large = np.atleast_3d(large)[top:, left:][: place.shape[0], : place.shape[1]]
        place[:] = convert(large.clip(tones.min((0, 1)), tones.max((0, 1)), out=large), picture.dtype)


@dataclasses.dataclass(frozen=True)
class TwoTone:
    """A picture as dots of two colours.

    Attributes:
        dots: `[H, W]` uint8, 0 or 255.
        colours: `[2, C]` uint8, those of 0 and of 255.
        error: `[H, W]` uint8, how far each pixel is from its colour, with 255 for halfway to the
            other; None if the picture has only these colours.
    """

    dots: np.ndarray
    colours: np.ndarray
    error: np.ndarray | None = None


def few_colours(pixels: np.ndarray) -> np.ndarray | None:
    """The sorted colours `[count, C]` of `[H, W, C]` uint8, or None if there are more than 256."""
    for part in (pixels[::16, ::16], pixels):
        counted = _image(part).getcolors(256)
        if counted is None:
            return None
    return np.array(sorted(colour for _, colour in counted or []), np.uint8).reshape(-1, pixels.shape[2])


def find_grid(pixels: np.ndarray) -> Grid:
    """Finds an enlargement by the spacing of the rows and columns that differ from their neighbours."""
    height, width = pixels.shape[:2]
    centre = pixels[max(0, height // 2 - 64) :, max(0, width // 2 - 64) :][:128, :128]
    found = []
    for axis in (0, 1):
        for part in (centre, pixels):  # The centre nearly always settles it.
            lines = np.moveaxis(part, axis, 0)
            changes = 1 + np.flatnonzero((lines[1:] != lines[:-1]).any(tuple(range(1, part.ndim))))
            if (scale := int(np.gcd.reduce(np.diff(changes)))) == 1:
                break
        enlarged = 1 < scale <= _LARGEST_SCALE and len(changes) >= 16
        found.append((scale, int(-changes[0] % scale)) if enlarged else (1, 0))
    return Grid((found[0][0], found[1][0]), (found[0][1], found[1][1]))


def exact_two_tone(pixels: np.ndarray, colours: np.ndarray) -> TwoTone:
    """For `[H, W, C]` uint8 that holds just these two colours."""
    if colours.tolist() == [[0], [255]]:
        return TwoTone(pixels[..., 0], colours)
    if colours.shape[1] == 3 and colours[0] @ _LUMA > colours[1] @ _LUMA:
        colours = colours[::-1]
    channel = np.flatnonzero(colours[0] != colours[1])[0]
    return TwoTone((pixels[..., channel] == colours[1, channel]) * np.uint8(255), colours)


def near_two_tone(pixels: np.ndarray) -> TwoTone | None:
    """Two colours that most of grey or RGB `[H, W, C]` uint8 is close to, as after JPEG; else None."""
    step = max(1, round((pixels.size / 2**18) ** 0.5)) | 1
    sample = pixels[::step, ::step]
    grey = np.asarray(_image(sample).convert("L"))
    middle = np.mean(np.percentile(grey, [0.5, 99.5]))
    if (grey > middle).all() or (grey <= middle).all():
        return None
    sides = grey <= middle, grey > middle
    dark, light = (float(np.median(grey[side])) for side in sides)
    error = (
        510
        / (light - dark)
        * np.abs(np.arange(256) - np.where(np.arange(256) > (dark + light) / 2, light, dark))
    )
    error = error.clip(0, 255).astype(np.uint8)
    if light - dark < 48 or np.mean(error[grey] > 170) > 0.2:
        return None
    colours = np.array([np.median(sample[side], 0) for side in sides])
    # Clipping hides half of the noise at black and white, which pulls their medians inwards.
    colours = np.where(colours < 16, 0, np.where(colours > 239, 255, colours)).round().astype(np.uint8)
    image = _image(pixels).convert("L")
    dots = image.point([255 * (value > (dark + light) / 2) for value in range(256)])
    return TwoTone(np.asarray(dots), colours, np.asarray(image.point(error.tolist())))


def keeps_the_colours(pixels: np.ndarray, dots: np.ndarray, colours: np.ndarray) -> bool:
    """Whether the dots, in two colours, look like `pixels` from a distance."""
    seen, share = (
        np.atleast_3d(np.asarray(_image(np.atleast_3d(plane)).reduce(8))) for plane in (pixels, dots)
    )
    mixed = colours[0] + share / 255 * np.diff(colours.astype(float), axis=0)
    return bool(np.percentile(np.abs(mixed - seen).max(-1), 90) < 32)


def _image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
