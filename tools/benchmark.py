"""Times every interface, as ratios within this one run.

Keep the machine otherwise idle. Or give it one core, as with taskset: then processor time is counted.
"""

import contextlib
import functools
import itertools
import subprocess
import sys
import tempfile
import time
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data

import saldl_tf
from saldl_tf.cli import shell
from saldl_tf.errors import look_up
from saldl_tf.evaluation.tables import Rows, markdown
from saldl_tf.files.formats.table import PICTURES
from saldl_tf.runtime.catalogue import AUTO, SHIPPED, load_model
from saldl_tf.runtime.cores import CORES
from saldl_tf.runtime.model import Model
from saldl_tf.runtime.tiling import Workers
from saldl_tf.training.environment import load_backend

SALDL = [sys.executable, "-m", "saldl_tf.cli.main"]
HALFTONES: dict[str, dict[str, Any]] = {
    "dither": {"method": "bayer"},
    "palette": {"palette": 16},
    "palette-resized": {"palette": 16},
    "print": {"method": "print"},
    "print-fine": {"method": "print", "dpi": 300},
}
CLOCK = time.process_time if CORES == 1 else time.perf_counter
# A small parent, since a child's peak memory starts from that of the process that made it.
MEASURE = (
    "import resource, subprocess, sys, time; began = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    f"print(used.ru_utime + used.ru_stime if {CORES == 1} else time.perf_counter() - began, used.ru_maxrss)"
)


def seconds(work: Callable[[], object], budget: float = 1.5) -> float:
    """The best of as many tries as fit the budget."""
    times: list[float] = []
    while sum(times) < budget:
        began = CLOCK()
        work()
        times.append(CLOCK() - began)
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


@functools.cache
def paper_rate() -> float:
    """That of the paper-size SALDL, whose weights do not matter here."""
    from saldl_tf.models.saldl import PRESETS, saldl
    from saldl_tf.training.export import export_model

    with tempfile.TemporaryDirectory() as scratch:
        export_model(saldl(PRESETS["paper"].size), Path(scratch, "paper"), "saldl", training={})
        rate = bare_rate(load_model(Path(scratch, "paper")))
    shell.say(f"paper-size SALDL: {rate / 1e6:.4f} MP/s")
    return rate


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
    from saldl_tf.training.engine import Order, Source, start_engine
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
    order = Order(("halftone", "laplacian", "original"), preset.batch_size, 0, 0, 0, 1)

    class Cached(Records):
        def training(self, *arguments: Any) -> Any:
            return super().training(*arguments).take(turn).cache().repeat()

    sources: dict[str, Source] = {
        "memory": Cached(records.folder),
        "TFRecords": records,
        "images": ImageSource([samples], [], EXAMPLES["papers"], 32, 0),
    }
    times: dict[str, list[float]] = {name: [] for name in sources}
    with contextlib.ExitStack() as stack:
        steppers = {
            name: stack.enter_context(engine.stepper(trainer.task(METHOD.stages[-1]), source, order))
            for name, source in sources.items()
        }
        for _, (name, stepper) in itertools.product(range(6), steppers.items()):
            began = time.perf_counter()
            stepper.steps([1e-4] * turn)
            times[name].append(time.perf_counter() - began)
    means = {name: float(np.mean(turns[1:])) for name, turns in times.items()}
    return [["training from", "patches/s", "of the speed from memory"]] + [
        [name, f"{turn * preset.batch_size / mean:.0f}", f"{means['memory'] / mean:.1%}"]
        for name, mean in means.items()
    ]


def models(scratch: Path) -> Rows:
    return _models(scratch, [(name, name) for name in SHIPPED if name != AUTO])


def auto(scratch: Path) -> Rows:
    return _models(
        scratch, [(AUTO, name) for name in ("fs-best", "dither", "palette", "print", "print-fine")]
    )


