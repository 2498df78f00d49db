"""Fits the dictionaries of `lld` to folders of pictures. Use the result as `--model DIR`."""

import sys
from argparse import Namespace
from pathlib import Path

from saldl_tf.classical import lld
from saldl_tf.cli import shell
from saldl_tf.files.atomic import atomic_write
from saldl_tf.files.originals import find_originals, read_original
from saldl_tf.halftoning.diffusion import KERNELS, diffuse


def fit(flags: Namespace) -> None:
    target = flags.output / lld.FILE
    if target.exists():
        raise FileExistsError(f"{target}: exists already; name a new folder")
    originals = [read_original(path, colour=False) for path in find_originals(flags.images)]
    pairs = [(diffuse(original, KERNELS["floyd-steinberg"]), original) for original in originals]
    with atomic_write(target) as file:
        lld.fit(pairs).save(file)
    shell.say(f"{target}: fitted to {len(pairs)} images")


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("--images", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.set_defaults(command=fit)
    sys.exit(shell.run(parser))
