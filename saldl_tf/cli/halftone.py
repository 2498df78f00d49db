"""Dither pictures."""

from argparse import ArgumentParser, Namespace

from PIL import ImageColor

from saldl_tf import __version__
from saldl_tf.cli import batch, shell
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
        "clustered-dot or white-noise",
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
    add("--seed", type=shell.seed, default=0, help="of white-noise")


def run(flags: Namespace) -> int:
    from saldl_tf.files.stamp import digest
    from saldl_tf.halftoning.methods import check_settings, dither

    settings = {name: getattr(flags, name) for name in ("method", "serpentine", "levels", "palette", "tone")}
    check_settings(**settings)

    def change(name: str, page: Page) -> tuple[Page, str]:
        dots = dither(convert(page.pixels, "uint8"), **settings, seed=flags.seed)
        bilevel = dots.shape[2] == 1 and flags.levels == 2 and flags.palette is None
        return page.with_pixels(dots, bilevel=bilevel), flags.method

    choices = digest(repr((__version__, settings, flags.seed)))
    return batch.run_batch(flags, batch.Work("halftone", "-halftone", choices, change))
