"""Scores `auto` on halftones that were resized, or that have no period, in dB above the best blur for each.

It needs netpbm, ImageMagick and Ghostscript, which make the dots. Pillow resizes them.
"""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from score_dithers import DIFFUSED, Maker, ghostscript, pillow_palette, piped

import saldl_tf
from saldl_tf.cli import shell
from saldl_tf.evaluation.metrics import best_blur, psnr
from saldl_tf.evaluation.tables import markdown
from saldl_tf.files.originals import find_originals, read_original

Case = Callable[[Image.Image, int], tuple[Image.Image, Image.Image]]
"""From a picture and its number, to a halftone and its truth."""

FILTERS = [Image.Resampling[name] for name in ("BILINEAR", "NEAREST", "BICUBIC", "LANCZOS")]
ENLARGEMENTS, REDUCTIONS = (1.2, 1.25, 1.5, 1.77, 2, 2.6, 3, 3.33, 4), (0.5, 0.6, 0.75, 0.8, 0.9)
GREY = {
    "Floyd-Steinberg": DIFFUSED["Pillow"],
    "Bayer": piped("convert - -ordered-dither o8x8 pbm:-"),
    "clustered dots": piped("convert - -ordered-dither h6x6a pbm:-"),
}
TINTS = GREY | {
    "netpbm's Floyd-Steinberg": DIFFUSED["netpbm floyd"],
    "Ghostscript's screen": ghostscript(300),
}
WORDS = "Sphinx of black quartz, judge my vow: 0123456789. Pack my box with five dozen jugs"


def resized(make: Maker, mode: str, factors: tuple[float, ...], filters: list[Image.Resampling]) -> Case:
    def case(picture: Image.Image, number: int) -> tuple[Image.Image, Image.Image]:
        picture, factor = picture.convert(mode), factors[number % len(factors)]
        size = round(picture.width * factor), round(picture.height * factor)
        dots = make(picture).convert(mode).resize(size, filters[number % len(filters)])
        return dots, picture.resize(size, Image.Resampling.BICUBIC)

    return case


def stochastic(make: Maker, mode: str) -> Case:
    """Each ink's dots are 1.2 to 2.4 pixels of a scan that has a blur of 0.5 and noise of 2 levels."""

    def case(picture: Image.Image, number: int) -> tuple[Image.Image, Image.Image]:
        picture, dot = picture.convert(mode), (1.2, 1.6, 2, 2.4)[number % 4]
        small = picture.resize(
            (round(picture.width / dot), round(picture.height / dot)), Image.Resampling.BOX
        )
        dots = Image.merge(mode, [make(plane).convert("L") for plane in small.split()])
        scan, truth = (
            cv2.GaussianBlur(np.asarray(page.resize(picture.size, Image.Resampling.BOX), float), (0, 0), 0.5)
            for page in (dots.resize((4 * dots.width, 4 * dots.height), Image.Resampling.NEAREST), picture)
        )
        scan += np.random.default_rng(number).normal(0, 2, scan.shape)
        made, original = (Image.fromarray((20.5 + 0.86 * page).astype(np.uint8)) for page in (scan, truth))
        return made, original

    return case


def lettered(make: Maker) -> Case:
    def case(_: Image.Image, number: int) -> tuple[Image.Image, Image.Image]:
        page, size = Image.new("L", (480, 320), 120 + number * 37 % 110), (14, 18, 24, 32)[number % 4]
        draw = ImageDraw.Draw(page)
        for line, top in enumerate(range(8, page.height, round(1.6 * size))):
            draw.text((8, top), (WORDS * 2)[7 * line :], 0, ImageFont.load_default(size))
        return make(page).convert("L"), page

    return case


def cases() -> Iterator[tuple[str, Case]]:
    makers = [(name, make, "L") for name, make in GREY.items()] + [("16 colours", pillow_palette(16), "RGB")]
    for name, make, mode in makers:
        yield f"enlarged: {name}", resized(make, mode, ENLARGEMENTS, FILTERS)
    for name, make, mode in makers:
        yield f"reduced: {name}", resized(make, mode, REDUCTIONS, [FILTERS[0], *FILTERS[2:]])
    for mode, name in (("L", "grey"), ("RGB", "colour")):
        yield (
            f"stochastic: {name}",
            stochastic(DIFFUSED["ImageMagick Riemersma" if mode == "RGB" else "netpbm floyd"], mode),
        )
    for name, make in TINTS.items():
        yield f"text on a tint: {name}", lettered(make)


def score(flags: Namespace) -> None:
    rows = [["halftone", "best blur, dB", "gain, dB", "worst"]]
    pictures = [Image.fromarray(read_original(path, colour=True)) for path in find_originals(flags.images)]
    for name, case in cases():
        if flags.only in name:
            pairs = (map(np.asarray, case(picture, number)) for number, picture in enumerate(pictures))
            blur, ours = np.transpose(
                [
                    [psnr(truth, made) for made in (best_blur(truth, dots), saldl_tf.restore(dots))]
                    for dots, truth in pairs
                ]
            )
            rows.append(
                [name, *(f"{f:.2f}" for f in (blur.mean(), (ours - blur).mean(), (ours - blur).min()))]
            )
    print(markdown(rows))


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="+", metavar="DIR", help="continuous-tone originals")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose names have this in them")
    parser.set_defaults(command=score)
    sys.exit(shell.run(parser))
