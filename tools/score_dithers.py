"""Scores `auto` on halftones made by other tools, in dB above the blur that is best for each image.

It needs netpbm, ImageMagick and Ghostscript.
"""

import io
import re
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import saldl_tf
from saldl_tf.cli import shell
from saldl_tf.evaluation.metrics import best_blur, psnr
from saldl_tf.evaluation.tables import markdown
from saldl_tf.files.originals import find_originals, read_original
from saldl_tf.files.samples import is_neutral

Maker = Callable[[Image.Image], Image.Image]


def piped(*commands: str) -> Maker:
    def make(image: Image.Image) -> Image.Image:
        image.save(buffer := io.BytesIO(), "PPM")
        data = buffer.getvalue()
        for command in commands:
            words = command.format(size=f"{image.width}x{image.height}").split()
            data = subprocess.run(words, input=data, capture_output=True, check=True).stdout
        return Image.open(io.BytesIO(data))

    return make


def ghostscript(dpi: int) -> Maker:
    return piped(
        f"pnmtops -noturn -nocenter -equalpixels -nosetpage -dpi {dpi}",
        f"gs -q -sDEVICE=pbmraw -r{dpi} -g{{size}} -o - -",
    )


def pillow_palette(colours: int) -> Maker:
    return lambda image: image.quantize(palette=image.quantize(colours, Image.Quantize.MEDIANCUT))


DIFFUSED = {
    "Pillow": lambda image: image.convert("1"),
    **{f"netpbm {name}": piped(f"pgmtopbm -{name} -randomseed=1") for name in ("floyd", "hilbert")},
    **{
        f"ImageMagick {name}": piped(f"convert - -dither {name} -remap pattern:gray50 pbm:-")
        for name in ("FloydSteinberg", "Riemersma")
    },
}
MAPS = "o2x2 o3x3 o4x4 o8x8 h4x4a h6x6a h8x8a h4x4o h6x6o h8x8o h16x16o"
ORDERED = {
    **{
        f"netpbm {name}": piped(f"pgmtopbm -{name}")
        for name in ("dither8", "cluster3", "cluster4", "cluster8")
    },
    **{f"ImageMagick {name}": piped(f"convert - -ordered-dither {name} pbm:-") for name in MAPS.split()},
    **{f"Ghostscript {dpi} dpi": ghostscript(dpi) for dpi in (72, 300)},
}
PALETTES = {
    **{f"Pillow {count} colours": pillow_palette(count) for count in (16, 64, 256)},
    "Pillow web palette": lambda image: image.convert("P"),
    "ImageMagick 16 colours, FloydSteinberg": piped(
        "convert - -dither FloydSteinberg -colors 16 -depth 8 ppm:-"
    ),
    "ImageMagick 32 colours, Riemersma": piped("convert - -dither Riemersma -colors 32 -depth 8 ppm:-"),
    "ImageMagick o4x4, 4 levels": piped("convert - -ordered-dither o4x4,4 -depth 8 ppm:-"),
}
GROUPS = {
    "black and white": {"error-diffusion": DIFFUSED, "ordered": ORDERED},
    "palette": {"palette": PALETTES},
}


def score(flags: Namespace) -> None:
    rows = [["halftone", "best blur, dB", "gain, dB", "worst image", "right family"]]
    for group, families in GROUPS.items():
        originals = [read_original(path, colour=group == "palette") for path in find_originals(flags.images)]
        originals = [picture for picture in originals if picture.ndim == 2 or not is_neutral(picture)]
        means = []
        for family, name, make in ((f, n, m) for f, makers in families.items() for n, m in makers.items()):
            if not re.search(flags.only, f"{group} {name}"):
                continue
            results = []
            for original in originals:
                dots = np.asarray(
                    make(Image.fromarray(original)).convert("RGB" if original.ndim == 3 else "L")
                )
                if np.array_equal(dots, original):  # It had no more colours than the palette.
                    continue
                blur = psnr(original, best_blur(original, dots))
                found = saldl_tf.identify(dots)
                restored = saldl_tf.restore(dots, plan=found)
                results.append((blur, psnr(original, restored) - blur, found.family == family))
            blurs, gains, right = np.transpose(results)
            means.append((blurs.mean(), gains.mean(), gains.min(), right.mean()))
            rows.append(
                [name, *(f"{value:.2f}" for value in means[-1][:3]), f"{right.sum():.0f} of {len(right)}"]
            )
        if means:
            blur, gain, _, share = np.mean(means, 0)
            rows.append([f"{group}, mean", f"{blur:.2f}", f"{gain:.2f}", "", f"{share:.1%}"])
    print(markdown(rows))


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="+", metavar="DIR", help="continuous-tone originals")
    parser.add_argument("--only", default="", help="a pattern for the rows to make")
    parser.set_defaults(command=score)
    sys.exit(shell.run(parser))
