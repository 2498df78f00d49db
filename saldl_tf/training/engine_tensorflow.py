"""Training steps under a `tf.distribute` strategy. `Model.fit` fails on several machines; this does not."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.training.engine import Order, Source, Task
from saldl_tf.training.environment import warn_of_idle_gpu
from saldl_tf.training.feeding import replica_batches
from saldl_tf.training.objective import Tensors, unit_scale


class TensorFlowEngine:
    """Mirrors the model on this machine's devices and, where `TF_CONFIG` is set, on a cluster's.

    Args:
        replicas: how many GPUs to use; all by default. With no GPU, that many logical CPU devices.
    """

    def __init__(self, replicas: int | None) -> None:
        gpus = tf.config.list_physical_devices("GPU")
        if gpus and replicas and replicas > len(gpus):
            raise InputError(f"asked for {replicas} replicas, but there are {len(gpus)} GPUs")
        if gpus:
            tf.config.set_visible_devices(gpus[:replicas], "GPU")
        else:
            warn_of_idle_gpu("TensorFlow", "tensorflow[and-cuda]")
        if os.environ.get("TF_CONFIG"):
            if not gpus and (replicas or 1) > 1:
                raise InputError("with TF_CONFIG and no GPU, each worker is one replica; drop --replicas")
            self.worker, self.workers = _place_in_cluster(os.environ["TF_CONFIG"])
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
        else:
            if not gpus and replicas and replicas > 1:
                cpu = tf.config.list_physical_devices("CPU")[0]
                tf.config.set_logical_device_configuration(
                    cpu, [tf.config.LogicalDeviceConfiguration()] * replicas
                )
            self.worker, self.workers = 0, 1
            devices = tf.config.list_logical_devices("GPU" if gpus else "CPU")[: replicas or len(gpus) or 1]
            self.strategy = tf.distribute.MirroredStrategy(devices)
        self.replicas = self.strategy.num_replicas_in_sync
        names = [device.rsplit("device:", 1)[-1] for device in self.strategy.extended.worker_devices]
        kinds = {tf.config.experimental.get_device_details(gpu).get("device_name") for gpu in gpus[:replicas]}
        self.devices = ", ".join(names) + "".join(f" ({kind})" for kind in kinds if kind)

    def scope(self) -> contextlib.AbstractContextManager[None]:
        return self.strategy.scope()

    def agreed(self, value: int) -> bool:
        return len(set(self._gather(tf.constant([value], tf.int64)))) == 1

    def mean(self, value: float) -> float:
        return float(self._gather(tf.constant([value], tf.float64)).mean()) if self.workers > 1 else value

    @contextlib.contextmanager
    def stepper(self, task: Task, source: Source, order: Order) -> Iterator[_Stepper]:
        with replica_batches(source, order, self.replicas // self.workers) as dataset:
            stepper = _Stepper(self.strategy, task, dataset)
            with contextlib.closing(stepper), _naming_a_lost_worker():
                yield stepper

    def _gather(self, value: tf.Tensor) -> np.ndarray:
        with _naming_a_lost_worker():
            return self.strategy.gather(self.strategy.run(tf.identity, (value,)), axis=0).numpy()


@contextlib.contextmanager
def _naming_a_lost_worker() -> Iterator[None]:
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise InputError("lost a worker; run the same command on every worker to go on") from error


def _place_in_cluster(config: str) -> tuple[int, int]:
    try:
        fields = json.loads(config)
        chiefs, task = len(fields["cluster"].get("chief", [])), fields["task"]
        place = {"chief": 0, "worker": chiefs + task["index"]}[task["type"]]
        return place, chiefs + len(fields["cluster"].get("worker", []))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG: expected a cluster and a chief or worker task ({error!r})") from error


class _Stepper:
    def __init__(self, strategy: tf.distribute.Strategy, task: Task, dataset: tf.data.Dataset) -> None:
        self._strategy, self._task = strategy, task
        # The dataset is this worker's shard already. The strategy deals it out and prefetches it.
        self._batches = iter(strategy.distribute_datasets_from_function(lambda _: dataset))
        self._predict = tf.function(lambda patches: self._outputs(unit_scale(patches)), autograph=False)
        loop = tf.function(self._loop, autograph=False)
        self._steps = loop.get_concrete_function(self._batches, tf.TensorSpec([None]))

    def steps(self, rates: Sequence[float]) -> dict[str, float]:
        means = self._steps(self._batches, tf.constant(rates, tf.float32))
        return dict(zip(self._task.outputs, means.numpy().tolist(), strict=True))

    def variables(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def predict(self, patches: Patches) -> dict[str, np.ndarray]:
        return {name: output.numpy() for name, output in self._predict(patches).items()}

    def close(self) -> None:
        """Frees the iterator on another thread.

        On a busy core, TensorFlow can then wait up to a minute for each device's autotuning thread to wake.
        """
        last_reference = [self._batches]
        del self._batches
        threading.Thread(target=last_reference.clear).start()

    def _outputs(self, planes: Tensors) -> Tensors:
        return self._task.model({name: planes[name] for name in self._task.model.input})

    def _loop(self, batches: Iterator[Any], rates: tf.Tensor) -> tf.Tensor:
        def step(index: tf.Tensor, sums: Any) -> Any:
            self._task.optimizer.learning_rate = rates[index]
            return index + 1, self._strategy.run(self._on_one_replica, (next(batches), sums))

        count = tf.size(rates)
        zeros = self._strategy.run(lambda: tf.zeros(len(self._task.outputs)))
        _, sums = tf.while_loop(lambda index, _: index < count, step, (0, zeros), parallel_iterations=1)
        return self._strategy.reduce("MEAN", sums, None) / tf.cast(count, tf.float32)

    def _on_one_replica(self, patches: Tensors, sums: tf.Tensor) -> tf.Tensor:
        planes = unit_scale(patches)
        with tf.GradientTape() as tape:
            losses = self._task.losses(self._outputs(planes), planes)
            # The optimiser adds the replicas' gradients.
            loss = sum(losses.values()) / self._strategy.num_replicas_in_sync
        weights = self._task.model.trainable_variables
        self._task.optimizer.apply(tape.gradient(loss, weights), weights)
        return sums + tf.stack([losses[name] for name in self._task.outputs])
