"""Changes the basis of a model's features so that rounding them does least harm. Its results stay the same.

Features `x` become `x T`: the convolutions that write them take `T` into their weights, and those that read
them take its inverse. A step of 8 bits grows with the power `tr(T' S T)` of the features, and its noise
reaches the output with the gain `tr(inv(T) G inv(T)')`, where `S` and `G` are the second moments of the
features and of the output's gradient. Their product is least where `T T' S T T' = G`.

The shortcuts of residual blocks are linear, so any `T` will do there. Behind a ReLU it must be diagonal.
"""

import dataclasses
from collections.abc import Iterator, Mapping

import keras
import numpy as np
from keras import KerasTensor, layers

from saldl_tf.models.layers import Unfold
from saldl_tf.training.int8.calibration import batches
from saldl_tf.training.int8.structure import (
    FEWEST_FEATURES,
    Structure,
    is_linear,
    is_wide_convolution,
    joins,
    operands,
)

_PATCHES, _ROUNDS = 96, 4
_FLOOR = 1e-3  # Of the mean power. A direction that the examples hardly excite keeps room for other input.


@dataclasses.dataclass
class _Stream:
    """Tensors that are added to each other, and so must have one basis."""

    width: int
    tensors: list[KerasTensor] = dataclasses.field(default_factory=list)
    writers: list[layers.Conv2D] = dataclasses.field(default_factory=list)
    readers: list[layers.Conv2D] = dataclasses.field(default_factory=list)
    closed: bool = True  # Nothing but those convolutions depends on the basis.
    linear: bool = True


def equalise(model: keras.Model, patches: Mapping[str, np.ndarray]) -> None:
    """Edits the weights. `patches` are `[N, H, W, C]` float32 for each input."""
    streams = [stream for stream in _streams(Structure(model)) if stream.closed and stream.readers]
    moments = _moments(model, streams, patches)
    for stream in streams:
        powers, gains = np.array([moments[id(tensor)] for tensor in stream.tensors]).swapaxes(0, 1)
        basis = (
            _best_basis(powers, gains) if stream.linear else np.diag(_floored(powers[-1]).diagonal() ** -0.5)
        )
        for layer in stream.writers:
            for weight in layer.weights:
                weight.assign((np.reshape(weight, (-1, stream.width)) @ basis).reshape(weight.shape))
        for layer in stream.readers:
            layer.kernel.assign(np.linalg.inv(basis) @ np.asarray(layer.kernel))


def _streams(structure: Structure) -> Iterator[_Stream]:
    seen: set[int] = set()

    def follow(tensor: KerasTensor, stream: _Stream) -> None:
        if id(tensor) in seen:
            return
        seen.add(id(tensor))
        stream.tensors.append(tensor)
        stream.width = min(stream.width, tensor.shape[-1])
        maker = structure.maker(tensor)
        for op in (maker, *structure.readers(tensor)):
            if is_wide_convolution(op):
                (stream.writers if op is maker else stream.readers).append(op)
                stream.linear &= op is not maker or is_linear(op)
            elif structure.gate(op):
                stream.linear = False
                for other in (operands(op)[0], op.output):
                    follow(other, stream)
            elif joins(op, "Add") or isinstance(op, layers.ZeroPadding2D):
                for other in (*operands(op), op.output):
                    follow(other, stream)
            elif isinstance(op, Unfold):
                for other in (op.input[0], op.output) if op is maker or op.input[0] is tensor else ():
                    follow(other, stream)
            elif not (joins(op, "Multiply") and all(map(structure.gate, structure.readers(op.output)))):
                stream.closed = False
            else:
                stream.closed &= operands(op)[0] is tensor

    for layer in structure.convolutions:
        follow(layer.output, stream := _Stream(layer.filters))
        if stream.width >= FEWEST_FEATURES and all(r.kernel.shape[2] == stream.width for r in stream.readers):
            # Padding and pixel-shuffle only move values, so nothing is rounded there.
            moved = layers.ZeroPadding2D | Unfold
            stream.tensors = [t for t in stream.tensors if not isinstance(structure.maker(t), moved)]
            yield stream


def _moments(
    model: keras.Model, streams: list[_Stream], patches: Mapping[str, np.ndarray]
) -> dict[int, np.ndarray]:
    """`S` and `G` for each tensor, as `[2, C, C]`. A random sum of the output stands for all its pixels."""
    import tensorflow as tf

    tensors = [(tensor, stream.width) for stream in streams for tensor in stream.tensors]
    probe, rng = (
        keras.Function(model.input, [model.output["output"], *(t for t, _ in tensors)]),
        np.random.default_rng(0),
    )
    moments = {id(tensor): np.zeros((2, width, width)) for tensor, width in tensors}
    for batch in batches({name: patches[name][:_PATCHES] for name in model.input}):
        with tf.GradientTape() as tape:
            output, *values = probe(batch)
            total = tf.reduce_sum(output * rng.standard_normal(output.shape, np.float32))
        gradients = tape.gradient(total, values, unconnected_gradients="zero")
        for (tensor, width), *pair in zip(tensors, values, gradients, strict=True):
            x, g = (np.reshape(each, (-1, width)) for each in pair)
            moments[id(tensor)] += x.T @ x / len(x), g.T @ g
    return moments


def _best_basis(powers: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """For several tensors at once, each weighted by the noise that it makes."""
    metric = np.eye(powers.shape[1])
    for _ in range(_ROUNDS):
        power = _floored(np.tensordot((gains * np.linalg.inv(metric)).sum((1, 2)), powers, 1))
        gain = _floored(np.tensordot((powers * metric).sum((1, 2)), gains, 1))
        root = _power(power, 0.5)
        metric = np.linalg.inv(root) @ _power(root @ gain @ root, 0.5) @ np.linalg.inv(root)
    basis = _power(metric, 0.5)
    # Any rotation keeps the sums. This one spreads each principal axis evenly over the channels.
    waves = np.fft.fft(np.eye(len(basis)), norm="ortho")
    return basis @ np.linalg.eigh(basis @ power @ basis)[1] @ (waves.real - waves.imag)


def _floored(moment: np.ndarray) -> np.ndarray:
    return moment / (moment.diagonal().mean() + 1e-30) + _FLOOR * np.eye(len(moment))


def _power(symmetric: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * values**exponent @ vectors.T
