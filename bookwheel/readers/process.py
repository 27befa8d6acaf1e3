"""A process that reads files for its parent: requests on stdin, replies on stdout, both pickled.

A reply is None for a heartbeat, a Reading or Picture, or an error that says why there is none. After a
MemoryError the process ends.
"""

import gc
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from bookwheel import readers
from bookwheel.errors import InputError, UnsupportedError
from bookwheel.readers.reading import Picture, Reading


def main(megabytes: int) -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a parser's prints cannot pass for replies
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    _limit_memory(megabytes)
    gc.set_threshold(50_000)  # by default, a large file's many small objects are scanned again and again
    try:
        while True:
            _send(replies, _read(replies))
    except EOFError:
        return
    except MemoryError:
        problem = f"Reading it takes more memory than the limit of {megabytes:,} MB."
        _send(replies, MemoryError(f"{problem} Split it, or raise BOOKWHEEL_READ_MEGABYTES."))


def _read(replies: BinaryIO) -> Reading | Picture | Exception:
    file, page = pickle.load(sys.stdin.buffer)
    try:
        if page:
            from bookwheel.readers.pdf.picture import draw

            return draw(file, *page)
        return readers.read(replace(file, heartbeat=lambda: _send(replies, None)))
    except InputError as error:
        return (UnsupportedError if isinstance(error, UnsupportedError) else InputError)(str(error))


def _send(replies: BinaryIO, reply: Reading | Picture | Exception | None) -> None:
    replies.write(pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))
    replies.flush()


def _limit_memory(megabytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # only Linux enforces this
        import resource

        _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, hard_limit))


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
