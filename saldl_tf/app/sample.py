"""Makes a page to try the app on: a scanned print, a dither, and type."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import saldl_tf

_SAMPLES = Path(__file__).parents[1] / "samples"
_DPI, _LPI, _PAPER, _INK = 600, 150, (250, 248, 242), (28, 28, 34)
_TYPE = {
    (40, 20, 40): "Two kinds of halftone",
    (40, 412, 18): "Printed in four inks, and scanned. Drag the divider to compare.",
    (40, 462, 18): "Dithered to\nblack and white.",
    (665, 462, 18): "Type is left\nas it is.",
}


def write_sample(folder: Path) -> Path:
    with Image.open(_SAMPLES / "astronaut.png") as one, Image.open(_SAMPLES / "chelsea.png") as other:
        portrait = one.convert("RGB").resize((760, 320), Image.Resampling.LANCZOS, (0, 15, 452, 205))
        cat = other.convert("L").crop((0, 70, 451, 260)).convert("1")
    page = Image.new("RGB", (840, 680), _PAPER)
    page.paste(saldl_tf.halftone(portrait, "print", lpi=_LPI, dpi=_DPI), (40, 80))
    page.paste(cat, (194, 462))
    for (left, top, size), text in _TYPE.items():
        ImageDraw.Draw(page).text((left, top), text, _INK, ImageFont.load_default(size))
    page.save(path := folder / "sample.png", dpi=(_DPI, _DPI), compress_level=1)
    return path
