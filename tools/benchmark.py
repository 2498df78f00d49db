"""Times every interface, as ratios within this one run. Keep the machine otherwise idle."""

import itertools
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data

import saldl_tf
from pipelines.schema import Patches
from saldl_tf.cli import shell
from saldl_tf.errors import look_up
from saldl_tf.evaluation.tables import Rows, markdown
from saldl_tf.runtime.catalogue import AUTO, SHIPPED, load_model
from saldl_tf.runtime.cores import CORES
from saldl_tf.runtime.model import Model
from saldl_tf.runtime.tiling import Workers
from saldl_tf.training.environment import load_backend

SALDL = [sys.executable, "-m", "saldl_tf.cli.main"]
HALFTONES: dict[str, dict[str, Any]] = {
    "dither": {"method": "bayer"},
    "palette": {"palette": 16},
    "print": {"method": "print"},
    "print-fine": {"method": "print", "dpi": 300},
}
# A small parent, since a child's peak memory starts from that of the process that made it.
MEASURE = (
    "import resource, subprocess, sys, time; began = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(work: Callable[[], object], budget: float = 1.5) -> float:
    """The best of as many tries as fit the budget."""
    times: list[float] = []
    while sum(times) < budget:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def process(*command: object, tries: int = 1) -> tuple[float, float]:
    """A whole process's seconds and peak megabytes."""
    outputs = (
        subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)]) for _ in range(tries)
    )
    elapsed, peak = min(tuple(map(float, output.split())) for output in outputs)
    return elapsed, peak / (2**20 if sys.platform == "darwin" else 2**10)


def restore_command(source: Path, *flags: str, tries: int = 1) -> tuple[float, float]:
    return process(*SALDL, "restore", source, "-o", source.parent / "out", "--overwrite", *flags, tries=tries)


def photograph(height: int, width: int, mode: str = "L") -> np.ndarray:
    sample = np.asarray(Image.fromarray(data.coffee()).convert(mode))
    pads = [(0, height), (0, width), (0, 0)][: sample.ndim]
    return np.ascontiguousarray(np.pad(sample, pads, "symmetric")[:height, :width])


def save(path: Path, dots: np.ndarray) -> Path:
    Image.fromarray(dots > 0 if dots.ndim == 2 else dots).save(path, compress_level=1)
    return path


def bare_rate(model: Model) -> float:
    """Pixels a second through the network alone: one tile on each core, with no overlap or conversion."""
    planes = {"halftone": saldl_tf.halftone(photograph(256, 256))[..., None] / np.float32(255)}
    model.run({"halftone": planes["halftone"][:16, :16]}, ("output",))
    count = CORES * (1 if model.card.multiply_adds > 1e6 else 8)

    def work() -> None:
        Workers().map(lambda _: model.run(planes, ("output",)), range(count))

    return count * 256**2 / seconds(work)


def paper_rate(scratch: Path) -> float:
    """That of the paper-size SALDL, whose weights do not matter here."""
    from saldl_tf.models.saldl import PRESETS, saldl
    from saldl_tf.training.export import export_model

    export_model(saldl(PRESETS["paper"].size), scratch / "paper", "saldl", training={})
    return bare_rate(load_model(scratch / "paper"))


def start_up(scratch: Path) -> Rows:
    source = save(scratch / "small.png", saldl_tf.halftone(photograph(512, 512)))
    tensorflow = process(sys.executable, "-c", "import tensorflow", tries=3)[0]
    rows = [["saldl restore on 512x512, whole process", "seconds", "of the time to import TensorFlow"]]
    for model in (AUTO, "saldl", "fs-fast"):
        elapsed = restore_command(source, "--model", model, tries=3)[0]
        rows.append([model, f"{elapsed:.2f}", f"{elapsed / tensorflow:.2f}"])
    return rows


