"""The one trainer: runs a recipe's stages in order, from wherever its checkpoint says."""

import contextlib
import dataclasses
import functools
import logging
import math
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

import keras

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.models.layers import Unfold
from saldl_tf.models.recipe import Method, Stage
from saldl_tf.training.engine import Engine, Stepper, Task
from saldl_tf.training.monitor import Monitor
from saldl_tf.training.objective import learning_rate, make_optimizer, stage_losses
from saldl_tf.training.run import Checkpoint, Position, Recipe, Run
from saldl_tf.training.shampoo import Shampoo

log = logging.getLogger(__name__)

_VALIDATION_PIXELS = 2**19
_STEPS_PER_POINT = 50


class Source(Protocol):
    """Where patches come from: `pipelines.reader.Records`, or `training.sampling.ImageSource`."""

    def validation(self, limit: int) -> Patches: ...

    def batches(
        self, planes: Collection[str], batch_size: int, seed: int, start: int, worker: int, workers: int
    ) -> Iterator[Patches]: ...


@dataclasses.dataclass
class Trainer:
    """Trains one recipe into one run folder.

    Attributes:
        start_weights: a `.keras` file of the same network, for a run that has no checkpoint yet.
        checkpoint_seconds: how often to save and validate.
    """

    method: Method
    recipe: Recipe
    source: Source
    run: Run
    engine: Engine
    start_weights: Path | None = None
    checkpoint_seconds: float = 60

    def __post_init__(self) -> None:
        self.preset = self.recipe.preset
        self.chief = self.engine.worker == 0
        if self.preset.batch_size % self.engine.replicas:
            raise InputError(
                f"a batch of {self.preset.batch_size} cannot be shared equally among "
                f"{self.engine.replicas} replicas; set --batch-size"
            )
        keras.utils.set_random_seed(self.recipe.seed)
        with self.engine.scope():
            self.model = self.method.build(self.preset.size)
        for layer in self.model.layers if self.preset.bfloat16 else ():
            if isinstance(layer, (keras.layers.Conv2D, keras.layers.ZeroPadding2D, Unfold)):
                layer.dtype_policy = "mixed_bfloat16"
        self.weights = list(self.model.weights)  # Freezing a layer must not change their order.
        labelled = self.preset.loss == "cross-entropy"  # A patch then has few labels, so more are needed.
        self.validation = self.source.validation(
            max(1, _VALIDATION_PIXELS * (1 + 15 * labelled) // self.preset.patch_size**2)
        )
        for stage in self.method.stages:
            if missing := self._planes(stage) - self.validation.keys():
                raise InputError(
                    f"{self.method.name} needs the plane '{min(missing)}', which these records lack; "
                    f"make them with --model {self.recipe.model}"
                )

    def train(self) -> None:
        """Runs what is left of the stages."""
        self.run.check_free_for(self.recipe)
        checkpoint = self.run.checkpoint()
        position = checkpoint.position if checkpoint else Position()
        if not self.engine.agreed(position.stage << 40 | position.step):
            raise InputError(f"{self.run.folder}: the workers see different checkpoints; it must be shared")
        if checkpoint:
            checkpoint.restore("model", self.weights)
            log.info("going on from stage %d, step %d", position.stage + 1, position.step)
        elif self.start_weights:
            self._load_start_weights(self.start_weights)
        if self.chief:
            self.run.begin(self.recipe)
        while position.stage < len(self.method.stages):
            position = self._train_stage(position, checkpoint if position.step else None)

    def task(self, stage: Stage) -> Task:
        """The part of the model that a stage runs, with all but its subnetworks frozen."""
        for layer in self.model.layers:
            layer.trainable = layer.name.split("_")[0] in stage.trains
        # Graphs drop the outputs that no loss uses, so the layers to look at cost nothing.
        shown = self.model.output if "output" in stage.targets else stage.targets
        with self.engine.scope():
            model = keras.Model(self.model.input, {name: self.model.output[name] for name in shown})
            optimizer = make_optimizer(self.preset)
            optimizer.build(model.trainable_variables)
        return Task(model, optimizer, functools.partial(stage_losses, stage=stage, preset=self.preset))

    def _planes(self, stage: Stage) -> set[str]:
        return {*self.model.input, *stage.targets.values()}

    def _load_start_weights(self, path: Path) -> None:
        try:
            self.model.load_weights(path)
        except ValueError as error:
            raise InputError(
                f"{self.recipe.init}: not weights of {self.method.name} at the {self.recipe.preset_name} size"
            ) from error

    def _progress(self, stage: Stage, position: Position) -> float:
        if self.preset.steps:
            return position.step / self.preset.steps
        assert self.preset.minutes
        share = stage.share / sum(other.share for other in self.method.stages)
        return min(1, position.seconds / (60 * self.preset.minutes * share))

    def _train_stage(self, position: Position, checkpoint: Checkpoint | None) -> Position:
        stage, engine = self.method.stages[position.stage], self.engine
        task = self.task(stage)
        if checkpoint:
            checkpoint.restore("optimizer", task.optimizer.variables)
        stepper = engine.stepper(task)
        batches = self.source.batches(
            self._planes(stage),
            self.preset.batch_size // engine.workers,
            self.recipe.seed * len(self.method.stages) + position.stage,
            *(position.step, engine.worker, engine.workers),
        )
        with contextlib.ExitStack() as stack:
            monitor = None
            if self.chief:
                labelled = self.preset.loss == "cross-entropy"
                monitor = Monitor(self.run.logs, stage, self.validation, position.step, labelled)
                stack.callback(monitor.close)
            saved = time.perf_counter()
            for losses, rate in self._steps(stage, task, stepper, batches, position):
                if not monitor:
                    continue
                monitor.record(losses, self.preset.batch_size)
                progress = self._progress(stage, position)
                due = progress >= 1 or time.perf_counter() - saved >= self.checkpoint_seconds
                if due or position.step % _STEPS_PER_POINT == 0:
                    monitor.write_curves(position.step, rate)
                if due:
                    scores = monitor.validate(stepper, position.step, progress)
                    self._save(stage, task, stepper, position, scores)
                    saved = time.perf_counter()
        return Position(position.stage + 1, finished=position.finished)

    def _steps(
        self, stage: Stage, task: Task, stepper: Stepper, batches: Iterator[Patches], position: Position
    ) -> Iterator[tuple[dict[str, float], float]]:
        """Takes steps until the stage is over, moving `position`. Yields each one's losses and rate."""
        began = None  # The clock starts after the first step, which compiles.
        while (progress := self._progress(stage, position)) < 1:
            rate = learning_rate(self.preset, position.step, progress)
            clock = position.seconds if began is None else time.perf_counter() - began
            losses, position.seconds = stepper.step(next(batches), rate, clock)
            began = began or time.perf_counter() - clock
            position.step += 1
            _stop_unless_finite(losses.values(), stage, position)
            if isinstance(task.optimizer, Shampoo) and task.optimizer.turn_is_due(position.step):
                with stepper.variables():
                    task.optimizer.turn()
            yield losses, rate

    def _save(
        self, stage: Stage, task: Task, stepper: Stepper, position: Position, scores: dict[str, float]
    ) -> None:
        with stepper.variables():
            # A step's loss is taken before its update, so it does not show that the update was sound.
            _stop_unless_finite([weight.numpy().sum() for weight in self.weights], stage, position)
            if self._progress(stage, position) < 1:
                self.run.save(position, model=self.weights, optimizer=task.optimizer.variables)
                return
            summary = {"stage": stage.name, "steps": position.step, "seconds": round(position.seconds, 1)}
            position.finished.append(summary | {name: round(score, 4) for name, score in scores.items()})
            self.run.save(Position(position.stage + 1, finished=position.finished), model=self.weights)


def _stop_unless_finite(values: Collection[float], stage: Stage, position: Position) -> None:
    if not math.isfinite(sum(values)):
        raise InputError(
            f"the loss became NaN or infinite in stage {stage.name} at step {position.step}; the last "
            "checkpoint is kept. Start a new run with a lower --learning-rate"
        )
