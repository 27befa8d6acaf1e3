"""Keeping a worker process running for as long as `serve` or `worker` does."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from bookwheel import events
from bookwheel.library import Library

_LONGEST_PAUSE = 30.0  # seconds between the starts of a worker that keeps failing
_SECONDS_TO_STOP = 10


def supervise() -> None:
    """A worker for BOOKWHEEL_HOME's library, until SIGINT or SIGTERM."""
    Library().close()  # so that a wrong setting is told at once
    events.log_as_json()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Supervisor("", []):
        while True:
            time.sleep(3600)
    events.note("stopped")


class Supervisor:
    def __init__(self, store: str, paths: Sequence[str]) -> None:
        self._command = [sys.executable, "-P", "-m", "bookwheel.api.worker", store, *paths]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, daemon=True)
        self.is_running = False

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()

    def _keep_running(self) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            started = time.monotonic()
            try:
                self._run_once()
            except OSError as error:
                events.note("worker could not start", logging.ERROR, **events.fault(error))
            is_failing = time.monotonic() - started < _LONGEST_PAUSE
            pause = min(2 * pause + 0.25, _LONGEST_PAUSE) if is_failing else 0.0

    def _run_once(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        # In a group of its own, because Ctrl-C is for the server to handle.
        with subprocess.Popen(
            self._command, stdin=subprocess.PIPE, env=environment, process_group=0
        ) as worker:
            self.is_running = True
            events.note("worker started", pid=worker.pid)
            while worker.poll() is None and not self._stop.wait(0.2):
                pass
            self.is_running = False
            if not self._stop.is_set():
                events.note("worker ended", logging.WARNING, status=worker.returncode)
            try:
                worker.communicate(timeout=_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                worker.kill()
