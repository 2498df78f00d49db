"""Inverse halftoning: dithered images, faxes and scanned prints back to continuous tone.

Example:
    >>> import numpy as np, saldl_tf
    >>> dots = saldl_tf.halftone(np.tile(np.arange(256, dtype=np.uint8), (256, 1)))
    >>> saldl_tf.identify(dots).family
    'error-diffusion'
    >>> saldl_tf.restore(dots).shape
    (256, 256)
"""

import os

# ONNX Runtime reads this once, as it loads. Without it, it keeps a device id and events, and uploads them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from saldl_tf.api import ModelFitWarning, halftone, identify, restore
from saldl_tf.errors import InputError

__version__ = "0.2.0"
__all__ = ["InputError", "ModelFitWarning", "halftone", "identify", "restore"]
