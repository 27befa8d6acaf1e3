"""What an index needs to catch up with the catalogue."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bookwheel.storage.embedded.catalogue import decode_vectors
from bookwheel.storage.embedded.schema import POSITION_BITS
from bookwheel.storage.interface import Vectors

_VECTORS_AT_ONCE = 16_384


class Mark(NamedTuple):
    """A point in a store's history."""

    sequence: int = 0
    nonce: int = 0


START = Mark()


class ChangeLog:
    """One store's log, as one snapshot of the catalogue has it. Everything has changed since START."""

    def __init__(self, db: sqlite3.Connection, store: int) -> None:
        self._db, self._store = db, store
        last = "SELECT sequence, nonce FROM changes WHERE store = ? ORDER BY sequence DESC LIMIT 1"
        self.head = Mark(*db.execute(last, (store,)).fetchone() or START)

    def has(self, mark: Mark) -> bool:
        found = "SELECT 1 FROM changes WHERE sequence = ? AND nonce = ? AND store = ?"
        return self._db.execute(found, (*mark, self._store)).fetchone() is not None

    def is_searchable_at(self, mark: Mark) -> bool:
        """Whether all that came later is new uploads which are not yet reported as completed."""
        announced = """SELECT 1 FROM changes c WHERE store = ? AND sequence > ? AND NOT EXISTS (
            SELECT 1 FROM documents d CROSS JOIN members m ON file = d.id AND m.store = d.store
            CROSS JOIN jobs ON member = m.key WHERE d.key = document AND state = 'stored')"""
        return mark == self.head or (
            self.has(mark)
            and not self._db.execute(f"{announced} LIMIT 1", (self._store, mark.sequence)).fetchall()
        )

    def passage_count(self) -> int:
        return int(
            self._db.execute("SELECT passages FROM stores WHERE key = ?", (self._store,)).fetchone()[0]
        )

    def changed_documents(self, since: Mark) -> list[int]:
        changed = "SELECT DISTINCT document FROM changes WHERE store = ? AND sequence > ?"
        return [key for (key,) in self._db.execute(changed, (self._store, since.sequence))]

    def texts(self, since: Mark) -> Iterator[tuple[int, str, str]]:
        """The key, language and keyword text of each passage that the changed documents now have."""
        rows = self._rows("p.key, language, name, title, headings, text", "passages p ON p.key", since)
        for key, language, name, title, headings, text in rows:
            yield key, language, "\n".join(dict.fromkeys((name, title, *json.loads(headings), text)))

    def vectors(self, since: Mark) -> Iterator[tuple[NDArray[np.int64], Vectors]]:
        """Those passages' vectors in batches, with a passage key for each row."""
        cursor = self._rows("passage, windows, data", "vectors ON passage", since)
        while rows := cursor.fetchmany(_VECTORS_AT_ONCE):
            keys, windows, data = zip(*rows, strict=True)
            yield np.repeat(np.array(keys, np.int64), windows), decode_vectors(b"".join(data), sum(windows))

    def _rows(self, columns: str, join: str, since: Mark) -> sqlite3.Cursor:
        changed = "d.key IN (SELECT document FROM changes WHERE store = ?1 AND sequence > ?2)"
        return self._db.execute(
            f"""SELECT {columns} FROM documents d CROSS JOIN {join}
                BETWEEN d.key << {POSITION_BITS} AND ((d.key + 1) << {POSITION_BITS}) - 1
                WHERE {changed if since.sequence else "store = ?1 AND ?2 = 0"}""",
            (self._store, since.sequence),
        )
