"""Tells error diffusion from its half turn.

The two have almost the same dot patterns, so the recogniser cannot tell them apart. A Floyd-Steinberg
network can: run against the direction of the error, it leaves grain where the picture is smooth.
"""

import cv2
import numpy as np

from saldl_tf.detection.kinds import half_turn, set_upright
from saldl_tf.files.samples import convert
from saldl_tf.runtime.catalogue import load_model

_DECISIVE = 0.04


def settle_direction(samples: list[np.ndarray], orientation: str) -> str:
    """`orientation`, unless `[h, w]` uint8 samples of the dots show clearly that it is its half turn."""
    usual, turned = (
        np.mean([_grain(set_upright(sample, candidate)) for sample in samples])
        for candidate in (orientation, half_turn(orientation))
    )
    return half_turn(orientation) if turned < usual - _DECISIVE else orientation


def _grain(dots: np.ndarray) -> float:
    """The logarithm makes smooth areas count, where wrong grain stands out."""
    [tones] = load_model("fs-fast").run({"halftone": convert(dots, np.float32)[..., None]}, ("output",))
    return float(np.log(cv2.blur(cv2.Laplacian(tones.clip(0, 1), -1) ** 2, (5, 5)) + 1e-5).mean())
