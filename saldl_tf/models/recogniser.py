"""A small network that finds the pictures on a black and white page, and tells how each was dithered."""

import dataclasses

import keras
from keras import layers

from saldl_tf.models.detail_net import KIND_COUNT
from saldl_tf.models.layers import convolve, plane, stem
from saldl_tf.models.recipe import SMOKE, Method, Preset, Size, Stage


def recogniser(size: Size) -> keras.Model:
    """Counts learned dot patterns, and gives probabilities for each cell of 16 x 16 pixels.

    `output` is ink or picture, `kind` and `orientation` follow `detection.kinds`.
    """
    halftone = plane("halftone")
    x = stem("recogniser", [halftone], size)
    x = convolve(x, "recogniser_patterns", size.width * 2 // 3, 1, relu=True)
    x = convolve(x, "recogniser_groups", size.width, 1, relu=True, fold=2)
    x = convolve(x, "recogniser_mix", size.width, 1, relu=True)
    x = convolve(layers.AveragePooling2D(2, padding="same")(x), "recogniser_near", size.width, 3, relu=True)
    x = layers.AveragePooling2D(2, padding="same")(x)
    for index in range(size.depth):
        x = x + convolve(x, f"recogniser_far{index}", size.width, 3, relu=True, gain=0.5)
    classes = {"output": 2, "kind": KIND_COUNT, "orientation": 8}
    return keras.Model(
        {"halftone": halftone},
        {
            name: layers.Softmax()(convolve(x, f"recogniser_{name}", count, 1, gain=0.1))
            for name, count in classes.items()
        },
    )


_COMPACT = Preset(
    Size(48, 2, first_kernel=3, fold=2),
    learning_rate=4e-3,
    weight_decay=0.03,
    loss="cross-entropy",
    batch_size=16,
    patch_size=96,
    minutes=10,
)
RECOGNISER = Method(
    "recogniser",
    recogniser,
    (Stage("labels", ("recogniser",), {"output": "content", "kind": "kind", "orientation": "orientation"}),),
    {"compact": _COMPACT, "smoke": dataclasses.replace(SMOKE, loss="cross-entropy")},
    "pages",
)
