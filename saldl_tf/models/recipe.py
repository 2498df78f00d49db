"""What describes a trainable method: its network, its stages and its presets."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Literal

import keras


@dataclasses.dataclass(frozen=True)
class Size:
    """How large a network is.

    Attributes:
        width: filters in each convolution.
        depth: convolutions in a main subnetwork, or residual blocks where it has those.
        kernel: side of each filter.
        first_kernel: the same, in the first convolution of a subnetwork.
        first_gain: scales that convolution's starting weights, and so all the features after it.
        fold: the factor of pixel-unshuffle. The network works on cells of `fold` x `fold` pixels, at
            `1 / fold**2` of the cost.
        gcm_depth: convolutions in the subnetwork that makes the base layer.
        ismp_depth: convolutions in the image structure map predictor, after the IRS.
        levels: how many times a U-Net halves the picture.
        coarse_depth: residual blocks at half the resolution.
        far_depth: residual blocks at a quarter of it.
        inks: planes of the input `pattern`, which says where a print's dots sit. It scales the features in
            every block, since taking a wave out of a picture is a multiplication.
    """

    width: int
    depth: int
    kernel: int = 3
    first_kernel: int = 5
    first_gain: float = 1.0
    fold: int = 1
    gcm_depth: int = 3
    ismp_depth: int = 3
    levels: int = 2
    coarse_depth: int = 0
    far_depth: int = 0
    inks: int = 0


@dataclasses.dataclass(frozen=True)
class Preset:
    """A size, and how to train it. The run lasts `steps` in each stage, or `minutes` in all.

    Attributes:
        loss: `mse` is the mean squared error. `log-mse` is the mean over patches of its logarithm,
            which is PSNR up to a factor, so that smooth patches count as much as busy ones.
            `cross-entropy` takes planes of class numbers from 1, with 0 where there is no label.
        decay: `linear` warms up and then falls to zero; `staircase` falls to a tenth in three steps.
        bfloat16: the convolutions compute in it while they train. The weights stay float32.
    """

    size: Size
    optimizer: Literal["sgd", "shampoo"] = "shampoo"
    learning_rate: float = 5e-3
    weight_decay: float = 0.0
    decay: Literal["linear", "staircase", "constant"] = "linear"
    loss: Literal["mse", "log-mse", "cross-entropy"] = "log-mse"
    batch_size: int = 16
    patch_size: int = 32
    steps: int | None = None
    minutes: float | None = None
    bfloat16: bool = False


@dataclasses.dataclass(frozen=True)
class Stage:
    """One part of a run. It starts from the weights that the stage before it left.

    Attributes:
        trains: the subnetworks that learn, which are prefixes of layer names. The rest is frozen.
        targets: for each model output that has a loss, the plane that it should equal. The losses
            are added, and validation scores the first.
        share: its part of a run that is sized by time.
        weights: scale the losses of some outputs; the rest count once.
    """

    name: str
    trains: tuple[str, ...]
    targets: Mapping[str, str]
    share: float = 1.0
    weights: Mapping[str, float] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Method:
    """A network and its training.

    Attributes:
        build: makes a model whose inputs are named after planes, and whose named outputs include
            `output`. Tensors are `[N, H, W, C]` floats, with black at 0 and white at 1.
        examples: how training pairs are made from pictures; a key of `synthesis.examples.EXAMPLES`.
        pure_reach: as a model's card has it.
    """

    name: str
    build: Callable[[Size], keras.Model]
    stages: tuple[Stage, ...]
    presets: Mapping[str, Preset]
    examples: str = "papers"
    pure_reach: int = 0


SMOKE = Preset(Size(width=8, depth=2, gcm_depth=2, ismp_depth=2, levels=1), batch_size=8, steps=8)
