"""Scores what `auto` finds and what it leaves alone. `docs/detection.md` describes the data and each part."""

import csv
import io
import math
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import saldl_tf
from saldl_tf.cli import shell
from saldl_tf.detection.cell_map import map_cells
from saldl_tf.detection.strength import strengths
from saldl_tf.errors import look_up
from saldl_tf.evaluation.metrics import psnr
from saldl_tf.evaluation.tables import Rows, markdown
from saldl_tf.files.originals import find_originals, read_original
from saldl_tf.runtime.tiling import Workers, whole

PAGES, SIDE, CLEAR = 40, 900, 16
WORDS = "Sphinx of black quartz, judge my vow. Pack my box with five dozen liquor jugs! 0123456789 "
HALFTONES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Floyd-Steinberg": lambda image: image.convert("L").convert("1"),
    "palette": lambda image: image.quantize(palette=image.quantize(16, Image.Quantize.MEDIANCUT)),
    **{
        method: lambda image, method=method: saldl_tf.halftone(image.convert("L"), method)
        for method in ("jarvis", "bayer", "clustered-dot")
    },
    "grey print": lambda image: saldl_tf.halftone(image.convert("L"), "print", dpi=900),
    "colour print": lambda image: saldl_tf.halftone(image, "print"),
}


def listed(folder: Path, **wanted: str) -> Iterator[Path]:
    with (folder / "manifest.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        yield from (folder / row["file"] for row in rows if wanted.items() <= row.items())


def read(path: Path) -> np.ndarray:
    """As RGB on white. Pillow also reads JPEG 2000."""
    image = Image.open(path).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))


def kept(data: Path) -> Rows:
    photographs = find_originals([data / "val"])
    sets = {
        "unscreened, val": [(path, read(path)) for path in listed(data / "unscreened", split="val")],
        "BSDS100 in colour": [(path, read(path)) for path in photographs],
        "BSDS100 in grey": [(path, read_original(path, colour=False)) for path in photographs],
    }
    rows = [["pictures with no halftone", "unchanged", "changed"]]
    for name, pictures in sets.items():
        changed = [path.name for path, pixels in pictures if saldl_tf.identify(pixels).regions]
        rows.append([name, f"{len(pictures) - len(changed)} of {len(pictures)}", " ".join(changed)])
    return rows


def mixed_page(
    photographs: list[Path], rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[str, tuple[slice, slice], np.ndarray]]]:
    """Three halftones among text and lines, and the name, the place and the original of each.

    The text stops up to 24 pixels from them. On one page in four, two of them touch.
    """
    draw = ImageDraw.Draw(sheet := Image.new("RGB", (SIDE, SIDE), "white"))
    size, draw.fontmode = int(rng.integers(11, 26)), str(rng.choice(["1", "L"]))
    for top in range(8, SIDE - 120, size * 4 // 3):
        draw.text((8, top), (WORDS * 4)[rng.integers(60) :], "black", ImageFont.load_default(size))
    for x, y in rng.integers((0, SIDE - 110), SIDE, (12, 2)).tolist():
        draw.ellipse((x - 60, y - 30, x + 60, y + 30), outline="black", width=int(rng.integers(1, 4)))
    sides = rng.integers(180, 321, (3, 2))
    corners = rng.integers(10, 80, (3, 2)) + np.array([[0, 0], [0, 450], [440, 200]])
    if rng.random() < 0.25:
        corners[1] = corners[0] + (0, sides[0, 1])
    page, gap, pictures = np.array(sheet), int(rng.integers(25)), []
    for (top, left), (height, width) in zip(corners, sides, strict=True):
        page[max(0, top - gap) : top + height + gap, max(0, left - gap) : left + width + gap] = 255
    for name, (top, left), (height, width) in zip(
        rng.permutation(list(HALFTONES)), corners, sides, strict=False
    ):
        original = Image.fromarray(read(photographs[rng.integers(len(photographs))])[:height, :width])
        place, dots = np.s_[top : top + height, left : left + width], HALFTONES[name](original)
        page[place] = dots.convert("RGB")
        pictures.append(
            (
                str(name),
                place,
                np.asarray(original.convert("L" if dots.mode in "1L" else "RGB").convert("RGB")),
            )
        )
    return page, pictures


def mixed(data: Path) -> Rows:
    rng, photographs = np.random.default_rng(0), find_originals([data / "val"])
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in HALFTONES}
    ink = unchanged = 0
    for _ in range(PAGES):
        page, pictures = mixed_page(photographs, rng)
        plan, near = saldl_tf.identify(page), np.zeros(page.shape[:2], np.uint8)
        restored, covered = saldl_tf.restore(page, plan=plan), np.zeros(page.shape[:2], bool)
        for region in plan.regions:
            covered |= region.shape.mask(whole(page.shape))
        for name, place, original in pictures:
            loss = psnr(original, saldl_tf.restore(page[place])) - psnr(original, restored[place])
            scores[name].append((covered[place].mean(), loss))
            near[place] = 1
        marks = (page < 255).any(2) & ~cv2.dilate(near, np.ones((2 * CLEAR - 1,) * 2, np.uint8)).view(bool)
        ink, unchanged = ink + marks.sum(), unchanged + (restored == page).all(2)[marks].sum()
    rows = [["on mixed pages", "pictures", "area covered", "dB below the picture alone", "at worst"]]
    for name, results in (scores | {"all": [result for own in scores.values() for result in own]}).items():
        shares, losses = np.transpose(results)
        rows.append(
            [name, str(len(results)), f"{shares.mean():.2%}", f"{losses.mean():.2f}", f"{losses.max():.2f}"]
        )
    shell.say(f"text and lines {CLEAR} pixels or more from a picture: {unchanged / ink:.2%} unchanged")
    return rows


