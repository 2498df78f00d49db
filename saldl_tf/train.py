"""Trains a model from TFRecords or from pictures, and exports it. The same command resumes a run."""

import dataclasses
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saldl_tf.cli import shell
from saldl_tf.cli.shell import positive
from saldl_tf.errors import InputError, look_up
from saldl_tf.training.environment import load_backend

if TYPE_CHECKING:
    from saldl_tf.models.recipe import Method, Preset
    from saldl_tf.training.engine import Source
    from saldl_tf.training.run import Run


def main(argv: Sequence[str] | None = None) -> int:
    parser = shell.Parser(prog="python -m saldl_tf.train", description=__doc__)
    add = parser.add_argument
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--records", type=Path, metavar="DIR", help="made by tools/make_tfrecords.py")
    data.add_argument("--images", type=Path, nargs="+", metavar="DIR", help="folders of pictures")
    add(
        "--validation",
        type=Path,
        nargs="+",
        default=[],
        metavar="DIR",
        help="with --images; else a tenth of them",
    )
    for name, what in (("screened", "scans that are screened all over"), ("unscreened", "with no halftone")):
        add(
            f"--{name}",
            type=Path,
            nargs="+",
            default=[],
            metavar="DIR",
            help=f"detector: real pictures, {what}",
        )
    add("--output", type=Path, required=True, metavar="RUN", help="the run's folder")
    add("--model", default="saldl", help="a network's name, or a .py file that defines METHOD")
    add("--preset", default="compact", help="paper, medium, compact (the default) or smoke")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=positive(float), help="training time, all stages together")
    length.add_argument("--steps", type=positive(int), help="steps in each stage")
    add("--batch-size", type=positive(int), help="patches in a step, over all replicas")
    add("--patch-size", type=positive(int), help="with --images: the side of a patch")
    add("--learning-rate", type=positive(float))
    add("--init", metavar="NAME|RUN|FILE", help="start from a shipped model, a run or a .keras file")
    add("--seed", type=shell.seed, default=0)
    add("--replicas", type=positive(int), help="GPUs to use (default: all); with none, logical CPU devices")
    add("--bfloat16", action="store_true", help="mixed precision, which is faster on a recent GPU")
    add(
        "--data-workers",
        "--drawers",
        type=positive(int),
        metavar="N",
        help="with --images: N processes draw patches, and steps reuse recent ones rather than wait",
    )
    add("--checkpoint-seconds", type=positive(float), default=60, help="how often to save and validate")
    parser.set_defaults(command=_train)
    return shell.run(parser, argv)


def _train(flags: Namespace) -> None:
    load_backend()
    from saldl_tf.models.methods import find_method
    from saldl_tf.runtime.catalogue import keras_weights
    from saldl_tf.training.engine import start_engine
    from saldl_tf.training.export import export_run
    from saldl_tf.training.run import Recipe, Run
    from saldl_tf.training.trainer import Trainer

    engine = start_engine(flags.replicas)
    method = find_method(flags.model)
    run, weights = Run(flags.output), keras_weights(flags.init) if flags.init else None
    preset = _preset(method, run, weights, flags)
    source, data, patch_size = _source(method, preset, flags)
    model = str(Path(flags.model).resolve()) if flags.model.endswith(".py") else flags.model
    preset = dataclasses.replace(preset, patch_size=patch_size)
    recipe = Recipe(model, flags.preset, preset, data, flags.seed, flags.init)
    Trainer(method, recipe, source, run, engine, weights, flags.checkpoint_seconds).train()
    if engine.worker == 0:
        shell.say(f"exported to {export_run(run, method)}")


def _preset(method: Method, run: Run, weights: Path | None, flags: Namespace) -> Preset:
    """Presets change between releases. A run keeps its own, and earlier weights keep their size."""
    from saldl_tf.models.recipe import Size
    from saldl_tf.training.run import trained_as

    preset = look_up(method.presets, flags.preset, f"preset of {method.name}")
    earlier = trained_as(weights) if weights else {}
    if earlier.get("model") == method.name or earlier.get("preset_name") == flags.preset:
        preset = dataclasses.replace(preset, size=Size(**earlier["preset"]["size"]))
    if run.is_begun() and (recipe := run.recipe()).preset_name == flags.preset:
        preset = recipe.preset
    names = "batch_size", "patch_size", "learning_rate", "bfloat16"
    changes = {name: value for name in names if (value := getattr(flags, name))}
    if flags.steps or flags.minutes:
        changes |= {"steps": flags.steps, "minutes": flags.minutes}
    return dataclasses.replace(preset, **changes)


def _source(method: Method, preset: Preset, flags: Namespace) -> tuple[Source, dict[str, Any], int]:
    """The patches, what identifies them, and their size."""
    if flags.images:
        from saldl_tf.synthesis.examples import EXAMPLES
        from saldl_tf.training.replay import ReplaySource
        from saldl_tf.training.sampling import ImageSource

        examples = look_up(EXAMPLES, method.examples, "kind of examples")
        images = ImageSource(
            flags.images,
            flags.validation,
            examples,
            preset.patch_size,
            flags.seed,
            flags.screened,
            flags.unscreened,
        )
        if flags.data_workers:
            return (
                ReplaySource(images, flags.data_workers),
                images.identity | {"reused": True},
                preset.patch_size,
            )
        return images, images.identity, preset.patch_size
    for name in ("validation", "patch_size", "data_workers", "screened", "unscreened"):
        if getattr(flags, name):
            raise InputError(f"--{name.replace('_', '-')} goes with --images; records hold finished patches")
    from pipelines.reader import Records

    records = Records(flags.records)
    return records, records.manifest.settings, records.manifest.patch_size


if __name__ == "__main__":
    sys.exit(main())
