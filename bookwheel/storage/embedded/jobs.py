"""The queue of uploads to index."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from bookwheel.records import Chunking, StoreRecord
from bookwheel.resources import Problem, Status
from bookwheel.storage.embedded import catalogue, writes
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.interface import NewDocument
from bookwheel.storage.serving import Job

_NEXT = """SELECT j.key, stores.id, file, files.name, m.chunking, attempts
    FROM jobs j CROSS JOIN members m ON m.key = member CROSS JOIN stores ON stores.key = j.store
    CROSS JOIN files ON files.id = file WHERE state = 'waiting' AND due_at <= ?
    ORDER BY round, j.key LIMIT 1"""
_CHUNKING_IN_USE = """SELECT json_extract(origin, '$.options.chunking')
    FROM members m CROSS JOIN documents d ON d.store = m.store AND d.id = file WHERE m.key = ?"""
_SHARED_ATTEMPTS = 2  # later ones run alone, so that a file which kills the process takes no other with it


def count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM jobs").fetchone()[0])


def start(db: sqlite3.Connection, store: int, member: int) -> None:
    """A store has one job in each round, so its long queue does not hold up the other stores."""
    db.execute("UPDATE members SET status = 'in_progress', problem = NULL WHERE key = ?", (member,))
    db.execute(
        """REPLACE INTO jobs (member, store, round) VALUES (?1, ?2, max(
            coalesce((SELECT max(round) + 1 FROM jobs WHERE store = ?2), 0),
            coalesce((SELECT min(round) FROM jobs WHERE state = 'waiting'), 0)))""",
        (member, store),
    )


def end(db: sqlite3.Connection, ticket: int, status: Status, problem: Problem | None = None) -> None:
    """A file that was indexed before stays completed, as it was."""
    for (member,) in db.execute("SELECT member FROM jobs WHERE key = ?", (ticket,)).fetchall():
        made = db.execute(_CHUNKING_IN_USE, (member,)).fetchone()
        db.execute(
            "UPDATE members SET status = ?, problem = ?, chunking = coalesce(?, chunking) WHERE key = ?",
            (
                "completed" if made else status,
                problem and json.dumps(astuple(problem)),
                made and made[0],
                member,
            ),
        )
        db.execute(
            "UPDATE batch_members SET status = ? WHERE member = ? AND status = 'in_progress'",
            (status, member),
        )
        db.execute("DELETE FROM jobs WHERE key = ?", (ticket,))


def _next(db: sqlite3.Connection) -> list[Any]:
    found = db.execute(_NEXT, (time.time(),)).fetchall()
    (most,) = db.execute("SELECT max(attempts) FROM jobs WHERE state = 'running'").fetchone()
    return [row for row in found if most is None or max(most, row[-1] + 1) <= _SHARED_ATTEMPTS]


class EmbeddedJobs:
    def __init__(self, database: Database, lock: Path) -> None:
        self._database, self._lock = database, lock

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The system frees a dead process's lock at once, where a lease would have to run out."""
        with FileLock(self._lock, poll_interval=0.25):
            self._write("UPDATE jobs SET state = 'waiting' WHERE state = 'running'")
            yield

    def count(self) -> int:
        with self._database.reading() as db:
            return count(db)

    def claim(self) -> Job | None:
        with self._database.reading() as db:  # an idle worker takes no lock
            if not _next(db):
                return None
        with self._database.writing() as db:
            for ticket, store, file, name, chunking, attempts in _next(db):
                db.execute(
                    "UPDATE jobs SET state = 'running', attempts = attempts + 1 WHERE key = ?", (ticket,)
                )
                return Job(ticket, store, file, name, Chunking(*json.loads(chunking)), attempts + 1)
        return None

    def is_wanted(self, job: Job) -> bool:
        with self._database.reading() as db:
            return bool(db.execute("SELECT 1 FROM jobs WHERE key = ?", (job.ticket,)).fetchall())

    def postpone(self, job: Job, seconds: float) -> None:
        self._write(
            "UPDATE jobs SET state = 'waiting', due_at = ? WHERE key = ?", time.time() + seconds, job.ticket
        )

    def give_back(self) -> None:
        self._write("UPDATE jobs SET state = 'waiting', attempts = attempts - 1 WHERE state = 'running'")

    def fail(self, job: Job, problem: Problem) -> None:
        with self._database.writing() as db:
            end(db, job.ticket, "failed", problem)

    def store(self, job: Job, store: StoreRecord, document: NewDocument) -> None:
        wanted = "SELECT attributes FROM jobs j JOIN members m ON m.key = member WHERE j.key = ?"
        with self._database.writing() as db:
            for (attributes,) in db.execute(wanted, (job.ticket,)).fetchall():
                writes.put_document(
                    db,
                    catalogue.current_key(db, store),
                    job.file_id,
                    replace(document, attributes=json.loads(attributes)),
                )
                db.execute("UPDATE jobs SET state = 'stored' WHERE key = ?", (job.ticket,))

    def stored(self) -> dict[str, list[int]]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT id, json_group_array(j.key) FROM jobs j CROSS JOIN stores ON stores.key = store "
                "WHERE state = 'stored' GROUP BY id"
            )
            return {store: json.loads(tickets) for store, tickets in rows}

    def complete(self, tickets: Sequence[int]) -> None:
        with self._database.writing() as db:
            for ticket in tickets:
                end(db, ticket, "completed")

    def _write(self, statement: str, *values: object) -> None:
        with self._database.writing() as db:
            db.execute(statement, values)