def as_jpeg(pixels: np.ndarray) -> np.ndarray:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.asarray(Image.open(file))


def steady(data: Path) -> Rows:
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "shifted": lambda p: p[20:, 3:],
        "turned": np.rot90,
        "JPEG at 90": as_jpeg,
    }
    flipped: dict[str, list[str]] = {name: [] for name in changes}
    for path in (paths := list(listed(data / "real"))):
        verdict = bool(saldl_tf.identify(pixels := read(path)).regions)
        for name, change in changes.items():
            flipped[name] += [path.name] * (bool(saldl_tf.identify(change(pixels)).regions) != verdict)
    heading = ["a real page", "the same verdict", "another"]
    return [heading] + [
        [name, f"{len(paths) - len(f)} of {len(paths)}", " ".join(f)] for name, f in flipped.items()
    ]


def confidence(data: Path) -> Rows:
    """Fits the logistic curve from a page's strength to its chance of a halftone."""
    halftones = [
        *listed(data / "real", expect="restore"),
        *(p for p in listed(data / "wild") if p.suffix != ".pdf"),
    ]
    clean = [*listed(data / "real", expect="keep"), *listed(data / "unscreened", split="val")]
    x = np.array([strengths(map_cells(read(path), Workers())).max() for path in halftones + clean])
    truth, terms, fit = np.arange(len(x)) < len(halftones), np.column_stack([x, np.ones_like(x)]), np.zeros(2)
    for _ in range(30):  # Newton's method, with a weak prior that keeps the slope finite.
        chance = 1 / (1 + np.exp(-(terms @ fit).clip(-50, 50)))
        prior = np.diag([0.5, 0])
        fit += np.linalg.solve(
            terms.T * (chance * (1 - chance)) @ terms + prior, terms.T @ (truth - chance) - prior @ fit
        )
    shell.say(f"slope {fit[0]:.2f}, middle {-fit[1] / fit[0]:.2f}")
    rows = [["chance", "files", "mean chance", "share with a halftone"]]
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, math.inf)):
        if (own := (low <= chance) & (chance < high)).any():
            rows.append(
                [f"from {low}", str(own.sum()), f"{chance[own].mean():.3f}", f"{truth[own].mean():.3f}"]
            )
    return rows


PARTS = {part.__name__: part for part in (kept, mixed, steady, confidence)}


def score(flags: Namespace) -> None:
    for part in [look_up(PARTS, name, "part") for name in flags.parts or PARTS]:
        print(markdown(part(flags.data)), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR", help="holds val, unscreened, real and wild")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; default: all")
    parser.set_defaults(command=score)
    sys.exit(shell.run(parser))
