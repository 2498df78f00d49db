"""Score models against originals, by PSNR and SSIM."""

import csv
import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from saldl_tf.cli import shell


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("originals", nargs="+", type=Path, metavar="DIR", help="continuous-tone pictures")
    add(
        "--models", "--model", default="auto,gaussian", metavar="A,B", help="names, runs or .py files; or all"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--method", default="floyd-steinberg", help="how to halftone the originals")
    source.add_argument(
        "--halftones", nargs="+", type=Path, metavar="DIR", help="or their halftones, by name"
    )
    add("--colour", "--color", action="store_true", help="score RGB, where grey is the default")
    form = parser.add_mutually_exclusive_group()
    for name in ("json", "csv", "markdown"):
        form.add_argument(f"--{name}", action="store_true", help=f"print the table as {name}")
    add("--report", type=Path, metavar="PAGE.html", help="also write a page with the table and figures")


def run(flags: Namespace) -> None:
    from saldl_tf.evaluation import markup, scoring, tables
    from saldl_tf.runtime.catalogue import SHIPPED

    if flags.report:
        markup.check_free(flags.report)
    models = (
        list(SHIPPED)
        if flags.models == "all"
        else list(dict.fromkeys(map(str.strip, flags.models.split(","))))
    )
    cases = scoring.find_cases(flags.originals, flags.halftones, flags.method, flags.colour)
    with shell.progress("evaluate", len(cases)) as advance:
        results = scoring.evaluate(cases, models, advance)
    if flags.json:
        print(json.dumps(tables.as_json(results), indent=2, allow_nan=False))
    elif flags.csv:
        csv.writer(sys.stdout, lineterminator="\n").writerows(tables.as_csv(results))
    elif flags.markdown:
        print(tables.markdown(tables.papers_table(results)))
    else:
        shell.print_table(tables.papers_table(results))
    if flags.report:
        from saldl_tf.evaluation.report import write_report

        write_report(flags.report, cases, results)
        shell.say(f"wrote {flags.report}")
