"""Reading files in other processes, so that a parser which hangs or crashes fails only its own file."""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import IO, cast

from bookwheel import readers
from bookwheel.errors import InputError
from bookwheel.readers.formats import HEAD, detect
from bookwheel.readers.reading import File, Picture, Reading
from bookwheel.settings import Settings

_SMALL_TEXT = 64 * 1024  # bytes; such a file is read in less time than it takes to hand it over
Page = tuple[int, str, int]  # its number, the text to find on it, and its longest side in pixels


class _Process:
    def __init__(self, settings: Settings) -> None:
        self._seconds, self._megabytes = int(settings.read_seconds), int(settings.read_megabytes)
        self._timed_out = False
        # Not multiprocessing, which would run the user's main script again. -P keeps out the current folder.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bookwheel.readers.process", settings.read_megabytes],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the parent to handle
        )
        self.stop = weakref.finalize(self, _stop, self._process)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def read(self, file: File, page: Page | None) -> object:
        reply = self._exchange((file, page))
        while reply is None:
            reply = self._exchange(None)
        return reply

    def _exchange(self, request: object) -> object:
        requests, replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        timer = threading.Timer(self._seconds, self._time_out)
        timer.daemon = True
        timer.start()
        try:
            with suppress(BrokenPipeError):  # a process that has ended may have left an error to read
                if request:
                    pickle.dump(request, requests, pickle.HIGHEST_PROTOCOL)
                    requests.flush()
            return pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.stop()
            return InputError(self._cause_of_death())
        finally:
            timer.cancel()

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def _cause_of_death(self) -> str:
        if self._timed_out:
            return f"Its reader made no progress for {self._seconds} s. Raise BOOKWHEEL_READ_SECONDS."
        return (
            f"Its reader crashed, or needed more memory than the limit of {self._megabytes:,} MB. "
            "Save it again, or raise BOOKWHEEL_READ_MEGABYTES."
        )


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # which closes the pipes, and waits
        pass


class ReaderPool:
    """Processes are started on demand and then kept, because OCR and speech models take seconds to load."""

    def __init__(self, settings: Settings) -> None:
        self.count = min(settings.thread_count, 4)
        self._settings = settings
        self._idle: list[_Process] = []
        self._busy: dict[_Process, object] = {}
        self._lock = threading.Lock()

    def read(self, file: File, owner: object) -> Reading:
        """Blocks until it is read, or until `abandon(owner)` is called."""
        if len(file.data) <= _SMALL_TEXT and detect(file.name, file.data[:HEAD]) in ("text", "markdown"):
            return readers.read(file)
        return cast(Reading, self._ask(file, None, owner))

    def draw(self, file: File, page: int, quotation: str, side: int) -> Picture:
        return cast(Picture, self._ask(file, (page, quotation, side), owner=object()))

    def _ask(self, file: File, page: Page | None, owner: object) -> object:
        process = self._take(owner)
        reply = process.read(file, page)
        with self._lock:
            if self._busy.pop(process, None) and not isinstance(reply, MemoryError):
                self._idle.append(process)
        if isinstance(reply, Exception):
            raise reply if isinstance(reply, InputError) else InputError(str(reply))
        return reply

    def abandon(self, owner: object) -> None:
        with self._lock:
            for process in [process for process, own in self._busy.items() if own is owner]:
                del self._busy[process]
                process.kill()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def _take(self, owner: object) -> _Process:
        with self._lock:
            self._idle = [process for process in self._idle if process.is_alive()]
            process = self._idle.pop() if self._idle else _Process(self._settings)
            self._busy[process] = owner
            return process
