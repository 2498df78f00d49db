"""A runnable model, whatever is behind it, and the ONNX Runtime behind most."""

import contextlib
import dataclasses
import functools
import logging
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from saldl_tf.errors import InputError
from saldl_tf.runtime.card import INT8, ONNX, Card

Planes = Mapping[str, np.ndarray]
"""`[H, W, C]` float32 arrays by name, with black at 0 and white at 1."""

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "MIGraphXExecutionProvider")
_FLOAT_TILE, _INT8_TILE, _GPU_TILE = 512, 768, 1024
# Each tile has its own features in the GPU's memory. Two keep it busy while one is copied.
_on_gpu = threading.Semaphore(2)


@dataclasses.dataclass(frozen=True)
class Model:
    """A way from dots to tones.

    Attributes:
        run: gives the named outputs for one tile. It uses one core, and is safe to call from threads.
        outputs: the names that `run` can give; `output` is the picture.
        tile: the side of the tiles that it runs best on.
        in_floats: if it computes in 8-bit integers, gives the same model in floats.
    """

    card: Card
    run: Callable[[Planes, tuple[str, ...]], list[np.ndarray]]
    outputs: tuple[str, ...] = ("output",)
    tile: int = 512
    in_floats: Callable[[], Model] | None = None


def function_model(
    name: str, restore: Callable[[np.ndarray], np.ndarray], halo: int, parameters: int = 0, tile: int = 512
) -> Model:
    """Wraps a function from `[H, W]` dots to a picture, which looks no further than `halo` pixels."""
    card = Card(name, {"halftone": 1}, 1, halo, parameters, multiply_adds=0, training={})
    return Model(card, lambda planes, _: [restore(planes["halftone"][..., 0])[..., None]], tile=tile)


def onnx_model(folder: Path) -> Model:
    """Opens an exported model, on a GPU if one starts. A CPU takes any 8-bit graph."""
    card = Card.load(folder)
    if not (folder / ONNX).is_file():
        raise InputError(
            f"{folder}: has no {ONNX}; run python -m saldl_tf.export where TensorFlow is installed"
        )
    _start_runtime()
    if session := _gpu_session(folder / ONNX, card):
        return _model(card, session, _GPU_TILE, _on_gpu)

    @functools.cache
    def in_floats() -> Model:
        return _model(card, _session(folder / ONNX), _FLOAT_TILE)

    if not (folder / INT8).is_file():
        return in_floats()
    return dataclasses.replace(_model(card, _session(folder / INT8), _INT8_TILE), in_floats=in_floats)


def _model(card: Card, session: Any, tile: int, turn: AbstractContextManager[Any] | None = None) -> Model:
    def run(planes: Planes, outputs: tuple[str, ...]) -> list[np.ndarray]:
        feeds = {name: np.ascontiguousarray(planes[name])[None] for name in card.inputs}
        with turn or contextlib.nullcontext():
            return [output[0] for output in session.run(outputs, feeds)]

    return Model(card, run, tuple(output.name for output in session.get_outputs()), max(tile, 8 * card.halo))


def _session(graph: Path, gpus: Sequence[str] = ()) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Tiles run side by side, which keeps each in one core's cache.
    options.enable_mem_pattern = False  # It would keep a buffer for every size of tile.
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.log_severity_level = 3
    try:
        session = onnxruntime.InferenceSession(graph, options, [*gpus, "CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{graph}: cannot be loaded ({error})") from error
    session.disable_fallback()  # It would print to standard output, which may be carrying a picture.
    return session


def _gpu_session(graph: Path, card: Card) -> Any:
    """A session that has run on a GPU, or None."""
    import onnxruntime

    gpus = tuple(name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers())
    if not gpus:
        return None
    # ONNX Runtime prints its failures to standard output. Some show only in the first run.
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(Exception):
        onnxruntime.preload_dlls()  # Finds CUDA and cuDNN where pip puts them.
        session = _session(graph, gpus)
        if session.get_providers()[0] in gpus:
            session.run(None, {name: np.zeros((1, 64, 64, c), np.float32) for name, c in card.inputs.items()})
            return session
    _warn_once(f"warning: {', '.join(gpus)} did not start, so the CPU is used")
    return None


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


@functools.cache
def _start_runtime() -> None:
    import onnxruntime as ort

    # ORT_DISABLE_TELEMETRY does not reach Windows, nor a runtime that was imported before this package.
    ort.disable_telemetry_events()
    # One pool of working memory for all models. Each would otherwise keep its own for good.
    where = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    with contextlib.suppress(RuntimeError):  # The program around us has made one already.
        ort.create_and_register_allocator(where, ort.OrtArenaCfg({}))
