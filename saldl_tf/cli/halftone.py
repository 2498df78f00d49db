"""Dither pictures."""

import dataclasses
from argparse import ArgumentParser, Namespace

from PIL import ImageColor

from saldl_tf import __version__
from saldl_tf.cli import batch, shell
from saldl_tf.files.formats.format import Saving
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert


def palette(text: str) -> int | list[tuple[int, ...]]:
    return int(text) if text.isdigit() else [ImageColor.getrgb(name.strip())[:3] for name in text.split(",")]


def add_flags(parser: ArgumentParser) -> None:
    batch.add_file_flags(parser)
    add = parser.add_argument
    add(
        "--method",
        default="floyd-steinberg",
        help="floyd-steinberg (the default), jarvis, stucki, burkes, sierra, sierra-two-row, sierra-lite, "
        "atkinson, riemersma, hilbert, bayer, bayer-2, bayer-4, bayer-8, bayer-16, blue-noise, "
        "clustered-dot, white-noise, or print for a scan of a printed page",
    )
    add("--serpentine", action="store_true", help="error diffusion runs every other row backwards")
    add("--levels", type=int, default=2, help="values that each channel may take (default: 2)")
    add(
        "--palette",
        type=palette,
        metavar="N|COLOURS",
        help="a number of colours, or such as black,red,#ffee00",
    )
    add("--tone", choices=["srgb", "linear"], default="srgb", help="linear: mix the dots in linear light")
    add("--seed", type=shell.seed, default=0, help="of white-noise and print")
    add("--lpi", type=shell.positive(float), help="lines per inch of print (default: 150)")
    add("--dpi", type=shell.positive(float), help="resolution of its scan (default: the file's, or 600)")


def run(flags: Namespace) -> int:
    from saldl_tf.batch.stamp import digest
    from saldl_tf.halftoning.methods import PRINT, Dither, dither
    from saldl_tf.halftoning.printing import DPI

    settings = Dither(**{field.name: getattr(flags, field.name) for field in dataclasses.fields(Dither)})

    def change(page: Page) -> tuple[Page, str]:
        dpi = page.metadata.resolution(flags.dpi)
        dots = dither(convert(page.pixels, "uint8"), settings, dpi)
        if flags.method == PRINT:
            metadata = dataclasses.replace(page.metadata, dpi=(dpi or DPI,) * 2)
            return dataclasses.replace(page, metadata=metadata).with_pixels(dots), PRINT
        bilevel = dots.shape[2] == 1 and flags.levels == 2 and flags.palette is None
        return page.with_pixels(dots, bilevel=bilevel), flags.method

    choices = digest(repr((__version__, settings, flags.dpi)))
    return batch.run_batch(
        flags, batch.Work("halftone", "-halftone", choices, lambda *_: change, Saving(lossless=True))
    )
