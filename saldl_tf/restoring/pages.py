"""Restores a page: makes or takes its plan, edits that as the settings say, and renders it."""

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from saldl_tf.detection import kinds
from saldl_tf.detection.halftones import Other, Print, Stored
from saldl_tf.errors import InputError
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert
from saldl_tf.restoring import edits, fit
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.planning import Planner, visible
from saldl_tf.restoring.rendering import Progress, Renderer
from saldl_tf.restoring.transparency import stencil_ink, with_result
from saldl_tf.restoring.treatments import prints
from saldl_tf.restoring.treatments.tiled import Style
from saldl_tf.runtime.card import Card
from saldl_tf.runtime.tiling import Window, whole

ChoosePlan = Callable[[Plan], Plan]
"""From a plan with no regions, which has the picture's size and digest, gives the one to carry out."""


@dataclasses.dataclass(frozen=True)
class Settings(Style):
    """The choices that a user has.

    Attributes:
        lpi: the ruling of a scanned print, in place of the measured one.
        dpi: the resolution, in place of the one that the file gives.
        check_fit: whether to look if a named model suits the picture.
    """

    lpi: float | None = None
    dpi: float | None = None
    check_fit: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if (named := self.named) and not named.card.restores:
            raise InputError(f"{self.model}: recognises halftones, and does not restore them")
        if self.lpi is not None and named and named.card.restores != "print":
            raise InputError(f"lpi goes with auto or print; got {self.model}")


@dataclasses.dataclass(frozen=True)
class Restored:
    """A result, and how it came about.

    Attributes:
        pixels: `[H, W, C]`; one channel for grey stored as RGB. None if there is nothing to restore.
        found: what the picture was taken for, where that was looked into.
        models: the names of those that ran.
        warning: says why a named model does not suit the picture.
        ink: the colour of dots on a transparent ground. `pixels` then show how much of it there is.
    """

    pixels: np.ndarray | None
    found: Plan | None = None
    models: tuple[str, ...] = ()
    warning: str | None = None
    ink: np.ndarray | None = None

    def onto(self, page: Page) -> Page | None:
        """The page, or the window of it that was rendered, as restored."""
        return None if self.pixels is None else with_result(page, self.pixels, self.ink)

    def __str__(self) -> str:
        done = f"restored with {' and '.join(self.models)}" if self.models else "unchanged"
        if self.models and self.found and self.found.stubborn:
            done = f"tried {' and '.join(self.models)}, but some of the screen is left"
        return f"{self.found}; {done}" if self.found else done


def restore_page(
    page: Page,
    settings: Settings,
    dtype: DTypeLike,
    *,
    choose_plan: ChoosePlan | None = None,
    window: Window | None = None,
    planner: Planner | None = None,
    progress: Progress = lambda _: None,
) -> Restored:
    """Restores a page's pixels, which may be of any type, into a new array of `dtype`.

    Args:
        choose_plan: in place of looking for halftones.
        planner: of the page's file, with the workers for this call.
    """
    pixels, planner = visible(page), planner or Planner(settings.dpi)
    stored, workers = convert(pixels, np.uint8), planner.workers
    card, warning = settings.named and settings.named.card, None
    if choose_plan:
        blank = planner.blank(page, stored)
        found = choose_plan(blank)
        found = dataclasses.replace(found, dpi=settings.dpi or found.dpi or blank.dpi)
    elif card and card.restores == "floyd-steinberg":
        found = None
        if settings.check_fit and card.name != "gaussian" and not fit.samples_are_plain(stored):
            warning = fit.misfit(card, planner.plan(page, stored))
    else:
        found = planner.plan(page, stored)
        warning = fit.misfit(card, found) if card else None

    plan = found or Plan(stored.shape[1], stored.shape[0])
    if settings.lpi is not None:
        plan = edits.with_ruling(plan if plan.restored else edits.all_over(plan, Print()), settings.lpi)
    if card:
        plan = edits.with_model(plan, card) if choose_plan else _for_named_model(plan, card)
    plan = edits.completed(plan, stored, workers)
    if not plan.restored:
        progress(1.0)
        return Restored(None, found)
    renderer = Renderer(pixels, plan, dataclasses.replace(settings, floats=np.dtype(dtype) != np.uint8))
    out = renderer.render(window or whole(pixels.shape), dtype, workers, progress)
    return Restored(
        out, plan if choose_plan or settings.lpi else found, renderer.models, warning, stencil_ink(page)
    )


def _for_named_model(plan: Plan, card: Card) -> Plan:
    """A named model takes the whole page, unless its pictures are dots of exact colours."""
    suited = edits.with_model(plan, card)
    if card.restores == "print":
        if plan.family == kinds.PRINT and plan.colours:
            return suited
        ruling = max(
            (r.halftone for r in plan.restored if isinstance(r.halftone, Print)),
            key=prints.period,
            default=Print(),
        )
        return edits.all_over(plan, Print(screens=ruling.screens, lpi=ruling.lpi))
    if card.restores == "any":
        return edits.all_over(plan, Other())
    if card.restores == "dither" and any(not isinstance(r.halftone, Stored) for r in suited.restored):
        return suited
    return edits.all_over(plan, Stored())
