"""A flatbed scanner, from the light of a page to a file's pixels."""

import dataclasses
import math

import cv2
import numpy as np
from numpy.random import Generator

from saldl_tf.halftoning import press as presses
from saldl_tf.halftoning.press import Plates, Press


@dataclasses.dataclass(frozen=True)
class Scanner:
    """Lengths are in its pixels, and values run from 0 to 1.

    Attributes:
        blur: sigma of the lens.
        aperture: a sensor averages over its whole pixel. Otherwise it takes a point, and aliases more.
        gamma: light is `stored ** gamma`. At 1, the dots mix as stored values do.
        levels: the stored values that are stretched to black and white.
        sharpening: the amount and sigma of an unsharp mask.
        noise: its standard deviation.
        noise_size: sigma of its grain; 0 is white noise.
        jpeg: a quality, if the scan is saved so.
        threshold: where a 1-bit scan turns white.
    """

    blur: float = 0.5
    aperture: bool = True
    gamma: float = 1.0
    levels: tuple[float, float] = (0, 1)
    sharpening: tuple[float, float] = (0, 1)
    noise: float = 0.0
    noise_size: float = 0.0
    jpeg: int | None = None
    threshold: float | None = None


def scan(plates: Plates, press: Press, scanner: Scanner, rng: Generator, top: int = 0) -> np.ndarray:
    """The printed page as `[H, W, C]` uint8. `top` is the row of the page at which the plates start."""
    fine = _samples_in_a_pixel(press, scanner)
    stored = _look(presses.screened(plates, press, scanner.gamma, fine, rng, top), fine, scanner)
    return record(stored, scanner, rng)


def scan_continuous(plates: Plates, press: Press, scanner: Scanner) -> np.ndarray:
    """What a descreener aims at: the page in continuous tone through the same lens, as float32."""
    fine = _samples_in_a_pixel(press, scanner)
    # Enlarging, blurring and sampling make one small filter, which a line shows.
    reach = math.ceil(3 * scanner.blur) + 2
    line = np.zeros((fine, (2 * reach + 1) * fine), np.float32)
    line[:, reach * fine : (reach + 1) * fine] = 1
    taps = _sample(line, fine, scanner).ravel()[::-1].copy()
    light = cv2.sepFilter2D(presses.continuous(plates, press, scanner.gamma), -1, taps, taps)
    return _develop(light, scanner).clip(0, 1)


def record(stored: np.ndarray, scanner: Scanner, rng: Generator) -> np.ndarray:
    """Adds the noise to `[H, W, C]` floats, and stores them as uint8."""
    if scanner.noise:
        size = (scanner.noise_size,) * 2
        own = [presses.grain(stored.shape, size, rng) for _ in range(stored.shape[2])]
        shared = rng.uniform(0, 0.8) * (len(own) > 1)
        stored = stored + scanner.noise * np.dstack([(1 - shared) * n + shared * own[0] for n in own])
    if scanner.threshold is not None:
        return (stored > scanner.threshold) * np.uint8(255)
    pixels = (255 * stored + 0.5).clip(0, 255).astype(np.uint8)
    if scanner.jpeg:
        file = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, scanner.jpeg])[1]
        pixels = np.atleast_3d(cv2.imdecode(file, cv2.IMREAD_UNCHANGED))[..., ::-1]
    return pixels


def _samples_in_a_pixel(press: Press, scanner: Scanner) -> int:
    """Enough to draw a dot. A point needs an odd number, to be in the middle."""
    fine = math.ceil(6.5 / press.period) + (4 < press.period < 9 and scanner.blur < 0.4)
    fine = press.grid or fine
    return fine if scanner.aperture else fine | 1


def _look(light: np.ndarray, fine: int, scanner: Scanner) -> np.ndarray:
    return _develop(_sample(light, fine, scanner), scanner)


def _sample(light: np.ndarray, fine: int, scanner: Scanner) -> np.ndarray:
    if scanner.blur:
        side = 2 * math.ceil(2.5 * scanner.blur * fine) + 1
        light = cv2.GaussianBlur(light, (side, side), scanner.blur * fine)
    if not scanner.aperture:
        return light[fine // 2 :: fine, fine // 2 :: fine]
    return cv2.resize(light, (light.shape[1] // fine, light.shape[0] // fine), interpolation=cv2.INTER_AREA)


def _develop(light: np.ndarray, scanner: Scanner) -> np.ndarray:
    (black, white), (amount, sigma) = scanner.levels, scanner.sharpening
    stored = (np.maximum(light, 0) ** np.float32(1 / scanner.gamma) - black) / (white - black)
    if amount:
        stored += amount * (stored - cv2.GaussianBlur(stored, (0, 0), sigma).reshape(stored.shape))
    return np.atleast_3d(stored)
