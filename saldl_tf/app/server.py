"""Runs the app until it is interrupted."""

import asyncio
import os
import socket
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from saldl_tf.app.guards import HOST, Guard
from saldl_tf.app.routes import Routes, explain_errors
from saldl_tf.app.workspace import Workspace
from saldl_tf.errors import InputError

_WAITING_THREADS = 32  # They mostly wait for the pools that compute.


def serve(inputs: Sequence[Path], port: int, ready: Callable[[str], None]) -> None:
    """Tells `ready` the address, with its token. Port 0 takes any that is free."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"port {port} cannot be used: {os.strerror(error.errno or 0)}") from error
    with listener, tempfile.TemporaryDirectory(prefix="saldl-app-") as scratch:
        guard, workspace = Guard(listener.getsockname()[1]), Workspace(Path(scratch))
        routes = Routes(workspace)
        app = web.Application(middlewares=[guard.admit, explain_errors])
        app.add_routes(routes.table())
        app.on_response_prepare.append(guard.add_headers)
        app.on_shutdown.append(routes.stop)
        # Whatever still writes to the scratch folder ends before that is removed.
        with ThreadPoolExecutor(_WAITING_THREADS) as threads:
            (loop := asyncio.new_event_loop()).set_default_executor(threads)
            workspace.begin(inputs, threads)
            web.run_app(
                app,
                sock=listener,
                loop=loop,
                print=lambda _: ready(guard.address),
                access_log=None,
                handler_cancellation=True,
                shutdown_timeout=0.2,
            )
        workspace.close()
