"""Following folders as they change.

It looks again at intervals. A sync that finds nothing is cheap, and unlike the system's notifications this
works on network drives, has no limit on folders, and survives one that goes away and comes back.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bookwheel.errors import ModelError, NotFoundError, describe
from bookwheel.ingest.sync import Sync
from bookwheel.ingest.writer import Writer
from bookwheel.records import Report

_SHORTEST_PAUSE = 1.0  # seconds
_PAUSE_PER_LOOK = 20  # so that watching takes a twentieth of a core, however large the folders


def watch(syncs: Sequence[Sync], new_writer: Callable[[], Writer], stop: threading.Event) -> Iterator[Report]:
    """A report for each path at first, and then whenever it has something new to say."""
    problems: dict[int, set[tuple[str, str]]] = {}
    while not stop.is_set():
        looking = 0.0
        for n, sync in enumerate(syncs):
            writer, start = new_writer(), time.monotonic()
            try:
                report = sync.run(writer)
            except (NotFoundError, ModelError) as error:  # a folder or an endpoint may be back in a moment
                if n not in problems:
                    raise
                report = Report(failed=[(Path(sync.path).name, describe(error))])
            looking += 0 if report.changes else time.monotonic() - start
            is_first, before = n not in problems, problems.get(n, set())
            problems[n] = {*report.failed, *report.warnings}
            if is_first or report.changes or problems[n] - before:
                report.failed = [problem for problem in report.failed if problem not in before]
                report.warnings = [problem for problem in report.warnings if problem not in before]
                yield report
        stop.wait(min(60.0, max(_SHORTEST_PAUSE, _PAUSE_PER_LOOK * looking)))
