"""The shipped models, and how a name, a run or a file becomes a `Model`."""

import functools
import os
import runpy
import threading
from pathlib import Path

from saldl_tf.errors import InputError
from saldl_tf.runtime.card import CARD, INT8, KERAS, ONNX
from saldl_tf.runtime.model import Model, function_model, onnx_model

WEIGHTS = Path(__file__).parents[1] / "weights"
AUTO = "auto"
_DICTIONARIES = "dictionaries.npz"

SHIPPED = {
    AUTO: "recognises the halftone, and chooses among our own models",
    "fs-best": "Floyd-Steinberg, the best picture",
    "fs-fast": "Floyd-Steinberg, for batches and large pages",
    "dither": "any dither; it hands palette images to palette",
    "palette": "images dithered to a palette or to several greys",
    "palette-resized": "palette images that were then resized or compressed",
    "print": "scans of printed pages: grey, colour or 1-bit; it hands fine screens to print-fine",
    "print-fine": "scans with under 2.4 pixels from dot to dot",
    "general": "any halftone, told nothing: resized dithers, stochastic screens, text on tints",
    "saldl": "structure-aware layer decomposition learning",
    "sa-dcnn": "the structure-aware DCNN",
    "dcnn": "a plain stack of convolutions",
    "unet": "U-Net",
    "ddn": "direct deblurring of SALDL's base layer",
    "prl": "progressively residual learning on SALDL's base layer",
    "lpa-ici": "adaptive deconvolution",
    "lld": "local learned dictionaries",
    "gaussian": "a blur of sigma 1.1",
}

LABELLERS = ("detector", "recogniser")
"""Shipped models that restore nothing: one finds halftones, and one tells dithers apart."""

_loading = threading.Lock()


def load_model(name: str | os.PathLike[str]) -> Model:
    """A shipped model, a run or its export, LLD dictionaries, or a `.py` file that defines `restore`."""
    path = _locate(name)
    with _loading:
        return _load(path, tuple((file, file.stat().st_mtime_ns) for file in model_files(name)))


def model_files(name: str | os.PathLike[str]) -> list[Path]:
    """The files that decide a model's results."""
    path = _locate(name)
    return [file for file in (path, path / ONNX, path / INT8, path / _DICTIONARIES) if file.is_file()]


def keras_weights(name: str) -> Path:
    """The `.keras` file of a shipped model or a run, or such a file itself."""
    path = Path(name) if name.endswith(".keras") else _locate(name) / KERAS
    if not path.is_file():
        raise InputError(f"{name}: has no Keras weights to start from")
    return path


def _locate(name: str | os.PathLike[str]) -> Path:
    if isinstance(name, str) and (name in SHIPPED or name in LABELLERS):
        return WEIGHTS / name
    path = Path(name).absolute()
    for folder in (path / "export", path):
        if (folder / CARD).is_file() or (folder / _DICTIONARIES).is_file():
            return folder
    if path.suffix == ".py" and path.is_file():
        return path
    if (path / "recipe.json").is_file():
        raise InputError(f"{name}: this run has no export yet; run python -m saldl_tf.export on it")
    raise InputError(f"unknown model '{name}'; expected a run's folder or one of {', '.join(SHIPPED)}")


@functools.lru_cache(32)
def _load(path: Path, version: object) -> Model:
    if (path / CARD).is_file():
        return onnx_model(path)
    if path.suffix == ".py" and path.is_file():
        names = runpy.run_path(str(path))
        if not callable(names.get("restore")):
            raise InputError(f"{path}: expected it to define restore(dots)")
        return function_model(path.stem, names["restore"], names.get("HALO", 32))

    from saldl_tf.classical import gaussian, lld, lpa_ici

    if path == WEIGHTS / "gaussian":
        return function_model("gaussian", gaussian.gaussian, gaussian.HALO)
    if path == WEIGHTS / "lpa-ici":
        return function_model("lpa-ici", lpa_ici.lpa_ici, lpa_ici.HALO, tile=lpa_ici.TILE)
    pair = lld.Dictionaries.load(path)
    return function_model("lld", pair.restore, lld.HALO, pair.halftone.size + pair.tone.size)