def halftoning(scratch: Path) -> Rows:
    grey = photograph(4000, 4000)
    image = Image.fromarray(grey)
    pillow = seconds(lambda: image.convert("1"))
    rows = [["halftone on 16 MP", "MP/s", "times Pillow's Floyd-Steinberg"]]
    for method in ("floyd-steinberg", "jarvis", "bayer", "riemersma", "print"):
        saldl_tf.halftone(grey[:9], method)
        elapsed = seconds(lambda: saldl_tf.halftone(grey, method))  # noqa: B023
        rows.append([method, f"{16 / elapsed:.0f}", f"{pillow / elapsed:.2f}"])
    return rows


def training(scratch: Path) -> Rows:
    """Short turns of each source, alternating, on the last stage of the compact SALDL."""
    from pipelines.reader import Records
    from saldl_tf.models.saldl import SALDL as METHOD
    from saldl_tf.synthesis.examples import EXAMPLES
    from saldl_tf.training.engine import start_engine
    from saldl_tf.training.run import Recipe, Run
    from saldl_tf.training.sampling import ImageSource
    from saldl_tf.training.trainer import Trainer

    samples, preset, turn = scratch / "samples", METHOD.presets["compact"], 64
    process(*SALDL, "demo", "--samples", samples)
    process(
        sys.executable,
        "-m",
        "saldl_tf.cli.make_tfrecords",
        "--images",
        samples,
        "--patches=20000",
        "--output",
        scratch / "records",
    )
    records, engine = Records(scratch / "records"), start_engine()
    trainer = Trainer(METHOD, Recipe("saldl", "compact", preset, {}), records, Run(scratch / "run"), engine)
    stepper = engine.stepper(trainer.task(METHOD.stages[-1]))
    planes: Collection[str] = ("halftone", "laplacian", "original")
    sources: dict[str, Iterator[Patches]] = {
        "memory": itertools.cycle(
            list(itertools.islice(records.batches(planes, preset.batch_size, 0), turn))
        ),
        "TFRecords": records.batches(planes, preset.batch_size, 0),
        "images": ImageSource([samples], [], EXAMPLES["papers"], 32, 0).batches(planes, preset.batch_size, 0),
    }
    times: dict[str, list[float]] = {name: [] for name in sources}
    for _, (name, batches) in itertools.product(range(6), sources.items()):
        began = time.perf_counter()
        for patches in itertools.islice(batches, turn):
            stepper.step(patches, 1e-4, 0)
        times[name].append(time.perf_counter() - began)
    means = {name: float(np.mean(turns[1:])) for name, turns in times.items()}
    return [["training from", "patches/s", "of the speed from memory"]] + [
        [name, f"{turn * preset.batch_size / mean:.0f}", f"{means['memory'] / mean:.1%}"]
        for name, mean in means.items()
    ]


def models(scratch: Path) -> Rows:
    matrix = np.ones((2048, 2048), np.float32)
    processor, paper = 2048**3 / seconds(lambda: matrix @ matrix), paper_rate(scratch)
    shell.say(
        f"matrix multiply: {processor / 1e9:.0f} G multiply-adds/s; paper-size SALDL: {paper / 1e6:.4f} MP/s"
    )
    rows = [
        ["model", "Python 0.26 MP, s", "Python 4 MP, MP/s", "times the paper's SALDL", "of matrix multiply"]
    ]
    rows[0] += ["command 0.26 MP, s", "command 4 MP, s", "peak MB"]
    for name in SHIPPED:
        options = HALFTONES.get(name, {})
        small, large = (
            saldl_tf.halftone(
                photograph(side, side, "RGB" if name.startswith(("palette", "print")) else "L"), **options
            )
            for side in (512, 2048)
        )
        saldl_tf.restore(small, name)
        quick, slow = (seconds(lambda: saldl_tf.restore(dots, name), 1) for dots in (small, large))  # noqa: B023
        rate, work = 2048**2 / slow, 0 if name == AUTO else load_model(name).card.multiply_adds
        commands = [
            restore_command(save(scratch / "in.png", dots), "--model", name) for dots in (small, large)
        ]
        rows.append(
            [
                name,
                f"{quick:.3f}",
                f"{rate / 1e6:.3g}",
                f"{rate / paper:.0f}",
                f"{rate * work / processor:.0%}" if work else "-",
            ]
        )
        rows[-1] += [f"{commands[0][0]:.2f}", f"{commands[1][0]:.2f}", f"{commands[1][1]:.0f}"]
    return rows


