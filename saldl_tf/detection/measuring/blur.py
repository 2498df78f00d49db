"""Measures a halftone of which nothing else is known: the blur that suits it, and how strong its dots are."""

import cv2
import numpy as np

from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.spectrum import spread

_SIDE, _SQUARES, _RINGS = 128, 12, 64
_WIDTHS = np.geomspace(0.5, 8, 25)
_CALM = 30  # A percentile.
_FALL = 2.7  # A picture's power falls with this power of the frequency.


def dot_amplitude(sample: Sample) -> float:
    """The root mean square of the finest detail in levels, where the picture itself has little."""
    squares = (square.astype(np.float32) for square in _squares(sample))
    details = (square - np.atleast_3d(cv2.GaussianBlur(square, (0, 0), 1.5)) for square in squares)
    powers = [cv2.blur(np.square(detail).mean(2), (15, 15)) for detail in details]
    return round(float(np.sqrt(np.percentile(powers, _CALM).clip(0))), 1)


def best_blur(sample: Sample) -> float:
    """The sigma with the least expected error.

    The picture's spectrum `S` is the sample's up to where that has fallen furthest, and then falls as usual.
    The rest is the halftone's, `N`. A filter `G` errs by the sum of `(1 - G)^2 S + G^2 N`.
    """
    squares = _squares(sample)
    height, width = squares[0].shape[:2]
    taper = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])
    planes = (plane for square in squares for plane in cv2.split(square))
    power = np.mean([abs(np.fft.rfft2((plane - plane.mean()) * taper)) ** 2 for plane in planes], 0)
    radius = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)).ravel()
    ring, waves = (radius * _RINGS).astype(int), (np.arange(_RINGS) + 0.5) / _RINGS
    both, counts = (np.bincount(ring, weights, _RINGS) for weights in (power.ravel(), None))
    usual = counts / waves**_FALL
    levels = np.where((counts > 0) & (waves > 0.03) & (waves < 0.25), both / (usual + 1e-9), np.inf)
    picture = np.where(
        waves <= waves[levels.argmin()], both, np.minimum(both, min(levels.min(), 1e30) * usual)
    )
    gains = np.exp(-2 * (np.pi * np.outer(_WIDTHS, waves)) ** 2)
    return round(float(_WIDTHS[(gains**2 @ both - 2 * gains @ picture).argmin()]), 2)


def _squares(sample: Sample) -> list[np.ndarray]:
    return [sample.pixels[square] for square in spread(sample.squares(_SIDE, _SIDE), _SQUARES)]
