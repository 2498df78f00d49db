"""Undoes what happened to a halftone after it was made: enlargement, tint and lossy compression."""

import dataclasses
import math

import cv2
import numpy as np
from PIL import Image

from saldl_tf.runtime.tiling import Window

LARGEST_SCALE = 16
_LEAST_CONTRAST = 48
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclasses.dataclass(frozen=True)
class Grid:
    """A whole-number enlargement. `cut` pixels of the first row and column of dots are cropped away."""

    scale: tuple[int, int] = (1, 1)
    cut: tuple[int, int] = (0, 0)

    @classmethod
    def at(cls, corner: tuple[int, int], scale: tuple[int, int], offset: tuple[int, int]) -> Grid:
        """That of a box with this corner, on a page whose dots begin at `offset`."""
        return cls(scale, ((corner[0] - offset[0]) % scale[0], (corner[1] - offset[1]) % scale[1]))

    @property
    def mean_scale(self) -> float:
        return math.sqrt(math.prod(self.scale))

    def shrink(self, pixels: np.ndarray) -> np.ndarray:
        """One pixel for each dot."""
        for axis, (scale, cut) in enumerate(zip(self.scale, self.cut, strict=True)):
            if scale > 1:
                pixels = pixels.take(np.arange(-cut, pixels.shape[axis], scale).clip(0), axis)
        return pixels

    def enlarge(self, window: Window) -> Window:
        """Where a window of dots lies in the enlarged picture, or would if that were not cropped."""
        rows, columns = (
            slice(span.start * scale - cut, span.stop * scale - cut)
            for span, scale, cut in zip(window, self.scale, self.cut, strict=True)
        )
        return rows, columns


@dataclasses.dataclass(frozen=True)
class TwoTone:
    """The `[2, C]` uint8 colours that a picture is close to. If not `lossy`, most pixels have them."""

    colours: np.ndarray
    lossy: bool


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
        all_lines = np.moveaxis(pixels, axis, 0)
        # The centre or a few pixels of each line nearly always settle it.
        for lines in (np.moveaxis(centre, axis, 0), all_lines[:, ::61], all_lines):
            changes = 1 + np.flatnonzero((lines[1:] != lines[:-1]).any(tuple(range(1, lines.ndim))))
            if (scale := int(np.gcd.reduce(np.diff(changes)))) == 1:
                break
        enlarged = 1 < scale <= LARGEST_SCALE and len(changes) >= 16
        found.append((scale, int(-changes[0] % scale)) if enlarged else (1, 0))
    return Grid((found[0][0], found[1][0]), (found[0][1], found[1][1]))


def is_separated(colours: np.ndarray) -> bool:
    """Whether each channel was dithered to two levels by itself, so that all their mixtures occur."""
    levels = [len(np.unique(channel)) for channel in colours.T]
    return max(levels) == 2 and (len(levels) == 4 or len(colours) >= min(math.prod(levels), 6))


