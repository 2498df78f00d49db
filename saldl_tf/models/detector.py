"""The network that says where on a page there is a halftone."""

import dataclasses

import keras
from keras import KerasTensor, layers

from saldl_tf.models.layers import Centre, LocalSpectrum, Unfold, convolve, plane, residual_block, stem
from saldl_tf.models.recipe import SMOKE, Method, Preset, Size, Stage

LOOK_COUNT = 10
"""The length of `detection.looks.LOOKS`."""


def detector(size: Size) -> keras.Model:
    """Gives probabilities for each cell of 8 x 8 pixels: `output` is keep or halftone, and `look` its class.

    Fine patterns are read from `contrast`, and waves and tones from the grey picture.
    """
    grey, contrast, wide = Centre()(halftone := plane("halftone")), plane("contrast", 4), 2 * size.width
    x = convolve(stem("detector", [contrast], size), "detector_patterns", size.width, 1, fold=2)
    x = layers.ReLU()(x + convolve(grey, "detector_tones", size.width, 1, fold=4, gain=0.3))
    x = convolve(x, "detector_groups", size.width, 3, relu=True)
    near = _level(x, grey, "detector_near", wide, size.depth)
    far = _level(near, _halved(grey), "detector_far", wide, size.coarse_depth)
    x = near + Unfold(2)([convolve(far, "detector_double", 4 * wide, 1, gain=0.5), near])
    x = convolve(_normalised(x), "detector_verdict", wide, 3, relu=True)
    return keras.Model(
        {"halftone": halftone, "contrast": contrast},
        {
            name: layers.Softmax()(convolve(x, f"detector_{name}", count, 1, gain=0.1))
            for name, count in (("output", 2), ("look", LOOK_COUNT))
        },
    )


def _level(finer: KerasTensor, grey: KerasTensor, name: str, width: int, depth: int) -> KerasTensor:
    """Residual blocks at half the resolution of `finer`, which is that of the spectrum of `grey`."""
    waves = convolve(LocalSpectrum()(grey), f"{name}peaks", 2 * width, 1, relu=True)
    x = convolve(_halved(finer), f"{name}finer", width, 1) + convolve(waves, f"{name}waves", width, 1)
    x = _normalised(x)
    for index in range(depth):
        x = residual_block(x, f"{name}{index}")
    return x


def _halved(x: KerasTensor) -> KerasTensor:
    return layers.AveragePooling2D(2, padding="same")(x)


def _normalised(x: KerasTensor) -> KerasTensor:
    return layers.LayerNormalization(center=False, scale=False)(x)


_COMPACT = Preset(
    Size(32, 1, first_kernel=3, fold=2, coarse_depth=1),
    learning_rate=2.5e-3,
    weight_decay=0.03,
    loss="cross-entropy",
    batch_size=32,
    patch_size=128,
    minutes=60,
)
DETECTOR = Method(
    "detector",
    detector,
    (Stage("labels", ("detector",), {"output": "content", "look": "look"}, weights={"look": 0.3}),),
    {
        "compact": _COMPACT,
        "smoke": dataclasses.replace(SMOKE, size=Size(8, 1, first_kernel=3, fold=2), loss="cross-entropy"),
    },
    "mixed-pages",
)
