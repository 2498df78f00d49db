"""Blurs a halftone that no specialist was shown to fit."""

import math

import cv2

from saldl_tf.detection.halftones import Other
from saldl_tf.restoring.treatments.tiled import Crop, Inference, Style, Treatment
from saldl_tf.runtime.model import function_model

BLUR = "a blur"


def treat(crop: Crop, halftone: Other, style: Style) -> Treatment:
    assert halftone.blur
    sigma, reach = halftone.blur, math.ceil(3 * halftone.blur)
    model = function_model(BLUR, lambda plane: cv2.GaussianBlur(plane, (2 * reach + 1,) * 2, sigma), reach)
    return Inference(model, crop.pixels, linear=style.tone == "linear").treatment()
