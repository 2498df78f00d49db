"""Turns a run's checkpoint into `.keras`, a SavedModel and ONNX, and checks that they agree."""

import contextlib
import dataclasses
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from saldl_tf.errors import InputError, look_up
from saldl_tf.models.geometry import measure
from saldl_tf.models.recipe import Method
from saldl_tf.runtime.card import KERAS, ONNX, Card
from saldl_tf.synthesis.examples import EXAMPLES
from saldl_tf.training.run import Run

SAVED_MODEL = "saved_model"


def export_run(run: Run, method: Method) -> Path:
    """Exports the latest checkpoint to `run.export`, replacing what is there. Under JAX, only `.keras`."""
    recipe, checkpoint = run.recipe(), run.checkpoint()
    if not checkpoint:
        raise InputError(f"{run.folder}: has no checkpoint to export yet")
    model = method.build(recipe.preset.size)
    stored = {name: array.shape for name, array in checkpoint.arrays.items() if name.startswith("model/")}
    if stored != {f"model/{index}": tuple(weight.shape) for index, weight in enumerate(model.weights)}:
        raise InputError(f"{run.folder}: its checkpoint does not hold the weights of {method.name}")
    checkpoint.restore("model", model.weights)
    with tempfile.TemporaryDirectory(dir=run.folder, prefix=".export-") as scratch:
        draft = Path(scratch, "new")
        training = recipe.fields() | {"source": recipe.source, "stages": checkpoint.position.finished}
        restores = look_up(EXAMPLES, method.examples, "kind of examples").restores
        export_model(
            model, draft, method.name, training=training, restores=restores, pure_reach=method.pure_reach
        )
        if run.export.exists():
            run.export.rename(Path(scratch, "old"))
        draft.rename(run.export)
    return run.export


def export_model(model: keras.Model, folder: Path, name: str, **described: Any) -> None:
    """Writes a model and its card into a new folder. `described` are the card's other fields."""
    folder.mkdir()
    inputs = {name: tensor.shape[-1] for name, tensor in model.input.items()}
    Card(name, inputs, **dataclasses.asdict(measure(model)), **described).save(folder)
    model.save(folder / KERAS)
    if keras.backend.backend() == "tensorflow":
        _write_saved_model(model, inputs, folder / SAVED_MODEL)
        _write_onnx(model, inputs, folder / ONNX)
        with _full_precision():
            _check_agreement(folder, inputs)


def _signature(inputs: dict[str, int], dtype: str) -> list[Any]:
    import tensorflow as tf

    return [tf.TensorSpec((None, None, None, channels), dtype, name) for name, channels in inputs.items()]


def _write_saved_model(model: keras.Model, inputs: dict[str, int], folder: Path) -> None:
    import tensorflow as tf

    def serve(*planes: tf.Tensor) -> tf.Tensor:
        output = model({name: tf.cast(p, "float32") / 255 for name, p in zip(inputs, planes, strict=True)})
        return tf.cast(tf.round(255 * tf.clip_by_value(output["output"], 0, 1)), "uint8")

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, _signature(inputs, "uint8"))
    archive.write_out(str(folder), verbose=False)


def _write_onnx(model: keras.Model, inputs: dict[str, int], path: Path) -> None:
    import onnx
    import tensorflow as tf
    import tf2onnx

    def run(*planes: tf.Tensor) -> dict[str, tf.Tensor]:
        # When tf2onnx simplifies a reshape that ends the graph, it sometimes leaves an extra axis on the
        # output. This reshape, which changes nothing, keeps any other from being the last.
        outputs = model(dict(zip(inputs, planes, strict=True)))
        return {
            name: tf.reshape(y, [*tf.unstack(tf.shape(y))[:-1], y.shape[-1]]) for name, y in outputs.items()
        }

    graph = tf.function(run, autograph=False)
    with contextlib.redirect_stdout(io.StringIO()):
        proto, _ = tf2onnx.convert.from_function(graph, _signature(inputs, "float32"), opset=17)
    onnx.save(proto, path)


@contextlib.contextmanager
def _full_precision() -> Iterator[None]:
    """A recent GPU convolves float32 as TF32, whose 10 bits can move a result by more than a grey level."""
    import tensorflow as tf

    allowed = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(allowed)


def _check_agreement(folder: Path, inputs: dict[str, int]) -> None:
    import onnxruntime
    import tensorflow as tf

    rng = np.random.default_rng(0)
    dots = {name: 255 * rng.integers(2, size=(2, 19, 26, c), dtype=np.uint8) for name, c in inputs.items()}
    floats = {name: plane / np.float32(255) for name, plane in dots.items()}
    saved_model = tf.saved_model.load(str(folder / SAVED_MODEL))
    served = saved_model.serve(*dots.values()).numpy()
    others = {
        KERAS: keras.saving.load_model(folder / KERAS)(floats)["output"].numpy(),
        ONNX: onnxruntime.InferenceSession(folder / ONNX, providers=["CPUExecutionProvider"]).run(
            ["output"], floats
        )[0],
    }
    for name, output in others.items():
        if output.shape != served.shape:
            raise InputError(f"export failed: {name} gives the shape {output.shape}; expected {served.shape}")
        if not (gap := np.abs((255 * output.clip(0, 1)).round() - served).max()) <= 1:
            raise InputError(f"export failed: {name} differs from the SavedModel by {gap} grey levels")
