"""What tiling and the tables need to know about a network, read off its graph."""

import dataclasses
import math
from collections import defaultdict

import keras

from saldl_tf.models.layers import GaussianBlur, Unfold


@dataclasses.dataclass(frozen=True)
class Geometry:
    """A tile that starts at a multiple of `multiple` pixels is exact beyond `halo` pixels from its edge."""

    multiple: int
    halo: int
    parameters: int
    multiply_adds: int
    """For each pixel of the picture."""


def measure(model: keras.Model) -> Geometry:
    """Measures a flat functional model made of convolutions, `Unfold` and pixel-wise layers."""
    steps = [(op, keras.tree.flatten(op.input), keras.tree.flatten(op.output)) for op in model.operations]

    cell: dict[int, int] = defaultdict(lambda: 1)  # Side in pixels of one element of each tensor.
    multiply_adds = 0.0
    for op, inputs, outputs in steps:
        side = cell[id(inputs[0])] if inputs else 1
        side = side // op.factor if isinstance(op, Unfold) else side * getattr(op, "strides", (1,))[0]
        cell.update({id(tensor): side for tensor in outputs})
        if hasattr(op, "kernel"):
            multiply_adds += math.prod(op.kernel.shape) / side**2

    reach: dict[int, int] = defaultdict(int)  # Pixels beyond a tile that each tensor must cover.
    for op, inputs, outputs in reversed(steps):
        needed = max(reach[id(tensor)] for tensor in outputs)
        if isinstance(op, GaussianBlur):
            needed += op.radius
        elif hasattr(op, "kernel_size"):
            span = (max(op.kernel_size) - 1) * max(op.dilation_rate) + 1
            needed += math.ceil((span - op.strides[0]) / 2) * cell[id(inputs[0])]
        for tensor in inputs:
            reach[id(tensor)] = max(reach[id(tensor)], _round_up(needed, cell[id(tensor)]))

    multiple = math.lcm(*cell.values())
    halo = _round_up(max(reach.values()), multiple)
    return Geometry(multiple, halo, model.count_params(), round(multiply_adds))


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
