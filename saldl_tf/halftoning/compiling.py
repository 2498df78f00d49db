"""Compiles the loops that NumPy cannot express."""

import contextlib
from collections.abc import Callable

import numba


def compiled[Function: Callable[..., object]](*, fastmath: bool = False) -> Callable[[Function], Function]:
    """Numba's `njit`, free of the GIL, and cached on disk where there is a folder to write to."""

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, fastmath=fastmath)(function)
        with contextlib.suppress(RuntimeError):  # Neither the package's folder nor the home is writable.
            dispatcher.enable_caching()
        return dispatcher

    return decorate
