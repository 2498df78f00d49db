"""Draws the halftones that no specialist fits, with their targets, for `general` and `palette-resized`."""

import dataclasses
import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.halftoning.scanner import Scanner, record, scan_continuous
from saldl_tf.synthesis import drawings, random_dithers, random_palettes, random_prints, scenes
from saldl_tf.synthesis.handling import Pair
from saldl_tf.synthesis.random_machines import between, good_scanner, random_press, random_scanner
from saldl_tf.synthesis.random_plates import SIDE, random_plates

_DITHER_SHARES = {
    "floyd-steinberg": 9,
    "serpentine-floyd-steinberg": 2,
    **dict.fromkeys(("stucki", "jarvis", "other-kernel", "riemersma", "white-noise"), 0.7),
    **dict.fromkeys(("atkinson", "blue-noise", random_dithers.NAMELESS), 1.3),
    "bayer": 7,
    "clustered-dot": 5,
}
_STOCHASTIC_SHARES = {"blue-noise": 4, "floyd-steinberg": 2, "serpentine-other-kernel": 2, "hilbert": 1}
_DRIFT = 5  # In levels, between the tones of a halftone and of its target.
_FILTERS = dict(zip(("NEAREST", "BILINEAR", "BICUBIC", "LANCZOS", "BOX"), (2, 3, 3, 3, 1), strict=True))


