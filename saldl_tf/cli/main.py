"""saldl turns dithered images, faxes and scans of printed pages back into continuous tone."""

import os
import signal
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Tiles use every core already.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) == signal.SIG_DFL:  # Under nohup it is ignored, and stays so.
            signal.signal(ending, signal.default_int_handler)  # Clear up as after Ctrl-C.
    from saldl_tf import __version__
    from saldl_tf.cli import app, demo, evaluate, halftone, inspect, models, restore, shell

    parser = shell.Parser(prog="saldl", description=__doc__)
    parser.add_argument("--version", action="version", version=f"saldl-tf {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (restore, app, halftone, inspect, evaluate, models, demo):
        command = commands.add_parser(
            module.__name__.split(".")[-1], help=module.__doc__, description=module.__doc__
        )
        module.add_flags(command)
        command.set_defaults(command=module.run)
    return shell.run(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
