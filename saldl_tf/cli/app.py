"""See, correct and save what is restored, in the browser."""

import threading
import webbrowser
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from saldl_tf.cli import shell


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="files or folders to open; you can also drop them",
    )
    add("--port", type=_port, default=0, metavar="N", help="on 127.0.0.1 (default: any that is free)")
    add("--no-browser", action="store_true", help="only print the address")


def run(flags: Namespace) -> None:
    from saldl_tf.app.server import serve

    for path in flags.inputs:
        path.stat()  # A slip of the keys is best told here.

    def ready(address: str) -> None:
        print(address, flush=True)
        shell.say("saldl is running at that address. Ctrl-C stops it, and drops what was not saved.")
        if not flags.no_browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(flags.inputs, flags.port, ready)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise ArgumentTypeError(f"expected 0 to {2**16 - 1}, got {text}")
    return int(text)
