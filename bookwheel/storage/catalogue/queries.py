"""The rows of the log of queries."""

import json
import time
from collections.abc import Iterator, Sequence

from bookwheel.oversight_records import Asking
from bookwheel.storage.engine import Connection, Database

_OWN_TURN = "queries"  # in place of a store's id, so that in PostgreSQL no store's writer waits for the log
_HOUR = 3600  # rows expire by the hour, because each deletion has the catalogue rewritten
_INSERT = (
    "INSERT INTO queries (at, owner, query, score, stores, hits, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)"
)
_PAGE = """SELECT key, at, owner, query, score, stores, hits FROM queries
    WHERE key > ? AND +expires_at > ? ORDER BY key LIMIT 5000"""
_NAME = "SELECT d.name FROM stores s CROSS JOIN documents d ON d.store = s.key WHERE s.id = ? AND d.id = ?"


class QueryTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, askings: Sequence[Asking], days: int) -> None:
        rows = [
            (at, key, query, score, json.dumps(stores), json.dumps(hits), _expiry(at, days))
            for at, key, query, score, stores, hits in askings
        ]
        with self._database.writing(_OWN_TURN) as db:
            db.executemany(_INSERT, rows)
            _expire(db)  # also where no worker runs

    def all(self) -> Iterator[Asking]:
        """In the order in which they were written."""
        last = 0
        while True:
            with self._database.reading() as db:
                rows = db.execute(_PAGE, (last, time.time())).fetchall()
            if not rows:
                return
            for _, at, key, query, score, stores, hits in rows:
                yield Asking(at, key, query, score, json.loads(stores), json.loads(hits))
            last = rows[-1][0]

    def names(self, hits: Sequence[tuple[str, str]]) -> tuple[str, ...]:
        """Of those of the documents that are still there, each once."""
        with self._database.reading() as db:
            return tuple(dict.fromkeys(name for hit in hits for (name,) in db.execute(_NAME, hit)))

    def expire(self) -> None:
        with self._database.reading() as db:
            due = db.execute("SELECT 1 FROM queries WHERE expires_at <= ? LIMIT 1", (time.time(),)).fetchall()
        if due:
            with self._database.writing(_OWN_TURN) as db:
                _expire(db)


def _expiry(at: float, days: int) -> float:
    return (at // _HOUR + 24 * days) * _HOUR


def _expire(db: Connection) -> None:
    db.execute("DELETE FROM queries WHERE expires_at <= ?", (time.time(),))
