"""Exports a run's latest checkpoint as .keras, a SavedModel and ONNX, into RUN/export."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from saldl_tf.cli import shell
from saldl_tf.errors import InputError
from saldl_tf.runtime.card import CARD, Card
from saldl_tf.training.environment import load_backend


def main(argv: Sequence[str] | None = None) -> int:
    parser = shell.Parser(prog="python -m saldl_tf.export", description=__doc__)
    parser.add_argument(
        "run", type=Path, metavar="RUN", help="a training run's folder; with --int8, or an export"
    )
    parser.add_argument("--model", metavar="FILE.py", help="the file of a method of your own, which is run")
    parser.add_argument(
        "--int8",
        type=Path,
        nargs="+",
        default=[],
        metavar="DIR",
        help="add a faster 8-bit graph for CPUs, fitted on these pictures",
    )
    parser.add_argument(
        "--int8-steps",
        type=int,
        default=300,
        metavar="N",
        help="of training that graph with its rounding in place (default: 300)",
    )
    parser.set_defaults(command=_export)
    return shell.run(parser, argv)


def _export(flags: Namespace) -> None:
    if flags.int8_steps < 0:
        raise InputError(f"expected --int8-steps of 0 or more, got {flags.int8_steps}")
    load_backend()
    from saldl_tf.files.originals import find_originals
    from saldl_tf.models.methods import find_method
    from saldl_tf.training.export import export_run
    from saldl_tf.training.quantising import quantise_export
    from saldl_tf.training.run import Run

    pictures = find_originals(flags.int8) if flags.int8 else []
    if pictures and (flags.run / CARD).is_file():
        folder, card = flags.run, Card.load(flags.run)
        method = find_method(_model(flags, card.training.get("model", card.name)))
    else:
        run = Run(flags.run)
        method = find_method(_model(flags, run.recipe().model))
        shell.say(f"exported to {(folder := export_run(run, method))}")
    if pictures:
        agreement = quantise_export(folder, method, pictures, flags.int8_steps)
        shell.say(f"the 8-bit graph is within {agreement:.1f} dB PSNR of the float one")


def _model(flags: Namespace, recorded: str) -> str:
    """A run may come from anyone, so only the command can name a file to run."""
    if not recorded.endswith(".py"):
        if flags.model not in (None, recorded):
            raise InputError(f"{flags.run}: is a run of {recorded}, so it takes no --model")
        return recorded
    if not flags.model:
        raise InputError(
            f"{flags.run}: its method is in {recorded}; if you trust that file, name it with --model"
        )
    return flags.model


if __name__ == "__main__":
    sys.exit(main())