def misfit(photograph: np.ndarray, rng: Generator, palettes: float) -> Pair:
    """`[H, W, 3]` each, from an RGB photograph. `palettes` is the chance of a resized palette."""
    others = list(_SHARES)[rng.choice(len(_SHARES), p=list(_SHARES.values()))]
    make = _resized_palette if rng.random() < palettes else others
    halftone, target = make(photograph, rng)
    # A small matrix turns pale tints white. Guessing them back would put grey on bare paper.
    while make is not _resized_palette and _drift(halftone, target) > _DRIFT:
        halftone, target = make(photograph, rng)
    mirrored, turns = rng.random() < 0.15, int(rng.integers(4)) * (rng.random() < 0.2)
    halftone, target = (
        scenes.oriented(np.atleast_3d(p).repeat(3 // np.atleast_3d(p).shape[2], 2), mirrored, turns)
        for p in (halftone, target)
    )
    return halftone, target


def _drift(halftone: np.ndarray, target: np.ndarray) -> float:
    return abs(cv2.resize(halftone - np.float32(target), (8, 8), interpolation=cv2.INTER_AREA)).mean()


def _resized_dither(photograph: np.ndarray, rng: Generator) -> Pair:
    luck = rng.random()
    zoom = (
        between(0.3, 1, rng) if luck < 0.45 else rng.uniform(0.7, 1.2) if luck < 0.7 else between(1, 4, rng)
    )
    zoom = 0.5 if luck < 0.04 else 1 if luck > 0.95 else zoom
    original = cv2.cvtColor(_scene(photograph, (zoom, zoom), rng), cv2.COLOR_RGB2GRAY)
    pair = _resized(_dithered(original, rng), (zoom, zoom), rng)
    return _saved(_tinted(pair, rng), rng, lossy=0.9 if zoom == 1 else 0.25)


def _resized_palette(photograph: np.ndarray, rng: Generator) -> Pair:
    """The palette is that of a whole picture, however little of it is seen."""
    luck = rng.random()
    zoom = between(0.45, 1, rng) if luck < 0.58 else 1 if luck < 0.66 else between(1, 4, rng)
    original = _scene(photograph, (min(zoom, 1),) * 2, rng, softened=0.3, woven=True)
    if rng.random() < 0.07:
        original = cv2.cvtColor(cv2.cvtColor(original, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.5:
        halftone, target = random_palettes.few_coloured(original, rng), original
    else:
        halftone, target = random_palettes.palette_image(original, rng)
    side = math.ceil(SIDE / zoom) + 1
    pair = _resized((halftone[:side, :side], target[:side, :side]), (zoom, zoom), rng)
    return _saved(pair, rng, lossy=1 if zoom == 1 else 0.12)


def _old_screen(photograph: np.ndarray, rng: Generator) -> Pair:
    """An old computer has few colours and oblong pixels, and its monitor smears them along the rows."""
    zooms = [(2, 1), (1, 2), (2, 2), (2, 3), (2.4, 2), (2, 4), (2, 4), (3, 6)][rng.integers(8)]
    pair = random_palettes.palette_image(_scene(photograph, zooms, rng), rng, loud=rng.random() < 0.6)
    halftone, target = _resized(pair, zooms, rng)
    if zooms[1] > 2 and rng.random() < 0.5:  # Where colour is a phase, a pixel may start at any dot.
        starts = rng.integers(-1, 2, (SIDE // 2, SIDE // 4 + 1)).repeat(2, 0).repeat(4, 1)[:, 2 : SIDE + 2]
        halftone = halftone[np.arange(SIDE)[:, None], (np.arange(SIDE) + starts).clip(0, SIDE - 1)]
    if rng.random() < 0.5:
        widths = rng.uniform(0.4, 1), *[rng.uniform(0.6, 2)] * 2
        halftone, target = (_smeared(picture, widths) for picture in (halftone, target))
    return _saved((halftone, target), rng, lossy=0.2)


def _text_on_tints(photograph: np.ndarray, rng: Generator) -> Pair:
    """Forms, tables and charts, as faxes and laser printers make them."""
    tints = scenes.tints((scenes.SIDE, scenes.SIDE), rng)[:SIDE, :SIDE]
    if rng.random() < 0.7:
        tints = (255 - (255 - tints) * rng.uniform(0.3, 0.7) - rng.uniform(0, 50)).astype(np.uint8)
    ink = 255 * (rng.random() < (0.6 if tints.mean() < 110 else 0.03))
    original = scenes.blend(tints, np.full_like(tints, ink), drawings.text(rng))
    pair = _dithered(original, rng, scenes.draw_from(_DITHER_SHARES | {"clustered-dot": 11}, rng))
    if rng.random() < 0.15:
        pair = _resized(pair, (between(1, 1.6, rng),) * 2, rng)
    return _saved(_tinted(pair, rng), rng, lossy=0.08)


def _stochastic_print(photograph: np.ndarray, rng: Generator) -> Pair:
    """Inkjets and FM plates scatter dots of one size, which spread, and clump in a second-order screen."""
    dot, rough = between(0.6, 3.2, rng), rng.uniform(0, 0.6) * (rng.random() < 0.6)
    press = random_press(2 * dot, rough, rng, grey=rng.random() < 0.3)
    plates, kind = random_plates(photograph, press, rng), scenes.draw_from(_STOCHASTIC_SHARES, rng)
    side, spread, inks = round(SIDE / dot), rng.uniform(0, 0.8) * (rng.random() < 0.5), []
    how = cv2.INTER_AREA if dot < 1 or rng.random() < 0.5 else cv2.INTER_CUBIC
    for plate in plates.cover:
        small = cv2.resize(255 * plate, (side, side), interpolation=cv2.INTER_AREA).clip(0, 255)
        dots = random_dithers.dither(small.round().astype(np.uint8), kind, rng).white.astype(np.float32)
        ink = cv2.resize(dots, (SIDE, SIDE), interpolation=how).clip(0, 1)
        inks.append(ink + spread * ink * (1 - ink))
    scanner = random_scanner(2 * dot, rough, rng) if rough else good_scanner(rng, 0.6 + 0.3 * dot)
    scan = record(
        scan_continuous(dataclasses.replace(plates, cover=np.stack(inks)), press, scanner), scanner, rng
    )
    return scan, random_prints.in_the_scans_tones(
        scan_continuous(plates, press, scanner), scan, plates, 3 * dot
    )


def _print(photograph: np.ndarray, rng: Generator) -> Pair:
    page = random_prints.scanned_page(photograph, rng, fine=rng.random() < 0.45)
    return page.scan, page.target


def _clean(photograph: np.ndarray, rng: Generator) -> Pair:
    """A region has parts with no dots."""
    picture = scenes.scene(photograph, rng, SIDE, drawn=0.4, woven=False)
    return picture, picture


def _scene(
    photograph: np.ndarray,
    zooms: tuple[float, float],
    rng: Generator,
    softened: float = 0.7,
    woven: bool = False,
) -> np.ndarray:
    """It fills `SIDE` once it is resized. Large pictures are smooth at the scale of their dots.

    Stripes under strong dots could not be told from the moire of those dots, so only faint ones get `woven`.
    """
    side, least = math.ceil(SIDE / min(zooms)) + 1, min(zooms)
    soft = between(1, 2 / min(least, 1), rng) if rng.random() < (softened if least < 0.8 else 0.25) else 1
    drawn = min(scenes.SIDE, 32 * math.ceil(side / max(soft, 1) / 32))
    picture = scenes.scene(photograph, rng, drawn, drawn=0.12, woven=woven)
    if soft > 1:
        picture = cv2.resize(picture, None, fx=soft, fy=soft, interpolation=cv2.INTER_CUBIC)
    spare = max(0, side - len(picture))
    return cv2.copyMakeBorder(picture, 0, spare, 0, spare, cv2.BORDER_REFLECT)[:side, :side].copy()


def _dithered(grey: np.ndarray, rng: Generator, kind: str | None = None) -> Pair:
    """A model that is told nothing cannot know that a dither changed the tones, so the target has them."""
    kind = kind or scenes.draw_from(_DITHER_SHARES, rng)
    dots = random_dithers.dither(grey, kind, rng).white * np.uint8(255)
    if kind != "atkinson":
        return dots, grey
    tones = np.clip(128 + 1.3 * (grey - np.float32(128)), 0, 255)
    return dots, (tones + cv2.GaussianBlur(dots - tones, (0, 0), 8)).clip(0, 255).round().astype(np.uint8)


def _resized(pair: Pair, zooms: tuple[float, float], rng: Generator) -> Pair:
    """As an editor does it, or as a browser that widens no filter to reduce, and so makes more moire."""
    height, width = pair[0].shape[:2]
    size, name = (round(width * zooms[1]), round(height * zooms[0])), scenes.draw_from(_FILTERS, rng)
    name = "NEAREST" if zooms[0] % 1 == zooms[1] % 1 == 0 and rng.random() < 0.6 else name
    name = "BOX" if name == "NEAREST" and min(zooms) < 0.6 else name
    halftone = np.asarray(Image.fromarray(pair[0]).resize(size, Image.Resampling[name]))
    if name == "BILINEAR" and min(zooms) > 0.5 and rng.random() < 0.5:
        halftone = cv2.resize(pair[0], size)
    target = np.asarray(Image.fromarray(pair[1]).resize(size, Image.Resampling.BICUBIC))
    return halftone[:SIDE, :SIDE].copy(), target[:SIDE, :SIDE].copy()


def _tinted(pair: Pair, rng: Generator) -> Pair:
    halftone, target = (cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) for picture in pair)
    if rng.random() > 0.15:
        return halftone, target
    table = drawings.inked(np.linspace(1, 0, 256)[:, None], rng)
    return cv2.LUT(halftone, table), cv2.LUT(target, table)


def _smeared(picture: np.ndarray, widths: tuple[float, ...]) -> np.ndarray:
    planes = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
    smeared = [cv2.GaussianBlur(plane, (13, 1), width) for plane, width in zip(planes, widths, strict=True)]
    return cv2.cvtColor(cv2.merge(smeared), cv2.COLOR_YCrCb2RGB)


def _saved(pair: Pair, rng: Generator, lossy: float) -> Pair:
    if rng.random() > lossy:
        return pair
    return record(pair[0] / np.float32(255), Scanner(jpeg=int(rng.integers(40, 96))), rng), pair[1]


_SHARES = {
    _resized_dither: 0.33,
    _old_screen: 0.11,
    _text_on_tints: 0.15,
    _stochastic_print: 0.23,
    _print: 0.12,
    _clean: 0.06,
}
