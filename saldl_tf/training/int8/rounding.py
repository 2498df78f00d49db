"""Rounds features and weights to integers."""

import dataclasses

import numpy as np

# AVX2 adds the products of each two neighbouring channels in 16 bits. With features of up to 255, that holds
# if two weights of one sign come to no more than this.
_LARGEST_PAIR = 127
_DAMPING = 1e-3


@dataclasses.dataclass(frozen=True)
class Levels:
    """What the uint8 values `q` of a tensor stand for: `step * (q - zero) + offset`.

    Stacked pictures have a step and an offset for each channel. Only convolutions read those.
    """

    step: np.ndarray | float
    zero: int
    offset: np.ndarray | float = 0.0

    @classmethod
    def covering(cls, bounds: np.ndarray) -> Levels:
        """The finest that hold zero and both bounds."""
        low, high = min(bounds[0], 0), max(bounds[1], 1e-6)
        return cls((high - low) / 255, round(-255 * low / (high - low)))

    @property
    def in_graph(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the zero point that an operator takes."""
        return np.array(self.step, np.float32), np.array(self.zero, np.uint8)


def round_weights(weights: np.ndarray, windows: np.ndarray, paired: bool) -> tuple[np.ndarray, np.ndarray]:
    """Integers and a step for each filter, which change the filters' results on some windows least.

    Each weight's error is passed on to those that are not yet rounded, as far as their inputs can stand in
    for its own. It is error diffusion along the inverse covariance, as in GPTQ.

    Args:
        weights: `[inputs, filters]`.
        windows: `[count, inputs]`, in the steps of the features.
        paired: whether inputs 0 and 1, 2 and 3 and so on stay neighbours. If not, any two may be.
    """
    centred = windows - windows.mean(0)
    covariance = (centred.T @ centred).astype(float) / len(windows)
    order = np.argsort(-covariance.diagonal(), kind="stable")
    covariance += np.eye(len(order)) * (_DAMPING * covariance.diagonal().mean() + 1 / 12)
    spread = np.linalg.cholesky(np.linalg.inv(covariance[np.ix_(order, order)])).T
    pairs = weights.reshape(-1, 2, weights.shape[1]).sum(1) if paired else 2 * weights
    steps = np.maximum(abs(np.vstack([weights, pairs])).max(0), 1e-9) / _LARGEST_PAIR
    left, rounded = weights[order] / steps, np.zeros(weights.shape, int)
    for index, row in enumerate(order):
        low, high = -(_LARGEST_PAIR // 2), _LARGEST_PAIR // 2
        if paired:
            low, high = (
                -_LARGEST_PAIR - rounded[row ^ 1].clip(max=0),
                _LARGEST_PAIR - rounded[row ^ 1].clip(0),
            )
        rounded[row] = left[index].round().clip(low, high)
        left[index:] -= np.outer(spread[index, index:] / spread[index, index], left[index] - rounded[row])
    return rounded.astype(np.int8), steps
