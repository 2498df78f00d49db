"""Tell what kind of halftone each file is."""

import functools
from argparse import ArgumentParser, Namespace
from typing import Any

from saldl_tf.cli import batch, shell
from saldl_tf.runtime import cores


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, folders, or - for standard input")
    batch.add_dpi_flag(parser)
    batch.add_jobs_flag(parser)
    parser.add_argument(
        "--json", action="store_true", help="print the plan of each page, which restore --plan takes"
    )


def run(flags: Namespace) -> int:
    from saldl_tf.batch.sources import open_sources
    from saldl_tf.files.reading import read_all
    from saldl_tf.restoring.plan_file import plans_as_text
    from saldl_tf.restoring.planning import Planner

    cores.limit(flags.jobs)
    rows: list[dict[str, Any]] = []
    status = 0
    with open_sources(batch.inputs(flags)) as sources:
        for source in sources:
            name = source.name
            try:
                if isinstance(pictures := source.pictures, Exception):
                    raise pictures
                number, planner = 0, Planner()
                warn = functools.partial(_warn, name)
                for number, (inner, page) in enumerate(read_all(pictures, warn), 1):
                    if planner.pictures is not inner:
                        planner = Planner(flags.dpi, pictures=inner)
                    found, place = planner.identify(page), page.place
                    row = {"file": name, "page": place.number}
                    row |= {"image": number} if pictures.suffix == ".pdf" else {}
                    rows.append(row | ({"entry": place.entry} if place.entry else {}) | found.as_dict())
                    where = f", {place}" if pictures.count > 1 or pictures.suffix == ".pdf" else ""
                    if page.damage:
                        warn(f"{place} is damaged: {page.damage}")
                    if not flags.json:
                        print(shell.printable(f"{name}{where}: {found}"), flush=True)
                if not number:
                    shell.say(f"{name}: no images")
            except BrokenPipeError:  # The reader has gone, which is no fault of this file.
                raise
            except shell.USER_ERRORS as error:
                shell.say(shell.failure(name, error))
                status = 1
    if flags.json:
        print(plans_as_text(rows))
    return status


def _warn(name: str, text: str) -> None:
    shell.say(f"warning: {name}: {text}")
