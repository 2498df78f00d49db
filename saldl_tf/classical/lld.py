"""Local learned dictionaries, after the idea of Son and Choo (2014), whose details we lack.

Patches are clustered by the orientation and strength of their edges. Each cluster has a pair of
dictionaries: a halftone patch is coded in one, and the code rebuilds a continuous-tone patch from
the other. A second round does the same with clusters taken from the first round's picture.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from saldl_tf.classical.gaussian import gaussian

FILE = "dictionaries.npz"
HALO = 24
_SEEN, _REBUILT, _ATOMS, _ROUNDS = 9, 3, 9, 2
_ORIENTATIONS = 12
_STRENGTHS = np.array([0.008, 0.016, 0.03, 0.055], np.float32)
_CLUSTERS = _ORIENTATIONS * (len(_STRENGTHS) + 1) * 2 * 2


@dataclasses.dataclass(frozen=True)
class Dictionaries:
    """A pair for each round and cluster.

    Attributes:
        halftone: `[rounds, clusters, pixels seen, atoms]`.
        tone: `[rounds, clusters, atoms, pixels rebuilt]`.
    """

    halftone: np.ndarray
    tone: np.ndarray

    @classmethod
    def load(cls, folder: Path) -> Dictionaries:
        with np.load(folder / FILE) as arrays:
            return cls(arrays["halftone"].astype(np.float32), arrays["tone"].astype(np.float32))

    def save(self, file: BinaryIO) -> None:
        np.savez(file, halftone=self.halftone.astype(np.float16), tone=self.tone.astype(np.float16))

    def restore(self, dots: np.ndarray) -> np.ndarray:
        (height, width), guide, mean = dots.shape, gaussian(dots), _local_mean(dots)
        for halftone, tone in zip(self.halftone, self.tone, strict=True):
            rebuilt = np.empty((dots.size, _REBUILT**2), np.float32)
            for cluster, where, patches in _clusters(dots, guide, mean):
                rebuilt[where] = patches @ halftone[cluster] @ tone[cluster] + mean.ravel()[where, None]
            total, count = np.zeros((2, height + _REBUILT - 1, width + _REBUILT - 1), np.float32)
            for index, (y, x) in enumerate(np.ndindex(_REBUILT, _REBUILT)):
                total[y : y + height, x : x + width] += rebuilt[:, index].reshape(height, width)
                count[y : y + height, x : x + width] += 1
            guide = (total / count)[_REBUILT // 2 :, _REBUILT // 2 :][:height, :width]
        return guide


def fit(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> Dictionaries:
    """Learns from `[H, W]` uint8 halftones and their originals, by ridge regression in each cluster."""
    halftone = np.zeros((_ROUNDS, _CLUSTERS, _SEEN**2, _ATOMS), np.float32)
    tone = np.zeros((_ROUNDS, _CLUSTERS, _ATOMS, _REBUILT**2), np.float32)
    for done in range(_ROUNDS):
        gram = np.tile(np.eye(_SEEN**2), (_CLUSTERS, 1, 1))
        cross = np.zeros((_CLUSTERS, _SEEN**2, _REBUILT**2))
        for stored, original in pairs:
            dots = stored / np.float32(255)
            guide, mean = Dictionaries(halftone[:done], tone[:done]).restore(dots), _local_mean(dots)
            targets = _windows(original / np.float32(255), _REBUILT).reshape(dots.size, -1) - mean.reshape(
                -1, 1
            )
            for cluster, where, patches in _clusters(dots, guide, mean):
                gram[cluster] += patches.T @ patches
                cross[cluster] += patches.T @ targets[where]
        # The atoms of tone are the principal parts of what the halftone predicts.
        mapping = np.linalg.solve(gram, cross)
        atoms = np.linalg.eigh(cross.mT @ mapping)[1][..., -_ATOMS:]
        halftone[done], tone[done] = mapping @ atoms, atoms.mT
    return Dictionaries(halftone, tone)


def _local_mean(dots: np.ndarray) -> np.ndarray:
    return gaussian(dots, 1.5)


def _windows(plane: np.ndarray, side: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(np.pad(plane, side // 2, "symmetric"), (side, side))


def _clusters(
    dots: np.ndarray, guide: np.ndarray, mean: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yields each cluster, the flat indices of its pixels, and their halftone patches less their mean."""
    dx, dy = (cv2.Sobel(guide, -1, axis, 1 - axis, ksize=1, scale=0.5) for axis in (1, 0))
    energy, stretch, shear = (
        gaussian(part, 1.4) for part in (dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy)
    )
    orientation = np.round(np.arctan2(shear, stretch) * (_ORIENTATIONS / (2 * np.pi))).astype(np.int16)
    strength = np.searchsorted(_STRENGTHS**2, energy).astype(np.int16)
    straight, sparse = stretch**2 + shear**2 > 0.4 * energy**2, np.abs(mean - 0.5) > 0.33
    labels = (((strength * _ORIENTATIONS + orientation % _ORIENTATIONS) * 2 + straight) * 2 + sparse).ravel()
    ends = np.cumsum(np.bincount(labels, minlength=_CLUSTERS))
    windows = _windows(dots, _SEEN)
    for cluster, where in enumerate(np.split(np.argsort(labels, kind="stable"), ends[:-1])):
        if len(where):
            patches = windows[np.divmod(where, dots.shape[1])].reshape(len(where), -1)
            yield cluster, where, patches - mean.ravel()[where, None]
