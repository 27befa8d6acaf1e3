"""Namespaces of memory.

A namespace is two stores that no list of stores shows: one of facts, and one of turns. Each memory is a
document there, so it is indexed, filtered and searched as any other.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from bookwheel.memory_records import Recollection
from bookwheel.records import StoreRecord, Vectors
from bookwheel.storage.catalogue import writes
from bookwheel.storage.catalogue.memory_table import MemoryTable, add_tombstones
from bookwheel.storage.catalogue.rows import IS_EMPTY, current_key, read_stores, store_key
from bookwheel.storage.engine import (
    POSITION_BITS,
    Engine,
)

_NAMED = "kind IN ('fact', 'turn') AND name = ?"
_ALL = "SELECT DISTINCT name FROM stores WHERE kind IN ('fact', 'turn')"
_IN_USE = f"{_ALL} AND NOT {IS_EMPTY}"
_ANY_EXPIRED = """SELECT 1 FROM memories WHERE expires <= ?1
    UNION ALL SELECT 1 FROM hidden WHERE until <= ?1 LIMIT 1"""
_EXPIRED = """SELECT d.store, id FROM (
    SELECT store, document FROM memories WHERE expires <= ?1 UNION
    SELECT old.store, old.document FROM memories last CROSS JOIN memories old USING (store, chain)
    WHERE last.expires <= ?1 AND last.until IS NULL) AS due
    CROSS JOIN documents d ON d.store = due.store AND d.key = document"""


class Namespaces:
    def __init__(self, engine: Engine) -> None:
        self._database, self._indexes_of = engine.database, engine.indexes

    def stores(self, namespace: str) -> list[StoreRecord]:
        """Whatever has expired is erased first, so that nothing can be read after its time."""
        self.expire()
        with self._database.reading() as db:
            return read_stores(db, _NAMED, namespace)

    def names(self, with_empty: bool = False) -> list[str]:
        self.expire()
        with self._database.reading() as db:
            return sorted(name for (name,) in db.execute(_ALL if with_empty else _IN_USE))

    @contextmanager
    def reading(self, store: StoreRecord) -> Iterator[MemoryTable]:
        with self._database.reading() as db:
            yield MemoryTable(db, current_key(db, store), store.name)

    @contextmanager
    def writing(self, store: StoreRecord) -> Iterator[MemoryTable]:
        with self._database.writing(store.id) as db:
            yield MemoryTable(db, current_key(db, store), store.name)

    def nearest(self, store: StoreRecord, vector: Vectors, count: int, least: float) -> list[Recollection]:
        """The uncorrected facts whose cosine is at least `least`. It waits for no keyword index.

        It looks deeper until it has enough, which costs less than listing all the corrected ones.
        """
        index, depth = self._indexes_of(store.id), 2 * count
        while True:
            close = [key for key, cosine in index.nearest(store, vector, depth) if cosine >= least]
            with self.reading(store) as table:
                found = table.open_facts(list(dict.fromkeys(key >> POSITION_BITS for key in close)), count)
            if len(found) == count or len(close) < depth:
                return found
            depth *= 8

    def clear(self, namespace: str, tombstone: str) -> int:
        count = 0
        with self._database.writing() as db:
            stores = read_stores(db, _NAMED, namespace)
            for key in (store_key(db, store.id) for store in stores):
                count += db.execute("SELECT count(*) FROM documents WHERE store = ?", (key,)).fetchone()[0]
                writes.delete_store(db, key)
            add_tombstones(db, [tombstone] if count else [])
        for store in stores:
            self._indexes_of(store.id).delete()
        return count

    def expire(self) -> None:
        """A fact takes its history with it, but never a correction of it."""
        with self._database.reading() as db:
            if not db.execute(_ANY_EXPIRED, (time.time(),)).fetchall():
                return
        with self._database.writing() as db:
            for store, memory in db.execute(_EXPIRED, (time.time(),)).fetchall():
                writes.erase_document(db, store, memory)
            db.execute("DELETE FROM hidden WHERE until <= ?", (time.time(),))
