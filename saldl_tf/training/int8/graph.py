"""Writes an ONNX graph a node at a time. Tensors are known by name, and pictures are `[N, H, W, C]`."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 17
_RUNTIME_DOMAIN = "com.microsoft"  # Its integer operators take the channels last, so nothing is transposed.


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._names = (f"t{number}" for number in itertools.count())

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are the names of tensors, or constants. Lists of whole numbers become int64."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        domain = _RUNTIME_DOMAIN if kind.startswith("QLinear") else None
        output = next(self._names)
        self._nodes.append(helper.make_node(kind, names, [output], output, domain=domain, **attributes))
        return output

    def side(self, picture: str, axis: int) -> str:
        """Its length along an axis, as a list of one."""
        return self.node("Shape", picture, start=axis, end=axis + 1)

    def splice(self, other: onnx.ModelProto, inputs: list[str]) -> list[str]:
        """Adds all of another graph, and returns its outputs."""
        part = onnx.compose.add_prefix_graph(other.graph, f"{next(self._names)}/")
        for name, value in zip(inputs, part.input, strict=True):
            self._nodes.append(helper.make_node("Identity", [name], [value.name]))
        self._nodes += part.node
        self._constants += part.initializer
        return [value.name for value in part.output]

    def model(self, inputs: Mapping[str, int], outputs: Mapping[str, str]) -> onnx.ModelProto:
        """With float32 inputs of so many channels, and with new names for the outputs."""

        def plane(name: str, channels: int | None = None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (None, None, None, channels))

        named = [helper.make_node("Identity", [tensor], [name]) for name, tensor in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "int8",
            [plane(*each) for each in inputs.items()],
            [plane(name) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, ir_version=8, opset_imports=opsets)

    def _constant(self, value: Any) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name
