"""Takes a crop of two colours to its plain form: a pixel for each dot, black or white."""

import dataclasses
import functools

import cv2
import numpy as np

from saldl_tf.detection.halftones import Dots
from saldl_tf.detection.measuring.plain_form import Grid, dots_of
from saldl_tf.files.samples import convert
from saldl_tf.restoring.treatments.tiled import Crop, Step, Treatment


def plain_dots(crop: Crop, halftone: Dots) -> tuple[np.ndarray, np.ndarray, Grid]:
    """The `[h, w, 1]` uint8 dots, their `[2, C]` colours, and the grid that enlarged them."""
    colours, grid = (
        np.array(halftone.colours, np.uint8),
        Grid.at(crop.corner, halftone.scale, halftone.offset),
    )
    return dots_of(grid.shrink(convert(crop.pixels, np.uint8)), colours)[..., None], colours, grid


def sparing_others(treatment: Treatment, crop: Crop, halftone: Dots) -> Treatment:
    """Copies the pixels of neither colour, such as smooth text beside the dots, unless all are lossy."""
    if halftone.lossy:
        return treatment

    def spared(step: Step) -> np.ndarray:
        pixels, tones = crop.pixels[step.window], step.tones()
        dark, light = (cv2.inRange(convert(pixels, np.uint8), colour, colour) for colour in halftone.colours)
        others = (dark | light) == 0
        return np.where(others[..., None], convert(pixels, np.float32), tones) if others.any() else tones

    steps = [dataclasses.replace(step, tones=functools.partial(spared, step)) for step in treatment.steps]
    return Treatment(treatment.models, steps)
