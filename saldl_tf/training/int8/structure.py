"""What makes and what reads each tensor of a model."""

from collections import defaultdict
from typing import Any

import keras
from keras import KerasTensor, layers

from saldl_tf.errors import InputError

FEWEST_FEATURES = 16
"""With fewer channels, a tensor is a picture."""


class Structure:
    def __init__(self, model: keras.Model) -> None:
        self.convolutions: list[layers.Conv2D] = list(filter(is_wide_convolution, model.operations))
        if not self.convolutions:
            raise InputError(f"an 8-bit graph needs layers of {FEWEST_FEATURES} filters or more")
        self._makers = {id(t): op for op in model.operations for t in keras.tree.flatten(op.output)}
        self._readers: dict[int, list[Any]] = defaultdict(list)
        for op in model.operations:
            for tensor in operands(op):
                self._readers[id(tensor)].append(op)
        for tensor in model.outputs:
            self._readers[id(tensor)].append(model)
        if {*self._readers} - {*self._makers}:
            raise InputError("an 8-bit graph needs a flat model, which calls each layer once")

    def maker(self, tensor: KerasTensor) -> Any:
        return self._makers[id(tensor)]

    def readers(self, tensor: KerasTensor) -> list[Any]:
        """The model itself reads its outputs."""
        return self._readers[id(tensor)]

    def gate(self, op: Any) -> layers.Conv2D | None:
        """For the sum in `x + x * gate(y)`, that convolution."""
        if not joins(op, "Add"):
            return None
        features, product = operands(op)
        if not joins(times := self.maker(product), "Multiply") or operands(times)[0] is not features:
            return None
        gate = self.maker(operands(times)[1])
        return gate if is_wide_convolution(gate) and is_linear(gate) else None


def operands(op: Any) -> list[KerasTensor]:
    return keras.tree.flatten(op.input)


def is_linear(layer: layers.Conv2D) -> bool:
    return layer.activation is keras.activations.linear


def is_wide_convolution(op: Any) -> bool:
    """Whether it is a plain one that makes or reads features."""
    return (
        type(op) is layers.Conv2D
        and max(op.kernel.shape[2:]) >= FEWEST_FEATURES
        and (op.groups, *op.dilation_rate, op.strides[0]) == (1, 1, 1, op.strides[1])
        and (op.padding == "valid" or op.strides[0] == 1)
        and (is_linear(op) or op.activation is keras.activations.relu)
    )


def joins(op: Any, how: str) -> bool:
    """Whether it is the layer or the operator of that name, on two tensors of features."""
    widths = [tensor.shape[-1] for tensor in operands(op)] if type(op).__name__ == how else []
    return len(widths) == 2 and widths[0] == widths[1] >= FEWEST_FEATURES
