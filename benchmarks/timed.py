"""One system in a process of its own, for speed.py. Each line of JSON on stdin asks for one time in seconds.

It uses only documented names, so that it also runs with an older Bookwheel on the path.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from bookwheel import Document, Library, Turn

K = 30  # hits; recall keeps its own default


def seconds(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


class Timed:
    def __init__(self, name: str, home: Path) -> None:
        self.name, self.home, self.numbers = name, home, count()
        self.fill([{"name": str(n), "text": f"Warm-up note {n}."} for n in range(3)])  # loads the models

    def fill(self, content: str | list[dict[str, str]], **options: bool) -> float:
        """A new store, from a folder or from texts, until it has given its first answer."""
        self.store = store = self._new_store()
        if isinstance(content, str):
            write = partial(store.ingest, Path(content), **options)
        else:
            write = partial(store.add, [Document(**fields) for fields in content], **options)
        return seconds(lambda: (write(), store.search("What is the first answer?", k=K)))

    def search(self, queries: list[str], **options: bool) -> float:
        return statistics.median(seconds(partial(self.store.search, q, k=K, **options)) for q in queries)

    def record(self, threads: list[tuple[str, str, list[tuple[str, str, str]]]]) -> float:
        start = time.perf_counter()
        for namespace, thread, said in threads:
            turns = [Turn(speaker, text, at=datetime.fromisoformat(at)) for speaker, text, at in said]
            self.library.memory(namespace).record(turns, thread=thread)
        return time.perf_counter() - start

    def recall(self, queries: list[tuple[str, str]]) -> float:
        return statistics.median(seconds(partial(self.library.memory(n).recall, q)) for n, q in queries)

    def _new_store(self) -> Any:
        name = str(next(self.numbers))
        if self.name != "bookwheel":
            import peers

            return peers.KINDS[self.name](self.home / name)
        if name == "0":
            self.library = Library(self.home)
        return self.library.store(name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        system = Timed(sys.argv[1], Path(scratch))
        for method, argument, options in map(json.loads, sys.stdin):
            print(getattr(system, method)(argument, **options), flush=True)
        if hasattr(system, "library"):
            system.library.close()
