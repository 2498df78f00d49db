"""The one trainer: runs a recipe's stages in order, from wherever its checkpoint says."""

import contextlib
import dataclasses
import functools
import logging
import math
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import keras

from saldl_tf.errors import InputError
from saldl_tf.models.layers import Unfold
from saldl_tf.models.recipe import Method, Stage
from saldl_tf.training.engine import Engine, Order, Source, Stepper, Task
from saldl_tf.training.monitor import Monitor
from saldl_tf.training.objective import learning_rate, make_optimizer, stage_losses
from saldl_tf.training.run import Checkpoint, Position, Recipe, Run, trained_as
from saldl_tf.training.shampoo import Shampoo
from saldl_tf.training.transfer import transfer_weights

log = logging.getLogger(__name__)

_VALIDATION_PIXELS = 2**19
_STEPS_PER_POINT = 50
_BURST_SECONDS = 1.0  # The longest that the devices go on unwatched, unless one step takes longer.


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
        if position.stage < len(self.method.stages):
            cluster = f", as worker {self.engine.worker} of {self.engine.workers}" * (self.engine.workers > 1)
            log.info("training on %s%s", self.engine.devices, cluster)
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
        losses = functools.partial(stage_losses, stage=stage, preset=self.preset)
        return Task(model, optimizer, losses, tuple(stage.targets))

    def _planes(self, stage: Stage) -> set[str]:
        return {*self.model.input, *stage.targets.values()}

    def _load_start_weights(self, path: Path) -> None:
        try:
            if trained_as(path).get("model", self.recipe.model) == self.recipe.model:
                self.model.load_weights(path)
            else:
                transfer_weights(path, self.model)
        except ValueError as error:
            raise InputError(
                f"{self.recipe.init}: not weights of {self.method.name} at the {self.recipe.preset_name} size"
            ) from error

    def _progress(self, stage: Stage, step: int, seconds: float) -> float:
        if self.preset.steps:
            return step / self.preset.steps
        assert self.preset.minutes
        share = stage.share / sum(other.share for other in self.method.stages)
        return min(1, seconds / (60 * self.preset.minutes * share))

    def _train_stage(self, position: Position, checkpoint: Checkpoint | None) -> Position:
        stage, engine = self.method.stages[position.stage], self.engine
        task = self.task(stage)
        if checkpoint:
            checkpoint.restore("optimizer", task.optimizer.variables)
        order = Order(
            self._planes(stage),
            self.preset.batch_size // engine.workers,
            self.recipe.seed * len(self.method.stages) + position.stage,
            *(position.step, engine.worker, engine.workers),
        )
        with contextlib.ExitStack() as stack:
            stepper = stack.enter_context(engine.stepper(task, self.source, order))
            monitor = None
            if self.chief:
                labelled = self.preset.loss == "cross-entropy"
                monitor = Monitor(self.run.logs, stage, self.validation, position.step, labelled)
                stack.callback(monitor.close)
            saved = time.perf_counter()
            for losses, rates in self._bursts(stage, task, stepper, position):
                if not monitor:
                    continue
                monitor.record(losses, len(rates), self.preset.batch_size)
                progress = self._progress(stage, position.step, position.seconds)
                due = progress >= 1 or time.perf_counter() - saved >= self.checkpoint_seconds
                if due or position.step % _STEPS_PER_POINT == 0:
                    monitor.write_curves(position.step, rates[-1])
                if due:
                    scores = monitor.validate(stepper, position.step, progress)
                    self._save(stage, task, stepper, position, scores)
                    saved = time.perf_counter()
        return Position(position.stage + 1, finished=position.finished)

    def _bursts(
        self, stage: Stage, task: Task, stepper: Stepper, position: Position
    ) -> Iterator[tuple[dict[str, float], list[float]]]:
        """Takes bursts of steps until the stage is over, moving `position`. Yields their losses and rates."""
        began = None  # The clock starts after the first step, which compiles.
        longest = self.engine.mean(min(_BURST_SECONDS, self.checkpoint_seconds))
        while self._progress(stage, position.step, position.seconds) < 1:
            rates = self._burst(stage, task, position, longest if began else 0)
            losses = stepper.steps(rates)
            began = began or time.perf_counter() - position.seconds
            position.step += len(rates)
            position.seconds = self.engine.mean(time.perf_counter() - began)
            _stop_unless_finite(losses.values(), stage, position)
            if isinstance(task.optimizer, Shampoo) and task.optimizer.turn_is_due(position.step):
                with stepper.variables():
                    task.optimizer.turn()
            yield losses, rates

    def _burst(self, stage: Stage, task: Task, position: Position, seconds: float) -> list[float]:
        """The rates of the steps up to the next that needs the host, or of those that fit in `seconds`."""
        pace = position.seconds / (position.step - 1) if position.step > 1 else seconds
        rates: list[float] = []
        while (
            progress := self._progress(
                stage, step := position.step + len(rates), position.seconds + pace * len(rates)
            )
        ) < 1:
            rates.append(learning_rate(self.preset, step, progress))
            turns = isinstance(task.optimizer, Shampoo) and task.optimizer.turn_is_due(step + 1)
            if turns or (step + 1) % _STEPS_PER_POINT == 0 or pace * len(rates) >= seconds:
                break
        return rates

    def _save(
        self, stage: Stage, task: Task, stepper: Stepper, position: Position, scores: dict[str, float]
    ) -> None:
        with stepper.variables():
            # A step's loss is taken before its update, so it does not show that the update was sound.
            _stop_unless_finite([weight.numpy().sum() for weight in self.weights], stage, position)
            if self._progress(stage, position.step, position.seconds) < 1:
                self.run.save(position, model=self.weights, optimizer=task.optimizer.variables)
                return
            summary = {"stage": stage.name, "steps": position.step, "seconds": round(position.seconds, 1)}
            summary |= {"replicas": self.engine.replicas}
            position.finished.append(summary | {name: round(score, 4) for name, score in scores.items()})
            self.run.save(Position(position.stage + 1, finished=position.finished), model=self.weights)


def _stop_unless_finite(values: Collection[float], stage: Stage, position: Position) -> None:
    if not math.isfinite(sum(values)):
        raise InputError(
            f"the loss became NaN or infinite in stage {stage.name} by step {position.step}; the last "
            "checkpoint is kept. Start a new run with a lower --learning-rate"
        )
