"""Trains a restorer for a few steps with its features rounded, to give what it gave in floats.

Type excites a network three times as much as photographs do. Ranges that hold it are too coarse for a sky,
so they are learned, as in LSQ, and the weights learn to do with them.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from saldl_tf.training.int8.calibration import batches
from saldl_tf.training.int8.structure import Structure, is_wide_convolution, joins

_BATCH = 8
_RATE, _RANGE_RATE = 1e-3, 3e-2  # In each step, as a share of a layer's typical weight and of a range.
_LEAST_ERROR = 1e-4  # Squared. So a patch that is all but exact counts as one of 40 dB.


class _Rounding(layers.Layer):
    def __init__(self, bounds: np.ndarray) -> None:
        super().__init__()
        self._low, self._high = min(float(bounds[0]), 0), max(float(bounds[1]), 1e-6)
        self.widening = self.add_weight((), "zeros")  # A logarithm.

    def bounds(self) -> np.ndarray:
        return np.exp(np.asarray(self.widening)) * np.array([self._low, self._high])

    def call(self, features: Any) -> Any:
        import tensorflow as tf

        per_step = 255 / (self._high - self._low)

        @tf.custom_gradient
        def rounded(values: Any, widening: Any) -> Any:
            step = ops.exp(widening) / per_step
            levels = values * (1 / step)
            clipped = ops.clip(levels, round(self._low * per_step), round(self._high * per_step))
            result = ops.round(clipped) * step

            def gradients(upstream: Any) -> Any:
                passed = ops.where(levels == clipped, upstream, 0)
                return passed, ops.sum(upstream * result - passed * values)

            return result, gradients

        return rounded(features, ops.convert_to_tensor(self.widening))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


def tune(
    model: keras.Model, ranges: Mapping[int, np.ndarray], patches: Mapping[str, np.ndarray], steps: int
) -> dict[int, np.ndarray]:
    """Edits the weights, and returns new ranges. `patches` has the inputs and the `original`."""
    import tensorflow as tf

    structure, rng = Structure(model), np.random.default_rng(0)
    gates = [structure.gate(op) for op in model.operations]
    roundings = {
        id(op.output): _Rounding(ranges[id(op.output)])
        for op in model.operations
        if (is_wide_convolution(op) and op not in gates) or joins(op, "Add")
    }
    by_layer = {id(structure.maker(op.output)): roundings.get(id(op.output)) for op in model.operations}

    def call(op: Any, *arguments: Any, **options: Any) -> Any:
        return (by_layer[id(op)] or (lambda x: x))(op(*arguments, **options))

    inputs = {name: patches[name][: steps * _BATCH] for name in model.input}
    exact = np.vstack([np.clip(model(batch)["output"], 0, 1) for batch in batches(inputs)])
    errors = np.square(exact - patches["original"][: len(exact)]).mean((1, 2, 3)) + _LEAST_ERROR
    student = keras.models.clone_model(model, clone_function=lambda op: op, call_function=call)
    rates = [(w, _RATE * np.std(layer.kernel)) for layer in structure.convolutions for w in layer.weights]
    rates += [(rounding.widening, _RANGE_RATE) for rounding in roundings.values()]
    variables = [variable for variable, _ in rates]
    # Adam moves these, at a rate of 1, so that each variable can have a rate of its own.
    moves = [keras.Variable(np.zeros(variable.shape, np.float32)) for variable in variables]
    adam = keras.optimizers.Adam(1.0, beta_2=0.99)
    adam.build(moves)

    @tf.function(autograph=False)
    def step(batch: Any, wanted: Any, error: Any, share: Any) -> None:
        with tf.GradientTape() as tape:
            output = student(batch)["output"]
            # Beyond black and white, any value will do.
            off = ops.where((wanted == ops.clip(output, 0, 1)), 0, output - wanted)
            loss = ops.mean(ops.log1p(ops.mean(ops.square(off), (1, 2, 3)) / error))  # The PSNR that is lost.
        adam.apply(tape.gradient(loss, [v.value for v in variables], unconnected_gradients="zero"), moves)
        for (variable, rate), move in zip(rates, moves, strict=True):
            variable.assign_add(share * float(rate) * move)
            move.assign(ops.zeros_like(move))

    for number in range(steps):
        rows, share = rng.integers(len(exact), size=_BATCH), min((number + 1) / 20, 1 - number / steps)
        step(
            {name: plane[rows] for name, plane in inputs.items()}, exact[rows], errors[rows], ops.array(share)
        )
    return {key: rounding.bounds() for key, rounding in roundings.items()}
