"""Fixed layers and the building blocks that the networks share."""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from saldl_tf.models.recipe import Size

Shape = tuple[int | None, ...]


@keras.saving.register_keras_serializable("saldl_tf")
class GaussianBlur(layers.Layer):
    """The paper's fixed 5x5 Gaussian convolution, sigma 1, with the edge pixels repeated."""

    radius = 2

    def call(self, image: KerasTensor) -> KerasTensor:
        taps = np.exp(-0.5 * np.arange(-self.radius, self.radius + 1) ** 2)
        kernel = (np.outer(taps, taps) / taps.sum() ** 2)[..., None, None] * np.eye(image.shape[-1])
        # Mirror padding would fail on a picture narrower than the filter.
        image = ops.concatenate([image[:, :1]] * self.radius + [image] + [image[:, -1:]] * self.radius, 1)
        image = ops.concatenate(
            [image[:, :, :1]] * self.radius + [image] + [image[:, :, -1:]] * self.radius, 2
        )
        return ops.conv(image, kernel.astype("float32"))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@keras.saving.register_keras_serializable("saldl_tf")
class Centre(layers.Layer):
    """Maps 0..1 to -1..1, so that the zeros beyond an edge are neither black nor white."""

    def call(self, image: KerasTensor) -> KerasTensor:
        # Flat, because ONNX Runtime takes 40 times as long over an array whose last axis is 1.
        return ops.reshape(2 * ops.reshape(image, (-1,)) - 1, ops.shape(image))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@keras.saving.register_keras_serializable("saldl_tf")
class Unfold(layers.Layer):
    """Pixel-shuffle: spreads each cell's channels over `factor` x `factor` pixels, and crops to `like`.

    Stored `.keras` files know the layer by this name.
    """

    def __init__(self, factor: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.factor = factor

    def call(self, inputs: list[KerasTensor]) -> KerasTensor:
        cells, like = inputs
        _, height, width, _ = ops.shape(like)
        return ops.depth_to_space(cells, self.factor)[:, :height, :width]

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        cells, like = input_shape
        assert cells[-1] is not None
        return (*like[:-1], cells[-1] // self.factor**2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "factor": self.factor}


@keras.saving.register_keras_serializable("saldl_tf")
class LocalSpectrum(layers.Layer):
    """For each cell, the logarithm of the power of 128 waves in a centred grey picture around it.

    A screen is a few peaks there, and error diffusion a slope. Convolutions take long to learn as much.
    Each window is `SIDE` x `SIDE` and tapered, and the cells are half as wide.
    """

    SIDE = 16
    kernel_size, strides, dilation_rate = (SIDE, SIDE), (SIDE // 2, SIDE // 2), (1, 1)

    @property
    def kernel(self) -> np.ndarray:
        """`[SIDE, SIDE, 1, 256]`: the cosines, and then the sines. None responds to a flat tone."""
        y, x = np.indices(self.kernel_size)[..., None] - (self.SIDE - 1) / 2
        taper = np.cos(np.pi * y / (self.SIDE + 1)) * np.cos(np.pi * x / (self.SIDE + 1))
        # Frequencies lie between the usual ones, so that half the plane has each wave once.
        down, across = (np.indices((self.SIDE // 2, self.SIDE)).reshape(2, -1) + 0.5) * 2 * np.pi / self.SIDE
        waves = np.dstack([wave(down * y + across * x) for wave in (np.cos, np.sin)])
        waves = taper * (waves - (taper * waves).sum((0, 1)) / taper.sum()) * 255 / taper.sum()
        return waves[:, :, None].astype("float32")

    def call(self, grey: KerasTensor) -> KerasTensor:
        step = self.SIDE // 2
        grey = ops.pad(grey, ((0, 0), *[(step // 2, step // 2 + step - 1)] * 2, (0, 0)))
        cosines, sines = (ops.conv(grey, part, step) for part in np.split(self.kernel, 2, 3))
        return 0.35 * ops.log(cosines * cosines + sines * sines + 0.1) - 0.5

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], None, None, self.SIDE**2 // 2


def plane(name: str, channels: int = 1) -> KerasTensor:
    """A model input of any height and width, fed from the plane of that name."""
    return keras.Input((None, None, channels), name=name)


def convolve(
    x: KerasTensor,
    name: str,
    filters: int,
    kernel: int,
    *,
    relu: bool = False,
    fold: int = 1,
    gain: float = 1.0,
) -> KerasTensor:
    """A convolution over cells of `fold` x `fold` pixels, `kernel` cells across.

    It equals a pixel-unshuffle by `fold` and then a plain convolution.

    Args:
        gain: scales the starting weights; at 1 the layer keeps the variance of its input.
    """
    if fold > 1:
        # "same" padding would move the cells with the parity of the picture's size.
        before = kernel // 2 * fold
        x = layers.ZeroPadding2D(((before, before + fold - 1),) * 2)(x)
    return layers.Conv2D(
        filters,
        kernel * fold,
        strides=fold,
        padding="valid" if fold > 1 else "same",
        activation="relu" if relu else None,
        kernel_initializer=keras.initializers.VarianceScaling((2 if relu else 1) * gain**2),
        name=name,
    )(x)


def residual_block(x: KerasTensor, name: str, gate: KerasTensor | None = None, fold: int = 1) -> KerasTensor:
    """Two 3x3 convolutions beside a shortcut. A `gate`, `fold` times as fine as `x`, scales the first."""
    inner = convolve(x, f"{name}a", x.shape[-1], 3, relu=True)
    if gate is not None:
        inner = inner + inner * convolve(gate, f"{name}gate", x.shape[-1], 1, fold=fold, gain=0.001)
    return x + convolve(inner, f"{name}b", x.shape[-1], 3, gain=0.3)


def stem(name: str, pictures: list[KerasTensor], size: Size, *, relu: bool = True) -> KerasTensor:
    """A subnetwork's first convolution, from stacked pictures to features."""
    x = layers.Concatenate()(pictures) if len(pictures) > 1 else pictures[0]
    x = Centre()(x)
    return convolve(
        x, f"{name}_first", size.width, size.first_kernel, relu=relu, fold=size.fold, gain=size.first_gain
    )


def head(name: str, x: KerasTensor, like: KerasTensor, size: Size, gain: float = 0.05) -> KerasTensor:
    """A subnetwork's last convolution, to a picture of `like`'s shape. Residuals are signed: no ReLU."""
    x = convolve(x, f"{name}_last", like.shape[-1] * size.fold**2, size.kernel, gain=gain)
    return Unfold(size.fold)([x, like]) if size.fold > 1 else x


def subnetwork(name: str, pictures: list[KerasTensor], size: Size, depth: int) -> KerasTensor:
    """The papers' stack of `depth` convolutions with a ReLU between each two."""
    x = stem(name, pictures, size)
    for index in range(2, depth):
        x = convolve(x, f"{name}_{index}", size.width, size.kernel, relu=True)
    return head(name, x, pictures[0], size)
