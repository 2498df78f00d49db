"""What TensorBoard and the terminal are told about a stage."""

import logging
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter

from pipelines.schema import Patches
from saldl_tf.evaluation.metrics import psnr, ssim
from saldl_tf.models.recipe import Stage
from saldl_tf.training.engine import Stepper
from saldl_tf.training.objective import cell_labels

log = logging.getLogger(__name__)

_SIGNED = ("laplacian", "structure_map", "detail")
_PICTURED_PATCHES = 8
_VALIDATION_BATCH = 32


class Monitor:
    """Writes one stage's curves and pictures under `logs/<stage>`.

    Args:
        first_step: where the stage goes on from. TensorBoard drops what a killed run logged after it.
        labelled: whether the targets are classes rather than pictures.
    """

    def __init__(
        self, logs: Path, stage: Stage, validation: Patches, first_step: int, labelled: bool
    ) -> None:
        self._stage, self._validation, self._labelled = stage, validation, labelled
        self._writer = SummaryWriter(str(logs / stage.name), purge_step=first_step + 1, flush_secs=10)
        self._start_window()

    def record(self, losses: dict[str, float], steps: int, batch_size: int) -> None:
        """Takes the mean losses of so many steps."""
        for name, loss in losses.items():
            self._losses[name] += [loss] * steps
        self._patches += steps * batch_size

    def write_curves(self, step: int, rate: float) -> None:
        """Writes the means since the last call."""
        means = {name: float(np.mean(values)) for name, values in self._losses.items()}
        for name, loss in (means | {"total": sum(means.values())}).items():
            self._writer.add_scalar(f"loss/{name}", loss, step)
        self._writer.add_scalar("learning_rate", rate, step)
        seconds = time.perf_counter() - self._since
        self._writer.add_scalar("throughput/patches_per_second", self._patches / seconds, step)
        self._start_window()

    def validate(self, stepper: Stepper, step: int, progress: float) -> dict[str, float]:
        """Scores the stage's outputs on the validation patches, and draws the first few."""
        patches = self._validation
        count = len(patches["halftone"])
        # Whole batches only: oneDNN can take seconds over a batch of one.
        rows = np.resize(np.arange(count), (-(-count // _VALIDATION_BATCH), _VALIDATION_BATCH))
        parts = [stepper.predict({name: plane[row] for name, plane in patches.items()}) for row in rows]
        outputs = {
            name: 255 * np.concatenate([part[name] for part in parts])[:count].astype(np.float32)
            for name in parts[0]
        }
        scores = (_accuracies if self._labelled else _similarities)(self._stage, patches, outputs)
        for name, score in scores.items():
            self._writer.add_scalar(f"validation/{name}", score, step)
        for name, planes in (patches | outputs).items():
            strip = np.hstack(list(planes[:_PICTURED_PATCHES].astype(np.float32))) + 128 * (name in _SIGNED)
            if strip.shape[-1] in (1, 3):
                self._writer.add_image(name, strip.clip(0, 255).astype(np.uint8), step, dataformats="HWC")
        shown = ", ".join(f"{name} {score:#.4g}" for name, score in scores.items())
        log.info("%s: %3.0f%%, step %d, validation %s", self._stage.name, 100 * progress, step, shown)
        self._start_window()
        return scores

    def close(self) -> None:
        self._writer.close()

    def _start_window(self) -> None:
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._patches, self._since = 0, time.perf_counter()


def _similarities(stage: Stage, patches: Patches, outputs: Patches) -> dict[str, float]:
    """PSNR is over all the patches together, so it is lower than a mean over pictures."""
    (main, target), *others = stage.targets.items()
    pictures = outputs[main].clip(0, 255).round()
    return {
        "psnr": psnr(patches[target], pictures),
        "ssim": float(np.mean([ssim(*pair) for pair in zip(patches[target], pictures, strict=True)])),
    } | {f"{name}_psnr": psnr(patches[plane], outputs[name]) for name, plane in others}


def _accuracies(stage: Stage, patches: Patches, outputs: Patches) -> dict[str, float]:
    scores = {}
    for name, target in stage.targets.items():
        labels = cell_labels(patches[target], outputs[name].shape[1])
        right = outputs[name].argmax(-1) + 1 == labels
        scores[f"{target}_accuracy"] = right.sum() / max(1, np.count_nonzero(labels))
    return scores
