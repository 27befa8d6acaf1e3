"""Keeping a store in line with some paths, in a thread, while `bookwheel mcp` answers calls."""

import os
import threading
from pathlib import Path
from typing import Self

from bookwheel import Store
from bookwheel.cli.terminal import complain
from bookwheel.cli.views import print_report
from bookwheel.errors import describe

_SECONDS_FOR_A_CALL = 15  # to wait for the first reading; hosts give up on a call after about a minute
_SECONDS_AFTER_FAILURE, _SECONDS_TO_STOP = 30, 2


class Follower:
    """It writes only to stderr, since stdout is the client's."""

    def __init__(self, store: Store, paths: list[Path], password: str | None) -> None:
        self._store, self._paths, self._password = store, paths, password
        self._is_read, self._stop, self._problem = threading.Event(), threading.Event(), ""
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join(_SECONDS_TO_STOP)
        if self._thread.is_alive():  # Python would wait for its readers, though each write is whole or absent
            last_resort = threading.Timer(_SECONDS_TO_STOP, os._exit, [0])
            last_resort.daemon = True
            last_resort.start()

    def notice(self) -> str:
        """Why a result may be incomplete, or nothing. It waits a little for the first reading."""
        if self._is_read.wait(_SECONDS_FOR_A_CALL):
            return self._problem
        return "The files are still being read, so this may be incomplete. Try again soon."

    def _follow(self) -> None:
        while not self._stop.is_set():
            try:
                reports = self._store.watch(
                    *self._paths, password=self._password, stop=self._stop, wait=False
                )
                for count, report in enumerate(reports, 1):
                    print_report(report, beside_hits=True)
                    if count >= len(self._paths):
                        self._problem = ""
                        self._is_read.set()
            except Exception as error:  # a folder or a model may be back later
                self._problem = f"The files could not be ingested: {describe(error)[:300]}"
                self._is_read.set()
                if not self._stop.is_set():
                    complain(self._problem)
                self._stop.wait(_SECONDS_AFTER_FAILURE)