def is_a_palette(colours: np.ndarray, pixels: np.ndarray) -> bool:
    """Colours that seldom come again, or lie a level or two apart, are a continuous tone however few."""
    reused = pixels[..., 0].size > 8 * len(colours)
    if not (len(colours) > 2 and pixels.shape[2] < 4 and reused):
        return False
    gap = np.median(colour_gaps(colours))
    # A reduced dither has few greys too, but its neighbours differ by many of them.
    steps = abs(np.diff(pixels[:: len(pixels) // 64 + 1].astype(np.int16)[..., 0]))
    return bool(
        gap > 1.5 and (pixels.shape[2] > 1 or not steps.any() or np.median(steps[steps > 0]) < 2 * gap)
    )


def is_sharp(pixels: np.ndarray) -> bool:
    """Whether steps up and down follow at once, as a dither's do unless it was resized smoothly."""
    dots = find_grid(pixels).shrink(pixels)[:512, :512].astype(np.float32)
    steps = np.diff(dots, axis=1)
    return float(np.sum(steps[:, 1:] * steps[:, :-1])) < -0.1 * float(np.sum(steps**2))


def colour_gaps(palette: np.ndarray) -> np.ndarray:
    """How many levels each colour is from its neighbours in the palette, which bounds a pixel's error."""
    colours = palette.astype(np.float32)
    return np.sort(np.sqrt(np.square(colours[:, None] - colours).mean(-1)))[:, :4].mean(1)


def dark_first(colours: np.ndarray) -> np.ndarray:
    return colours[::-1] if colours.shape[1] == 3 and colours[0] @ _LUMA > colours[1] @ _LUMA else colours


def dots_of(pixels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """`[H, W]` uint8: 255 where `[H, W, C]` uint8 is nearer to the second of two colours, and else 0."""
    if colours.tolist() == [[0], [255]] and not cv2.calcHist([pixels], [0], None, [1], [1, 255]).any():
        return pixels[..., 0]  # A copy of a large page would be most of the memory that it takes.
    steps = np.diff(colours.astype(float), axis=0)[0]
    # Compression keeps brightness far better than hue.
    weights = (
        _LUMA if len(steps) == 3 and abs(steps @ _LUMA) > 16 else np.eye(len(steps))[abs(steps).argmax()]
    )
    plane = cv2.transform(pixels, weights[None]) if len(steps) > 1 else pixels
    how = cv2.THRESH_BINARY if steps @ weights > 0 else cv2.THRESH_BINARY_INV
    return cv2.threshold(plane, float(colours.mean(0) @ weights), 255, how)[1].reshape(pixels.shape[:2])


def snapped(pixels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Each of `[H, W, C]` uint8 as the nearest of `[count, C]` uint8."""
    if len(colours) == 2:
        return colours[dots_of(pixels, colours) // 255]
    palette = colours.astype(np.float32)
    lengths = np.square(palette).sum(1) / 2
    return np.stack([colours[(row @ palette.T - lengths).argmax(1)] for row in pixels])


def main_colours(pixels: np.ndarray) -> np.ndarray | None:
    """`[2, C]` uint8: the medians of the dark and of the light pixels, if there are both."""
    step = max(1, round((pixels.size / 2**18) ** 0.5)) | 1
    sample = pixels[::step, ::step]
    grey = np.asarray(_image(sample).convert("L"))
    light = grey > np.mean(np.percentile(grey, [0.5, 99.5]))
    if light.all() or not light.any():
        return None
    colours = np.array([np.median(sample[side], 0) for side in (~light, light)])
    # Clipping hides half of the noise at black and white, which pulls their medians inwards.
    return np.where(colours < 16, 0, np.where(colours > 239, 255, colours)).round().astype(np.uint8)


def near_two_tone(pixels: np.ndarray) -> TwoTone | None:
    """Checks that grey or RGB `[H, W, C]` uint8 was dots of two colours, as it is after JPEG.

    Any picture is dots after a threshold. These must have been sharp, and must look the same from afar.
    """
    if pixels.shape[2] == 4 or (colours := main_colours(pixels)) is None:
        return None
    middle = pixels[max(0, len(pixels) // 2 - 384) :, max(0, pixels.shape[1] // 2 - 384) :][:768, :768]
    dark, light = np.asarray(_image(colours[None]).convert("L"), float)[0]
    dots = dots_of(middle, colours)
    edges = cv2.morphologyEx(dots, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    if light - dark < _LEAST_CONTRAST or not edges.any():
        return None
    error = abs((np.asarray(_image(middle).convert("L"))[edges] - dark) / (light - dark) - dots[edges] / 255)
    seen, share = (np.atleast_3d(np.asarray(_image(np.atleast_3d(p)).reduce(8))) for p in (middle, dots))
    mixed = colours[0] + share / 255 * np.diff(colours.astype(float), axis=0)
    if np.mean(error > 1 / 3) > 0.2 or np.percentile(np.abs(mixed - seen).max(-1), 90) >= 14:
        return None
    return TwoTone(colours, lossy=bool(np.mean(error == 0) <= 0.8))


def _image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
