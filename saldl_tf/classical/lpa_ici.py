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
# The Wiener filter is made from each tile's own spectrum, so the tile is a part of the method. On the
# validation pictures, 128, 256 and 512 score 27.54, 27.56 and 27.55 dB, and the largest is the fastest.
TILE = 512
_GAIN = 2.03
_EPSILON = 2
_WIENER_NOISE = 0.012  # The paper has 0.0044, which is 0.13 dB worse with these kernels.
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

    pilot = deconvolve(1, _EPSILON**2, _INVERSE)
    restored = deconvolve(np.abs(np.fft.rfft2(pilot)) ** 2, _WIENER_NOISE * padded.size, _WIENER)
    return restored[2 * _REACH :, 2 * _REACH :][: dots.shape[0], : dots.shape[1]]


def _smooth(noisy: np.ndarray, covariance: np.ndarray, settings: _Pass) -> np.ndarray:
    """In each direction takes the longest kernel that agrees with all shorter ones, then fuses them."""
    total, weights = np.zeros_like(noisy), np.zeros_like(noisy)
    for direction in range(8):
        kernels = [
            _kernel(direction, length, width, settings.order)
            for length, width in zip(settings.lengths, settings.widths, strict=True)
        ]
        estimates = np.stack([_filter(noisy, kernel) for kernel in kernels])
        variances = np.array([_variance(kernel, covariance) for kernel in kernels], np.float32)
        low, high, agreeing = -np.inf, np.inf, np.zeros(noisy.shape, np.uint8)
        for estimate, margin in zip(estimates, settings.threshold * np.sqrt(variances), strict=True):
            low, high = np.maximum(low, estimate - margin), np.minimum(high, estimate + margin)
            agreeing += low <= high
        chosen = cv2.medianBlur(agreeing, 3) - 1  # Noise cuts a kernel short here and there.
        weight = (1 / variances)[chosen]
        total += weight * np.take_along_axis(estimates, chosen[None], 0)[0]
        weights += weight
    return total / weights


def _filter(picture: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    y, x = np.nonzero(kernel)
    top, left = int(y.min()), int(x.min())  # OpenCV is far faster on a small kernel.
    return cv2.filter2D(
        picture, -1, kernel[top : y.max() + 1, left : x.max() + 1], anchor=(_REACH - left, _REACH - top)
    )


def _variance(kernel: np.ndarray, covariance: np.ndarray) -> float:
    y, x = np.nonzero(kernel)
    return float(kernel[y, x] @ covariance[y[:, None] - y, x[:, None] - x] @ kernel[y, x]) + 1e-12


@functools.cache
def _kernel(direction: int, length: int, width: int, order: int) -> np.ndarray:
    """Weights whose sum fits a polynomial along a sector, and gives its value at the sector's tip."""
    y, x = np.indices((2 * _REACH + 1,) * 2) - _REACH
    cos, sin = np.cos(direction * np.pi / 4), np.sin(direction * np.pi / 4)
    along, across = x * cos + y * sin, y * cos - x * sin
    inside = (
        (along > -0.01)
        & (along < length - 0.5)
        & (np.abs(across) < (width - 1) * along / max(1, length - 1) + 0.5)
    )
    window = np.sqrt(inside * np.exp(-0.5 * ((along / length) ** 2 + (across / width) ** 2)))
    basis = (window[..., None] * along[..., None] ** np.arange(order + 1)).reshape(-1, order + 1)
    return (window * np.linalg.pinv(basis)[0].reshape(window.shape)).astype(np.float32)
