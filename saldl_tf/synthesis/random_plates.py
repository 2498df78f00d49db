"""Draws what a press is to print: a picture, with text and line art over it."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from saldl_tf.halftoning import press as presses
from saldl_tf.halftoning.press import Plates, Press
from saldl_tf.synthesis import scenes
from saldl_tf.synthesis.random_machines import between

SIDE = 256


def random_plates(photograph: np.ndarray, press: Press, rng: Generator) -> Plates:
    """Presses print about one to two pixels of a picture in each period, so a fine scan enlarges it."""
    newsprint = press.mottle > 0.04  # It holds no fine detail, so what looks like that is fibre.
    pixels_in_a_period = rng.uniform(0.7, 1.6) if newsprint else rng.uniform(1, 3)
    enlarged = newsprint or rng.random() < (0.6 if press.ragged else 0.35)
    zoom = max(1, press.period / pixels_in_a_period) if enlarged else 1
    if press.ragged and rng.random() < 0.4:  # Many originals were soft to begin with.
        zoom = max(zoom, rng.uniform(1.2, 2.5))
    side = scenes.SIDE if zoom == 1 else math.ceil(SIDE / zoom / 32) * 32
    # Stripes as fine as the screen cannot be printed, and would teach a network to leave the screen.
    picture = scenes.scene(photograph, rng, side, drawn=0.2, woven=press.period < 1.6 * zoom)
    if rng.random() < 0.25:
        picture = scenes.grainy(picture, rng)
    how = cv2.INTER_NEAREST if rng.random() < 0.12 and not newsprint else cv2.INTER_CUBIC
    picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=how)[:SIDE, :SIDE].copy()
    if newsprint:
        filled_in = rng.uniform(0, 110)  # Its shadows lose their dots, and show only the grain.
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.9))
        picture = (
            ((picture - np.float32(filled_in)) * (255 / (255 - filled_in))).clip(0, 255).astype(np.uint8)
        )
    if len(press.inks) == 1:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    elif rng.random() < 0.3:  # Artwork is more colourful than photographs are.
        grey = picture.mean(2, keepdims=True, dtype=np.float32)
        picture = (grey + rng.uniform(1, 2.5) * (picture - grey)).clip(0, 255).astype(np.uint8)
    solid, colour = np.zeros((SIDE, SIDE), np.float32), press.inks[-1].colour
    if rng.random() < 0.2:  # The picture ends, and there is bare paper.
        np.rot90(picture, int(rng.integers(4)))[: rng.integers(40, SIDE)] = 255
    if rng.random() < 0.42:
        solid = _solids(press.period, newsprint, rng)
        if rng.random() < 0.5:  # Text is set on light tints.
            picture = 255 - ((255 - picture) * np.float32(rng.uniform(0.2, 0.7))).astype(np.uint8)
        elif rng.random() < 0.45:
            chosen = [ink.colour for ink in press.inks[:3] if rng.random() < 0.3]
            colour = tuple(np.reshape(chosen, (-1, len(colour))).prod(0))
    return Plates(presses.separate(picture, press), solid, colour)


def _solids(period: float, large: bool, rng: Generator) -> np.ndarray:
    marks, luck = scenes.marks(scenes.SIDE, rng), rng.random()
    if luck < 0.045 * period and not large:
        return cv2.resize(np.tile(marks[:SIDE, :SIDE], (2, 2)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    zoom = between(1 + large * period / 4, 1 + period / 2, rng) if large or luck < 0.75 else 1.0
    return (0.5 + (cv2.resize(marks, None, fx=zoom, fy=zoom)[:SIDE, :SIDE] - 0.5) * zoom).clip(0, 1)


def with_type(plates: Plates, press: Press, rng: Generator) -> Plates:
    """Sets black type all over a light tint or a pale picture."""
    shrunk, marks = rng.choice([1, 2]), scenes.marks(scenes.SIDE, rng)[:SIDE, :SIDE]
    solid = cv2.resize(np.tile(marks, (shrunk, shrunk)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    tint = rng.uniform(0, 0.45, (len(press.inks), 1, 1)).astype(np.float32)
    return Plates(tint + rng.choice([0, 0.4]).item() * (plates.cover - tint), solid, press.inks[-1].colour)
