"""Restores a halftone that no specialist was shown to fit, with a model that is told nothing."""

from saldl_tf.detection.halftones import Other
from saldl_tf.restoring.treatments.tiled import Crop, Inference, Style, Treatment


def treat(crop: Crop, halftone: Other, style: Style) -> Treatment:
    return Inference(
        style.model_for("any", "general"), crop.pixels, linear=style.tone == "linear"
    ).treatment()
