"""Starting and stopping a server."""

import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import uvicorn

from bookwheel import events
from bookwheel.api.app import create_app
from bookwheel.api.gate import host_name, is_loopback
from bookwheel.api.protocol import BoundedProtocol, KeylessProtocol
from bookwheel.api.state import State
from bookwheel.api.supervisor import Supervisor
from bookwheel.errors import BookwheelError, InputError
from bookwheel.ingest.folders import locate, require_source
from bookwheel.library import Library

_SECONDS_TO_FINISH = 20  # for the requests in hand when it is told to stop


def serve(
    paths: Sequence[Path],
    store: str,
    preset: str | None,
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    *,
    with_worker: bool,
    log_days: int | None,
) -> None:
    """BOOKWHEEL_HOME's library, until SIGINT or SIGTERM."""
    with Library() as library:
        target, folder = library.store(store, preset), library.folder
        library.preset = preset or library.preset
        if log_days is not None:
            library.log_queries(log_days)
        if not is_loopback(host) and not library.keys().has_working_key():
            raise InputError(
                f"Anyone who can reach {host or 'this machine'} could read the library. "
                "Set BOOKWHEEL_API_KEY, or run `bookwheel keys create NAME --admin`."
            )
        for path in paths:
            require_source(locate(path), folder)
        # Links are not resolved, so that one that is watched can be pointed elsewhere.
        roots = [os.path.abspath(path.expanduser()) for path in paths]  # noqa: PTH100
        with _listen(host, port) as listener:
            events.log_as_json()
            worker = Supervisor(target.ensure().id if roots else "", roots)
            state = State(library, worker if with_worker else None)
            hosts = {host_name(name) for name in allowed_hosts} - {""}
            app = create_app(state, hosts, any_host=not is_loopback(host) and not hosts)
            _load_models(library)
            if folder:  # uploads are spooled there, because the system's own may be in memory
                tempfile.tempdir = str(folder)
            needs_key = state.keys.is_locked()
            config = uvicorn.Config(
                app,
                http=BoundedProtocol if needs_key else KeylessProtocol,
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,  # longer than clients keep a connection, or a request may meet its end
                timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            )
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            events.note("listening", url=f"{url}/v1", console=f"{url}/", needs_key=needs_key)
            _run(uvicorn.Server(config), listener)
    events.note("stopped")
    last_resort = threading.Timer(5, os._exit, [0])  # Python would wait for a search that a model holds up
    last_resort.daemon = True
    last_resort.start()


def _listen(host: str, port: int) -> socket.socket:
    """Before the models load, so that a port in use is reported at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Could not listen on {host}:{port} ({error}). Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _load_models(library: Library) -> None:
    """So that the first search is as fast as the rest. If one is down, keyword search still works."""
    try:
        library.models.warm_up(library.preset)
    except BookwheelError as error:
        events.note("model not loaded", logging.WARNING, **events.fault(error))
    import faiss  # noqa: F401


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    """uvicorn raises the signal again once it has shut down, which would skip closing the library."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.run([listener])
