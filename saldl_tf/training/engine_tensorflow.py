"""Training steps under a `tf.distribute` strategy. `Model.fit` fails on several machines; this does not."""

import contextlib
import json
import os
from typing import Any

import numpy as np
import tensorflow as tf

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.training.engine import Task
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

    def scope(self) -> contextlib.AbstractContextManager[None]:
        return self.strategy.scope()

    def agreed(self, value: int) -> bool:
        values = self.strategy.gather(self.strategy.run(lambda: tf.constant([value], tf.int64)), axis=0)
        return len(set(values.numpy())) == 1

    def stepper(self, task: Task) -> "_Stepper":
        return _Stepper(self, task)


def _place_in_cluster(config: str) -> tuple[int, int]:
    try:
        fields = json.loads(config)
        chiefs, task = len(fields["cluster"].get("chief", [])), fields["task"]
        place = {"chief": 0, "worker": chiefs + task["index"]}[task["type"]]
        return place, chiefs + len(fields["cluster"].get("worker", []))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG: expected a cluster and a chief or worker task ({error!r})") from error


class _Stepper:
    def __init__(self, engine: TensorFlowEngine, task: Task) -> None:
        self._engine, self._task = engine, task
        self._step: Any = None
        self._predict = tf.function(lambda patches: self._outputs(unit_scale(patches)), autograph=False)

    def step(self, patches: Patches, rate: float, clock: float) -> tuple[dict[str, float], float]:
        inputs = {name: tf.constant(plane) for name, plane in patches.items()}, tf.constant([rate, clock])
        if self._step is None:  # A concrete function skips matching its arguments on each call.
            self._step = tf.function(self._on_all_replicas, autograph=False).get_concrete_function(*inputs)
        try:
            means = self._step(*inputs)
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
            raise InputError("lost a worker; run the same command on every worker to go on") from error
        return {name: float(loss) for name, loss in means[0].items()}, float(means[1])

    def variables(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def predict(self, patches: Patches) -> dict[str, np.ndarray]:
        return {name: output.numpy() for name, output in self._predict(patches).items()}

    def _outputs(self, planes: Tensors) -> Tensors:
        return self._task.model({name: planes[name] for name in self._task.model.input})

    def _on_all_replicas(self, patches: Tensors, scalars: tf.Tensor) -> Any:
        strategy = self._engine.strategy
        self._task.optimizer.learning_rate = scalars[0]
        results = strategy.run(self._on_one_replica, (patches, scalars[1]))
        return tf.nest.map_structure(lambda value: strategy.reduce("MEAN", value, None), results)

    def _on_one_replica(self, patches: Tensors, clock: tf.Tensor) -> Any:
        replicas = self._engine.replicas
        local = replicas // self._engine.workers
        index = tf.distribute.get_replica_context().replica_id_in_sync_group % local
        planes = unit_scale(
            {name: tf.reshape(plane, (local, -1, *plane.shape[1:]))[index] for name, plane in patches.items()}
        )
        with tf.GradientTape() as tape:
            losses = self._task.losses(self._outputs(planes), planes)
            loss = sum(losses.values()) / replicas  # The optimiser adds the replicas' gradients.
        weights = self._task.model.trainable_variables
        self._task.optimizer.apply(tape.gradient(loss, weights), weights)
        return losses, tf.identity(clock)
