"""Draws presses and scanners, from a crisp proof to rough newsprint under a cheap lens."""

import dataclasses
import math

import numpy as np
from numpy.random import Generator

from saldl_tf.halftoning import press as presses
from saldl_tf.halftoning.press import Ink, Press
from saldl_tf.halftoning.scanner import Scanner
from saldl_tf.synthesis import scenes

_PURE_INKS = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0], [0, 0, 0]])
_SPOT_SHARES = {"euclidean": 9, "round": 4, "elliptical": 3, "diamond": 1, "square": 1, "line": 2.2}


def one_bit_machines(rng: Generator) -> tuple[float, Press, Scanner]:
    """Most are made at 200 to 400 dpi, where a threshold turns faint dots and noise into coarse grain."""
    period, rough = between(1.8, 3.2 if rng.random() < 0.5 else 9, rng), rng.uniform(0, 1)
    scanner = dataclasses.replace(
        random_scanner(period, rough, rng),
        blur=rng.uniform(0, min(0.33 * period, 1.5)),
        noise=between(2, 32, rng) / 255,
        levels=(0, 1),
        threshold=rng.uniform(0.42, 0.62),
    )
    return period, random_press(period, rough, rng, grey=True), scanner


def random_press(period: float, rough: float, rng: Generator, grey: bool) -> Press:
    """`rough` runs from 0, a flawless proof, to 1 for newsprint."""
    kind, spot = rng.random() * (0.27 if grey else 1), scenes.draw_from(_SPOT_SHARES, rng)
    skew = rng.choice([0, rng.normal(0, 1.5), 7.5, rng.uniform(0, 90)], p=[0.42, 0.28, 0.05, 0.25])
    tinted = kind > 0.27
    if kind < 0.35:
        angles = np.array([rng.choice([45, 0, 15, 75], p=[0.7, 0.12, 0.09, 0.09])])
        colours = (
            rng.uniform(0, 0.2 + 0.15 * rough) * (rough > 0)
            + rng.uniform(0, 0.1, (1, 3 if tinted else 1)) * tinted
        )
        colours = rng.beta(0.8, 1.5, (1, 3)) if kind > 0.33 else colours
    else:
        angles = np.array(presses.PROCESS_ANGLES)
        if rng.random() < 0.5:
            angles[[0, 1, 3]] = rng.permutation(angles[[0, 1, 3]])
        angles = angles * (rng.random() > 0.06) + rng.normal(0, 2, 4) * (rng.random() < 0.4)
        real = rng.uniform(0.4, 1.1) * (rough > 0 or rng.random() < 0.4)
        colours = _PURE_INKS + real * (presses.PROCESS_INKS + rng.normal(0, 0.05, (4, 3)) - _PURE_INKS)
        colours = np.maximum(colours, rng.uniform(0, 0.2) * (rough > 0)).clip(0, 1)
    spread = rng.choice([0.002, 0.05])  # Screens on a platesetter's grid cannot all have one period.
    inks = tuple(
        Ink(
            tuple(colour),
            period * np.exp(rng.normal(0, spread)),
            angle + skew + 90 * rng.integers(2),
            spot,
            tuple(rng.random(2)),
            tuple(rng.normal(0, 0.2 * period * rough, 2) * (len(angles) > 1)),
        )
        for colour, angle in zip(colours, angles, strict=True)
    )
    if not rough:
        grid = math.ceil(rng.uniform(4, 10) / period) * (rng.random() < 0.35)
        return Press(inks, black=float(rng.choice([0, 1, rng.random()])), grid=grid)
    yellowed = rng.exponential(0.05) * np.array([0.2, 0.8, 2]) + rng.normal(0, 0.01, 3) if tinted else [0]
    size = between(0.35, 0.6 + period / 4, rng)
    return Press(
        inks,
        tuple((rng.uniform(0.82, 1) - np.array(yellowed)).clip(0.3, 1)),
        black=rng.random(),
        gain=rng.uniform(-0.03, 0.2),
        ragged=rough * rng.uniform(0.03, 0.22),
        uneven=rough * rng.uniform(0.02, 0.1),
        mottle=rough**2 * rng.uniform(0.03, 0.16),
        fibre=rough * rng.uniform(0, 0.07),
        grain=tuple(rng.permutation([size, size * between(1, 3, rng)])),
    )


def random_scanner(period: float, rough: float, rng: Generator) -> Scanner:
    # A fine screen under a soft lens leaves little to remove.
    softest = np.clip(0.4 * period - 0.15, 0.75 * (rng.random() < 0.4), 0.75 + 0.14 * period)
    blur = rng.uniform(0, softest) * (rng.random() > 0.1)
    if rng.random() < 0.1:  # The screen is faint.
        blur = min(2.5, period * rng.uniform(0.3, 0.46))
    real = rough > 0 or rng.random() < 0.25
    scanner = Scanner(
        blur,
        aperture=blur < 0.25 or rng.random() < 0.7,
        gamma=float(rng.choice([1, rng.uniform(1, 2.2), 2.2])) if real else 1,
        noise=between(0.7, 12, rng) * max(1, 2.5 * rough - 1) / 255 * (rng.random() > 0.06),
        noise_size=rng.uniform(0.3, 0.9) * (real and rng.random() < 0.5),
    )
    if scanner.noise_size:
        scanner = dataclasses.replace(scanner, noise=scanner.noise / 2)
    if not real:
        return scanner
    return dataclasses.replace(
        scanner,
        levels=(rng.uniform(-0.05, 0.15), rng.uniform(0.8, 1.05)) if rng.random() < 0.4 else (0, 1),
        sharpening=(between(0.3, 3.5, rng) * (rng.random() < 0.4), rng.uniform(0.6, 1.8)),
        jpeg=int(rng.integers(45, 97)) if rng.random() < 0.4 else None,
    )


def good_scanner(rng: Generator, softest: float) -> Scanner:
    """It has little noise, and no filters."""
    return Scanner(
        softest * rng.triangular(0.2, 0.47, 1),
        gamma=float(rng.choice([1, rng.uniform(1, 2.2)], p=[0.7, 0.3])),
        noise=between(1, 5, rng) / 255,
        jpeg=int(rng.integers(80, 98)) if rng.random() < 0.1 else None,
    )


def device_screen(period: float, rng: Generator) -> Press:
    """One ink whose cells are whole pixels of a printer, as in a laser print or in digital manga tone."""
    cell = np.round(
        period * np.exp(1j * rng.choice([np.pi / 4, 0, rng.uniform(0, np.pi)], p=[0.6, 0.1, 0.3]))
    )
    spot, phase = scenes.draw_from(_SPOT_SHARES, rng), tuple(rng.random(2))
    return Press((Ink((0,), abs(cell), np.angle(cell, deg=True), spot, phase),))


def between(low: float, high: float, rng: Generator) -> float:
    """Uniform in the logarithm."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))
