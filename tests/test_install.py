"""The plain install does without what only training needs."""

import configparser
import re
import subprocess
import sys

import pytest
from conftest import ROOT
from PIL import Image
from running_app import running

EXTRAS_ONLY = "keras tensorflow tensorboard tensorboardX tf2onnx onnx jax scipy skimage"
WITHOUT_THEM = f"import runpy, sys; sys.modules.update(dict.fromkeys({EXTRAS_ONLY.split()}))\n"


def without_extras(script, folder):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_THEM + script], cwd=folder, capture_output=True, text=True
    )


def test_the_plain_install_names_none_of_them():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    plain = re.findall(r"^[\w-]+", setup["options"]["install_requires"], re.MULTILINE)
    assert not set(plain) & {*EXTRAS_ONLY.split(), "scikit-image"}
    assert "saldl-tf[train]" in setup["options.extras_require"]["test"]


def test_every_saldl_command_works_without_them(dots, pictures, tmp_path):
    Image.fromarray(dots > 0).save(tmp_path / "in.pdf")
    commands = [
        *("demo", "demo --samples samples", "models", "halftone samples/coins.png -o dots.png"),
        *("inspect dots.png", "restore dots.png in.pdf --report a.html"),
        f"evaluate {pictures} --models fs-fast,lld --report b.html",
    ]
    script = f"from saldl_tf.cli.main import main\nfor c in {commands}: assert main(c.split()) == 0, c"
    result = without_extras(script, tmp_path)
    assert result.returncode == 0, result.stderr


def test_the_app_works_without_them(tmp_path):
    start = "-c", WITHOUT_THEM + "runpy.run_module('saldl_tf.cli.main', None, '__main__')"
    with running(tmp_path / "scratch", start=start) as app:
        app.call("POST", "sample")
        assert app.call("GET", "pictures/0")["summary"] == "printed screen, dither"
        assert app.save(tmp_path)[0].name == "sample-restored.png"


@pytest.mark.parametrize(
    "words", ["train --images a --output b", "export run", "cli.make_tfrecords --images a --output b"]
)
def test_a_training_command_says_what_to_install(words, tmp_path):
    module, *flags = words.split()
    result = without_extras(
        f"sys.argv[1:] = {flags}; runpy.run_module('saldl_tf.{module}', None, '__main__')", tmp_path
    )
    [line] = result.stderr.splitlines()
    assert (result.returncode, 'pip install ".[train]"' in line, list(tmp_path.iterdir())) == (1, True, [])
