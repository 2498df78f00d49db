"""Training steps under JAX, on one device, for machines that have no TensorFlow."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.training.engine import Order, Source, Task
from saldl_tf.training.environment import warn_of_idle_gpu
from saldl_tf.training.objective import Tensors, unit_scale


class JaxEngine:
    worker, workers, replicas = 0, 1, 1

    def __init__(self, replicas: int | None) -> None:
        if (replicas or 1) > 1:
            raise InputError(f"under JAX a run has one replica, not {replicas}")
        device = jax.devices()[0]
        self.devices = f"{device} ({device.device_kind}), under JAX"
        if device.platform == "cpu":
            warn_of_idle_gpu("JAX", "jax[cuda12]")

    def scope(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def agreed(self, value: int) -> bool:
        return True

    def mean(self, value: float) -> float:
        return value

    @contextlib.contextmanager
    def stepper(self, task: Task, source: Source, order: Order) -> Iterator[_Stepper]:
        with contextlib.closing(source.batches(*order)) as batches:
            yield _Stepper(task, batches)


class _Stepper:
    """JAX steps are pure, so the values live here, and reach the Keras variables only on request."""

    def __init__(self, task: Task, batches: Iterator[Patches]) -> None:
        self._task, self._batches = task, batches
        model, optimizer = task.model, task.optimizer
        self._variables = [model.trainable_variables, model.non_trainable_variables, optimizer.variables]
        self._rate_index = [variable.name for variable in optimizer.variables].index("learning_rate")
        self._values: list[list[Any]] = []
        self._read()
        self._step, self._predict = jax.jit(self._pure_step), jax.jit(self._outputs)

    def steps(self, rates: Sequence[float]) -> dict[str, float]:
        pending = []
        for rate in rates:
            self._values, losses = self._step(self._values, next(self._batches), np.float32(rate))
            pending.append(losses)
        done = jax.device_get(pending)
        return {name: float(np.mean([losses[name] for losses in done])) for name in done[0]}

    @contextlib.contextmanager
    def variables(self) -> Iterator[None]:
        for variables, values in zip(self._variables, self._values, strict=True):
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
        yield
        self._read()

    def predict(self, patches: Patches) -> dict[str, np.ndarray]:
        return jax.device_get(self._predict(self._values[0], self._values[1], unit_scale(patches)))

    def _read(self) -> None:
        self._values = [[variable.value for variable in variables] for variables in self._variables]

    def _outputs(self, weights: list[Any], frozen: list[Any], planes: Tensors) -> Tensors:
        model = self._task.model
        return model.stateless_call(weights, frozen, {name: planes[name] for name in model.input})[0]

    def _pure_step(self, values: list[list[Any]], patches: Tensors, rate: Any) -> Any:
        weights, frozen, state = values
        planes = unit_scale(patches)

        def total(weights: list[Any]) -> Any:
            losses = self._task.losses(self._outputs(weights, frozen, planes), planes)
            return sum(losses.values()), losses

        gradients, losses = jax.grad(total, has_aux=True)(weights)
        state[self._rate_index] = rate
        weights, state = self._task.optimizer.stateless_apply(state, gradients, weights)
        return [list(weights), frozen, list(state)], losses
