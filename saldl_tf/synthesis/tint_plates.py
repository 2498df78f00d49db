"""Draws flat tints, as tickets, comics and manga have them."""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator

from saldl_tf.halftoning.press import Plates, Press
from saldl_tf.synthesis import drawings, scenes
from saldl_tf.synthesis.random_machines import between
from saldl_tf.synthesis.random_plates import SIDE

_LONGEST_PERIOD = 9  # A coarser scan is shrunk before it is restored.


def flat_tints(press: Press, rng: Generator) -> Plates:
    """Even tints of a few inks under black lines or type."""
    cover, solid = (_outlined if rng.random() < 0.45 else _lettered)(press, rng)
    return Plates(cover, solid.astype(np.float32), press.inks[-1].colour)


def with_laid_tints(press: Press, rng: Generator) -> Press:
    """A tint that an artist lays is a sheet with a screen of its own, so that one ink may have several."""
    if len(press.inks) > 1:
        spots = rng.choice(["round", "line"], len(press.inks), p=[0.55, 0.45])
        inks = [dataclasses.replace(ink, spot=str(s)) for ink, s in zip(press.inks, spots, strict=True)]
        return dataclasses.replace(press, inks=tuple(inks))
    [first] = press.inks
    others = (
        dataclasses.replace(
            first,
            period=min(first.period * between(0.8, 1.8, rng), max(first.period, _LONGEST_PERIOD)),
            angle=first.angle + rng.choice([0, 45, 30, rng.uniform(0, 90)]),
            spot=str(rng.choice(["round", "euclidean", "square"])),
        )
        for _ in range(rng.integers(1, 3))
    )
    return dataclasses.replace(press, inks=(first, *others))


def _lettered(press: Press, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    cover = np.zeros((len(press.inks), SIDE, SIDE), np.float32)
    for _ in range(rng.integers(1, 4)):
        area = scenes.smooth_field(SIDE, int(rng.integers(3, 7)), rng) > rng.uniform(-2, 0.3)
        cover[:, area] = _tint(len(cover), rng)[:, None]
    return cover, drawings.text(rng) * (rng.random() < 0.7)


def _outlined(press: Press, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Small shapes, some of which have solid ink or none, with a pen's line between them."""
    knots = max(3, round(between(12, 36, rng) / max(press.period, 3)))
    shapes = sum((scenes.smooth_field(SIDE, knots, rng) > rng.normal(0, 0.4)) << bit for bit in range(3))
    tints = np.array([_tint(len(press.inks), rng) * (rng.random() < 0.8) for _ in range(8)], np.float32)
    if len(press.inks) == 4:
        tints[:, :3][rng.random((8, 3)) < 0.25] = 1
        tints[:, 3] *= rng.random() < 0.3
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 + round(rng.uniform(0, press.period)),) * 2)
    lines = cv2.morphologyEx(np.asarray(shapes, np.uint8), cv2.MORPH_GRADIENT, pen) > 0
    lines = np.maximum(lines * np.float32(1), drawings.text(rng) * (rng.random() < 0.25))
    return tints.T[:, shapes].copy(), cv2.GaussianBlur(lines, (3, 3), 0.5)


def _tint(inks: int, rng: Generator) -> np.ndarray:
    used = rng.random(inks) < 0.35
    used[rng.integers(inks)] = True
    return used * rng.beta(1.5, 2.6, inks)
