"""Makes a shipped model's weights again, from its recipe in `recipes`. The same command resumes."""

import csv
import shutil
import subprocess
import sys
import tomllib
from argparse import Namespace
from pathlib import Path

import msgspec

from saldl_tf.cli import shell
from saldl_tf.errors import InputError
from saldl_tf.runtime.card import CARD, KERAS, ONNX
from saldl_tf.runtime.catalogue import WEIGHTS
from saldl_tf.training.environment import check_installed
from saldl_tf.training.mining import mine_mistakes

RECIPES = Path(__file__).parents[1] / "recipes"


class Split(msgspec.Struct, forbid_unknown_fields=True):
    """The files of a `manifest.tsv` whose column `split` has that value."""

    manifest: str
    split: str


class Mining(msgspec.Struct, forbid_unknown_fields=True):
    """The run before looks at so many clean pages, and the worst of them join `unscreened`."""

    looks: int
    keeps: int


class Run(msgspec.Struct, forbid_unknown_fields=True):
    """It starts from the run before it. `flags` are those of `python -m saldl_tf.train`."""

    minutes: float
    seed: int
    flags: list[str] = []
    mine: Mining | None = None


class Recipe(msgspec.Struct, forbid_unknown_fields=True):
    """`data` has the places that each flag takes, and `start` is a shipped model to begin with."""

    model: str
    preset: str
    data: dict[str, list[str | Split]]
    runs: list[Run]
    start: str | None = None


def places(entries: list[str | Split], root: Path) -> list[Path]:
    found = []
    for entry in entries:
        if isinstance(entry, str):
            found.append(root / entry)
            continue
        with (manifest := root / entry.manifest).open(encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, delimiter="\t")
            found += [manifest.parent / row["file"] for row in rows if row["split"] == entry.split]
    return found


def make(flags: Namespace) -> int:
    check_installed()
    path = Path(flags.recipe) if flags.recipe.endswith(".toml") else RECIPES / f"{flags.recipe}.toml"
    try:
        recipe = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Recipe)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from error
    data = {name: places(entries, flags.data.absolute()) for name, entries in recipe.data.items()}
    start, output = recipe.start, flags.output.absolute()
    output.mkdir(parents=True, exist_ok=True)
    for number, run in enumerate(recipe.runs, 1):
        if run.mine and start:
            if not (mined := output / f"mined-{number}").exists():
                shutil.rmtree(draft := mined.with_suffix(".part"), ignore_errors=True)
                looks, keeps = (
                    max(1, round(count * flags.scale)) for count in (run.mine.looks, run.mine.keeps)
                )
                worst = mine_mistakes(
                    start if start == recipe.start else output / start,
                    data["images"],
                    data["unscreened"],
                    draft,
                    looks,
                    keeps,
                    run.seed,
                )
                shell.say(f"mined {len(worst)} pages, of strengths from {worst[-1]:.1f} to {worst[0]:.1f}")
                draft.rename(mined)
            data["unscreened"].append(mined)
        folder = f"run-{number}"  # A card names the run that it began from, and must not hold a path.
        words: list[object] = [
            "--model",
            recipe.model,
            "--preset",
            recipe.preset,
            "--output",
            folder,
            *run.flags,
        ]
        words += [
            "--minutes",
            run.minutes * flags.scale,
            "--seed",
            run.seed,
            *(["--init", start] if start else []),
        ]
        words += [word for name, paths in data.items() for word in (f"--{name}", *paths)]
        if status := subprocess.call([sys.executable, "-m", "saldl_tf.train", *map(str, words)], cwd=output):
            return status
        start = folder
    if flags.ship:
        (WEIGHTS / recipe.model).mkdir(exist_ok=True)
        for name in (CARD, KERAS, ONNX):
            shutil.copyfile(output / folder / "export" / name, WEIGHTS / recipe.model / name)
    return 0


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    add = parser.add_argument
    add("recipe", metavar="NAME|FILE.toml")
    add("--data", type=Path, required=True, metavar="DIR", help="holds the folders that the recipe names")
    add("--output", type=Path, required=True, metavar="DIR", help="for the runs")
    add("--scale", type=shell.positive(float), default=1.0, help="of the recipe's minutes and mining")
    add("--ship", action="store_true", help="copy the last run's export into the package")
    parser.set_defaults(command=make)
    sys.exit(shell.run(parser))
