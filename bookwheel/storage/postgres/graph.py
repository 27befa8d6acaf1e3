"""A large store's HNSW graph: a partial index on `windows`.

Linking a vector into a graph takes milliseconds. So a writer leaves new ones waiting, where searches scan
them, and they are linked later, outside the writers' lock.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bookwheel.storage.postgres.connection import Connection
from bookwheel.storage.postgres.database import BUILDING, Database

LARGE = 5000  # passages; fewer are scanned about as fast
_MOST_DIMENSIONS = 4000  # pgvector's limit
_LINKED_AT_ONCE = 100
_LINK = f"""UPDATE windows SET waiting = false WHERE store = ?1 AND ctid = ANY(ARRAY(
    SELECT ctid FROM windows WHERE store = ?1 AND waiting LIMIT {_LINKED_AT_ONCE} FOR UPDATE SKIP LOCKED))"""
_SIZE = "SELECT passages, dimensions FROM stores s JOIN embedders e ON e.key = embedder WHERE s.key = ?"


def has_graph(db: Connection, store: int) -> bool:
    valid = "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(?) AND indisvalid"
    return bool(db.execute(valid, (f"graph_{store}",)).fetchall())


def is_due(db: Connection, store: int) -> bool:
    if has_graph(db, store):
        return bool(
            db.execute("SELECT 1 FROM windows WHERE store = ? AND waiting LIMIT 1", (store,)).fetchall()
        )
    passages, dimensions = db.execute(_SIZE, (store,)).fetchone() or (0, 0)
    return bool(passages >= LARGE and dimensions <= _MOST_DIMENSIONS)


def tend(database: Database, store: int, stop: threading.Event) -> None:
    """Build the graph if it is due, and link what waits. Searches and writes go on meanwhile."""
    with database.reading() as db:
        if not is_due(db, store):
            return
        is_missing = not has_graph(db, store)
    if is_missing:
        with turn_to_build(database) as db:
            _build(db, store)
    while not stop.is_set():
        with database.beside_writers() as db:
            if not db.execute(_LINK, (store,)).rowcount:
                return


def unused(db: Connection) -> list[str]:
    query = """SELECT relname FROM pg_class WHERE relnamespace = 'bookwheel'::regnamespace
        AND relname ~ '^graph_[0-9]+$' AND relname NOT IN (SELECT 'graph_' || key FROM stores)"""
    return [name for (name,) in db.execute(query)]


def drop_unused(db: Connection) -> None:
    """The caller has the turn to build."""
    for name in unused(db):
        db.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")


def try_turn(db: Connection) -> bool:
    return bool(db.execute(f"SELECT pg_try_advisory_lock({BUILDING}, 0)").fetchone()[0])


@contextmanager
def turn_to_build(database: Database) -> Iterator[Connection]:
    """It polls: a build waits for every running statement, and so would wait for one that waits for it."""
    with database.alone() as db:
        while not try_turn(db):
            time.sleep(0.2)
        db.execute("SET statement_timeout = 0")
        yield db


def _build(db: Connection, store: int) -> None:
    if has_graph(db, store) or not is_due(db, store):
        return
    _, dimensions = db.execute(_SIZE, (store,)).fetchone()
    db.execute(f"DROP INDEX CONCURRENTLY IF EXISTS graph_{store}")  # what an interrupted build has left
    db.execute(
        f"CREATE INDEX CONCURRENTLY graph_{store} ON windows "
        f"USING hnsw ((embedding::halfvec({dimensions})) halfvec_ip_ops) "
        f"WHERE store = {store} AND NOT waiting"
    )
