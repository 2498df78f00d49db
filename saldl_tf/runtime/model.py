"""A runnable model, whatever is behind it, and the ONNX Runtime behind most."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from saldl_tf.errors import InputError
from saldl_tf.runtime.card import INT8, ONNX, Card

Planes = Mapping[str, np.ndarray]
"""`[H, W, C]` float32 arrays by name, with black at 0 and white at 1."""

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "MIGraphXExecutionProvider")


@dataclasses.dataclass(frozen=True)
class Model:
    """A way from dots to tones.

    Attributes:
        run: gives the named outputs for one tile. It uses one core, and is safe to call from threads.
        outputs: the names that `run` can give; `output` is the picture.
        tile: the side of the tiles that it runs best on.
        pure_reach: if set, a pixel with no dot this near is pure black or white, whatever `run` says.
    """

    card: Card
    run: Callable[[Planes, tuple[str, ...]], list[np.ndarray]]
    outputs: tuple[str, ...] = ("output",)
    tile: int = 512
    pure_reach: int = 0


def function_model(
    name: str, restore: Callable[[np.ndarray], np.ndarray], halo: int, parameters: int = 0
) -> Model:
    """Wraps a function from `[H, W]` dots to a picture, which looks no further than `halo` pixels."""
    card = Card(name, {"halftone": 1}, 1, halo, parameters, multiply_adds=0, training={})
    return Model(card, lambda planes, _: [restore(planes["halftone"][..., 0])[..., None]])


def onnx_model(folder: Path) -> Model:
    """Opens an exported model, on a GPU if this ONNX Runtime has one. A CPU takes any 8-bit graph."""
    import onnxruntime

    card = Card.load(folder)
    if not (folder / ONNX).is_file():
        raise InputError(
            f"{folder}: has no {ONNX}; run python -m saldl_tf.export where TensorFlow is installed"
        )
    _share_memory()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Tiles run side by side, which keeps each in one core's cache.
    options.enable_mem_pattern = False  # It would keep a buffer for every size of tile.
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.log_severity_level = 3
    gpus = [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
    graph = folder / (INT8 if (folder / INT8).is_file() and not gpus else ONNX)
    try:
        session = onnxruntime.InferenceSession(graph, options, [*gpus, "CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{graph}: cannot be loaded ({error})") from error

    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        return [
            output[0]
            for output in session.run(
                outputs, {name: np.ascontiguousarray(planes[name])[None] for name in card.inputs}
            )
        ]

    tile = 1024 if session.get_providers()[0] in gpus else 768 if graph.name == INT8 else 512
    return Model(card, run, tuple(output.name for output in session.get_outputs()), max(tile, 8 * card.halo))


@functools.cache
def _share_memory() -> None:
    """One pool of working memory for all models. Each would otherwise keep its own for good."""
    import onnxruntime as ort

    where = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    with contextlib.suppress(RuntimeError):  # The program around us has made one already.
        ort.create_and_register_allocator(where, ort.OrtArenaCfg({}))
