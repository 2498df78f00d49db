"""The U-Net (Ronneberger et al. 2015) that both papers compare with."""

import keras
from keras import layers

from saldl_tf.models import saldl
from saldl_tf.models.layers import Unfold, convolve, head, plane, stem
from saldl_tf.models.recipe import Method, Size, Stage


def unet(size: Size) -> keras.Model:
    """Halves the picture `size.levels` times, doubling the filters, and joins each level on the way up."""
    halftone = plane("halftone")
    x = stem("unet", [halftone], size)
    skips = []
    for level in range(size.levels):
        skips.append(convolve(x, f"unet_down{level}", x.shape[-1], 3, relu=True))
        x = convolve(skips[-1], f"unet_halve{level}", 2 * x.shape[-1], 1, relu=True, fold=2)
    x = convolve(x, "unet_bottom", x.shape[-1], 3, relu=True)
    for level, skip in reversed(list(enumerate(skips))):
        x = Unfold(2)([convolve(x, f"unet_double{level}", 4 * skip.shape[-1], 1), skip])
        x = convolve(layers.Concatenate()([x, skip]), f"unet_join{level}", skip.shape[-1], 3, relu=True)
        x = convolve(x, f"unet_up{level}", skip.shape[-1], 3, relu=True)
    return keras.Model({"halftone": halftone}, {"output": head("unet", x, halftone, size)})


UNET = Method("unet", unet, (Stage("unet", ("unet",), {"output": "original"}),), saldl.PRESETS)
