"""Whole runs of the train command. Those that need their own devices or a kill get a process."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import ROOT, needs

import saldl_tf
from saldl_tf import export, train
from saldl_tf.cli import make_tfrecords
from saldl_tf.runtime.card import Card
from saldl_tf.runtime.catalogue import load_model

# A method in a file of its own. Plain gradient descent shows a wrongly scaled gradient, which Shampoo hides.
METHOD_FILE = """
import keras
from saldl_tf.models.layers import plane, subnetwork
from saldl_tf.models.recipe import Method, Preset, Size, Stage

def build(size):
    halftone = plane("halftone")
    return keras.Model({"halftone": halftone}, {"output": subnetwork("net", [halftone], size, 2)})

METHOD = Method("mine", build, (Stage("net", ("net",), {"output": "original"}),),
    {"smoke": Preset(Size(8, 2), optimizer="sgd", learning_rate=0.02, loss="mse", batch_size=8, steps=150)})
"""


def words(*arguments):
    return [str(argument) for argument in ("--preset", "smoke", *arguments)]


def start(*arguments, prefix=(), **environment):
    command = [*prefix, sys.executable, "-m", "saldl_tf.train", *words(*arguments)]
    return subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        errors = process.communicate(timeout=400)[1]
    finally:
        process.kill()
    assert process.returncode == 0, errors
    assert "Traceback" not in errors
    return errors


def wait_for_step(run, stage, step, process):
    while process.poll() is None:
        if (run / "checkpoint.npz").exists():
            at = json.loads(np.load(run / "checkpoint.npz")["position"].item())
            if (at["stage"], at["step"]) >= (stage, step):
                return
        time.sleep(0.01)
    pytest.fail(process.stderr.read())


def weights(run):
    with np.load(run / "checkpoint.npz") as arrays:
        return np.concatenate([arrays[name].ravel() for name in arrays if name.startswith("model/")])


@pytest.fixture(scope="module")
def records(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    assert make_tfrecords.main(["--images", str(pictures), "--output", str(folder), "--patches", "128"]) == 0
    return folder


@pytest.fixture(scope="module")
def run(records, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert train.main(words("--records", records, "--output", folder, "--steps", 40)) == 0
    return folder


@pytest.fixture(scope="module")
def own(records, tmp_path_factory):
    """The flags of a run of a user's own method, and its weights from one replica."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "mine.py").write_text(METHOD_FILE)
    flags = ("--records", records, "--model", folder / "mine.py")
    assert train.main(words(*flags, "--output", folder / "run")) == 0
    return flags, weights(folder / "run")


def test_the_three_exports_agree_at_any_size(run, dots):
    import keras
    import tensorflow as tf

    saved, model = (
        tf.saved_model.load(run / "export/saved_model"),
        keras.saving.load_model(run / "export/model.keras"),
    )
    for height, width in ((1, 1), (37, 50)):
        batch = np.stack([dots[:height, :width, None]] * 2)
        served = saved.serve(batch).numpy()
        assert (served.dtype, served.shape) == (np.uint8, batch.shape)
        from_keras = 255 * model({"halftone": batch / np.float32(255)})["output"].numpy().clip(0, 1)
        assert np.abs(from_keras - served).max() <= 1
    with pytest.warns(saldl_tf.ModelFitWarning):
        restored = saldl_tf.restore(dots[:37, :50][::-1], run)
    assert np.abs(restored - saved.serve(batch[:, ::-1]).numpy()[0, ..., 0].astype(int)).max() <= 1


