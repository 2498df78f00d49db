"""Named models through the Python interface."""

import dataclasses
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import pixels_of, tiled
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import saldl_tf
from saldl_tf.runtime.catalogue import SHIPPED, WEIGHTS, load_model
from saldl_tf.runtime.model import onnx_model
from saldl_tf.runtime.tiling import tiles

pytestmark = pytest.mark.filterwarnings("ignore::saldl_tf.ModelFitWarning")

SET12_FLOORS = {
    "fs-fast": 30.15,
    "saldl": 30.0,
    **dict.fromkeys(("sa-dcnn", "dcnn", "unet", "prl"), 28.9),
    **dict.fromkeys(("ddn", "lld"), 28.2),
    "lpa-ici": 27.9,
}


@pytest.mark.parametrize("model", SHIPPED)
def test_any_size_from_one_pixel(model, dots):
    for height, width in ((1, 1), (1, 9), (2, 1), (3, 5), (33, 17)):
        restored = saldl_tf.restore(dots[:height, :width], model)
        assert (restored.shape, restored.dtype) == ((height, width), np.uint8)


@pytest.mark.parametrize(
    "model", sorted(set(SHIPPED) - {"gaussian", "palette", "palette-resized", "print", "print-fine"})
)
def test_every_model_beats_the_blur(model, grey, dots):
    assert psnr(grey, saldl_tf.restore(dots, model)) > psnr(grey, saldl_tf.restore(dots, "gaussian")) + 1


@pytest.mark.parametrize("name", ["saldl", "sa-dcnn", "unet", "fs-fast", "fs-best", "lld", "gaussian"])
def test_tiles_leave_no_seam(name, dots):
    model, part = load_model(name), dots[:147, :171, None]
    whole = model.run({"halftone": part / np.float32(255)}, ("output",))[0].clip(0, 1)
    small = dataclasses.replace(model, tile=60, card=dataclasses.replace(model.card, pure_reach=0))
    assert np.abs(tiled(small, part) - whole).max() < 0.5 / 255


@given(st.integers(1, 1500), st.integers(1, 1500))
def test_tiles_cover_each_pixel_once(height, width):
    model, covered = load_model("unet"), np.zeros((height, width), int)
    for tile in tiles(height, width, model):
        covered[tile.read][tile.keep()] += 1
        assert all(span.start % model.card.multiple == 0 for span in tile.read)
    assert (covered == 1).all()


def test_colour_is_three_planes(colour):
    dots = saldl_tf.halftone(colour[:64, :64])
    restored = saldl_tf.restore(dots, "saldl")
    assert all(np.array_equal(restored[..., c], saldl_tf.restore(dots[..., c], "saldl")) for c in range(3))


