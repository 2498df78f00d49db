"""Redoes both papers' comparison: trains every network alike, then prints the tables and the claims.

Runs are kept in the output folder, so the same command goes on after an interruption.
"""

import itertools
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from saldl_tf import train
from saldl_tf.cli import shell
from saldl_tf.evaluation.residuals import residual_counts, spread
from saldl_tf.evaluation.scoring import Case, Result, evaluate, find_cases
from saldl_tf.evaluation.tables import Rows, markdown
from saldl_tf.files.samples import convert
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.synthesis.examples import laplacian

NETWORKS = ("saldl", "sa-dcnn", "unet", "prl", "dcnn", "ddn", "saldl-no-irs", "saldl-joint-gcm")
MARGINS = {
    ("saldl", "dcnn"): "0.79",
    ("saldl", "unet"): "0.49",
    ("saldl", "prl"): "0.58",
    ("saldl", "ddn"): "1.22",
    ("sa-dcnn", "dcnn"): "0.60",
    ("saldl", "saldl-no-irs"): "above 0",
    ("saldl", "saldl-joint-gcm"): "above 0",
}


def run_folder(flags: Namespace, network: str, seed: int) -> str:
    return str(flags.output / f"{network}-seed{seed}")


def train_all(flags: Namespace) -> int:
    """Returns the exit status of the first run that fails, or 0."""
    images = ["--images", *map(str, flags.images)]
    common = [*images, "--preset", flags.preset]
    common += ["--validation", *map(str, flags.validation)] if flags.validation else []
    common += ["--minutes", str(flags.minutes)] if flags.minutes else []
    for seed, network in itertools.product(range(flags.seeds), NETWORKS):
        own = [f"--model={network}", f"--seed={seed}", "--output", run_folder(flags, network, seed)]
        if status := train.main([*common, *own]):
            return status
    if (fit := flags.output / "lld").exists():
        return 0
    return subprocess.call([sys.executable, Path(__file__).with_name("fit_lld.py"), *images, "--output", fit])


def structure_map_error(run: str, cases: list[Case]) -> float:
    """The mean over images of the RMS difference from the true Laplacian, in grey levels."""
    model, errors = load_model(run), []
    for original, dots in (case.load() for case in cases):
        [predicted] = model.run({"halftone": convert(dots, np.float32)}, ("structure_map",))
        errors.append(np.sqrt(np.mean((255 * predicted[..., 0] - laplacian(original[..., 0])) ** 2)))
    return float(np.mean(errors))


def tables(flags: Namespace, folder: Path) -> tuple[Rows, Rows]:
    cases = find_cases([folder])
    runs = {
        network: [run_folder(flags, network, seed) for seed in range(flags.seeds)] for network in NETWORKS
    }
    runs = {
        name: [first, *(run for run in rest if Path(run).exists())] for name, (first, *rest) in runs.items()
    }
    runs |= {"lld": [str(flags.output / "lld")], "lpa-ici": ["lpa-ici"], "gaussian": ["gaussian"]}
    results: dict[str, list[Result]] = {name: evaluate(cases, models) for name, models in runs.items()}

    scores = [[folder.name, "PSNR by seed", "SSIM by seed", "parameters", "multiply-adds a pixel"]]
    for name, seeds in results.items():
        counts = (f"{count:,}" if count else "-" for count in (seeds[0].parameters, seeds[0].multiply_adds))
        psnr, ssim = (f"{r.mean.psnr:.2f}" for r in seeds), (f"{r.mean.ssim:.4f}" for r in seeds)
        scores.append([name, ", ".join(psnr), ", ".join(ssim), *counts])

    claims = [[folder.name, "the papers", "here, by seed"]]
    for (better, worse), margin in MARGINS.items():
        gaps = (
            f"{a.mean.psnr - b.mean.psnr:+.2f}" for a, b in zip(results[better], results[worse], strict=False)
        )
        claims.append([f"{better} above {worse}, dB", margin, ", ".join(gaps)])
    for name, expected in (("saldl", "lower"), ("saldl-no-irs", "higher")):
        errors = (f"{structure_map_error(run, cases):.2f}" for run in runs[name])
        claims.append([f"error of {name}'s structure map, levels", expected, ", ".join(errors)])
    for (name, counted), expected in zip(
        residual_counts(case.load() for case in cases).items(), ("wide", "narrow"), strict=True
    ):
        claims.append([f"spread of the {name} residual, levels", expected, f"{spread(counted):.1f}"])
    return scores, claims


def compare(flags: Namespace) -> int:
    find_cases(flags.test)  # A mistyped folder should not show only after hours of training.
    if flags.images and (status := train_all(flags)):
        return status
    print("\n\n".join(markdown(rows) for folder in flags.test for rows in tables(flags, folder)))
    return 0


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    add = parser.add_argument
    add(
        "--images",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="to train on; without it, existing runs are scored",
    )
    add("--validation", type=Path, nargs="+", metavar="DIR")
    add("--test", type=Path, nargs="+", required=True, metavar="DIR", help="each gets its own tables")
    add("--output", type=Path, required=True, metavar="DIR", help="holds the runs")
    add("--preset", default="compact")
    add("--minutes", type=shell.positive(float), help="for each run; default: the preset's own length")
    add("--seeds", type=shell.positive(int), default=2, help="runs of each network")
    parser.set_defaults(command=compare)
    sys.exit(shell.run(parser))
