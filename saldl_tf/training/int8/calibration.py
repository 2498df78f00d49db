"""Runs the float model on examples, to learn the range of each tensor and what each convolution reads."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from saldl_tf.training.int8.structure import Structure

_PATCHES, _BATCH = 256, 16
_WINDOWS_PER_PATCH = 96
_PATCHES_IN_RANGE = 99.0  # In per cent.


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Both are by the `id` of a tensor.

    Attributes:
        ranges: its least and its greatest value, but for rare outliers.
        windows: for the output of a convolution, `[count, rows * columns * C]` samples of what it read.
    """

    ranges: dict[int, np.ndarray]
    windows: dict[int, np.ndarray]


def calibrate(model: keras.Model, patches: Mapping[str, np.ndarray]) -> Calibration:
    """`patches` are `[N, H, W, C]` float32 for each input."""
    tensors: list[KerasTensor] = keras.tree.flatten([op.output for op in model.operations])
    probe, rng = keras.Function(model.input, tensors), np.random.default_rng(0)
    convolutions = Structure(model).convolutions
    extremes, windows = defaultdict(list), defaultdict(list)
    for batch in batches({name: patches[name][:_PATCHES] for name in model.input}):
        values = dict(zip(map(id, tensors), probe(batch), strict=True))
        for key, value in values.items():
            extremes[key].append([end(value, (1, 2, 3)) for end in (keras.ops.min, keras.ops.max)])
        for layer in convolutions:
            windows[id(layer.output)].append(_windows(np.asarray(values[id(layer.input)]), layer, rng))

    def bounds(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        return np.array([-np.percentile(-lows, _PATCHES_IN_RANGE), np.percentile(highs, _PATCHES_IN_RANGE)])

    return Calibration(
        {key: bounds(*np.hstack(parts)) for key, parts in extremes.items()},
        {key: np.vstack(parts) for key, parts in windows.items()},
    )


def batches(patches: Mapping[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    for first in range(0, len(patches["halftone"]), _BATCH):
        yield {name: keras.ops.array(plane[first : first + _BATCH]) for name, plane in patches.items()}


def _windows(features: np.ndarray, layer: layers.Conv2D, rng: np.random.Generator) -> np.ndarray:
    short = [(0, max(0, k - n)) for k, n in zip(layer.kernel_size, features.shape[1:3], strict=True)]
    every = np.lib.stride_tricks.sliding_window_view(
        np.pad(features, [(0, 0), *short, (0, 0)]), layer.kernel_size, (1, 2)
    )
    places = tuple(rng.integers(length, size=_WINDOWS_PER_PATCH * len(every)) for length in every.shape[:3])
    return every[places].transpose(0, 2, 3, 1).reshape(len(places[0]), -1)
