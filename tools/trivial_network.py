"""A network that costs almost nothing, so that its run times the training loop and its feeding alone."""

import keras

from saldl_tf.models.layers import convolve, plane
from saldl_tf.models.recipe import Method, Preset, Size, Stage


def build(size: Size) -> keras.Model:
    halftone = plane("halftone")
    return keras.Model({"halftone": halftone}, {"output": convolve(halftone, "gain", 1, 1)})


_PRESET = Preset(Size(1, 1), optimizer="sgd", loss="mse", batch_size=64, steps=3000)
METHOD = Method("trivial", build, (Stage("gain", ("gain",), {"output": "original"}),), {"compact": _PRESET})