@pytest.mark.parametrize("model", ["auto", "fs-fast"])
def test_every_type_gives_the_same_picture(model, dots):
    dots = dots[:128, :128]
    expected, in_floats = saldl_tf.restore(dots, model), 255 * saldl_tf.restore(dots / 255, model)
    assert np.std(expected - in_floats) < 1.5
    for given_, dtype, white in (
        (dots > 0, np.uint8, 255),
        (dots // 255, np.uint8, 255),
        (np.asarray(Image.fromarray(dots > 0)), np.uint8, 255),
        (dots * np.uint16(257), np.uint16, 65535),
        (dots / 255, np.float64, 1),
        (np.asfortranarray(dots[..., None] / np.float32(255)), np.float32, 1),
    ):
        restored = saldl_tf.restore(given_, model)
        assert (restored.dtype, restored.shape) == (dtype, given_.shape)
        assert (
            np.abs(np.squeeze(restored) * (255 / white) - (expected if white == 255 else in_floats)).max()
            < 0.01
        )
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        restored = saldl_tf.restore(Image.fromarray(dots).convert(mode), model)
        assert np.array_equal(restored.convert("L"), expected)


@pytest.mark.parametrize(
    "bad",
    [
        np.zeros(5, np.uint8),
        np.zeros((0, 4), bool),
        np.zeros((4, 4, 5), bool),
        np.full((4, 4), 255.0),
        np.full((4, 4), np.nan),
        np.zeros((4, 4), int),
        "name.png",
    ],
)
def test_bad_arrays_are_refused(bad):
    with pytest.raises(saldl_tf.InputError, match="expected"):
        saldl_tf.restore(bad)


def test_threads_get_the_same_results(dots):
    parts = [dots[start : start + 100, :100] for start in range(0, 120, 20)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(saldl_tf.restore, parts))
    assert all(map(np.array_equal, together, map(saldl_tf.restore, parts), strict=True))


@pytest.mark.parametrize("name", ["restore", "identify", "halftone"])
def test_a_function_shows_its_signature(name):
    assert "image" in inspect.signature(getattr(saldl_tf, name)).parameters


def test_restoring_loads_no_heavy_library(dots, tmp_path):
    Image.fromarray(dots).save(tmp_path / "in.png")
    code = (
        "import sys; from saldl_tf.cli.main import main; assert main(['restore', 'in.png']) == 0; "
        "print(sys.modules.keys() & {'tensorflow', 'keras', 'numba', 'matplotlib', 'skimage', 'pikepdf'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"


def test_a_method_can_be_one_python_file(dots, tmp_path):
    (tmp_path / "negative.py").write_text("def restore(dots):\n    return 1 - dots\n")
    assert np.array_equal(saldl_tf.restore(dots, tmp_path / "negative.py"), 255 - dots)


@pytest.mark.parametrize("model", ["fs-fast", "fs-best"])
class TestWhatPhotographsLack:
    @pytest.mark.parametrize("level", [0, 1, 2, 4, 9, 32, 64, 85, 127, 128, 170, 191, 240, 251, 254, 255])
    def test_flat_greys(self, model, level):
        # Error diffusion takes many rows to place its first dot in a very light or dark grey.
        restored = saldl_tf.restore(
            saldl_tf.halftone(np.full((384, 256), level, np.uint8))[-128:, 64:192], model
        )
        assert abs(restored.mean() - level) <= 1
        assert restored.std() <= (0 if level in (0, 255) else 2)

    def test_a_slow_ramp_to_its_borders(self, model):
        ramp = np.tile(np.linspace(20, 235, 400).round().astype(np.uint8), (64, 1))
        error = np.abs(saldl_tf.restore(saldl_tf.halftone(ramp), model) - ramp.astype(int))
        assert error.mean() < 1.5
        assert max(edge.mean() for edge in (error[0], error[-1], error[:, 0], error[:, -1])) < 5

    def test_text_and_lines_stay_sharp(self, model):
        draw = ImageDraw.Draw(sheet := Image.new("1", (240, 100), 1))
        draw.text((5, 5), "Sphinx of black quartz,\njudge my vow", 0, ImageFont.load_default(18))
        draw.line((5, 95, 190, 60), 0)
        text = np.array(sheet.convert("L"))
        restored = saldl_tf.restore(text, model)
        assert psnr(text, restored) > psnr(text, saldl_tf.restore(text, "gaussian")) + 7
        assert (restored[:40, -3:] == 255).all()
        assert (saldl_tf.restore(255 - text, model)[:40, -3:] == 0).all()

    def test_pillows_integer_arithmetic(self, model):
        losses = []
        for name in ("camera", "coins", "moon", "brick"):  # One picture's score varies by 0.1 dB by chance.
            grey = getattr(data, name)()[:300, :380]
            both = saldl_tf.halftone(grey), np.array(Image.fromarray(grey).convert("1"))
            losses.append(np.subtract(*(psnr(grey, saldl_tf.restore(dots, model)) for dots in both)))
        assert np.mean(losses) < 0.1


@pytest.mark.parametrize(("model", "floor"), SET12_FLOORS.items())
def test_set12(model, floor, shared):
    originals = [pixels_of(path, "L") for path in sorted((shared / "test/set12").glob("*.png"))]
    assert np.mean([psnr(x, saldl_tf.restore(saldl_tf.halftone(x), model)) for x in originals]) >= floor


@pytest.mark.parametrize("model", ["auto", "saldl"])
def test_another_tools_floyd_steinberg(model, shared):
    restored = saldl_tf.restore(pixels_of(shared / "wild/fs-cat.png", "L"), model)
    assert psnr(pixels_of(shared / "wild/originals/cat.png", "L"), restored) > 25.4 + 1.5


def test_a_gpu_is_asked_for_when_the_runtime_has_one(monkeypatch):
    import onnxruntime

    asked, session = [], onnxruntime.InferenceSession
    gpu, cpu = "CUDAExecutionProvider", "CPUExecutionProvider"
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["AzureExecutionProvider", gpu, cpu])
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *a: asked.append(a[2]) or session(*a[:2], [cpu])
    )
    onnx_model(WEIGHTS / "fs-fast")
    assert asked == [[gpu, cpu], [cpu]]


def test_blank_tiles_match_the_untiled_result(dots):
    model, page = (
        load_model("saldl"),
        np.pad(dots[:40, :40, None], ((0, 0), (0, 200), (0, 0)), constant_values=255),
    )
    [whole] = model.run({"halftone": page / np.float32(255)}, ("output",))
    assert np.abs(tiled(dataclasses.replace(model, tile=60), page) - whole.clip(0, 1)).max() < 1e-4
