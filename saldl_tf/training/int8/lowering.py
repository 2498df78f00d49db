"""Translates a model's layers. Wide convolutions and what joins them take integers; the rest keep floats."""

import contextlib
import io
from typing import Any

import keras
import numpy as np
import onnx
from keras import KerasTensor, layers

from saldl_tf.models.layers import Centre, GaussianBlur, Unfold
from saldl_tf.training.int8.calibration import Calibration
from saldl_tf.training.int8.convolutions import Convolution, blur, convolve
from saldl_tf.training.int8.graph import OPSET, Graph
from saldl_tf.training.int8.rounding import Levels, round_weights
from saldl_tf.training.int8.structure import Structure, is_wide_convolution, joins, operands

Integers = tuple[str, Levels]


def lower(model: keras.Model, calibration: Calibration) -> onnx.ModelProto:
    """The 8-bit graph of a flat functional model."""
    lowering = _Lowering(model, calibration)
    outputs = {name: lowering.floats(tensor) for name, tensor in model.output.items()}
    return lowering.graph.model({name: tensor.shape[-1] for name, tensor in model.input.items()}, outputs)


def _factor(op: Any) -> float | None:
    """What it multiplies one channel by, if that is all it does."""
    if type(op).__name__ != "Multiply" or [tensor.shape[-1] for tensor in operands(op)] != [1]:
        return None
    return float(np.ravel(keras.Function(op.input, op.output)(np.ones((1, 1, 1, 1), np.float32)))[0])


