"""Random charts, crowded with the markers, arrows and hatching that look most like a halftone."""

import functools
import threading
from typing import Any

import numpy as np
from numpy.random import Generator

from saldl_tf.synthesis import scenes
from saldl_tf.synthesis.random_machines import between

_SIDE = 352
_MARKERS = ".,,oo.sx+^*d"
_drawing = threading.Lock()  # Matplotlib's fonts are shared between threads.


@functools.cache  # Drawing one takes longer than a training step.
def chart(seed: int) -> np.ndarray:
    """`[H, W, 3]` uint8."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    rng = np.random.default_rng(seed)
    dpi = rng.choice([72, 100, 100, 100, 150, 200])
    with _drawing:
        canvas = FigureCanvasAgg(Figure((_SIDE / dpi,) * 2, dpi))
        axes = canvas.figure.add_axes((0.09, 0.07, 0.89, 0.91))
        colour = "k" if rng.random() < 0.5 else f"C{rng.integers(10)}"
        _PLOTS[rng.integers(len(_PLOTS))](axes, colour, rng)
        if rng.random() < 0.25:
            axes.minorticks_on()
            axes.grid(which="both", linestyle=rng.choice(["-", ":", "--"]))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3].copy()


def _scatter(axes: Any, colour: str, rng: Generator) -> None:
    for _ in range(rng.choice([1, 1, 2, 3])):
        count = round(between(500, 30_000, rng))
        points = rng.normal(size=(count, 2)) @ (np.eye(2) + rng.normal(0, 0.3, (2, 2))) + rng.normal(size=2)
        size, marker = between(0.2, 2 + 3000 / count, rng), rng.choice(list(_MARKERS))
        axes.plot(
            *points.T, marker, color=colour, ms=size, mew=rng.choice([0, 0.5]), alpha=rng.choice([1, 1, 0.4])
        )
        colour = f"C{rng.integers(10)}"


def _grid_of_markers(axes: Any, colour: str, rng: Generator) -> None:
    count = int(rng.integers(12, 48))
    y, x = np.indices((count, round(count * rng.uniform(0.7, 1.3))))
    largest = (0.9 * 72 * _SIDE / axes.figure.dpi / count) ** 2 * rng.uniform(0.1, 1)
    sizes = largest * (rng.random(x.shape) if rng.random() < 0.6 else 0.5)
    axes.scatter(
        x, y, sizes, colour if rng.random() < 0.7 else rng.random(x.shape), marker=rng.choice(list("ooos+^d"))
    )


def _arrows(axes: Any, colour: str, rng: Generator) -> None:
    count = int(rng.integers(12, 50))
    axes.quiver(*(scenes.smooth_field(count, int(rng.integers(2, 5)), rng) for _ in "uv"), color=colour)


def _hatched_bars(axes: Any, colour: str, rng: Generator) -> None:
    count = int(rng.integers(1, 6))
    hatches = [str(mark) * int(rng.integers(1, 5)) for mark in rng.choice(list("/\\xx+-|.oO*"), count)]
    face = "w" if rng.random() < 0.6 else f"C{rng.integers(10)}"
    heights = rng.uniform(0.5, 1, count)
    axes.bar(
        range(count),
        heights,
        0.9,
        color=face,
        edgecolor=colour,
        hatch=rng.choice([hatches, hatches[:1] * count]),
    )


def _curves(axes: Any, colour: str, rng: Generator) -> None:
    field = scenes.smooth_field(int(between(30, 200, rng)), int(rng.integers(3, 20)), rng)
    if rng.random() < 0.5:
        axes.contour(field, int(rng.integers(8, 30)), colors=colour, linewidths=rng.uniform(0.3, 1))
    else:
        noisy = field[:, ::8] + rng.uniform(0, 0.5) * rng.normal(size=field[:, ::8].shape)
        axes.plot(noisy, rng.choice(["-", ":", "--", ".-"]), lw=rng.uniform(0.3, 1.5), ms=2)


def _heat_map(axes: Any, _: str, rng: Generator) -> None:
    count = round(between(12, 90, rng))
    values = scenes.smooth_field(count, 4, rng) * rng.random() + rng.normal(size=(count, count))
    axes.imshow(values, rng.choice(["viridis", "gray", "coolwarm"]), interpolation="nearest", aspect="auto")


_PLOTS = (
    _scatter,
    _scatter,
    _scatter,
    _grid_of_markers,
    _grid_of_markers,
    _arrows,
    _hatched_bars,
    _hatched_bars,
    _curves,
    _heat_map,
)
