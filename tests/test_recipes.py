"""The tools that make the shipped weights and the papers' tables."""

import contextlib
import importlib
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, needs, pixels_of
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr

import saldl_tf
from saldl_tf import train
from saldl_tf.runtime import catalogue
from saldl_tf.runtime.card import Card
from saldl_tf.runtime.catalogue import WEIGHTS
from saldl_tf.training.recipe_file import RecipeFile

RECIPES = sorted((ROOT / "recipes").glob("*.toml"))


@pytest.fixture
def tool(monkeypatch, tmp_path):
    """Runs a tool, and the modules that it would start, in this process, where TensorFlow is loaded."""
    call = subprocess.call

    def call_here(command, **options):
        if command[1] != "-m":
            return call(command, **options)
        with contextlib.chdir(options["cwd"]):
            return importlib.import_module(command[2]).main(command[3:])

    def run(path, *arguments):
        monkeypatch.setattr(sys, "argv", [str(word) for word in (path, *arguments)])
        with pytest.raises(SystemExit) as exit:
            runpy.run_path(str(ROOT / path), run_name="__main__")
        return exit.value.code

    monkeypatch.setattr(subprocess, "call", call_here)
    monkeypatch.chdir(tmp_path)
    return run


def test_every_shipped_model_has_a_recipe():
    assert {folder.name for folder in WEIGHTS.iterdir()} <= {path.stem for path in RECIPES}


@pytest.mark.parametrize("path", [p for p in RECIPES if p.stem != "lld"], ids=lambda path: path.stem)
def test_a_recipe_has_flags_that_train_takes_and_the_shipped_size(path, backend, monkeypatch):
    from saldl_tf.models.methods import METHODS
    from saldl_tf.models.recipe import Size

    recipe = RecipeFile.load(path)
    size = METHODS[recipe.model].presets[recipe.preset].size
    if (WEIGHTS / path.stem).exists() and not recipe.start:
        assert size == Size(**Card.load(WEIGHTS / path.stem).training["preset"]["size"])
    monkeypatch.setattr(train, "_train", lambda flags: None)
    for run in recipe.runs:
        assert train.main(["--images=a", "--output=b", *run.flags, *recipe.cpu, *recipe.gpu]) == 0


FROM_A_RELEASE = """
model = "fs-fast"
start = { model = "old", release = "0.1", commit = "HEAD" }
records = ["--patches", "64", "--patch-size", "32"]
cpu = ["--learning-rate", "1e-9"]
gpu = ["--learning-rate", "1e9"]
int8 = ["pictures"]
int8_steps = 0
data = { images = ["pictures"] }
runs = [{ steps = 20, seed = 0 }]
"""


@needs("git")
def test_a_recipe_goes_from_a_release_through_records_to_8_bits(tool, pictures, dots, tmp_path, monkeypatch):
    shutil.copytree(pictures, "pictures")
    shutil.copytree(ROOT / "tools", "tools")
    released = shutil.copytree(WEIGHTS / "fs-fast", tmp_path / "saldl_tf/weights/old")
    for words in ("init", "add saldl_tf", "-c user.name=a -c user.email=a@b.c commit -m a"):
        subprocess.run(["git", *words.split()], check=True)
    shutil.rmtree(released)
    Path("new.toml").write_text(FROM_A_RELEASE)
    (shipped := tmp_path / "package/new").mkdir(parents=True)
    (shipped / "stale.onnx").touch()
    with monkeypatch.context() as patch:
        patch.setattr(catalogue, "WEIGHTS", shipped.parent)
        flags = "--data", ".", "--output", "out", "--scale", 0.1, "--device", "cpu", "--ship"
        assert tool(tmp_path / "tools/make_weights.py", "new.toml", *flags) == 0
    assert {p.name for p in shipped.iterdir()} == {
        "card.json",
        "model.keras",
        "model.onnx",
        "model-int8.onnx",
    }
    training = Card.load(shipped).training
    assert (training["source"], training["init"], training["stages"][0]["steps"]) == ("records", "old-0.1", 2)
    assert psnr(saldl_tf.restore(dots, "fs-fast"), saldl_tf.restore(dots, shipped)) > 38


