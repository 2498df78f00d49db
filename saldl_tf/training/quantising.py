"""Gives an export a second ONNX graph, whose features are 8-bit integers. A CPU runs that one faster."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import onnxruntime

from saldl_tf.errors import InputError, look_up
from saldl_tf.files.atomic import atomic_write
from saldl_tf.files.originals import read_original
from saldl_tf.models.recipe import Method
from saldl_tf.runtime.card import INT8, KERAS, ONNX, Card
from saldl_tf.synthesis.examples import EXAMPLES
from saldl_tf.training.int8.calibration import batches, calibrate
from saldl_tf.training.int8.equalising import equalise
from saldl_tf.training.int8.lowering import lower
from saldl_tf.training.int8.tuning import tune
from saldl_tf.training.sampling import Sampler

_PICTURES, _PATCHES, _PATCH_SIZE = 128, 2048, 64
# Shares of the tuned ranges. The examples have more type than pictures do, and clipping harms dithered type
# less than the loss supposes. On a coarse screen it costs 0.4 dB.
_RANGES, _PRINT_RANGES = 0.75, 1.05
_CELLS_PER_PATCH, _CHECKED = 8, 128


def quantise_export(folder: Path, method: Method, pictures: Sequence[Path], steps: int) -> float:
    """Fits the graph on examples that are made from the pictures. Returns as `quantise`."""
    if keras.backend.backend() != "tensorflow" or not (folder / ONNX).is_file():
        raise InputError(f"{folder}: an 8-bit graph needs TensorFlow, and the {ONNX} that it exports")
    return quantise(folder, example_patches(Card.load(folder), method, pictures), steps)


def example_patches(card: Card, method: Method, pictures: Sequence[Path]) -> dict[str, np.ndarray]:
    examples = look_up(EXAMPLES, method.examples, "kind of examples")
    step = math.ceil(len(pictures) / _PICTURES)
    chosen = [read_original(path, colour=examples.colour) for path in pictures[::step]]
    side = max(_PATCH_SIZE, _CELLS_PER_PATCH * card.multiple)
    groups = list(Sampler(chosen, examples, side).draw(_PATCHES, seed=0))
    names = [name for name in groups[0] if name in (*card.inputs, "original")]
    return {name: np.vstack([group[name] for group in groups]).astype(np.float32) / 255 for name in names}


def quantise(folder: Path, patches: Mapping[str, np.ndarray], steps: int) -> float:
    """Writes the graph, and returns the PSNR of its output against that of the float one.

    Args:
        patches: `[N, H, W, C]` float32 for each input. They set the range of each layer.
        steps: of training with the rounding in place. That takes the plane `original` too.
    """
    model = keras.saving.load_model(folder / KERAS, compile=False)
    equalise(model, patches)
    calibration = calibrate(model, patches)
    if steps and "original" in patches:
        ranges = tune(model, calibration.ranges, patches, steps)
        factor = _PRINT_RANGES if Card.load(folder).restores == "print" else _RANGES
        calibration.ranges.update({key: factor * bounds for key, bounds in ranges.items()})
    graph = lower(model, calibration).SerializeToString()
    sessions = [
        onnxruntime.InferenceSession(g, providers=["CPUExecutionProvider"]) for g in (folder / ONNX, graph)
    ]
    errors = []
    for batch in batches({name: patches[name][-_CHECKED:] for name in model.input}):
        planes = {name: np.asarray(plane) for name, plane in batch.items()}
        exact, rounded = (s.run(["output"], planes)[0] for s in sessions)
        errors.append(np.mean(np.square(exact.clip(0, 1) - rounded.clip(0, 1))))
    with atomic_write(folder / INT8) as file:
        file.write(graph)
    return -10 * math.log10(np.mean(errors) + 1e-12)
