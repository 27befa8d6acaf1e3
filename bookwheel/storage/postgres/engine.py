"""A library in one PostgreSQL database."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from psycopg.errors import LockNotAvailable

from bookwheel.errors import StorageError
from bookwheel.filters import Filter
from bookwheel.records import StoreRecord, Vectors
from bookwheel.storage.background import Background
from bookwheel.storage.catalogue import writes
from bookwheel.storage.catalogue.rows import current_key, store_key
from bookwheel.storage.engine import Scores
from bookwheel.storage.postgres import graph, postings, schema
from bookwheel.storage.postgres.connection import Connection
from bookwheel.storage.postgres.database import WRITING, Database
from bookwheel.storage.postgres.indexing import index_anew, index_changes
from bookwheel.storage.postgres.uploads import UploadRows
from bookwheel.storage.postgres.view import PostgresView
from bookwheel.text import analysis

_TRIES = 30
_DELETED_AT_ONCE = 2000  # rows
_RETIRED = "SELECT key FROM stores WHERE id = ? AND kind = 'retired'"
_COUNTS = {
    "keyword index": (
        "SELECT passages FROM stores WHERE key = ?1",
        "SELECT count(*) FROM wordings WHERE store = ?1",
        "SELECT sum(passages) FROM languages WHERE store = ?1",
    ),
    "list of postings": (
        "SELECT sum(cardinality(terms)) FROM wordings WHERE store = ?1",
        "SELECT sum(size) FROM postings WHERE store = ?1",
        postings.COUNT_IN_SOUND_BLOCKS,
    ),
    "vector index": (
        "SELECT sum(windows) FROM vectors WHERE store = ?1",
        "SELECT count(*) FROM windows WHERE store = ?1",
    ),
}


class PostgresEngine:
    folder = None

    def __init__(self, url: str) -> None:
        self.database = Database(url, before_commit=index_changes)
        self.uploads = UploadRows(self.database)
        self._background = Background()
        with self.database.alone() as db:
            if schema.found_format(db) != (schema.FORMAT, analysis.VERSION):
                _upgrade(db)

    def indexes(self, store: str) -> "Indexes":
        return Indexes(self.database, store, self._background)

    @contextmanager
    def turn_to_index(self) -> Iterator[bool]:
        yield False

    def rewrite(self) -> None:
        with graph.turn_to_build(self.database) as db:
            graph.drop_unused(db)
            db.execute("SET lock_timeout = '250ms'")  # searches queue behind a wait for a table
            for table in schema.TABLES:
                _rewrite(db, table)

    def size(self) -> int:
        query = "SELECT sum(pg_total_relation_size(name::regclass)) FROM unnest(?::TEXT[]) name"
        with self.database.reading() as db:
            return int(db.execute(query, (list(schema.TABLES),)).fetchone()[0])

    def close(self) -> None:
        self._background.close()
        self.database.close()


def _rewrite(db: Connection, table: str) -> None:
    for _ in range(_TRIES):
        with suppress(LockNotAvailable):
            db.execute(f"VACUUM (FULL, ANALYZE) {table}")
            return
        time.sleep(1)
    raise StorageError("Another program, such as a backup, kept on using the library. Compact again later.")


def _upgrade(db: Connection) -> None:
    db.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({WRITING}, 0)")
    version, analysed_by = schema.found_format(db)  # again: another process may have been first
    schema.migrate(db, version)
    index_changes(db)
    if analysed_by != analysis.VERSION:
        for (store,) in db.execute("SELECT key FROM stores").fetchall():
            index_anew(db, store)
            index_changes(db)
        db.execute("UPDATE format SET analysis = ?", (analysis.VERSION,))
    db.execute("COMMIT")


class Indexes:
    """They are tables, and never behind the catalogue. Only the graph is work for later."""

    def __init__(self, database: Database, store: str, background: Background) -> None:
        self._database, self._store, self._background = database, store, background

    @contextmanager
    def view(self, store: StoreRecord, where: Filter | None) -> Iterator[PostgresView]:
        with self._database.reading() as db:
            view = PostgresView(db, current_key(db, store), where)
            if view.size >= graph.LARGE:
                self._background.request(self._store, self._tend)
            yield view

    def nearest(self, store: StoreRecord, vector: Vectors, limit: int) -> Scores:
        with self.view(store, None) as view:
            return view.vector(vector, limit)

    def prepare(self) -> None:
        with self._database.reading() as db:
            if graph.is_due(db, store_key(db, self._store)):
                self._background.request(self._store, self._tend)

    def settle(self) -> None:
        """Vacuumed, postings are read from their index alone."""
        self._tend(threading.Event())
        with graph.turn_to_build(self._database) as db:
            db.execute(f"VACUUM (ANALYZE, SKIP_LOCKED) {', '.join(schema.BY_STORE)}, members, files, changes")

    def verify(self, repair: bool) -> list[str]:
        with self._database.reading() as db:
            store = store_key(db, self._store)
            faults = [
                f"The {name} does not match the catalogue."
                for name, queries in _COUNTS.items()
                if len({db.execute(query, (store,)).fetchone()[0] or 0 for query in queries}) > 1
            ]
        if repair and faults:
            with self._database.writing(self._store) as db:
                index_anew(db, store_key(db, self._store))
        if repair:
            self._tend(threading.Event())
        return faults

    def delete(self) -> None:
        """Beside a build, its emptied graph is left to the next deletion or compaction."""
        with self._database.reading() as db:
            retired = db.execute(_RETIRED, (self._store,)).fetchall()
        for (store,) in retired:
            self._empty(store)
        with self._database.reading() as db:
            if not graph.unused(db):
                return
        with self._database.alone() as db:
            if graph.try_turn(db):
                graph.drop_unused(db)

    @contextmanager
    def handed_over_by(self, successor: Any) -> Iterator[Callable[[], None]]:
        yield lambda: None  # they go by a store's key, which the successor keeps

    def _empty(self, store: int) -> None:
        """In many small transactions, so that other writers get their turns."""
        for table in ("postings", "windows", "wordings", "languages"):
            some = f"SELECT ctid FROM {table} WHERE store = ?1 LIMIT {_DELETED_AT_ONCE}"
            statement = f"DELETE FROM {table} WHERE store + 0 = ?1 AND ctid = ANY(ARRAY({some}))"
            deleted = _DELETED_AT_ONCE
            while deleted == _DELETED_AT_ONCE:
                with self._database.writing(self._store) as db:
                    writes.touch(db, store)
                    deleted = db.execute(statement, (store,)).rowcount

    def _tend(self, stop: threading.Event) -> None:
        with self._database.reading() as db:
            store = store_key(db, self._store)
        graph.tend(self._database, store, stop)
