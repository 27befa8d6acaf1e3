"""Namespaces of memory, as pairs of stores."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bookwheel.recollections import Kind, Recollection
from bookwheel.records import EmbedderIdentity, StoreRecord
from bookwheel.storage.interface import Vectors
from bookwheel.storage.sql import catalogue, writes
from bookwheel.storage.sql.engine import (
    POSITION_BITS,
    Database,
    Indexes,
)
from bookwheel.storage.sql.ledger import SqlLedger, add_tombstones

_NAMED = "kind IN ('fact', 'turn') AND name = ?"
_IN_USE = f"SELECT DISTINCT name FROM stores WHERE kind IN ('fact', 'turn') AND NOT {catalogue.IS_EMPTY}"
_ANY_EXPIRED = """SELECT 1 FROM memories WHERE expires <= ?1
    UNION ALL SELECT 1 FROM hidden WHERE until <= ?1 LIMIT 1"""
_EXPIRED = """SELECT d.store, id FROM (
    SELECT store, document FROM memories WHERE expires <= ?1 UNION
    SELECT old.store, old.document FROM memories last CROSS JOIN memories old USING (store, chain)
    WHERE last.expires <= ?1 AND last.until IS NULL) AS due
    CROSS JOIN documents d ON d.store = due.store AND d.key = document"""


class SqlMemories:
    def __init__(self, database: Database, indexes_of: Callable[[str], Indexes]) -> None:
        self._database, self._indexes_of = database, indexes_of

    def stores(self, namespace: str) -> list[StoreRecord]:
        self.expire()
        with self._database.reading() as db:
            return catalogue.stores(db, _NAMED, namespace)

    def create_store(
        self, namespace: str, kind: Kind, preset: str, embedder: EmbedderIdentity
    ) -> StoreRecord:
        with self._database.writing() as db:
            if not catalogue.stores(db, "kind = ? AND name = ?", kind, namespace):
                writes.insert_store(db, namespace, preset, embedder, kind)
            return catalogue.stores(db, "kind = ? AND name = ?", kind, namespace)[0]

    def namespaces(self) -> list[str]:
        self.expire()
        with self._database.reading() as db:
            return sorted(name for (name,) in db.execute(_IN_USE))

    @contextmanager
    def reading(self, store: StoreRecord) -> Iterator[SqlLedger]:
        with self._database.reading() as db:
            yield SqlLedger(db, catalogue.current_key(db, store), store.name)

    @contextmanager
    def writing(self, store: StoreRecord) -> Iterator[SqlLedger]:
        with self._database.writing(store.id) as db:
            yield SqlLedger(db, catalogue.current_key(db, store), store.name)

    def nearest(self, store: StoreRecord, vector: Vectors, count: int, least: float) -> list[Recollection]:
        """It looks deeper until enough are open, which costs less than listing all that are closed."""
        index, depth = self._indexes_of(store.id), 2 * count
        while True:
            close = [key for key, cosine in index.nearest(store, vector, depth) if cosine >= least]
            with self.reading(store) as ledger:
                found = ledger.open_facts(list(dict.fromkeys(key >> POSITION_BITS for key in close)), count)
            if len(found) == count or len(close) < depth:
                return found
            depth *= 8

    def clear(self, namespace: str, tombstone: str) -> int:
        count = 0
        with self._database.writing() as db:
            stores = catalogue.stores(db, _NAMED, namespace)
            for key in (catalogue.store_key(db, store.id) for store in stores):
                count += db.execute("SELECT count(*) FROM documents WHERE store = ?", (key,)).fetchone()[0]
                writes.delete_store(db, key)
            add_tombstones(db, [tombstone] if count else [])
        for store in stores:
            self._indexes_of(store.id).delete()
        return count

    def expire(self) -> None:
        with self._database.reading() as db:
            if not db.execute(_ANY_EXPIRED, (time.time(),)).fetchall():
                return
        with self._database.writing() as db:
            for store, memory in db.execute(_EXPIRED, (time.time(),)).fetchall():
                writes.erase_document(db, store, memory)
            db.execute("DELETE FROM hidden WHERE until <= ?", (time.time(),))
