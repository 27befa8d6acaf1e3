"""One store's vectors: those that can be reused, and the passages that are pending because they have none."""

import json
import time
from collections.abc import Collection, Mapping

from bookwheel.records import StoreRecord, Vectors
from bookwheel.storage.catalogue.rows import (
    HALF_FLOAT,
    PerStore,
    current_key,
    decode_vectors,
    document_key,
    passage_range,
    store_key,
)
from bookwheel.storage.engine import POSITION_BITS, Connection, Integers
from bookwheel.text.context import context_line

_PENDING = "store = ? AND windows = 0"
_NEXT = f"""SELECT passage, name, title, headings, text
    FROM (SELECT store, passage FROM vectors WHERE {_PENDING} ORDER BY turn, passage LIMIT ?) v
    CROSS JOIN passages p ON p.store = v.store AND p.key = passage
    CROSS JOIN documents d ON d.store = v.store AND d.key = passage >> {POSITION_BITS}"""
_KNOWN = "SELECT data, windows FROM vectors WHERE store = ? AND digest = ? AND windows > 0 LIMIT 1"
_FILL = f"UPDATE vectors SET digest = ?, windows = ?, data = ? WHERE {_PENDING} AND passage = ?"
_ADD_USAGE = """UPDATE members SET usage = usage + ?3
    WHERE store = ?1 AND file = (SELECT id FROM documents WHERE store = ?1 AND key = ?2)"""


def count_pending(db: Connection, store: int) -> int:
    return int(db.execute(f"SELECT count(*) FROM vectors WHERE {_PENDING}", (store,)).fetchone()[0])


def has_pending(db: Connection, store: int) -> bool:
    return bool(db.execute(f"SELECT 1 FROM vectors WHERE {_PENDING} LIMIT 1", (store,)).fetchall())


def pending_among(db: Connection, store: int, keys: Collection[int]) -> set[int]:
    query = (
        "SELECT passage, windows FROM vectors WHERE store = ? AND passage IN (SELECT value FROM json_each(?))"
    )
    return {key for key, windows in db.execute(query, (store, Integers(keys))) if not windows}


class VectorTable(PerStore):
    def known(self, store: StoreRecord, digests: Collection[bytes]) -> dict[bytes, Vectors]:
        """The vectors that the store has for any of these texts."""
        with self._reading() as (db, key):
            if key != store.generation:  # it has been re-indexed, perhaps with another model
                return {}
            rows = ((digest, db.execute(_KNOWN, (key, digest)).fetchone()) for digest in digests)
            return {digest: decode_vectors(*row) for digest, row in rows if row}

    def count_pending(self) -> int:
        with self._reading() as (db, store):
            return count_pending(db, store)

    def has_pending(self) -> bool:
        with self._reading() as (db, store):
            return has_pending(db, store)

    def has_pending_in(self, document: str) -> bool:
        query = "SELECT min(windows) FROM vectors WHERE store = ? AND passage BETWEEN ? AND ?"
        with self._reading() as (db, store):
            keys = passage_range(document_key(db, store, document) or 0)
            return bool(db.execute(query, (store, *keys)).fetchone()[0] == 0)

    def pending_among(self, keys: Collection[int]) -> set[int]:
        with self._reading() as (db, store):
            return pending_among(db, store, keys)

    def next_pending(self, count: int) -> dict[int, tuple[str, tuple[str, str]]]:
        """By key: its document's name, and its context line with its text."""
        with self._reading() as (db, store):
            return {
                key: (name, (context_line(name, title, json.loads(headings)), text))
                for key, name, title, headings, text in db.execute(_NEXT, (store, count))
            }

    def put_first(self, keys: Collection[int]) -> None:
        self._set_turn(keys, -time.time())

    def put_last(self, keys: Collection[int]) -> None:
        self._set_turn(keys, time.time())

    def fill(self, store: StoreRecord, vectors: Mapping[int, tuple[bytes, Vectors]]) -> None:
        """A passage that has gone, or that another process has embedded meanwhile, is passed over."""
        with self._database.writing(store.id) as db:
            key = current_key(db, store)
            for passage, (digest, rows) in vectors.items():
                data, document = rows.astype(HALF_FLOAT).tobytes(), passage >> POSITION_BITS
                if db.execute(_FILL, (digest, len(rows), data, key, passage)).rowcount:
                    db.execute(_ADD_USAGE, (key, document, len(data)))
                    db.execute(
                        "INSERT INTO changes (store, document, passage) VALUES (?, ?, ?)",
                        (key, document, passage),
                    )

    def _set_turn(self, keys: Collection[int], turn: float) -> None:
        with self._database.writing(self._store) as db:
            store = store_key(db, self._store)
            statement = f"UPDATE vectors SET turn = ? WHERE {_PENDING} AND passage = ?"
            db.executemany(statement, [(turn, store, key) for key in keys])
