"""Deleting a store. One short transaction retires it, and from then on nothing of it shows.

Its rows then go in many small transactions, so that other writers get their turns. If that is interrupted,
any process can finish it.
"""

import time
from contextlib import suppress

from bookwheel.access import Scope
from bookwheel.errors import StoreGoneError
from bookwheel.storage.catalogue import responses, writes
from bookwheel.storage.catalogue.files import WITH_UPLOADS, FileTable
from bookwheel.storage.catalogue.ids import new_id
from bookwheel.storage.catalogue.rows import store_key
from bookwheel.storage.engine import Connection, Engine

ABANDONED = 30.0  # seconds without progress, after which the process that was deleting is taken for dead
_AT_ONCE = 200  # passages, though a document is never split
_PAUSE = 0.5  # of a transaction's time; SQLite's other writers poll for the lock, so it must often be free
_RETIRE = """UPDATE stores SET id = ?, kind = 'retired', name = ?, description = '', metadata = '{}',
    idle_days = NULL, active_at = ? WHERE key = ?"""
_CITED = "SELECT file FROM members WHERE store = ? AND file IN (SELECT file FROM response_files)"
_RETIRED = "SELECT id, name FROM stores WHERE kind = 'retired' AND (active_at <= ? OR id = ? OR name = ?)"
_MEMBERS = """SELECT file, coalesce((SELECT passages FROM documents WHERE store = ?1 AND id = file), 0)
    FROM members WHERE store = ?1 LIMIT ?2"""
_DOCUMENTS = "SELECT id, passages FROM documents WHERE store = ? LIMIT ?"
_UNUSED = "DELETE FROM files WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM members WHERE file = ?1)"


def delete_store(engine: Engine, store: str, keep_uploads: bool) -> None:
    """With its unfinished successor. Deletions that other processes are busy with are left to them."""
    with engine.database.writing() as db:
        key, hidden = store_key(db, store), new_id(db, "stores", "vs_")
        writes.retire_successor(db, store)
        db.execute(_RETIRE, (hidden, "" if keep_uploads else WITH_UPLOADS, time.time(), key))
        db.execute("DELETE FROM jobs WHERE store = ?", (key,))
        for (file,) in db.execute(_CITED, (key,)).fetchall():
            responses.follow_change(db, file)
    engine.indexes(store).delete()
    _finish(engine, time.time() - ABANDONED, hidden, store)


def sweep(engine: Engine, only_abandoned: bool = False) -> None:
    """Delete what is left of deleted and replaced stores, and of successors that were given up."""
    _finish(engine, time.time() - ABANDONED if only_abandoned else float("inf"), None, None)


def _finish(engine: Engine, idle_since: float, own: str | None, predecessor: str | None) -> None:
    with engine.database.reading() as db:
        retired = db.execute(_RETIRED, (idle_since, own, predecessor)).fetchall()
    for store, name in retired:
        with suppress(StoreGoneError):  # another process has finished it
            _delete_rows(engine, store, name == WITH_UPLOADS)


def _delete_rows(engine: Engine, store: str, with_uploads: bool) -> None:
    engine.indexes(store).delete()  # first, which saves taking each document out of them
    is_empty = False
    while not is_empty:
        with engine.database.writing() as db:
            start = time.monotonic()
            is_empty = _delete_some(db, store_key(db, store), with_uploads)
        time.sleep(0 if is_empty else _PAUSE * (time.monotonic() - start))
    if with_uploads:
        FileTable(engine, Scope()).sweep()
    with engine.database.writing() as db:
        writes.delete_store(db, store_key(db, store))
    engine.indexes(store).delete()


def _delete_some(db: Connection, store: int, with_uploads: bool) -> bool:
    """Gives whether that was all. A store that re-indexing has retired has documents, but no members."""
    writes.touch(db, store)
    room = _AT_ONCE
    for query, delete in ((_MEMBERS, writes.remove_member), (_DOCUMENTS, writes.delete_document)):
        for file, passages in db.execute(query, (store, room)).fetchall():
            delete(db, store, file)
            if with_uploads:
                db.execute(_UNUSED, (file,))
            if (room := room - max(1, passages)) <= 0:
                return False
    return True
