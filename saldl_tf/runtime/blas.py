"""Keeps NumPy's matrix products on one thread while we work.

On more, their sums come in another order, and an 8-bit network makes a few levels of the last bit.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

import threadpoolctl

_lock, _limits = threading.Lock(), contextlib.ExitStack()
_callers = 0


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last caller to leave lifts it."""
    global _callers
    with _lock:
        if not _callers:
            _limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limits.close()


_libraries = functools.cache(threadpoolctl.ThreadpoolController)
