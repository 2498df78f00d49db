"""Scores `auto` on pages that Ghostscript screens, in dB above the blur that is best for each page.

A page is a photograph, with solid text and line art over a tint below it. Each plate is screened at
several times the scan's resolution; the page is then blurred, averaged down and given noise. The
truth is the same page in continuous tone, through the same blur, without the noise.
"""

import dataclasses
import io
import itertools
import math
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

import saldl_tf
from saldl_tf.cli import shell
from saldl_tf.evaluation.metrics import best_blur, psnr
from saldl_tf.evaluation.tables import markdown
from saldl_tf.files.originals import find_originals, read_original

PERIODS = (1.4, 2, 3.5, 5, 8, 14, 24)
WIDTH, PHOTOGRAPH, BAND = 512, 352, 128
BLUR, NOISE = 0.4, 2.0  # In pixels of the scan, and in levels.
ANGLES, TINT = (15, 75, 0, 45), (0.35, 0.1, 0.25, 0.2)
INKS = np.array([[0.1, 0.7, 0.9], [0.9, 0.1, 0.55], [1, 0.93, 0.1], [0.1, 0.1, 0.1]], np.float32)
ROUND_DOT = "{abs exch abs 2 copy add 1 gt {1 sub dup mul exch 1 sub dup mul add 1 sub} "
ROUND_DOT += "{dup mul exch dup mul add 1 exch sub} ifelse}"
MARKS = """0 setgray 1.5 setlinewidth 400 20 moveto 500 110 lineto stroke 450 64 45 0 360 arc stroke
/Times-Roman 34 selectfont 10 90 moveto (Sphinx of black quartz,) show
/Helvetica 22 selectfont 10 52 moveto (judge my vow: 0123456789 & more) show
/Times-Italic 18 selectfont 10 18 moveto (Pack my box with five dozen liquor jugs, quickly) show"""


@dataclasses.dataclass(frozen=True)
class Scan:
    """A scan, its truth, the pixels near its text and lines, and the period and angle of each screen."""

    scan: np.ndarray
    truth: np.ndarray
    marks: np.ndarray
    screens: list[tuple[float, float]]


def plate(cover: np.ndarray, tint: float, black: bool, fine: int, cell: complex | None) -> np.ndarray:
    """Ghostscript's rendering of one ink's cover, screened if there is a `cell` of device pixels."""
    screen = f"{72 * fine / abs(cell)} {np.angle(cell, deg=True)} {ROUND_DOT} setscreen" if cell else ""
    program = f"""{screen} {{}} settransfer {1 - tint} setgray 0 0 {WIDTH} {BAND} rectfill {MARKS * black}
        0 {BAND} translate {WIDTH} {PHOTOGRAPH} 8 [1 0 0 -1 0 {PHOTOGRAPH}] currentfile image """
    samples = (255.5 - 255 * cover).astype(np.uint8).tobytes()
    size = f"-g{WIDTH * fine}x{(PHOTOGRAPH + BAND) * fine}"
    command = ["gs", "-q", f"-sDEVICE={'pbmraw' if cell else 'pgmraw'}", f"-r{72 * fine}", size, "-o-", "-"]
    made = subprocess.run(
        command, input=program.encode() + samples + b" showpage", capture_output=True, check=True
    )
    return 1 - np.asarray(Image.open(io.BytesIO(made.stdout)).convert("L")) / np.float32(255)


def make_page(photograph: np.ndarray, period: float, rng: np.random.Generator) -> Scan:
    picture = np.asarray(ImageOps.fit(Image.fromarray(photograph), (WIDTH, PHOTOGRAPH)))
    cover, fine = 1 - np.atleast_3d(picture).transpose(2, 0, 1) / 255, max(2, math.ceil(12 / period))
    if picture.ndim == 3:
        key = 0.7 * cover.min(0)
        cover = np.stack([*(cover - key) / (1 - key), key])
    used = range(4 - len(cover), 4)
    cells = [np.round(period * fine * np.exp(1j * np.radians(ANGLES[ink]))) for ink in used]

    def scanned(screened: bool) -> np.ndarray:
        light = np.ones((3 if picture.ndim == 3 else 1, (PHOTOGRAPH + BAND) * fine, WIDTH * fine), np.float32)
        for ink, wanted, cell in zip(used, cover, cells, strict=True):
            inked = plate(wanted, TINT[ink], ink == 3, fine, cell if screened else None)
            light *= 1 - inked * (1 - INKS[ink, : len(light), None, None])
        soft = (cv2.GaussianBlur(channel, (0, 0), BLUR * fine) for channel in light)
        size = WIDTH, PHOTOGRAPH + BAND
        return 255 * np.dstack([cv2.resize(c, size, interpolation=cv2.INTER_AREA) for c in soft]).squeeze()

    truth = scanned(False)
    scan = scanned(True) + rng.normal(0, NOISE, truth.shape)
    marks = cv2.dilate(plate(0 * cover[0], 0, True, 1, None), np.ones((3, 3))) > 0
    screens = [(abs(cell) / fine, -np.angle(cell, deg=True) % 90) for cell in cells]
    scan, truth = (plane.round().clip(0, 255).astype(np.uint8) for plane in (scan, truth))
    return Scan(scan, truth, marks, screens)


def judge(page: Scan) -> list[float]:
    """The best blur's score, our gains on the page and on its marks, and the errors in period and angle."""
    restored, found = saldl_tf.restore(page.scan), saldl_tf.identify(page.scan).screens
    blurred = best_blur(page.truth, page.scan)
    gains = [
        psnr(page.truth[at], restored[at]) - psnr(page.truth[at], blurred[at]) for at in (..., page.marks)
    ]
    errors = [
        (100 * abs(found[0].period / period - 1), abs(((found[0].angle or 0) - angle + 45) % 90 - 45))
        for period, angle in page.screens * bool(found)
    ]
    return [psnr(page.truth, blurred), *gains, *min(errors, key=sum, default=(np.nan, np.nan))]


def score(flags: Namespace) -> None:
    rows = [
        ["page", "best blur, dB", "gain, dB", "worst page", "gain on text", "worst period, %", "worst angle"]
    ]
    rng = np.random.default_rng(0)
    for colour, period in itertools.product((False, True), flags.periods):
        if period < 1.5 and not colour:
            continue  # Its dots keep step with the pixels, and show at under one level.
        pictures = (read_original(path, colour=colour) for path in find_originals(flags.images))
        blur, gain, text, *errors = np.transpose([judge(make_page(p, period, rng)) for p in pictures])
        figures = blur.mean(), gain.mean(), gain.min(), text.mean(), *np.max(errors, 1)
        rows.append([f"{'colour' if colour else 'grey'}, period {period:g}", *(f"{f:.2f}" for f in figures)])
    print(markdown(rows))


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="+", metavar="DIR", help="continuous-tone originals")
    parser.add_argument("--periods", type=float, nargs="+", default=PERIODS, help="in pixels of the scan")
    parser.set_defaults(command=score)
    sys.exit(shell.run(parser))
