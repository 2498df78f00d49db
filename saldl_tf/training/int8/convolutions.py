"""Lays convolutions out so that they fill the vector registers.

A processor works on 16 filters at once, and on 4 channels of integers. A layer with fewer makes several
neighbouring pixels in each step instead, with shifted copies of its kernel. As the channels come last, that
result is the wanted one but for its shape.
"""

import dataclasses
import itertools

import numpy as np

from saldl_tf.training.int8.graph import Graph
from saldl_tf.training.int8.rounding import Levels

_LANES, _GROUP = 16, 4
_FEWEST_FILTERS = 24  # With so many, the zeros in the shifted copies would cost what the full registers gain.


@dataclasses.dataclass(frozen=True)
class Convolution:
    """One layer in integers.

    Attributes:
        weights: `[rows, columns, C, filters]` int8.
        scales: for each filter, from its sum to the steps of the result.
        bias: int32, which is added to the sum.
        pads: above, left, below and right.
    """

    weights: np.ndarray
    scales: np.ndarray
    bias: np.ndarray
    stride: int
    pads: tuple[int, int, int, int]


def convolve(graph: Graph, features: str, layer: Convolution, given: Levels, result: Levels) -> str:
    _, columns, channels, filters = layer.weights.shape
    stride, (top, left, bottom, right), one = layer.stride, layer.pads, np.float32(1)

    def fits(pixels: int) -> bool:
        full = filters >= _FEWEST_FILTERS or (pixels * filters % _LANES == 0 and pixels * filters > _LANES)
        return full and pixels * stride * channels % _GROUP == 0

    pixels = next(filter(fits, itertools.count(1)))
    cell = pixels * stride if channels % _GROUP or channels < _LANES else 1

    def apply(x: str, kernel: np.ndarray, step: int, pads: list[int]) -> str:
        return graph.node(
            "QLinearConv",
            *(x, one, np.uint8(given.zero)),
            *(kernel, np.tile(layer.scales, pixels).astype(np.float32), np.int8(0)),
            *(one, np.uint8(result.zero), np.tile(layer.bias, pixels)),
            channels_last=1,
            strides=[stride, step],
            pads=pads,
        )

    kernel = _shifted(layer.weights, pixels, stride, cell)
    if pixels == cell == 1:
        return apply(features, kernel, stride, list(layer.pads))
    padded_width = graph.node("Add", graph.side(features, 2), [left + right - columns + stride])
    width = graph.node("Div", padded_width, [stride])
    if cell == 1:
        wide = apply(features, kernel, pixels * stride, [top, left, bottom, right + (pixels - 1) * stride])
    else:
        rows = graph.node("Reshape", features, [0, 0, -1])
        fill = np.uint8(given.zero)
        cells = _in_cells(graph, rows, left * channels, kernel.shape[3], cell * channels, fill)
        wide = apply(cells, kernel, 1, [top, 0, bottom, 0])
    return graph.node("Slice", graph.node("Reshape", wide, [0, 0, -1, filters]), [0], width, [2])


def blur(graph: Graph, picture: str, taps: np.ndarray, channels: int) -> str:
    """In floats, with the edge pixels repeated. `taps` is a square. A row's samples are taken as pixels."""
    reach = len(taps) // 2
    spaced = np.zeros((len(taps), 2 * reach * channels + 1, 1, 1), np.float32)
    spaced[:, ::channels, 0, 0] = taps
    for axis in (1, 2):
        first, last = (graph.node("Slice", picture, *ends, [axis]) for ends in (([0], [1]), ([-1], [2**62])))
        picture = graph.node("Concat", *[first] * reach, picture, *[last] * reach, axis=axis)
    rows = graph.node("Pad", graph.node("Reshape", picture, [0, 0, -1]), [0, 0, 0, 0, 0, _LANES - 1])
    kernel = _shifted(spaced, _LANES, 1, 1)
    wide = graph.node("Conv", graph.node("Unsqueeze", rows, [1]), kernel, strides=[1, _LANES])
    rows = graph.node("Reshape", graph.node("Transpose", wide, perm=[0, 2, 3, 1]), [0, 0, -1])
    samples = graph.node("Mul", graph.node("Sub", graph.side(picture, 2), [2 * reach]), [channels])
    return graph.node("Reshape", graph.node("Slice", rows, [0], samples, [2]), [0, 0, -1, channels])


def _shifted(weights: np.ndarray, pixels: int, stride: int, cell: int) -> np.ndarray:
    """`[pixels * filters, cell * C, rows, cells]`, for an input whose `cell` pixels in a row are one."""
    rows, columns, channels, filters = weights.shape
    cells = -(-(columns + (pixels - 1) * stride) // cell)
    wide = np.zeros((rows, cells * cell, channels, pixels, filters), weights.dtype)
    for pixel in range(pixels):
        wide[:, pixel * stride :][:, :columns, :, pixel] = weights
    return wide.reshape(rows, cells, cell * channels, pixels * filters).transpose(3, 2, 0, 1)


def _in_cells(graph: Graph, rows: str, before: int, spare: int, cell: int, fill: np.uint8) -> str:
    """`[N, H, samples]` as cells of so many samples, with `before` samples in front and cells to spare."""
    short = graph.node("Mod", graph.node("Sub", [-before], graph.side(rows, 2)), [cell])
    pads = graph.node("Concat", [0, 0, before, 0, 0], graph.node("Add", short, [spare * cell]), axis=0)
    return graph.node("Reshape", graph.node("Pad", rows, pads, fill), [0, 0, -1, cell])