def test_minutes_are_shared_among_each_recipes_runs(tool, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(train, "_train", asked.append)
    for name in ("train", "extra", "val"):
        Path(name).mkdir()
    Path("two.toml").write_text(
        'model = "dcnn"\ngpu = ["--bfloat16"]\ndata = { images = ["train"] }\n'
        "runs = [{ steps = 30, seed = 0 }, { steps = 10, seed = 1 }]"
    )
    flags = "--data", ".", "--output", "out", "--minutes", 8, "--device", "gpu"
    assert tool("tools/make_weights.py", "two.toml", "unet", *flags) == 0
    assert [(run.model, run.minutes, run.init, run.bfloat16) for run in asked] == [
        ("dcnn", 6, None, True),
        ("dcnn", 2, "run-1", True),
        ("unet", 8, None, False),
    ]
    assert {path.name for path in Path("out").iterdir()} == {"two", "unet"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("nonesuch", "", "unknown recipe 'nonesuch'"),
        ("all", "", "is missing, and the recipe"),
        ("a.toml", 'model = "dcnn"\ndata = {}', "expected runs"),
        ("a.toml", 'model = "dcnn"\ndata = {}\nruns = [{ seed = 0 }]', "either minutes or steps"),
    ],
)
def test_a_bad_recipe_gets_one_line_before_any_run(name, text, said, tool, capsys):
    Path("a.toml").write_text(text)
    assert tool("tools/make_weights.py", name, "--data", ".", "--output", "out") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert said in line
    assert not Path("out").exists()


def test_the_papers_comparison_runs_from_end_to_end(tool, pictures, grey, capsys):
    Path("test").mkdir()
    Image.fromarray(grey[:96, :96]).save("test/a.png")
    flags = "--images", pictures, "--test", "test", "--output", "out", "--preset", "smoke", "--seeds", 1
    assert tool("tools/compare_papers.py", *flags) == 0
    rows = dict(re.findall(r"^\| *(.+?) *\| *(.+?) *\|", capsys.readouterr().out, re.MULTILINE))
    runs = sorted(Path("out").iterdir())
    assert len(runs) == 9
    original = pixels_of("test/a.png")
    dots = saldl_tf.halftone(original)
    for run in runs:
        restored = saldl_tf.restore(dots, run)
        assert float(rows[run.name.removesuffix("-seed0")]) == pytest.approx(
            psnr(original, restored), abs=0.01
        )
    assert rows["saldl above dcnn, dB"] == "0.79"


RECIPE = """
model = "detector"
preset = "smoke"
runs = [{{ minutes = 0.01, seed = 0 }}, {{ minutes = 0.01, seed = 1, mine = {{ looks = 9, keeps = 3 }} }}]
[data]
images = ["{0}"]
screened = ["real/scan.png"]
unscreened = [{{ manifest = "real/list.tsv", split = "train" }}]
"""


def test_a_recipe_trains_mines_and_trains_again(pictures, grey, tmp_path):
    (real := tmp_path / "real").mkdir()
    Image.fromarray(saldl_tf.halftone(grey, "print")).save(real / "scan.png")
    Image.fromarray(grey).save(real / "clean.png")
    (real / "list.tsv").write_text("file\tsplit\nclean.png\ttrain\nnever-read.png\tval\n")
    (tmp_path / "recipe.toml").write_text(RECIPE.format(pictures.as_posix()))
    command = [
        sys.executable,
        ROOT / "tools/make_weights.py",
        "recipe.toml",
        "--data",
        ".",
        "--output",
        "out",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    first, second = (Card.load(tmp_path / f"out/run-{n}/export") for n in (1, 2))
    assert (second.restores, second.training["init"]) == (None, "run-1")
    assert len(list((tmp_path / "out/mined-2").iterdir())) == 3
    assert first.training["data"]["digest"] != second.training["data"]["digest"]
    with pytest.raises(saldl_tf.InputError, match="does not restore"):
        saldl_tf.restore(grey, tmp_path / "out/run-2")
