import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image
from skimage import data

import saldl_tf
from saldl_tf.cli.main import main
from saldl_tf.restoring.treatments.tiled import Inference
from saldl_tf.training.environment import load_backend

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def pixels_of(path, mode=None):
    with Image.open(path) as image:
        return np.array(image.convert(mode) if mode else image)


def tiled(model, dots, conditioning=()):
    """A model's floats for `[H, W, C]` dots, put together from its tiles."""
    out = np.empty(dots.shape, np.float32)
    for step in Inference(model, dots, dict(conditioning)).treatment().steps:
        out[step.window] = step.tones()
    return out


@pytest.fixture(scope="session")
def shared():
    """Public pictures that the project may not hold."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the shared data")
    return folder


@pytest.fixture(scope="session")
def colour():
    return np.ascontiguousarray(data.astronaut()[20:276, 100:356])


@pytest.fixture(scope="session")
def grey(colour):
    return np.array(Image.fromarray(colour).convert("L"))


@pytest.fixture(scope="session")
def dots(grey):
    return saldl_tf.halftone(grey)


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """A folder of five small photographs."""
    folder = tmp_path_factory.mktemp("pictures")
    for name in ("astronaut", "camera", "chelsea", "coffee", "coins"):
        Image.fromarray(getattr(data, name)()[100:196, 100:220]).save(folder / f"{name}.png")
    return folder


@pytest.fixture(scope="session")
def backend():
    load_backend()


@pytest.fixture
def saldl(capsys):
    """Runs the command in this process. Gives its status, standard output and lines of standard error."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return status, out, err.splitlines()

    return run
