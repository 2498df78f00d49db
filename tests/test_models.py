import numpy as np
import onnxruntime
import pytest
from scipy.ndimage import gaussian_filter

from saldl_tf.detection.kinds import KINDS
from saldl_tf.detection.looks import LOOKS
from saldl_tf.runtime.catalogue import WEIGHTS, load_model
from saldl_tf.training.environment import load_backend

load_backend()

import keras  # noqa: E402

from saldl_tf.models.detail_net import KIND_COUNT  # noqa: E402
from saldl_tf.models.detector import LOOK_COUNT  # noqa: E402
from saldl_tf.models.geometry import measure  # noqa: E402
from saldl_tf.models.layers import GaussianBlur  # noqa: E402
from saldl_tf.models.methods import METHODS  # noqa: E402
from saldl_tf.synthesis.examples import EXAMPLES  # noqa: E402
from saldl_tf.training.objective import learning_rate, stage_losses, unit_scale  # noqa: E402
from saldl_tf.training.sampling import Sampler  # noqa: E402
from saldl_tf.training.shampoo import Shampoo  # noqa: E402


def kernels(model, subnetwork):
    return [tuple(layer.kernel.shape) for layer in model.layers if layer.name.startswith(subnetwork + "_")]


def test_paper_preset_is_table_one():
    model = METHODS["saldl"].build(METHODS["saldl"].presets["paper"].size)
    for name, inputs, depth in (("gcm", 1, 16), ("irs", 1, 16), ("ismp", 1, 6), ("sards", 3, 16)):
        assert kernels(model, name) == [(5, 5, inputs, 64), *[(5, 5, 64, 64)] * (depth - 2), (5, 5, 64, 1)]
        assert model.get_layer(f"{name}_last").activation is keras.activations.linear
    assert measure(model).multiply_adds == 25 * (46 * 64 * 64 + 10 * 64)


def test_paper_schedule_falls_every_fifty_epochs():
    preset = METHODS["saldl"].presets["paper"]
    rates = [learning_rate(preset, 0, epoch / 200) / 1024 for epoch in (0, 49, 50, 100, 199)]
    assert rates == pytest.approx([1e-5, 1e-5, 7e-6, 4e-6, 1e-6])


def test_the_papers_rate_does_not_diverge_at_the_papers_size(grey):
    import tensorflow as tf

    method, preset = METHODS["dcnn"], METHODS["dcnn"].presets["paper"]
    keras.utils.set_random_seed(0)
    model, losses = method.build(preset.size), []
    planes = unit_scale(next(Sampler([grey], EXAMPLES["papers"], 16).draw(2, seed=0)))
    for _ in range(6):
        with tf.GradientTape() as tape:
            outputs = model({"halftone": planes["halftone"]})
            losses.append(stage_losses(outputs, planes, method.stages[0], preset)["output"])
        for weight, gradient in zip(model.weights, tape.gradient(losses[-1], model.weights), strict=True):
            weight.assign_sub(preset.learning_rate * gradient)
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (12, 9)])
def test_the_fixed_layer_is_a_gaussian(shape):
    image = np.random.default_rng(0).random((2, *shape, 3), np.float32)
    expected = gaussian_filter(image, (0, 1, 1, 0), mode="nearest", truncate=2)
    np.testing.assert_allclose(GaussianBlur()(image), expected, atol=1e-6)


def test_output_is_base_plus_detail(dots):
    planes = {"halftone": dots[:40, :40, None] / np.float32(255)}
    output, base, detail = load_model("saldl").run(planes, ("output", "base", "detail"))
    np.testing.assert_allclose(output, base + detail, atol=1e-6)


def test_models_and_detection_agree_on_the_classes():
    assert (len(KINDS), len(LOOKS)) == (KIND_COUNT, LOOK_COUNT)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_saves_and_reloads(name, colour, grey, tmp_path):
    import tensorflow as tf

    method = METHODS[name]
    preset, examples = method.presets["smoke"], EXAMPLES[method.examples]
    keras.utils.set_random_seed(0)
    model = method.build(preset.size)
    planes = unit_scale(next(Sampler([colour if examples.colour else grey], examples, 32).draw(8, seed=0)))
    inputs = {key: planes[key] for key in model.input}
    trained = {part for stage in method.stages for part in stage.trains}
    assert {layer.name.split("_")[0] for layer in model.layers if layer.weights} == trained

    def loss():
        return sum(stage_losses(model(inputs), planes, method.stages[-1], preset).values())

    with tf.GradientTape() as tape:
        before = loss()
    for weight, gradient in zip(model.weights, tape.gradient(before, model.weights), strict=True):
        weight.assign_sub(1e-4 * tf.sign(gradient))
    assert loss() < before

    model.save(tmp_path / "model.keras")
    odd = {key: plane[:2, :13, :21] for key, plane in inputs.items()}
    reloaded = keras.saving.load_model(tmp_path / "model.keras")(odd)["output"]
    np.testing.assert_array_equal(reloaded, model(odd)["output"])
    assert not examples.restores or reloaded.shape == odd["halftone"].shape


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in WEIGHTS.glob("*/model.keras")), ids=lambda p: p.name
)
def test_shipped_weights_fit_todays_network_and_their_onnx(folder):
    method, shipped = METHODS[folder.name], load_model(folder)
    model = method.build(method.presets[shipped.card.training["preset_name"]].size)
    model.load_weights(folder / "model.keras")
    rng = np.random.default_rng(0)
    planes = {
        key: rng.integers(2, size=(17, 22, c)).astype("float32") for key, c in shipped.card.inputs.items()
    }
    ours = model({key: np.stack([plane, plane]) for key, plane in planes.items()})["output"][0]
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    [theirs] = session.run(["output"], {key: plane[None] for key, plane in planes.items()})
    np.testing.assert_allclose(theirs[0], ours, atol=1e-3)
    assert measure(model).halo == shipped.card.halo
    assert all(file.stat().st_size < 8e6 for file in folder.iterdir())


def test_shampoo_follows_its_equations_written_without_the_change_of_basis():
    rng = np.random.default_rng(0)
    optimizer, weight = Shampoo(0.01), keras.Variable(np.zeros((2, 2, 1, 3), "float32"))
    expected, momentum = np.zeros((2, 4, 3))
    left, right, u, v = 1e-3 * np.eye(4), 1e-3 * np.eye(3), np.eye(4), np.eye(3)
    for step in range(1, 40):
        g = rng.normal(size=(4, 3)).cumsum(0)
        optimizer.apply([g.reshape(2, 2, 1, 3).astype("float32")], [weight])
        left_inverse, right_inverse = (q / np.diag(q.T @ m @ q) @ q.T for q, m in ((u, left), (v, right)))
        left = 0.97 * left + 0.03 * g @ right_inverse @ g.T / 3
        right = 0.97 * right + 0.03 * g.T @ left_inverse @ g / 4
        momentum = 0.9 * momentum + 0.1 * g
        left_root, right_root = (q / np.diag(q.T @ m @ q) ** 0.5 @ q.T for q, m in ((u, left), (v, right)))
        expected -= 0.01 * left_root @ momentum @ right_root
        if optimizer.turn_is_due(step):
            optimizer.turn()
            u, v = np.linalg.eigh(left)[1], np.linalg.eigh(right)[1]
    np.testing.assert_allclose(weight.numpy().reshape(4, 3), expected, atol=1e-4)
    assert np.abs(expected).max() > 0.01
