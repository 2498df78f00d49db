"""Settings that TensorFlow reads as it loads, so that they come before any import of it."""

import contextlib
import importlib.util
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from saldl_tf.errors import InputError

log = logging.getLogger(__name__)

_DEVICE_FILES = Path("/dev")
_start_up: list[str] = []  # What the backend said as it loaded.


def check_installed() -> None:
    """Training under JAX does without TensorFlow."""
    for name in (
        "keras",
        "jax" if os.environ.get("KERAS_BACKEND") == "jax" else "tensorflow",
        "tensorboardX",
    ):
        if not importlib.util.find_spec(name):
            raise InputError(f'{name} is missing; install the train extra: pip install ".[train]"')


def load_backend() -> None:
    """Imports Keras with oneDNN on, which doubles training on a CPU, and without the start-up chatter."""
    check_installed()
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Or a run takes all of each GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with _holding_stderr():
        import keras

        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.config.list_physical_devices()


def has_gpu() -> bool:
    """Whether the machine has an NVIDIA GPU that the user did not hide. A backend may yet fail to use it."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and any(
        _DEVICE_FILES.glob("nvidia[0-9]*")
    )


def warn_of_idle_gpu(backend: str, package: str) -> None:
    """For a run on the CPU. It passes on what the backend said of CUDA as it loaded."""
    if not has_gpu():
        return
    log.warning(
        f"warning: this machine has a GPU that {backend} cannot use, so the CPU trains. "
        f'Try pip install "{package}"; TF_CPP_MIN_LOG_LEVEL=0 shows the errors of CUDA'
    )
    for line in _start_up:
        if re.search("cuda|cudnn|cuinit|gpu", line, re.IGNORECASE):
            log.warning("  %s", line)


@contextlib.contextmanager
def _holding_stderr() -> Iterator[None]:
    """TensorFlow's first lines ignore its log level. They are shown if loading fails, or at level 0."""
    stderr, shown = os.dup(2), True
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
            shown = os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0"
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)
            held.seek(0)
            said = held.read().decode(errors="replace")
            if shown:
                sys.stderr.write(said)
            else:
                _start_up.extend(said.splitlines())