def test_every_conversion_to_onnx_gives_outputs_of_the_right_shape(run, tmp_path):
    """The converter is not deterministic. Left to itself, it gets one in six wrong."""
    import keras
    import onnxruntime

    from saldl_tf.training.export import _write_onnx

    model = keras.saving.load_model(run / "export/model.keras")
    for _ in range(12):
        _write_onnx(model, {"halftone": 1}, tmp_path / "model.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        outputs = session.run(None, {"halftone": np.zeros((2, 9, 7, 1), np.float32)})
        assert {output.shape for output in outputs} == {(2, 9, 7, 1)}


def test_export_runs_alone(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("export"))
    assert export.main([str(copy)]) == 0
    assert load_model(copy).card == load_model(run).card


def test_a_run_folder_cannot_run_code(own, records, pictures, tmp_path, capsys):
    mine, ran = own[0][-1], tmp_path / "ran"
    run = shutil.copytree(mine.with_name("run"), tmp_path / "run", ignore=shutil.ignore_patterns("export"))
    (run / "theirs.py").write_text(f"open({str(ran)!r}, 'w').close()\n{METHOD_FILE}")
    recipe = json.loads((run / "recipe.json").read_text())
    (run / "recipe.json").write_text(json.dumps(recipe | {"model": str(run / "theirs.py")}))
    for flags in ([], ["--int8", str(pictures)]):
        assert export.main([str(run), *flags]) == 1
        [line] = capsys.readouterr().err.splitlines()
        assert "name it with --model" in line
    assert train.main(words("--records", records, "--output", run)) == 1
    assert export.main([str(run), "--model", "unet"]) == 1
    assert "does not hold the weights of unet" in capsys.readouterr().err
    assert export.main([str(run), "--model", str(mine)]) == 0
    assert load_model(run).card.name == "mine"
    assert not ran.exists()


def test_an_8_bit_graph_is_used_and_is_close(records, pictures, dots, tmp_path):
    flags = "--model", "fs-fast", "--init", "fs-fast", "--preset", "compact", "--steps", 1
    assert train.main(words("--records", records, "--output", tmp_path, *flags)) == 0
    exact = saldl_tf.restore(dots, tmp_path)
    assert export.main([str(tmp_path), "--int8", str(pictures), "--int8-steps", "20"]) == 0
    assert 0 < np.std(saldl_tf.restore(dots, tmp_path) - exact.astype(int)) < 2.5


def test_a_network_too_narrow_for_8_bits_is_refused(run, pictures, tmp_path, capsys):
    assert export.main([str(shutil.copytree(run, tmp_path / "run")), "--int8", str(pictures)]) != 0
    assert "16 filters or more" in capsys.readouterr().err


def test_tensorboard_gets_curves_and_pictures(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for stage in ("gcm", "irs", "sards"):
        tags = EventAccumulator(str(run / "logs" / stage)).Reload().Tags()
        expected = {
            "loss/total",
            "learning_rate",
            "throughput/patches_per_second",
            "validation/psnr",
            "validation/ssim",
        }
        assert expected <= set(tags["scalars"])
    assert {"halftone", "base", "laplacian", "structure_map", "detail", "output"} <= set(tags["images"])


def test_the_last_stage_leaves_the_base_alone(run, records):
    from pipelines.reader import Records
    from saldl_tf.models.saldl import SALDL
    from saldl_tf.training.engine import start_engine
    from saldl_tf.training.run import Run
    from saldl_tf.training.trainer import Trainer

    trainer = Trainer(SALDL, Run(run).recipe(), Records(records), Run(run), start_engine())
    learning = [
        {v.path.split("_")[0] for v in trainer.task(stage).model.trainable_variables}
        for stage in trainer.method.stages
    ]
    assert learning == [{"gcm"}, {"irs"}, {"irs", "ismp", "sards"}]


def test_a_killed_run_ends_with_the_same_weights(run, records, tmp_path):
    flags = ("--records", records, "--output", tmp_path, "--steps", 40, "--checkpoint-seconds", 0.001)
    process = start(*flags)
    wait_for_step(tmp_path, 1, 14, process)
    process.kill()
    process.communicate()
    assert "going on from stage 2" in finish(start(*flags[:-2]))
    assert np.array_equal(weights(tmp_path), weights(run))


def test_two_replicas_give_one_replicas_weights(own, tmp_path):
    finish(start(*own[0], "--output", tmp_path, "--replicas", 2))
    np.testing.assert_allclose(weights(tmp_path), own[1], atol=2e-5)


def test_shampoo_runs_on_two_replicas(run, records, tmp_path):
    finish(start("--records", records, "--output", tmp_path, "--steps", 40, "--replicas", 2))
    one, two = (load_model(folder).card.training["stages"][-1]["psnr"] for folder in (run, tmp_path))
    assert two == pytest.approx(one, abs=0.5)


@pytest.fixture
def loopback_only():
    """A command prefix for a network with nothing but loopback, as workers listen on every interface."""
    holder = subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "ip link set lo up && echo up && exec sleep 900"],
        stdout=subprocess.PIPE,
    )
    with holder:
        if not holder.stdout.readline():
            pytest.skip("needs the right to make a network namespace")
        yield ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        holder.kill()


