"""What the trainer needs of a Keras backend and its devices."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Generator, Sequence
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.training.objective import Tensors


class Source(Protocol):
    """Where patches come from: `pipelines.reader.Records`, or `training.sampling.ImageSource`."""

    def validation(self, limit: int) -> Patches: ...

    def batches(
        self, planes: Collection[str], batch_size: int, seed: int, start: int, worker: int, workers: int, /
    ) -> Generator[Patches]:
        """Closing it ends whatever draws ahead."""


class Order(NamedTuple):
    """Which batches a worker takes from a source: the arguments of `Source.batches`."""

    planes: Collection[str]
    batch_size: int
    seed: int
    start: int
    worker: int
    workers: int


@dataclasses.dataclass(frozen=True)
class Task:
    """One stage's work. `losses` takes the model's outputs and the planes, and scores those in `outputs`."""

    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    losses: Callable[[Tensors, Tensors], dict[str, Any]]
    outputs: tuple[str, ...]


class Stepper(Protocol):
    def steps(self, rates: Sequence[float]) -> dict[str, float]:
        """Learns from the next batches, one at each rate, and waits for the devices only at the end.

        Returns:
            The losses, as means over those steps and all replicas.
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
        devices: this worker's, in words.
    """

    worker: int
    workers: int
    replicas: int
    devices: str

    def scope(self) -> contextlib.AbstractContextManager[None]:
        """Variables are made within it."""

    def agreed(self, value: int) -> bool:
        """Whether every worker has the same value. All must ask together."""

    def mean(self, value: float) -> float:
        """A value's mean over the workers, so that all make the same decisions. All must ask together."""

    def stepper(self, task: Task, source: Source, order: Order) -> contextlib.AbstractContextManager[Stepper]:
        """The source is read ahead until the context ends."""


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
