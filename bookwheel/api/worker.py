"""The process behind `serve` and `worker` that runs the jobs, follows folders and enforces expiry.

In the server's own process, this work would hold the interpreter's lock while searches wait for it.
It ends when its stdin does, or at an error that it can neither blame on one job nor wait out.
Its supervisor then starts another.
"""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from bookwheel import events
from bookwheel.errors import StorageError
from bookwheel.library import Library
from bookwheel.records import Report
from bookwheel.storage.catalogue.jobs import LEASE_SECONDS

_NICENESS = 10  # searches get nine tenths of a core that both want
_JOBS_AT_ONCE = 2  # one is read while the other is embedded, and a long one does not block the queue
_POLL_SECONDS = 0.1
_EXPIRY_SECONDS = 5


class Worker:
    def __init__(self, library: Library) -> None:
        self._library, self._password = library, os.environ.get("BOOKWHEEL_PASSWORD")
        library.leave_jobs_to_workers()
        self._indexer = library.indexer(self._password)
        self._stop = threading.Event()

    def run(self, store: str, paths: list[str]) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stop.set())
        self._start(self._wait_for_server, _taken_stdin())
        self._start(self._index)
        for path in paths:
            self._start(self._follow, store, path)
        self._stop.wait()
        self._indexer.give_back()

    def _start(self, task: Callable[..., object], *arguments: object) -> None:
        def guarded() -> None:
            try:
                task(*arguments)
            except BaseException as error:
                events.note("worker failed", logging.ERROR, **events.fault(error))
                self._stop.set()

        threading.Thread(target=guarded, daemon=True).start()

    def _wait_for_server(self, pipe: int) -> None:
        os.read(pipe, 1)
        self._stop.set()

    def _index(self) -> None:
        with self._indexer.turn():
            for _ in range(_JOBS_AT_ONCE):
                self._start(self._repeat, self._indexer.run_next, _POLL_SECONDS)
            self._start(self._repeat, self._indexer.publish, _POLL_SECONDS)
            self._start(self._repeat, self._indexer.renew_leases, LEASE_SECONDS / 5)
            self._start(self._repeat, self._indexer.stop_cancelled_readers, 1)
            self._start(self._repeat, self._library.expire, _EXPIRY_SECONDS)
            self._start(self._indexer.sweep)
            threading.Event().wait()  # the turn ends with the process, when no thread can write any more

    def _repeat(self, step: Callable[[], bool | None], pause: float) -> None:
        """At once, if the step says that it found work. A database that is away is waited for."""
        wait, is_failing = 0.0, False
        while not self._stop.wait(wait):
            try:
                wait, is_failing = 0 if step() else pause, False
            except StorageError as error:
                if not is_failing:
                    events.note("library not usable", logging.ERROR, **events.fault(error))
                wait, is_failing = max(pause, 1), True

    def _follow(self, store: str, path: str) -> None:
        """A path's trouble must not stop uploads, so it is waited out."""
        told = None
        while True:
            try:
                if store not in (each.id for each in self._library.stores()):
                    break
                for report in self._library.store(store).watch(path, password=self._password, wait=False):
                    _log_sync(store, path, report)
            except Exception as error:
                if told != (told := events.fault(error)):
                    events.note("sync failed", logging.ERROR, path=path, **told)
            self._stop.wait(_EXPIRY_SECONDS)
        events.note("sync ended, because its store was deleted", logging.WARNING, path=path)


def _taken_stdin() -> int:
    """On Windows, importing NumPy or SciPy hangs while a thread reads stdin, so it reads a duplicate."""
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    return pipe


def _log_sync(store: str, path: str, report: Report) -> None:
    for name, reason in report.failed:
        events.note("not read", logging.WARNING, store=store, name=name, reason=events.own_words(reason))
    counts = {count: getattr(report, count) for count in ("added", "updated", "unchanged", "removed")}
    events.note("synced", store=store, path=path, failed=len(report.failed), **counts)


def main(store: str, paths: list[str]) -> None:
    events.log_as_json()
    with suppress(AttributeError, OSError):  # Windows has no such call
        os.nice(_NICENESS)
    try:
        Worker(Library()).run(store, paths)
    except Exception as error:
        events.note("worker failed", logging.ERROR, **events.fault(error))
    os._exit(0)  # without waiting for a model or a reader: each write is whole or absent


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
