"""Runs a network on a smaller copy of a coarse halftone, and lets it look twice."""

import dataclasses

import cv2
import numpy as np

from saldl_tf.detection.measuring.spectrum import brightness
from saldl_tf.runtime.model import Model, Planes


def shrinking(model: Model, factor: int, *, twice: bool) -> Model:
    """The model at `1 / factor` of the size of its planes.

    Args:
        twice: averages in a second look, transposed and shifted, whose mistakes differ.
    """

    def look(planes: Planes) -> np.ndarray:
        if factor == 1:
            return model.run(planes, ("output",))[0]
        small = {name: shrunk(plane, factor) for name, plane in planes.items()}
        [tones], scan = model.run(small, ("output",)), planes["halftone"]
        # Where the network kept the finest detail that it saw, as in text, the finer detail is kept too.
        parts = tones, small["halftone"], _share_kept(small["halftone"], tones.clip(0, 1))
        tones, seen, kept = (_enlarged(part, factor)[: scan.shape[0], : scan.shape[1]] for part in parts)
        return tones + (1.4 * kept).clip(0, 1) * (scan - seen)

    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        if not twice:
            return [look(planes)]
        shift = max(1, factor // 2)
        other = {
            name: cv2.copyMakeBorder(cv2.transpose(plane), shift, 0, shift, 0, cv2.BORDER_REFLECT)
            for name, plane in planes.items()
        }
        return [(look(planes) + cv2.transpose(look(other)[shift:, shift:])) / 2]

    multiple, halo = model.card.multiple, model.card.halo + (factor > 1) * 2 * model.card.multiple
    card = dataclasses.replace(model.card, multiple=multiple * factor, halo=halo * factor)
    return Model(card, run, tile=max(min(model.tile * factor, 1024), 4 * card.halo))


def _share_kept(scan: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """`[H, W, 1]`: the local regression of the result's fine detail on the scan's."""
    before, after = (picture - cv2.GaussianBlur(picture, (3, 3), 0.6) for picture in (scan, tones))
    both, own = (cv2.GaussianBlur(brightness(before * other), (5, 5), 0.7) for other in (after, before))
    return (both / (own + 3e-5)).clip(0, 1)[..., None]


def shrunk(plane: np.ndarray, factor: int) -> np.ndarray:
    bottom, right = (-length % factor for length in plane.shape[:2])
    whole = cv2.copyMakeBorder(plane, 0, bottom, 0, right, cv2.BORDER_REFLECT)
    return np.atleast_3d(cv2.resize(whole, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))


def _enlarged(plane: np.ndarray, factor: int) -> np.ndarray:
    return np.atleast_3d(cv2.resize(plane, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC))