@needs("unshare", "nsenter", "ip")
def test_two_workers_survive_a_kill_and_give_one_workers_weights(own, loopback_only, tmp_path):
    def workers(*flags):
        cluster = {"worker": ["127.0.0.1:23451", "127.0.0.1:23452"]}
        configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)]
        return [
            start(*own[0], "--output", tmp_path, *flags, prefix=loopback_only, TF_CONFIG=c) for c in configs
        ]

    chief, other = workers("--checkpoint-seconds", 0.001)
    try:
        wait_for_step(tmp_path, 0, 20, chief)
        other.kill()
        assert "lost a worker" in chief.communicate(timeout=120)[1].splitlines()[-1]
        assert chief.returncode == 1
    finally:
        for process in (chief, other):
            process.kill()
            process.communicate()
    said = [finish(process) for process in workers()]
    assert ["going on from" in text for text in said] == [True, True]
    assert ["exported" in text for text in said] == [True, False]
    np.testing.assert_allclose(weights(tmp_path), own[1], atol=2e-5)


def test_jax_trains_from_images_without_tensorflow(pictures, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('absent')")
    flags = ("--images", pictures, "--model", "fs-best", "--steps", 40)
    path = os.pathsep.join([str(tmp_path), str(ROOT)])
    finish(start(*flags, "--output", tmp_path / "jax", KERAS_BACKEND="jax", PYTHONPATH=path))
    assert export.main([str(tmp_path / "jax")]) == 0
    assert train.main(words(*flags, "--output", tmp_path / "tf")) == 0
    jax, tensorflow = (
        load_model(tmp_path / name).card.training["stages"][0]["psnr"] for name in ("jax", "tf")
    )
    assert jax == pytest.approx(tensorflow, abs=0.7)


def test_a_run_is_sized_by_time_and_starts_from_earlier_weights(run, records, tmp_path):
    flags = ("--minutes", 0.02, "--init", run, "--learning-rate", 1e-9)
    assert train.main(words("--records", records, "--output", tmp_path, *flags)) == 0
    assert sum(stage["seconds"] for stage in load_model(tmp_path).card.training["stages"]) >= 1.1
    np.testing.assert_allclose(weights(tmp_path), weights(run), atol=1e-4)


def test_a_run_keeps_its_size_when_the_preset_changes(run, records, tmp_path, monkeypatch):
    from saldl_tf.models.saldl import PRESETS

    wider = dataclasses.replace(PRESETS["smoke"].size, width=12)
    monkeypatch.setitem(PRESETS, "smoke", dataclasses.replace(PRESETS["smoke"], size=wider))
    old = shutil.copytree(run, tmp_path / "old")
    assert train.main(words("--records", records, "--output", old, "--steps", 40)) == 0
    assert train.main(words("--records", records, "--output", tmp_path / "new", "--init", old)) == 0
    assert weights(tmp_path / "new").shape == weights(run).shape


def test_data_workers_and_bfloat16_learn_as_plain_training_does(pictures, tmp_path):
    flags = ("--images", pictures, "--model", "dither", "--steps", 40, "--patch-size", 40)
    finish(start(*flags, "--output", tmp_path / "fast", "--drawers", 1, "--bfloat16", KERAS_BACKEND="jax"))
    assert train.main(words(*flags, "--output", tmp_path / "plain")) == 0
    fast, plain = (
        Card.load(tmp_path / n / "export").training["stages"][0]["psnr"] for n in ("fast", "plain")
    )
    assert fast == pytest.approx(plain, abs=0.7)


def test_records_spread_a_plane_that_is_the_same_everywhere(pictures, tmp_path, backend):
    from pipelines.reader import Records

    flags = ["--images", str(pictures), "--output", str(tmp_path), "--patches", "32", "--model", "dither"]
    assert make_tfrecords.main(flags) == 0
    kind = next(Records(tmp_path).batches(("kind",), 16, seed=0))["kind"]
    assert kind.shape == (16, 64, 64, 17)
    assert kind.any()
    assert (kind == kind[:, :1, :1]).all()


def test_nan_stops_the_run(own, tmp_path, capsys):
    assert train.main(words(*own[0], "--output", tmp_path, "--learning-rate", 1e9)) == 1
    assert "NaN" in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--steps", 41), "another recipe (preset.steps is 40 there and 41 here)"),
        (("--model", "nonesuch"), "unknown trainable model 'nonesuch'"),
        (("--model", "dither"), "needs the plane 'demodulated'"),
        (("--preset", "huge"), "unknown preset"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(flags, said, run, records, capsys):
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert train.main(words("--records", records, "--output", run, *flags)) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert said in line
    assert before == {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
