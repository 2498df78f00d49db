"""Anisotropic LPA-ICI deconvolution of Floyd-Steinberg (Foi, Katkovnik, Egiazarian and Astola, 2004).

The halftone is modelled as `Z = P Y + Q noise`, with `P = K / (1 + (K - 1) H)` and
`Q = (1 - H) / (1 + (K - 1) H)`, for the diffusion filter H and a gain K. LPA is local polynomial
approximation; ICI picks its length at each pixel by the intersection of confidence intervals.
"""

import dataclasses
import functools

import cv2
import numpy as np

HALO = 32
_GAIN = 2.03
_REACH = 8  # The longest kernel, in pixels from its origin.


@dataclasses.dataclass(frozen=True)
class _Pass:
    lengths: tuple[int, ...]
    widths: tuple[int, ...]
    order: int
    threshold: float


_INVERSE = _Pass((2, 3, 4, 5, 6, 8), (1, 2, 2, 2, 3, 3), order=1, threshold=0.34)
_WIENER = _Pass((1, 2, 3, 5, 4, 4, 6, 5, 8), (1, 1, 1, 1, 2, 3, 2, 3, 4), order=0, threshold=0.33)


def lpa_ici(dots: np.ndarray) -> np.ndarray:
    """A regularised inverse, smoothed along edges, is the pilot of a Wiener inverse, smoothed likewise."""
    pads = [(2 * _REACH, cv2.getOptimalDFTSize(n + 4 * _REACH) - n - 2 * _REACH) for n in dots.shape]
    padded = np.pad(dots, pads, "symmetric")
    down = np.exp(-2j * np.pi * np.fft.fftfreq(padded.shape[0]))[:, None]
    right = np.exp(-2j * np.pi * np.fft.rfftfreq(padded.shape[1]))
    h = (7 * right + down * (3 / right + 5 + right)) / 16
    p, noise = _GAIN / (1 + (_GAIN - 1) * h), np.abs((1 - h) / (1 + (_GAIN - 1) * h)) ** 2
    spectrum = np.fft.rfft2(padded)

    def deconvolve(signal: np.ndarray | float, regularisation: float, settings: _Pass) -> np.ndarray:
        inverse = p.conj() * signal / (np.abs(p) ** 2 * signal + regularisation * noise + 1e-20)
        covariance = np.fft.irfft2(np.abs(inverse) ** 2 * noise, padded.shape)
        return _smooth(
            np.fft.irfft2(inverse * spectrum, padded.shape).astype(np.float32), covariance, settings
        )

    pilot = deconvolve(1, 2**2, _INVERSE)
    restored = deconvolve(np.abs(np.fft.rfft2(pilot)) ** 2, 0.0044 * padded.size, _WIENER)
    return restored[2 * _REACH :, 2 * _REACH :][: dots.shape[0], : dots.shape[1]]


def _smooth(noisy: np.ndarray, covariance: np.ndarray, settings: _Pass) -> np.ndarray:
    """In each direction takes the longest kernel that agrees with all shorter ones, then fuses them."""
    total, weights = np.zeros_like(noisy), np.zeros_like(noisy)
    for direction in range(8):
        low, high = np.full_like(noisy, -np.inf), np.full_like(noisy, np.inf)
        chosen, weight = np.zeros_like(noisy), np.zeros_like(noisy)
        for length, width in zip(settings.lengths, settings.widths, strict=True):
            kernel = _kernel(direction, length, width, settings.order)
            y, x = np.nonzero(kernel)
            variance = float(kernel[y, x] @ covariance[y[:, None] - y, x[:, None] - x] @ kernel[y, x]) + 1e-12
            top, left = min(y.min(), _REACH), min(x.min(), _REACH)
            support = kernel[top : max(y.max(), _REACH) + 1, left : max(x.max(), _REACH) + 1]
            estimate = cv2.filter2D(noisy, -1, support, anchor=(int(_REACH - left), int(_REACH - top)))
            margin = settings.threshold * variance**0.5
            np.maximum(low, estimate - margin, out=low)
            np.minimum(high, estimate + margin, out=high)
            agrees = (low <= high).view(np.uint8)
            cv2.copyTo(estimate, agrees, chosen)
            cv2.copyTo(np.full_like(noisy, 1 / variance), agrees, weight)
        total += weight * chosen
        weights += weight
    return total / weights


@functools.cache
def _kernel(direction: int, length: int, width: int, order: int) -> np.ndarray:
    """Weights whose sum fits a polynomial along a sector, and gives its value at the sector's tip."""
    y, x = np.indices((2 * _REACH + 1,) * 2) - _REACH
    cos, sin = np.cos(direction * np.pi / 4), np.sin(direction * np.pi / 4)
    along, across = x * cos + y * sin, y * cos - x * sin
    inside = (along > -0.01) & (along < length - 0.5) & (np.abs(across) < (width - 1) * along / length + 0.5)
    window = np.sqrt(inside * np.exp(-0.5 * (along / length) ** 2))
    basis = (window[..., None] * along[..., None] ** np.arange(order + 1)).reshape(-1, order + 1)
    return (window * np.linalg.pinv(basis)[0].reshape(window.shape)).astype(np.float32)
