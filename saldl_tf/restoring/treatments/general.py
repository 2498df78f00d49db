"""Restores a halftone that no specialist was shown to fit, with a model that is told nothing."""

import math

from saldl_tf.detection.halftones import Other
from saldl_tf.detection.kinds import PALETTE
from saldl_tf.restoring.treatments.shrinking import shrinking
from saldl_tf.restoring.treatments.tiled import Crop, Inference, Style, Treatment

_WIDEST_BLUR = 4.5  # The network has not met halftones that need a wider one.
# The detector takes other resized dithers for palettes too. On validation pictures, resized palettes had an
# amplitude of 0 to 16, and black and white dots or stochastic screens mostly one of 20 to 50.
_FAINT = 18


def treat(crop: Crop, halftone: Other, style: Style) -> Treatment:
    factor = math.ceil((halftone.blur or 1) / _WIDEST_BLUR)
    faint = halftone.family == PALETTE and halftone.amplitude is not None and halftone.amplitude <= _FAINT
    model = shrinking(
        style.model_for("any", "palette-resized" if faint else "general"), factor, twice=not style.fast
    )
    return Inference(model, crop.pixels, linear=style.tone == "linear").treatment()
