"""Exports a run's latest checkpoint as .keras, a SavedModel and ONNX, into RUN/export."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from saldl_tf.cli import shell
from saldl_tf.training.environment import load_backend


def main(argv: Sequence[str] | None = None) -> int:
    parser = shell.Parser(prog="python -m saldl_tf.export", description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a training run's folder")
    parser.add_argument(
        "--int8",
        type=Path,
        nargs="+",
        default=[],
        metavar="DIR",
        help="add a faster 8-bit graph for CPUs, fitted on these pictures",
    )
    parser.set_defaults(command=_export)
    return shell.run(parser, argv)


def _export(flags: Namespace) -> None:
    load_backend()
    from saldl_tf.files.originals import find_originals
    from saldl_tf.training.export import export_run
    from saldl_tf.training.quantising import quantise_run
    from saldl_tf.training.run import Run

    run, pictures = Run(flags.run), find_originals(flags.int8) if flags.int8 else []
    shell.say(f"exported to {export_run(run)}")
    if pictures:
        shell.say(f"the 8-bit graph is within {quantise_run(run, pictures):.1f} dB PSNR of the float one")


if __name__ == "__main__":
    sys.exit(main())
