"""Settings that TensorFlow reads as it loads, so that they come before any import of it."""

import contextlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator

from saldl_tf.errors import InputError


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
    with _holding_stderr():
        import keras

        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.config.list_physical_devices()


@contextlib.contextmanager
def _holding_stderr() -> Iterator[None]:
    """TensorFlow's first lines ignore its log level. They are shown only if loading fails."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
            held.truncate(0)
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)
            held.seek(0)
            sys.stderr.write(held.read().decode(errors="replace"))
