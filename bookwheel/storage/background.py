"""A thread for a library's slow work, which exists only while there is some."""

import atexit
import logging
import threading
from collections.abc import Callable

from bookwheel import events
from bookwheel.errors import StoreGoneError

Task = Callable[[threading.Event], None]  # it must end soon after the event is set

_SECONDS_BEFORE = 2.0  # so that a short command does not start what it could not finish
_SECONDS_AFTER_FAILURE = 60.0  # a full disk must not be filled again after each write
_LONGEST_STOP = 2.0  # seconds; only a wait for the disk or a lock takes longer, and is safe to leave


class Background:
    def __init__(self, failure: str = "vector index not built") -> None:
        self._failure = failure  # for the log
        self._tasks: dict[str, Task] = {}
        self._thread: threading.Thread | None = None
        self._lock, self._stop, self._awake = threading.Lock(), threading.Event(), threading.Event()

    def request(self, store: str, task: Task, *, at_once: bool = False) -> None:
        """It replaces the store's waiting task, if there is one."""
        with self._lock:
            self._tasks[store] = task
            if at_once:
                self._tasks = {store: task} | self._tasks
                self._awake.set()
            if self._thread is None and not self._stop.is_set():
                self._thread = threading.Thread(target=self._work, name="bookwheel-background", daemon=True)
                self._thread.start()
                atexit.register(
                    self.close
                )  # Python can abort if it ends while a thread is inside FAISS or a model

    def close(self) -> None:
        self._stop.set()
        self._awake.set()
        if thread := self._thread:
            thread.join(_LONGEST_STOP)

    def _work(self) -> None:
        self._awake.wait(_SECONDS_BEFORE)  # which is cut short once something has been wanted at once
        while following := self._next():
            store, task = following
            try:
                task(self._stop)
            except StoreGoneError:
                continue
            except Exception as error:  # searches go on with the index that they have
                if not self._stop.is_set():
                    events.note(self._failure, logging.ERROR, store=store, **events.fault(error))
                self._stop.wait(_SECONDS_AFTER_FAILURE)

    def _next(self) -> tuple[str, Task] | None:
        with self._lock:
            if self._tasks and not self._stop.is_set():
                store = next(iter(self._tasks))
                return store, self._tasks.pop(store)
            self._thread = None
            atexit.unregister(self.close)
            return None
