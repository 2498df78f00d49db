"""The Python interface. Each function loads what it needs when it is first called."""

from __future__ import annotations  # Or `inspect.signature` would fail on the names that are not loaded yet.

import dataclasses
import os
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import threading
    from concurrent.futures import Executor

    import numpy as np
    from PIL import Image

    from saldl_tf.restoring.plan import Plan
    from saldl_tf.restoring.plan_file import Given


class ModelFitWarning(UserWarning):
    """The model that was named is meant for another kind of halftone."""


def restore[Picture: (np.ndarray, Image.Image)](
    image: Picture,
    model: str | os.PathLike[str] = "auto",
    *,
    fast: bool = False,
    tone: str = "srgb",
    smooth: float = 0.0,
    lpi: float | None = None,
    dpi: float | None = None,
    plan: Given | None = None,
    window: tuple[int, int, int, int] | None = None,
    progress: Callable[[float], object] | None = None,
    cancel: threading.Event | None = None,
    executor: Executor | None = None,
) -> Picture:
    """Turns a halftone back into continuous tone. It is safe to call from several threads.

    Args:
        image: a Pillow image, or an `[H, W]` or `[H, W, C]` array of bool, uint8, uint16 or floats in
            0..1. Two channels are grey and alpha, three RGB and four RGBA.
        model: `auto` recognises the halftone, and leaves anything else as it is. Otherwise a name
            from `saldl models`, or the folder of a training run.
        fast: `auto` takes `fs-fast` for `fs-best`, no model looks twice, and `print` works on fewer pixels.
        tone: `linear` if the dithering was done in linear light.
        smooth: from 0, which removes only a print's screen, to 1, which takes the grain of its paper too.
        lpi: says that this is a scanned print, and of how many lines to the inch.
        dpi: its resolution, which `lpi` needs. A Pillow image may carry its own.
        plan: the regions to restore: what `identify` gave, its `as_dict()`, or a file from `inspect --json`.
        window: left, top, right and bottom. The result is then just that crop of the whole one.
        progress: is told the share of the tiles that is done, from the threads that do them.
        cancel: once it is set, the call soon raises `concurrent.futures.CancelledError`.
        executor: threads to do the work, in place of one for each core.

    Returns:
        A new picture of the same shape and type; uint8 for bool.

    Example:
        >>> restore(Image.open("fax.tif")).save("fax.png")
    """
    from saldl_tf.files.memory import from_memory, like
    from saldl_tf.restoring.pages import Settings, restore_page
    from saldl_tf.restoring.plan_file import read_plans
    from saldl_tf.restoring.planning import Planner
    from saldl_tf.runtime.tiling import Workers, window_of

    page = from_memory(image, dots=True)
    part = window_of(window, page.pixels.shape)
    restored = restore_page(
        page,
        Settings(model, fast, tone, lpi, dpi, smooth=smooth),
        page.pixels.dtype,
        choose_plan=None if plan is None else read_plans(plan).for_page,
        planner=Planner(dpi, Workers(executor, cancel)),
        window=part,
        progress=progress or (lambda _: None),
    )
    if restored.warning:
        warnings.warn(restored.warning, ModelFitWarning, stacklevel=2)
    page = page.cropped(part)
    new = restored.onto(page) or page.with_pixels(page.pixels.copy())
    return like(image, dataclasses.replace(page, alpha=new.alpha), new.pixels)


def identify(image: np.ndarray | Image.Image, *, dpi: float | None = None) -> Plan:
    """Finds the halftones in a picture, and tells the kind of each.

    Args:
        image: as for `restore`.
        dpi: likewise; with it, screens are given in lines per inch too.

    Returns:
        The plan that `restore` would follow, and that it takes as `plan`.

    Example:
        >>> print(identify(Image.open("fax.tif")))
        floyd-steinberg (error-diffusion), turned-left
    """
    from saldl_tf.files.memory import from_memory
    from saldl_tf.restoring.planning import Planner

    return Planner(dpi).identify(from_memory(image, dots=True))


def halftone[Picture: (np.ndarray, Image.Image)](
    image: Picture,
    method: str = "floyd-steinberg",
    *,
    serpentine: bool = False,
    levels: int = 2,
    palette: int | Sequence[Sequence[int]] | None = None,
    tone: str = "srgb",
    seed: int = 0,
    lpi: float | None = None,
    dpi: float | None = None,
) -> Picture:
    """Dithers a picture, each channel by itself unless there is a palette.

    Args:
        image: as for `restore`.
        method: one of `saldl_tf.halftoning.methods.METHODS`, or `print` for a scan of a printed page.
        serpentine: error diffusion runs every other row backwards.
        levels: how many evenly spaced values each channel may take.
        palette: RGB triples, or how many colours to choose from the picture.
        tone: `linear` mixes the dots in linear light.
        seed: of `white-noise` and `print`.
        lpi: the ruling of `print`; 150 by default.
        dpi: the resolution of its scan; by default the picture's own, or else 600.

    Returns:
        uint8 of the same shape; RGB if a grey picture is given a coloured palette.

    Example:
        >>> halftone(np.full((2, 2), 128, np.uint8), "bayer-2").tolist()
        [[255, 0], [0, 255]]
    """
    from saldl_tf.files.memory import from_memory, like
    from saldl_tf.files.samples import convert
    from saldl_tf.halftoning.methods import PRINT, Dither, dither
    from saldl_tf.halftoning.printing import DPI

    page = from_memory(image)
    recipe = Dither(method, serpentine, levels, palette, tone, seed, lpi)
    dpi = page.metadata.resolution(dpi)
    dots = like(image, page, dither(convert(page.pixels, "uint8"), recipe, dpi))
    if method == PRINT and hasattr(dots, "info"):
        dots.info["dpi"] = (dpi or DPI,) * 2
    return dots
