"""Restores a halftone that no specialist was shown to fit, with a model that is told nothing."""

import math

from saldl_tf.detection.halftones import Other
from saldl_tf.restoring.treatments.shrinking import shrinking
from saldl_tf.restoring.treatments.tiled import Crop, Inference, Style, Treatment

_WIDEST_BLUR = 4.5  # The network has not met halftones that need a wider one.


def treat(crop: Crop, halftone: Other, style: Style) -> Treatment:
    factor = math.ceil((halftone.blur or 1) / _WIDEST_BLUR)
    model = shrinking(style.model_for("any", "general"), factor, twice=not style.fast)
    return Inference(model, crop.pixels, linear=style.tone == "linear").treatment()