def _models(scratch: Path, pairs: list[tuple[str, str]]) -> Rows:
    """Each model, on the halftone that a second one is for."""
    rows = [["model", "Python 0.26 MP, s", "Python 4 MP, MP/s", "times the paper's SALDL"]]
    rows[0] += ["command 0.26 MP, s", "command 4 MP, s", "peak MB"]
    for name, suited in pairs:
        mode = "RGB" if suited.startswith(("palette", "print", "general")) else "L"
        small, large = (
            saldl_tf.halftone(photograph(side, side, mode), **HALFTONES.get(suited, {}))
            for side in (512, 2048)
        )
        saldl_tf.restore(small, name)
        quick, slow = (
            seconds(functools.partial(saldl_tf.restore, dots, name), 0.6) for dots in (small, large)
        )
        (first, _), (second, peak) = (
            restore_command(save(scratch / "in.png", dots), "--model", name) for dots in (small, large)
        )
        rate, title = 2048**2 / slow, name if name == suited else f"{name}, as for {suited}"
        rows.append([title, f"{quick:.3f}", f"{rate / 1e6:.3g}", f"{rate / paper_rate():.0f}"])
        rows[-1] += [f"{first:.2f}", f"{second:.2f}", f"{peak:.0f}"]
    return rows


def formats(scratch: Path) -> Rows:
    """From each format to itself, with fs-fast. In Python, Pillow reads the file and writes a PNG."""
    rows = [["format", "command 0.5 MP, s", "command 5 MP, s", "Python 0.5 MP, s", "Python 5 MP, s"]]
    pictures = [Image.fromarray(saldl_tf.halftone(photograph(side, side))) for side in (707, 2236)]

    def in_python(path: Path) -> None:
        saldl_tf.restore(Image.open(path), fast=True).save(scratch / "python.png", compress_level=1)

    for suffix in [each.suffixes[0] for each in PICTURES if each.suffixes] + [".pdf", ".cbz"]:
        paths = [stored_as(scratch / f"{image.width}{suffix}", [image]) for image in pictures]
        times = [f"{restore_command(path, '--fast', '--format=same')[0]:.2f}" for path in paths]
        document = suffix in (".pdf", ".cbz")
        times += [
            "-" if document else f"{seconds(functools.partial(in_python, path), 0.2):.2f}" for path in paths
        ]
        rows.append([suffix, *times])
    return rows


def stored_as(path: Path, dots: list[Image.Image]) -> Path:
    first, *rest = (
        image.convert("1") if path.suffix in (".pdf", ".tif", ".xbm") else image for image in dots
    )
    if path.suffix != ".cbz":
        options: dict[str, Any] = {".avif": {"quality": 95, "speed": 10}, ".jpg": {"quality": 90}}.get(
            path.suffix, {}
        )
        first.save(path, lossless=True, **options, save_all=bool(rest), append_images=rest)
        return path
    with zipfile.ZipFile(path, "w") as archive:
        for number, image in enumerate(dots):
            with archive.open(f"{number}.png", "w") as entry:
                image.save(entry, "PNG", compress_level=1)
    return path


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
    for suffix in (".tif", ".pdf", ".cbz"):
        book = stored_as(scratch / f"book{suffix}", [Image.fromarray(page[:2000, :2000])] * 10)
        add(f"auto --fast, a {suffix} of 10 pages of 4 MP", book, 40_000_000, "--fast")
    for side in (3162, 10_000):
        add(
            f"auto --fast, {side**2 / 1e6:.0f} MP",
            save(scratch / "page.png", page[:side, :side]),
            side**2,
            "--fast",
        )
    return rows


