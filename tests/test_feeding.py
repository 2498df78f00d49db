"""How batches reach the devices, and what a run says of those."""

import itertools
import shutil

import numpy as np
import pytest
from conftest import ROOT

from saldl_tf import train
from saldl_tf.cli import make_tfrecords
from saldl_tf.errors import InputError
from saldl_tf.training import environment

TRIVIAL = "--model", ROOT / "tools/trivial_network.py", "--batch-size", 8
PLANES = "halftone", "original"


def run(*flags):
    return train.main([str(flag) for flag in (*TRIVIAL, *flags)])


@pytest.fixture(scope="module")
def records(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    assert make_tfrecords.main(["--images", str(pictures), "--output", str(folder), "--patches", "1100"]) == 0
    from pipelines.reader import Records

    return Records(folder)


def test_each_replica_gets_its_own_part_of_a_batch(records):
    whole = [batch["original"] for batch in itertools.islice(records.batches(PLANES, 8, 3, 130), 12)]
    parts = [part["original"] for part in records.training(PLANES, 8, 3, 130, replicas=2).take(24)]
    assert np.array_equal(np.stack(parts), np.reshape(whole, (24, 4, 32, 32, 1)))


def test_a_pass_has_no_record_twice_and_the_next_has_another_order(records):
    stored = [row.tobytes() for read in records.dataset("train") for row in read["original"].numpy()]
    batches = itertools.islice(records.batches(PLANES, 8, 0), 2 * 137)
    rows = [row.tobytes() for batch in batches for row in batch["original"]]
    assert sorted(rows[:1096]) == sorted(rows[1096:])
    assert rows[:1096] != rows[1096:]
    assert all(rows[:1096].count(row) <= stored.count(row) for row in rows[:1096])


def test_bursts_of_steps_are_plain_gradient_descent(records, tmp_path, monkeypatch, capsys):
    """On a machine whose GPU is of no use, and where the export is checked without TF32."""
    import keras
    import tensorflow as tf
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from saldl_tf.models.methods import find_method
    from saldl_tf.training import export

    if tf.config.list_physical_devices("GPU"):
        pytest.skip("needs a machine with no working GPU")
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(environment, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(environment, "_start_up", ["oneDNN is on", "Could not find cuda drivers"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    tf32, is_on = [], tf.config.experimental.tensor_float_32_execution_enabled
    monkeypatch.setattr(export, "_check_agreement", lambda *_: tf32.append(is_on()))
    output = tmp_path / "run"
    assert run("--records", records.folder, "--output", output, "--steps", 100, "--learning-rate", 0.2) == 0
    assert (tf32, is_on()) == ([False], True)
    warning, cause, devices = capsys.readouterr().err.splitlines()[:3]
    assert "has a GPU that TensorFlow cannot use" in warning
    assert (cause.strip(), devices) == ("Could not find cuda drivers", "training on CPU:0")

    keras.utils.set_random_seed(0)
    gain, bias = (weight.item() for weight in find_method(str(TRIVIAL[1])).build(None).get_weights())
    losses = []
    for step, batch in zip(range(100), records.batches(PLANES, 8, 0), strict=False):
        dots, rate = batch["halftone"] / 255, 0.2 * min((step + 1) / 30, 1 - step / 100)
        error = gain * dots + bias - batch["original"] / 255
        losses.append(np.mean(error**2))
        gain, bias = gain - rate * 2 * np.mean(error * dots), bias - rate * 2 * np.mean(error)
    with np.load(output / "checkpoint.npz") as stored:
        assert (stored["model/0"].item(), stored["model/1"].item()) == pytest.approx((gain, bias), abs=1e-4)
    logged = EventAccumulator(str(output / "logs/gain")).Reload().Scalars("loss/total")
    assert {point.step: point.value for point in logged} == pytest.approx(
        {50: np.mean(losses[:50]), 100: np.mean(losses[50:])}, rel=1e-3
    )


def test_a_gpu_that_the_user_hid_is_not_missed(tmp_path, monkeypatch):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(environment, "_DEVICE_FILES", tmp_path)
    for visible, expected in (("0", True), ("", False), ("-1", False)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert environment.has_gpu() == expected


def test_a_run_names_a_damaged_shard(records, tmp_path, capsys):
    shard = shutil.copytree(records.folder, tmp_path / "copy") / "train-00002-of-00008.tfrecord"
    data = bytearray(shard.read_bytes())
    data[len(data) // 2] ^= 1
    shard.write_bytes(data)
    assert run("--records", shard.parent, "--output", tmp_path / "run", "--steps", 200) == 1
    assert f"{shard.name}: holds a damaged record" in capsys.readouterr().err.splitlines()[-1]


def test_a_failure_to_draw_patches_keeps_its_words(pictures, tmp_path, monkeypatch, capsys):
    from saldl_tf.training.sampling import ImageSource

    def batches(self, planes, batch_size, *_):
        yield {name: np.zeros((batch_size, 32, 32, 1), np.uint8) for name in planes}
        raise InputError("no second batch")

    monkeypatch.setattr(ImageSource, "batches", batches)
    assert run("--images", pictures, "--output", tmp_path, "--steps", 5) == 1
    assert capsys.readouterr().err.splitlines()[-1] == "error: no second batch"
