"""A stage's losses, learning rate and optimiser."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from saldl_tf.models.recipe import Preset, Stage
from saldl_tf.training.shampoo import Shampoo

Tensors = Mapping[str, Any]

_ERROR_FLOOR = 5e-5  # 43 dB. Below it a patch's error stops counting as a ratio.
_WARM_UP_STEPS = 30


def unit_scale(patches: Tensors) -> dict[str, Any]:
    """Stored planes as the networks take them: floats, with white at 1."""
    return {name: ops.cast(plane, "float32") / 255 for name, plane in patches.items()}


def stage_losses(outputs: Tensors, planes: Tensors, stage: Stage, preset: Preset) -> dict[str, Any]:
    """The loss of each output that the stage has a target for, as a mean over the batch."""
    loss = {"mse": _mse, "log-mse": _log_mse, "cross-entropy": _cross_entropy}[preset.loss]
    return {
        name: stage.weights.get(name, 1) * loss(ops.cast(outputs[name], "float32"), planes[target], name)
        for name, target in stage.targets.items()
    }


def cell_labels(labels: Any, cells: int) -> Any:
    """The label at the centre of each cell of a patch, which is `cells` across."""
    side = labels.shape[1] // cells
    return labels[:, side // 2 :: side, side // 2 :: side, 0]


def _mse(output: Any, target: Any, name: str) -> Any:
    return ops.mean(ops.square(output - target))


def _log_mse(output: Any, target: Any, name: str) -> Any:
    error = output - target
    if name == "output":
        # Pictures are clipped, so whiter than white is right. Allowing it keeps paper pure.
        error = ops.where(target >= 1, ops.minimum(error, 0), error)
        error = ops.where(target <= 0, ops.maximum(error, 0), error)
    return ops.mean(ops.log(ops.mean(ops.square(error), (1, 2, 3)) + _ERROR_FLOOR))


def _cross_entropy(output: Any, target: Any, name: str) -> Any:
    classes = ops.cast(ops.round(255 * cell_labels(target, output.shape[1])), "int32") - 1
    return -ops.mean(ops.sum(ops.one_hot(classes, output.shape[-1]) * ops.log(output + 1e-6), -1))


def learning_rate(preset: Preset, step: int, progress: float) -> float:
    """The rate for a step, when `progress` (0 to 1) of its stage is done."""
    factor = {
        "linear": min((step + 1) / _WARM_UP_STEPS, 1 - progress),
        "staircase": 1 - 0.3 * int(4 * progress),
        "constant": 1,
    }
    return preset.learning_rate * factor[preset.decay]


def make_optimizer(preset: Preset) -> keras.optimizers.Optimizer:
    optimizer = {"sgd": keras.optimizers.SGD, "shampoo": Shampoo}[preset.optimizer]
    return optimizer(preset.learning_rate, weight_decay=preset.weight_decay or None)
