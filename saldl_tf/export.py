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
    parser.set_defaults(command=_export)
    return shell.run(parser, argv)


def _export(flags: Namespace) -> None:
    load_backend()
    from saldl_tf.training.export import export_run
    from saldl_tf.training.run import Run

    shell.say(f"exported to {export_run(Run(flags.run))}")


if __name__ == "__main__":
    sys.exit(main())
