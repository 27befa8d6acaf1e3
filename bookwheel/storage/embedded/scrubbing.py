"""Getting deleted text out of the catalogue's files.

SQLite zeroes a deleted row, but two kinds of copy outlive that. The write-ahead log has the row's earlier
pages, so the log is emptied at once. And now and then a row was once moved between pages and left a copy in
unused space, which only rewriting the file removes. That is done a little later, unless the file is large.
"""

import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

LARGEST_REWRITTEN = 256 * 2**20  # bytes; writers wait for a rewrite, which takes a few seconds at this size
_LEAST_DELAY, _BYTES_PER_SECOND_OF_DELAY = 2.0, 2**20  # so that a run of deletions shares one rewrite
_WAIT_FOR_READERS = 250  # milliseconds
_ERASURES = (
    *(f"DELETE ON {table}" for table in ("documents", "hidden", "responses", "files", "stores")),
    *(f"DELETE ON {table}" for table in ("feedback", "queries")),
    "UPDATE OF record ON responses",
)


class Scrubber:
    def __init__(self, file: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        self._file, self._connect = file, connect
        self._marker = file.with_suffix(".erased")  # so that any process can finish what another began
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()
        self._has_erased = self._is_blocked = self._is_closed = False

    def note_erasure(self) -> None:
        """Call after the commit."""
        self._has_erased = True
        with suppress(OSError):
            self._marker.touch()
        if not self._is_blocked:  # or each write would wait for a backup that is under way
            with suppress(sqlite3.Error), closing(self._connect()) as connection:
                self._is_blocked = not _empty_log(connection)
        self._schedule()

    def resume(self) -> None:
        if self._marker.exists():
            self._schedule()

    def close(self) -> None:
        with self._lock:
            was_closed, self._is_closed, timer = self._is_closed, True, self._timer
        if timer:
            timer.cancel()
            timer.join()
        with suppress(OSError):
            if not was_closed and (
                self._has_erased or self._marker.stat().st_mtime + self._delay() < time.time()
            ):
                self._scrub()

    def _delay(self) -> float:
        size = self._file.stat().st_size
        return _LEAST_DELAY + (size / _BYTES_PER_SECOND_OF_DELAY if size <= LARGEST_REWRITTEN else 0)

    def _schedule(self) -> None:
        with self._lock, suppress(OSError):
            if self._timer is None and not self._is_closed:
                self._timer = threading.Timer(self._delay(), self._when_due)
                self._timer.daemon = True
                self._timer.start()

    def _when_due(self) -> None:
        with suppress(OSError):
            self._scrub()
        with self._lock:
            self._timer = None
        self.resume()

    def _scrub(self) -> None:
        """It leaves the marker in place if it must be tried again."""
        size = self._file.stat().st_size
        is_cheap = size <= LARGEST_REWRITTEN and shutil.disk_usage(self._file.parent).free > 4 * size
        self._marker.unlink(missing_ok=True)  # first, so that an erasure from now on is not missed
        self._has_erased, self._is_blocked = False, True
        try:
            with suppress(sqlite3.Error), closing(self._connect()) as connection:
                if _empty_log(connection):
                    if is_cheap:
                        connection.execute("VACUUM")
                    self._is_blocked = not _empty_log(connection)
        finally:
            if self._is_blocked:
                self._marker.touch()


def watch_for_erasures(connection: sqlite3.Connection, on_erasure: Callable[[], None]) -> None:
    connection.create_function("note_erasure", 0, on_erasure)
    for n, event in enumerate(_ERASURES):
        connection.execute(f"CREATE TEMP TRIGGER erasure_{n} AFTER {event} BEGIN SELECT note_erasure(); END")


def _empty_log(connection: sqlite3.Connection) -> bool:
    """False if a reader or a writer was still using it."""
    (usual,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS}")
    try:
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        connection.execute(f"PRAGMA busy_timeout = {usual}")