def pages(scratch: Path) -> Rows:
    bare = bare_rate(load_model("fs-fast"))
    rows = [["saldl restore", "seconds", "MP/s", "of the bare fs-fast", "peak MB"]]

    def add(name: str, source: Path, pixels: int, *flags: str) -> None:
        elapsed, peak = restore_command(source, *flags)
        rows.append(
            [
                name,
                f"{elapsed:.2f}",
                f"{pixels / elapsed / 1e6:.1f}",
                f"{pixels / elapsed / bare:.0%}",
                f"{peak:.0f}",
            ]
        )

    page = saldl_tf.halftone(photograph(10_000, 10_000))
    (folder := scratch / "files").mkdir()
    for index in range(200):
        save(folder / f"{index}.png", saldl_tf.halftone(photograph(512 + index, 512)[index:]))
    add("fs-fast, 200 files of 512x512", folder, 200 * 512**2, "--model=fs-fast")
    add("fs-fast, 35 MP", save(scratch / "page.png", page[:7016, :4961]), 7016 * 4961, "--model=fs-fast")
    for side in (3162, 10_000):
        add(
            f"auto --fast, {side**2 / 1e6:.0f} MP",
            save(scratch / "page.png", page[:side, :side]),
            side**2,
            "--fast",
        )
    return rows


def scans(scratch: Path) -> Rows:
    rows = [["saldl restore on a colour scan of 12 MP", "seconds", "MP/s", "peak MB"]]
    for dpi, flags in ((300, []), (600, []), (600, ["--fast"]), (2100, [])):
        scan = saldl_tf.halftone(photograph(4000, 3000, "RGB"), "print", dpi=dpi)
        Image.fromarray(scan).save(scratch / "scan.tif")
        elapsed, peak = restore_command(scratch / "scan.tif", *flags)
        name = " ".join([f"period {dpi / 150:g}", *flags])
        rows.append([name, f"{elapsed:.1f}", f"{12 / elapsed:.2f}", f"{peak:.0f}"])
    return rows


def detection(scratch: Path) -> Rows:
    grey, colour = (photograph(3162, 3162, mode) for mode in ("L", "RGB"))
    dots = saldl_tf.halftone(grey)
    best = seconds(lambda: saldl_tf.restore(dots, "fs-best"))
    tiled = np.full_like(colour, 255)
    for index, (top, left) in enumerate(itertools.product(range(60, 2900, 310), repeat=2)):
        place = np.s_[top : top + 250, left : left + 250]
        tiled[place] = saldl_tf.halftone(colour[place], "print") if index % 2 else dots[place][..., None]
    pages = {
        "no halftone": colour,
        "floyd-steinberg": dots,
        "bayer": saldl_tf.halftone(grey, "bayer"),
        "palette": saldl_tf.halftone(colour, palette=16),
        "print": saldl_tf.halftone(colour, "print"),
        "100 pictures": tiled,
    }
    rows = [["identify on 10 MP", "seconds", "of the time of fs-best on all of it"]]
    for name, page in pages.items():
        elapsed = seconds(lambda: saldl_tf.identify(page))  # noqa: B023
        rows.append([name, f"{elapsed:.2f}", f"{elapsed / best:.3f}"])
    return rows


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (start_up, halftoning, models, pages, scans, detection, training)
}


def benchmark(flags: Namespace) -> None:
    parts = [look_up(PARTS, name, "part") for name in flags.parts or PARTS]
    if {models, training} & set(parts):
        load_backend()
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            print(markdown(part(Path(scratch))), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; default: all")
    parser.set_defaults(command=benchmark)
    sys.exit(shell.run(parser))
