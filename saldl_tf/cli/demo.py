"""Halftone and restore a sample picture, and write the three side by side."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from saldl_tf.cli import shell
from saldl_tf.errors import InputError

# These come inside scikit-image; its other samples would be downloaded.
_SAMPLES = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")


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
    from skimage import data

    import saldl_tf
    from saldl_tf.evaluation.metrics import psnr
    from saldl_tf.files.atomic import atomic_write

    def save(path: Path, pixels: np.ndarray) -> None:
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG", compress_level=1)
        if not (path.is_file() and path.read_bytes() == encoded.getvalue()):
            with atomic_write(path, overwrite=flags.overwrite) as file:
                file.write(encoded.getvalue())

    if flags.samples:
        for name in _SAMPLES:
            save(flags.samples / f"{name}.png", getattr(data, name)())
        shell.say(f"{flags.samples}: {len(_SAMPLES)} sample pictures")
        return
    if flags.output.suffix.lower() != ".png":
        raise InputError(f"{flags.output}: expected a name ending in .png")
    original = np.asarray(Image.fromarray(data.astronaut()).convert("L"))
    dots = saldl_tf.halftone(original)
    restored = saldl_tf.restore(dots, flags.model)
    save(flags.output, np.hstack([original, dots, restored]))
    shell.say(f"{flags.output}: original, halftone and restored ({psnr(original, restored):.2f} dB)")
