"""Makes a copy of an ONNX graph whose features are 8-bit integers, which a CPU runs faster."""

import contextlib
import io
import logging
import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from saldl_tf.errors import InputError, look_up
from saldl_tf.files.originals import read_original
from saldl_tf.models.recipe import Method
from saldl_tf.runtime.card import INT8, ONNX, Card
from saldl_tf.synthesis.examples import EXAMPLES
from saldl_tf.training.run import Run
from saldl_tf.training.sampling import Sampler

_PICTURES, _PATCHES, _PATCH_SIZE = 128, 256, 64
_FEWEST_FEATURES = 16  # With fewer channels it is a picture, which keeps its precision.


def quantise_run(run: Run, method: Method, pictures: Sequence[Path]) -> float:
    """Adds the copy to a run's export, fitted on examples made from the pictures. Returns as `quantise`."""
    if not (run.export / ONNX).is_file():
        raise InputError(f"{run.export}: has no {ONNX} to make an 8-bit graph from; it needs TensorFlow")
    examples = look_up(EXAMPLES, method.examples, "kind of examples")
    step = math.ceil(len(pictures) / _PICTURES)
    chosen = [read_original(path, colour=examples.colour) for path in pictures[::step]]
    groups = list(Sampler(chosen, examples, _PATCH_SIZE).draw(_PATCHES, seed=0))
    inputs = Card.load(run.export).inputs
    patches = {name: np.vstack([group[name] for group in groups]).astype(np.float32) / 255 for name in inputs}
    with tempfile.TemporaryDirectory(dir=run.folder, prefix=".export-") as scratch:
        agreement = quantise(run.export / ONNX, Path(scratch, INT8), patches)
        Path(scratch, INT8).replace(run.export / INT8)
    return agreement


def quantise(source: Path, target: Path, patches: Mapping[str, np.ndarray]) -> float:
    """Writes the copy, and returns the PSNR of its output against that of the source.

    Args:
        patches: `[N, H, W, C]` float32 for each input. They set the range of each layer.
    """
    graph = onnx.load(source)
    for index, node in enumerate(graph.graph.node):
        node.name = node.name or f"node_{index}"
    wide = {
        value.name
        for value in onnx.shape_inference.infer_shapes(graph).graph.value_info
        if any(side.dim_value >= _FEWEST_FEATURES for side in value.type.tensor_type.shape.dim)
    }
    if not wide:
        raise InputError(f"an 8-bit graph needs layers of {_FEWEST_FEATURES} filters or more")
    batches = [
        dict(zip(patches, planes, strict=True))
        for planes in zip(*(np.array_split(plane, 16) for plane in patches.values()), strict=True)
    ]

    class Reader(quantization.CalibrationDataReader):
        left = iter(batches)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.left, None)

    logging.disable(logging.WARNING)  # It advises a pass that does nothing for these graphs.
    with contextlib.ExitStack() as stack, contextlib.redirect_stdout(io.StringIO()):
        stack.callback(logging.disable, logging.NOTSET)
        quantization.quantize_static(
            graph,
            target,
            Reader(),
            quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu", "Add", "Mul"],
            nodes_to_quantize=[node.name for node in graph.graph.node if node.output[0] in wide],
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            per_channel=True,
            reduce_range=True,  # With 8-bit weights, AVX2's sums of two products overflow.
        )
    sessions = [onnxruntime.InferenceSession(p, providers=["CPUExecutionProvider"]) for p in (source, target)]
    exact, rounded = (np.vstack([s.run(["output"], batch)[0] for batch in batches]) for s in sessions)
    return -10 * math.log10(np.mean(np.square(exact.clip(0, 1) - rounded.clip(0, 1))) + 1e-12)
