"""Makes models' weights from their recipes in `recipes`. The same command resumes."""

import dataclasses
import os
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from saldl_tf.cli import shell
from saldl_tf.errors import InputError
from saldl_tf.files.atomic import atomic_write
from saldl_tf.runtime.card import CARD, KERAS
from saldl_tf.runtime.catalogue import WEIGHTS
from saldl_tf.training.environment import check_installed, has_gpu
from saldl_tf.training.mining import mine_mistakes
from saldl_tf.training.recipe_file import Mining, RecipeFile, Released, RunEntry, places

ROOT = Path(__file__).resolve().parents[1]
RECIPES = ROOT / "recipes"


@dataclasses.dataclass
class Maker:
    """Carries out one recipe in `folder`. Commands run there, so that no card holds a path.

    Attributes:
        root: holds the data that the recipe names.
        scale: multiplies the lengths of the runs, and their mining.
        minutes: if given, the runs share this time instead.
    """

    recipe: RecipeFile
    root: Path
    folder: Path
    device: str
    scale: float
    minutes: float | None

    def __post_init__(self) -> None:
        self.data = {name: places(entries, self.root) for name, entries in self.recipe.data.items()}
        self.int8 = places(self.recipe.int8, self.root)
        for place in (place for paths in (*self.data.values(), self.int8) for place in paths):
            if not place.exists():
                raise InputError(f"{place}: is missing, and the recipe of {self.recipe.model} needs it")
        self.length = sum(run.length for run in self.recipe.runs)
        if self.minutes and any(run.minutes for run in self.recipe.runs):
            self.scale = self.minutes / self.length

    def make(self) -> Path:
        """Returns the folder of the finished weights."""
        self.folder.mkdir(parents=True, exist_ok=True)
        recipe = self.recipe
        if not recipe.runs:
            if not (self.folder / "fit").exists():
                self._python(ROOT / "tools/fit_lld.py", *self._pictures(), "--output", "fit")
            return self.folder / "fit"
        start = self._fetch(recipe.start) if isinstance(recipe.start, Released) else recipe.start
        if recipe.records is not None and not (self.folder / "records").exists():
            flags = "--model", recipe.model, "--output", "records", *recipe.records
            self._python("-m", "saldl_tf.cli.make_tfrecords", *self._pictures(), *flags)
        for number, run in enumerate(recipe.runs, 1):
            if run.mine and start:
                self.data["unscreened"].append(self._mine(start, run.mine, run.seed, f"mined-{number}"))
            self._train(run, start, last := f"run-{number}")
            start = last
        if self.int8:
            steps = recipe.int8_steps and self._scaled(recipe.int8_steps)
            self._python("-m", "saldl_tf.export", last, "--int8-steps", steps, "--int8", *self.int8)
        return self.folder / last / "export"

    def _train(self, run: RunEntry, start: str | None, name: str) -> None:
        recipe = self.recipe
        length: tuple[str, float] = "--minutes", run.length * self.scale
        if run.steps and self.minutes:
            length = "--minutes", self.minutes * run.length / self.length
        elif run.steps:
            length = "--steps", self._scaled(run.steps)
        self._python(
            *("-m", "saldl_tf.train", "--model", recipe.model, "--preset", recipe.preset),
            *("--output", name, "--seed", run.seed, *length),
            *(self._pictures() if recipe.records is None else ("--records", "records")),
            *(("--init", start) if start else ()),
            *run.flags,
            *(recipe.gpu if self.device == "gpu" else recipe.cpu),
        )

    def _fetch(self, start: Released) -> str:
        name = f"{start.model}-{start.release}"
        for file in (file for file in (KERAS, CARD) if not (self.folder / name / file).exists()):
            blob = f"{start.commit}:saldl_tf/weights/{start.model}/{file}"
            shown = subprocess.run(["git", "-C", ROOT, "cat-file", "blob", "--", blob], capture_output=True)
            if shown.returncode:
                raise InputError(f"release {start.release}: git lacks {blob}; use a clone with its history")
            with atomic_write(self.folder / name / file) as target:
                target.write(shown.stdout)
        return name

    def _mine(self, start: str, mining: Mining, seed: int, name: str) -> Path:
        if not (mined := self.folder / name).exists():
            shutil.rmtree(draft := mined.with_suffix(".part"), ignore_errors=True)
            detector = start if start == self.recipe.start else self.folder / start
            counts = self._scaled(mining.looks), self._scaled(mining.keeps)
            worst = mine_mistakes(
                detector, self.data["images"], self.data["unscreened"], draft, *counts, seed
            )
            shell.say(f"mined {len(worst)} pages, of strengths from {worst[-1]:.1f} to {worst[0]:.1f}")
            draft.rename(mined)
        return mined

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def _pictures(self) -> list[object]:
        return [word for name, paths in self.data.items() for word in (f"--{name}", *paths)]

    def _python(self, *words: object) -> None:
        hidden = {"CUDA_VISIBLE_DEVICES": "-1"} if self.device == "cpu" else {}
        command = [sys.executable, *map(str, words)]
        if status := subprocess.call(command, cwd=self.folder, env=os.environ | hidden):
            sys.exit(status)


def find_recipes(names: list[str]) -> dict[str, RecipeFile]:
    """By the names that their weights ship under. In `all`, the paper's sizes come last."""
    known = {path.stem: path for path in sorted(RECIPES.glob("*.toml"), key=lambda p: ("paper" in p.stem, p))}
    paths: list[Path] = []
    for name in names:
        if not (name == "all" or name in known or name.endswith(".toml")):
            raise InputError(
                f"unknown recipe '{name}'; expected a .toml file, all, or one of {', '.join(known)}"
            )
        paths += known.values() if name == "all" else [known.get(name, Path(name))]
    return {path.stem: RecipeFile.load(path) for path in paths}


def ship(weights: Path, target: Path) -> None:
    """Replaces a shipped model, so that no graph of the old one is left. The SavedModel stays behind."""
    for graph in target.glob("*.onnx"):
        graph.unlink()
    shutil.copytree(weights, target, ignore=shutil.ignore_patterns("saved_model"), dirs_exist_ok=True)
    shell.say(f"shipped to {target}")


def make(flags: Namespace) -> None:
    check_installed()
    recipes, output = find_recipes(flags.recipes), flags.output.absolute()
    device = flags.device or ("gpu" if has_gpu() else "cpu")
    makers = {  # All are checked first, so that a missing folder does not show only after hours.
        name: Maker(
            recipe,
            flags.data.absolute(),
            output / name if len(recipes) > 1 else output,
            *(device, flags.scale, flags.minutes),
        )
        for name, recipe in recipes.items()
    }
    for name, maker in makers.items():
        weights = maker.make()
        if flags.ship:
            ship(weights, WEIGHTS / name)


if __name__ == "__main__":
    parser = shell.Parser(description=__doc__)
    add = parser.add_argument
    add("recipes", nargs="+", metavar="NAME|FILE.toml|all")
    add("--data", type=Path, required=True, metavar="DIR", help="holds the folders that the recipes name")
    add(
        "--output", type=Path, required=True, metavar="DIR", help="for the runs; several recipes get one each"
    )
    add("--device", choices=("cpu", "gpu"), help="default: gpu where the machine has one")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--scale", type=shell.positive(float), default=1.0, help="of the recipes' lengths and mining")
    length("--minutes", type=shell.positive(float), help="for each recipe, shared among its runs")
    add("--ship", action="store_true", help="copy the weights into the package, under the recipe's name")
    parser.set_defaults(command=make)
    sys.exit(shell.run(parser))
