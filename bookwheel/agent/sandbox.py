"""Running a model's SQL or regular expression in a process of its own, which ends when its time is up.

A regular expression cannot be interrupted in a thread, and SQLite's limit on memory holds for a whole
process. This file is also that process's program. It imports only the standard library, to start quickly.
"""

import faulthandler
import math
import pickle
import re
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

SECONDS = 10
_PROCESS_BYTES = 2**30
_LONGEST_VALUE, _LONGEST_SHOWN = 2**20, 500  # characters
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)

Cell = str | int | float | None
Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class Refused(Exception):
    """What the model wrote is wrong, or went past a limit."""


def run(job: Callable[Arguments, Reply], *arguments: Arguments.args, **named: Arguments.kwargs) -> Reply:
    """`job` is one of this file's functions."""
    request = pickle.dumps((SECONDS, job.__name__, arguments, named))
    ended = subprocess.run([sys.executable, "-I", "-S", __file__], input=request, capture_output=True)
    if ended.returncode:
        raise Refused(f"it takes more than {SECONDS} seconds, or too much memory")
    reply, problem = pickle.loads(ended.stdout)
    if problem:
        raise Refused(problem)
    return cast(Reply, reply)


def find_lines(pattern: str, flags: int, texts: list[str]) -> list[list[tuple[int, int]]]:
    """For each text, the number of each line that matches, and the offset of its first match in the line."""
    search = re.compile(pattern, flags).search
    lines = (text.removesuffix("\n").split("\n") for text in texts)
    return [[(n, found.start()) for n, found in enumerate(map(search, own), 1) if found] for own in lines]


def select(
    tables: dict[str, tuple[list[str], list[tuple[Cell, ...]]]], sql: str, most: int, megabytes: int
) -> tuple[list[str], list[list[Cell]], set[tuple[str, str]]]:
    """The result's columns and first rows, and each table and column that was read.

    Each of `tables` has the definitions of its columns, and its rows.
    """
    read: set[tuple[str, str]] = set()

    def authorize(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            read.add((str(table).lower(), column or ""))
        return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY

    db = sqlite3.connect(":memory:")
    db.execute(f"PRAGMA hard_heap_limit = {megabytes << 20}")
    db.execute("PRAGMA temp_store = MEMORY")
    for name, (columns, rows) in tables.items():
        db.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", rows)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
    db.set_authorizer(authorize)
    cursor = db.execute(sql)
    found = [list(map(_plain, row)) for _, row in zip(range(most), cursor, strict=False)]
    return [column[0] for column in cursor.description or ()], found, read


def _plain(value: Cell | bytes) -> Cell:
    """What JSON can hold, without the noise in the last digits of a sum."""
    if isinstance(value, float) and math.isfinite(value):
        return float(f"{value:.13g}") if abs(value) < 1e10 else round(value, 3)
    if value is None or isinstance(value, int):
        return value
    text = str(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


def _main() -> None:
    seconds, job, arguments, named = pickle.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(seconds, exit=True)  # which works even if the parent has died
    with suppress(ImportError, ValueError, OSError):  # only Linux enforces this
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_PROCESS_BYTES, _PROCESS_BYTES))
    try:
        reply = globals()[job](*arguments, **named), ""
    except (sqlite3.Error, re.error, OverflowError, RecursionError) as error:
        reply = None, str(error)[:200]
    pickle.dump(reply, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