class _Lowering:
    """Gives each tensor as floats or as integers, and writes the nodes for it when it is first asked."""

    def __init__(self, model: keras.Model, calibration: Calibration) -> None:
        self.graph, self._structure = Graph(), Structure(model)
        self._calibration = calibration
        self._floats = {id(tensor): name for name, tensor in model.input.items()}
        self._integers: dict[int, Integers] = {}

    def floats(self, tensor: KerasTensor) -> str:
        if id(tensor) in self._floats:
            return self._floats[id(tensor)]
        op = self._structure.maker(tensor)
        if self._is_made_in_integers(tensor):
            features, levels = self.integers(tensor)
            name = self.graph.node("DequantizeLinear", features, *levels.in_graph)
        elif (factor := _factor(op)) and self._is_made_in_integers(op.input):
            features, levels = self.integers(op.input)  # ONNX Runtime is slow to scale a single channel.
            name = self.graph.node(
                "DequantizeLinear", features, *Levels(factor * levels.step, levels.zero).in_graph
            )
        elif isinstance(op, GaussianBlur):
            impulse = np.pad(np.ones((1, 1, 1, 1), np.float32), [(0, 0), *[(op.radius,) * 2] * 2, (0, 0)])
            taps = np.asarray(op.call(impulse))[0, ..., 0]
            name = blur(self.graph, self.floats(op.input), taps, tensor.shape[-1])
        else:
            [name] = self.graph.splice(_converted(op, tensor), [self.floats(t) for t in operands(op)])
        return self._floats.setdefault(id(tensor), name)

    def integers(self, tensor: KerasTensor) -> Integers:
        if id(tensor) in self._integers:
            return self._integers[id(tensor)]
        op = self._structure.maker(tensor)
        if not self._is_made_in_integers(tensor):
            made = self._rounded(tensor)
        elif isinstance(op, Unfold):
            made = self._pixel_shuffle(op)
        elif isinstance(op, layers.Conv2D):
            made = self._convolution(op)
        else:
            made = self._sum(op)
        return self._integers.setdefault(id(tensor), made)

    def _is_made_in_integers(self, tensor: KerasTensor) -> bool:
        op = self._structure.maker(tensor)
        if isinstance(op, Unfold):
            return self._is_made_in_integers(op.input[0])
        return is_wide_convolution(op) or joins(op, "Add")

    def _levels(self, tensor: KerasTensor, plus: float = 0) -> Levels:
        return Levels.covering(self._calibration.ranges[id(tensor)] + plus)

    def _rounded(self, tensor: KerasTensor) -> Integers:
        levels = self._levels(tensor)
        return self.graph.node("QuantizeLinear", self.floats(tensor), *levels.in_graph), levels

    def _centred(self, pictures: KerasTensor) -> Integers:
        """Pictures of 8 bits keep their very levels, and 128 stands for the zeros beyond their edges."""
        op, parts, steps, offsets = self._structure.maker(pictures), [], [], []
        for picture in op.input if isinstance(op, layers.Concatenate) else [pictures]:
            count = int(255 / max(1, abs(2 * self._calibration.ranges[id(picture)] - 1).max()))
            black = 127 - count // 2
            parts.append(
                self.graph.node(
                    "QuantizeLinear", self.floats(picture), np.float32(1 / count), np.uint8(black)
                )
            )
            steps += [2 / count] * picture.shape[-1]
            offsets += [2 / count * (128 - black) - 1] * picture.shape[-1]
        stacked = self.graph.node("Concat", *parts, axis=3) if len(parts) > 1 else parts[0]
        return stacked, Levels(np.array(steps), 128, np.array(offsets))

    def _convolution(self, layer: layers.Conv2D, plus: float = 0) -> Integers:
        kernel, source, result = (
            np.asarray(layer.kernel, float),
            layer.input,
            self._levels(layer.output, plus),
        )
        rows, columns, channels, filters = kernel.shape
        pads = np.array([[(n - 1) // 2, n // 2] for n in (rows, columns)]) * (layer.padding == "same")
        if isinstance(before := self._structure.maker(source), layers.ZeroPadding2D):
            pads, source = pads + before.padding, before.input
        maker = self._structure.maker(source)
        features, given = self._centred(maker.input) if isinstance(maker, Centre) else self.integers(source)
        windows = self._calibration.windows[id(layer.output)].reshape(-1, rows * columns, channels)
        levels = np.float32((windows - given.offset) / given.step).reshape(len(windows), -1)
        weights, steps = round_weights(
            (kernel * np.reshape(given.step, (-1, 1))).reshape(-1, filters), levels, channels % 2 == 0
        )
        # The bias takes up the mean of what the rounding changed.
        wanted = windows.mean(0, float).ravel() @ kernel.reshape(-1, filters) + plus
        wanted += np.asarray(layer.bias) if layer.use_bias else 0
        bias = (
            (wanted / steps - levels.mean(0, float) @ weights).round().clip(-(2**30), 2**30).astype(np.int32)
        )
        rounded = Convolution(
            weights.reshape(kernel.shape),
            steps / result.step,
            bias,
            layer.strides[0],
            tuple(pads.T.ravel().tolist()),
        )
        # A ReLU's levels begin at zero, so it is the clipping to them.
        return convolve(self.graph, features, rounded, given, result), result

    def _sum(self, op: Any) -> Integers:
        result, (first, second), gate = self._levels(op.output), operands(op), self._structure.gate(op)
        # x + x * g = x * (1 + g)
        terms = self.integers(first), self._convolution(gate, plus=1) if gate else self.integers(second)
        arguments = (value for name, levels in terms for value in (name, *levels.in_graph))
        return self.graph.node("QLinearMul" if gate else "QLinearAdd", *arguments, *result.in_graph), result

    def _pixel_shuffle(self, op: Unfold) -> Integers:
        (cells, like), node, channels = op.input, self.graph.node, op.output.shape[-1]
        features, levels = self.integers(cells)
        rows = node("Transpose", node("Reshape", features, [0, 0, 0, op.factor, -1]), perm=[0, 1, 3, 2, 4])
        height = node("Mul", self.graph.side(features, 1), [op.factor])
        pixels = node("Reshape", rows, node("Concat", [0], height, [-1, channels], axis=0))
        sized = self.integers(like)[0] if self._is_made_in_integers(like) else self.floats(like)
        cropped = node("Slice", pixels, [0, 0], node("Shape", sized, start=1, end=3), [1, 2])
        return cropped, levels


def _converted(op: Any, output: KerasTensor) -> onnx.ModelProto:
    """One layer by itself, in floats."""
    import tensorflow as tf
    import tf2onnx

    layer = keras.Model(operands(op), output)
    signature = [tf.TensorSpec((None, None, None, tensor.shape[-1])) for tensor in operands(op)]
    graph = tf.function(lambda *tensors: layer(list(tensors)), autograph=False)
    with contextlib.redirect_stdout(io.StringIO()):
        return tf2onnx.convert.from_function(graph, signature, opset=OPSET)[0]
