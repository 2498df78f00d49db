"""What is done to a scan before we see it, with the same done to its target."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.halftoning.scanner import Scanner, record
from saldl_tf.synthesis import scenes
from saldl_tf.synthesis.random_machines import between

Pair = tuple[np.ndarray, np.ndarray]
"""A halftone and its target, both uint8."""


def downsized(pair: Pair, factor: float, rng: Generator) -> Pair:
    """Well, or as many scanners do it: by leaving out rows or columns, which gives every wave sidebands."""
    size, luck = (round(factor * len(pair[0])),) * 2, rng.random()
    scan, target = (
        np.asarray(Image.fromarray(p.squeeze()).resize(size, Image.Resampling.LANCZOS)) for p in pair
    )
    if luck < 0.65:
        ways = rng.choice([cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_AREA], 2, p=[0.45, 0.35, 0.2])
        scan = cv2.resize(pair[0], (size[0], len(pair[0])), interpolation=ways[0])
        scan = cv2.resize(scan, size, interpolation=ways[rng.integers(2)])
    return np.atleast_3d(scan), np.atleast_3d(target)


def warp_maps(shape: tuple[int, ...], rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """For `cv2.remap`: a little askew and curved, as a book is under a camera."""
    height, width = shape[:2]
    y, x = np.indices((height, width), np.float32)
    angle, bend = np.float32(rng.normal(0, 0.05)), rng.uniform(0, 1.5)
    bends = [bend * cv2.resize(scenes.smooth_field(16, 3, rng), (width, height)) for _ in "xy"]
    return x + angle * (y - height / 2) + bends[0], y - angle * (x - width / 2) + bends[1]


def warped(pair: Pair, rng: Generator) -> tuple[Pair, complex]:
    """Also gives what the frequencies are multiplied by."""
    x, y = warp_maps(pair[0].shape, rng)
    scan, target = (
        np.atleast_3d(cv2.remap(p, x, y, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)) for p in pair
    )
    (x_down, x_across), (y_down, y_across) = (np.mean(np.gradient(plane), (1, 2)) for plane in (x, y))
    return (scan, target), complex(x_across + y_down, x_down - y_across) / 2


def squeezed(scan: np.ndarray, rng: Generator) -> np.ndarray:
    """Compressed hard, as archives serve their pages."""
    if rng.random() < 0.7:
        return record(scan / np.float32(255), Scanner(jpeg=int(rng.integers(20, 70))), rng)
    options = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, int(between(25, 120, rng))]
    return np.atleast_3d(cv2.imdecode(cv2.imencode(".jp2", scan, options)[1], cv2.IMREAD_UNCHANGED))
