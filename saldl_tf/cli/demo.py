"""Halftone and restore a sample picture, and write the three side by side."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from saldl_tf.cli import shell
from saldl_tf.errors import InputError

_SAMPLES = Path(__file__).parents[1] / "samples"


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default=Path("saldl-demo.png"), metavar="FILE.png")
    parser.add_argument("--model", default="auto", metavar="NAME|RUN")
    parser.add_argument(
        "--samples", type=Path, metavar="DIR", help="instead, write sample pictures to train on"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def run(flags: Namespace) -> None:
    import io

    import numpy as np
    from PIL import Image

    import saldl_tf
    from saldl_tf.evaluation.metrics import psnr
    from saldl_tf.files.atomic import atomic_write
    from saldl_tf.files.originals import find_originals, read_original

    def save(path: Path, pixels: np.ndarray) -> None:
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG", compress_level=1)
        if not (path.is_file() and path.read_bytes() == encoded.getvalue()):
            with atomic_write(path, overwrite=flags.overwrite) as file:
                file.write(encoded.getvalue())

    if flags.samples:
        for path in (paths := find_originals([_SAMPLES])):
            with Image.open(path) as image:
                save(flags.samples / f"{path.stem}.png", np.asarray(image))
        shell.say(f"{flags.samples}: {len(paths)} sample pictures")
        return
    if flags.output.suffix.lower() != ".png":
        raise InputError(f"{flags.output}: expected a name ending in .png")
    original = read_original(_SAMPLES / "astronaut.png", colour=False)
    dots = saldl_tf.halftone(original)
    restored = saldl_tf.restore(dots, flags.model)
    save(flags.output, np.hstack([original, dots, restored]))
    shell.say(f"{flags.output}: original, halftone and restored ({psnr(original, restored):.2f} dB)")
