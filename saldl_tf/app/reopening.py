"""Takes up the work again from a plan that was saved."""

import contextlib
import dataclasses
from collections.abc import Iterable
from pathlib import PurePath

from saldl_tf.app.documents import Picture
from saldl_tf.errors import InputError
from saldl_tf.files.samples import convert
from saldl_tf.restoring import edits
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.plan_file import Plans
from saldl_tf.restoring.planning import visible


def matched(plans: Plans, pictures: Iterable[Picture]) -> dict[Picture, Plan]:
    """Each picture that has a plan there. Only those of the files that it names are decoded to find out."""
    names, found = {file and PurePath(file).name for _, file, _ in plans.pages}, {}
    for picture in pictures:
        if names & {None, picture.document.source.path.name}:
            # A page that is damaged, or has other pixels, stays as it was.
            with contextlib.suppress(InputError), picture.document.read(picture.mark) as (planner, page):
                stored = convert(visible(page), "uint8")
                plan = plans.for_page(
                    blank := planner.blank(page, stored), picture.document.given, page.place.number
                )
                plan = dataclasses.replace(plan, digest=blank.digest, dpi=plan.dpi or blank.dpi)
                found[picture] = edits.completed(plan, stored, planner.workers)
    if not found:
        raise InputError("it is the plan of none of the open pages; open its files first")
    return found