def scans(scratch: Path) -> Rows:
    rows = [["saldl restore on a colour scan", "seconds", "MP/s", "peak MB"]]
    for dpi, copies, flags in (
        (300, 1, []),
        (600, 1, []),
        (600, 1, ["--fast"]),
        (2100, 1, []),
        (600, 10, []),
    ):
        scan = saldl_tf.halftone(photograph(2000, 3000, "RGB"), "print", dpi=dpi)
        scan = np.tile(scan, (-(-copies // 2), min(2, copies), 1))
        Image.fromarray(scan).save(scratch / "scan.tif")
        elapsed, peak = restore_command(scratch / "scan.tif", *flags)
        name = " ".join([f"{6 * copies} MP, period {dpi / 150:g}", *flags])
        rows.append([name, f"{elapsed:.1f}", f"{6 * copies / elapsed:.2f}", f"{peak:.0f}"])
    return rows


def clean(scratch: Path) -> Rows:
    Image.fromarray(photograph(3162, 3162, "RGB")).save(source := scratch / "clean.jpg", quality=90)
    convert = "import sys, PIL.Image; PIL.Image.open(sys.argv[1]).save(sys.argv[2])"
    pillow = process(sys.executable, "-c", convert, source, scratch / "pillow.png", tries=2)[0]
    elapsed = restore_command(source, "--format=png", tries=2)[0]
    return [
        ["a JPEG with no halftone, to PNG", "seconds", "times the speed of Pillow"],
        ["10 MP", f"{elapsed:.2f}", f"{pillow / elapsed:.2f}"],
    ]


def releases(scratch: Path, other: Path, sources: list[Path]) -> Rows:
    """Against another checkout, on the files in which that one restores something."""
    rows, totals = [["file", "the other, s", "this, s", "times as fast"]], np.zeros(2)
    for source in sources:
        words = [*SALDL, "restore", source.absolute(), "-o", scratch / "out", "--overwrite"]
        with contextlib.chdir(other):  # Python finds the package in the working directory first.
            looked = subprocess.check_output([*SALDL, "inspect", str(words[4])], text=True)
            if "no halftone" in looked:
                continue
            before = process(*words)[0]
        totals += (pair := (before, process(*words)[0]))
        rows.append([source.name, *(f"{value:.2f}" for value in (*pair, pair[0] / pair[1]))])
    return [*rows, ["all", *(f"{value:.2f}" for value in (*totals, totals[0] / totals[1]))]]


@contextlib.contextmanager
def local_cluster() -> Iterator[Any]:
    """Two workers of one core on loopback. The scheduler runs in this process."""
    import distributed

    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as started:
        yield started


def cluster(scratch: Path) -> Rows:
    (folder := scratch / "files").mkdir()
    for index in range(32):
        save(folder / f"{index}.png", saldl_tf.halftone(photograph(1414 + index, 1414)[index:]))
    local = restore_command(folder, "--jobs=2")[0]
    with local_cluster() as started:
        elapsed = restore_command(folder, "--cluster", started.scheduler_address)[0]
    return [
        ["32 files of 2 MP", "seconds", "of the speed of two local cores"],
        ["two workers of one core", f"{elapsed:.1f}", f"{local / elapsed:.0%}"],
    ]


def scheduler(scratch: Path) -> Rows:
    rows = [["tiny files", "the scheduler's processor time for each, ms", "less its idle cost"]]
    first = save(scratch / "first.png", saldl_tf.halftone(photograph(8, 8)))

    def cost(work: Callable[[], object]) -> tuple[float, float]:
        used, began = time.process_time(), time.perf_counter()
        work()
        return time.process_time() - used, time.perf_counter() - began

    with local_cluster() as started:
        flags = "--changed-only", "--cluster", started.scheduler_address
        for count in (1000, 10_000):
            (folder := scratch / str(count)).mkdir()
            for index in range(count):
                (folder / f"{index}.png").hardlink_to(first)
            spent, elapsed = cost(functools.partial(restore_command, folder, *flags))
            idle = np.divide(*cost(lambda: time.sleep(10)))  # Its clocks and monitors, which are no file's.
            rows.append([f"{count:,}", *(f"{1000 * t / count:.2f}" for t in (spent, spent - idle * elapsed))])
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
    for part in (
        start_up,
        halftoning,
        models,
        auto,
        formats,
        pages,
        scans,
        clean,
        cluster,
        scheduler,
        detection,
        training,
    )
}


def benchmark(flags: Namespace) -> None:
    parts: list[Callable[[Path], Rows]] = [look_up(PARTS, name, "part") for name in flags.parts or PARTS]
    if flags.against:
        parts = [functools.partial(releases, other=flags.against[0], sources=flags.against[1:])]
    if {models, auto, training} & set(parts):
        load_backend()
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            print(markdown(part(Path(scratch))), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--against", type=Path, nargs="+", metavar="PATH", help="only this: another checkout, and then files"
    )
    parser.set_defaults(command=benchmark)
    sys.exit(shell.run(parser))
