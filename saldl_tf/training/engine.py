"""What the trainer needs of a Keras backend and its devices."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import keras
import numpy as np

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.training.objective import Tensors


@dataclasses.dataclass(frozen=True)
class Task:
    """One stage's work. `losses` takes the model's outputs and the planes, in that order."""

    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    losses: Callable[[Tensors, Tensors], dict[str, Any]]


class Stepper(Protocol):
    def step(self, patches: Patches, rate: float, clock: float) -> tuple[dict[str, float], float]:
        """Learns from this worker's part of a batch.

        Returns:
            The losses and `clock`, as means over the workers, so that all make the same decisions.
        """

    def variables(self) -> contextlib.AbstractContextManager[None]:
        """Within it, the Keras variables are current and may be read or assigned."""

    def predict(self, patches: Patches) -> dict[str, np.ndarray]:
        """The model's outputs, computed by this worker alone."""


class Engine(Protocol):
    """The devices of a run.

    Attributes:
        worker: this process's place among the `workers`; 0 is the chief, which alone writes files.
        replicas: copies of the model, over all workers.
    """

    worker: int
    workers: int
    replicas: int

    def scope(self) -> contextlib.AbstractContextManager[None]:
        """Variables are made within it."""

    def agreed(self, value: int) -> bool:
        """Whether every worker has the same value. All must ask together."""

    def stepper(self, task: Task) -> Stepper: ...


def start_engine(replicas: int | None = None) -> Engine:
    """The engine of the current Keras backend. Call it before anything else touches a device."""
    backend = keras.backend.backend()
    if backend == "tensorflow":
        from saldl_tf.training.engine_tensorflow import TensorFlowEngine

        return TensorFlowEngine(replicas)
    if backend == "jax":
        from saldl_tf.training.engine_jax import JaxEngine

        return JaxEngine(replicas)
    raise InputError(f"expected KERAS_BACKEND to be tensorflow or jax, got {backend}")
