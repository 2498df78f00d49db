"""The optimiser of the short runs."""

from typing import Any

import keras
import numpy as np
from keras import ops


class Shampoo(keras.optimizers.Optimizer):
    """Shampoo in its Kullback-Leibler form (KL-Shampoo), with Adam for the biases.

    A kernel's gradient is a matrix `G`, inputs by filters, whose covariance is modelled as `L x R`:
    `L = E[G R^-1 G'] / filters` and `R = E[G' L^-1 G] / inputs`. The step is `L^-1/2 M R^-1/2`, for
    the momentum `M`. All three are kept in the eigenvectors of `L` and `R`, where the roots are
    diagonal. Neighbouring pixels are so correlated that this whitening is worth its cost.

    Call `turn` between steps, when `turn_is_due`.
    """

    momentum = 0.9
    memory = 0.97

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._states: list[dict[str, keras.Variable]] = []
        for variable in variables:
            shapes: dict[str, tuple[tuple[int, ...], Any]]
            if variable.ndim < 2:
                shapes = {"momentum": (variable.shape, "zeros"), "variance": (variable.shape, "zeros")}
            else:
                inputs, filters = int(np.prod(variable.shape[:-1])), variable.shape[-1]
                shapes = {"momentum": ((inputs, filters), "zeros")}
                for side, count in (("left", inputs), ("right", filters)):
                    shapes[side] = ((count, count), keras.initializers.Identity(1e-3))
                    shapes[f"{side}_basis"] = ((count, count), "identity")
            self._states.append(
                {name: self.add_variable(shape, start, name=name) for name, (shape, start) in shapes.items()}
            )

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: Any) -> None:
        state = self._states[self._get_variable_index(variable)]

        def average(name: str, value: Any, keep: float) -> Any:
            mean = keep * state[name] + (1 - keep) * value
            self.assign(state[name], mean)
            return mean

        if "variance" in state:
            momentum = average("momentum", gradient, self.momentum)
            step = momentum * ops.rsqrt(average("variance", gradient**2, self.memory) + 1e-20)
        else:
            inputs, filters = state["momentum"].shape
            left_basis, right_basis = state["left_basis"], state["right_basis"]
            gradient = ops.transpose(left_basis) @ ops.reshape(gradient, (inputs, filters)) @ right_basis
            by_right = gradient / (filters * _diagonal(state["right"]))
            by_left = gradient / (inputs * _diagonal(state["left"]))[:, None]
            left = _diagonal(average("left", by_right @ ops.transpose(gradient), self.memory))
            right = _diagonal(average("right", ops.transpose(by_left) @ gradient, self.memory))
            step = average("momentum", gradient, self.momentum) * ops.rsqrt(left[:, None] * right)
            step = ops.reshape(left_basis @ (step @ ops.transpose(right_basis)), variable.shape)
        self.assign_sub(variable, learning_rate * step)

    def turn_is_due(self, step: int) -> bool:
        """Now and then, and more often while the eigenvectors are new."""
        return step % min(256, max(32, 2 ** step.bit_length() // 8)) == 0 or step in (3, 6, 12, 20)

    def turn(self) -> None:
        """Turns the eigenvectors to follow `L` and `R`."""
        for state in (state for state in self._states if "left" in state):
            turns = []
            for side in ("left", "right"):
                values, turn = np.linalg.eigh(state[side].numpy())
                state[side].assign(np.diag(np.maximum(values, 1e-7 * values.max())))
                state[f"{side}_basis"].assign(state[f"{side}_basis"].numpy() @ turn)
                turns.append(turn)
            state["momentum"].assign(turns[0].T @ state["momentum"].numpy() @ turns[1])


def _diagonal(matrix: Any) -> Any:
    return ops.reshape(matrix, (-1,))[:: matrix.shape[0] + 1] + 1e-12
