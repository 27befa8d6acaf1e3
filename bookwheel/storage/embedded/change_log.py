"""What an index needs to catch up with the catalogue."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bookwheel.records import Vectors
from bookwheel.storage.catalogue.rows import OF_DOCUMENT, decode_vectors, keyword_text
from bookwheel.storage.engine import POSITION_BITS
from bookwheel.text.languages import language_of_passage

Keys = NDArray[np.int64]
_VECTORS_AT_ONCE = 16_384
# The documents whose vectors have changed, and those whose text has.
_CHANGED = "SELECT document FROM changes WHERE store = ?1 AND sequence > ?2"
_REWRITTEN = f"{_CHANGED} AND passage IS NULL"
_WITH_VECTORS = "vectors ON windows > 0 AND passage"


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

    def is_of_memories(self) -> bool:
        query = """SELECT coalesce(old.kind, own.kind) IN ('fact', 'turn') FROM stores own
            LEFT JOIN stores old ON own.kind = 'successor' AND old.id = own.name WHERE own.key = ?"""
        return bool(self._db.execute(query, (self._store,)).fetchone()[0])

    def document_sizes(self) -> dict[int, int]:
        """The number of passages with vectors in each, by key."""
        query = f"""SELECT d.key, count(*) FROM documents d CROSS JOIN {_WITH_VECTORS} {OF_DOCUMENT}
            WHERE d.store = ? GROUP BY d.key ORDER BY d.key"""
        return dict(self._db.execute(query, (self._store,)))

    def passages_added(self, since: Mark) -> int:
        query = f"SELECT total(passages) FROM documents d WHERE d.key IN ({_CHANGED})"
        return int(self._db.execute(query, (self._store, since.sequence)).fetchone()[0])

    def agrees_with(self, keys: Keys, mark: Mark, *, of_vectors: bool = False) -> bool:
        """Whether an index at that mark has just the right passages, apart from later changes."""
        changed = self.changed_documents(mark)
        rows = self._rows(
            *("passage", _WITH_VECTORS) if of_vectors else ("p.key", "passages p ON p.key"), START
        )
        expected = np.fromiter((key for (key,) in rows), np.int64)
        ours, theirs = (np.unique(k[~np.isin(k >> POSITION_BITS, changed)]) for k in (expected, keys))
        return np.array_equal(ours, theirs)

    def changed_documents(self, since: Mark) -> list[int]:
        return list({key for (key,) in self._db.execute(_CHANGED, (self._store, since.sequence))})

    def rewritten_documents(self, since: Mark) -> list[int]:
        return list({key for (key,) in self._db.execute(_REWRITTEN, (self._store, since.sequence))})

    def texts(self, since: Mark) -> Iterator[tuple[int, str, str]]:
        """The key, language and keyword text of each passage that the rewritten documents now have."""
        rows = self._rows(
            "p.key, language, name, title, headings, text", "passages p ON p.key", since, _REWRITTEN
        )
        for key, language, *columns in rows:
            yield key, language_of_passage(columns[-1], language), keyword_text(*columns)

    def vectors(self, since: Mark) -> Iterator[tuple[Keys, Vectors]]:
        """The changed documents' vectors in batches, with a passage key for each row."""
        cursor = self._rows("passage, windows, data", _WITH_VECTORS, since)
        while rows := cursor.fetchmany(_VECTORS_AT_ONCE):
            yield _decoded(rows)

    def _rows(self, columns: str, join: str, since: Mark, changed: str = _CHANGED) -> sqlite3.Cursor:
        return self._db.execute(
            f"""SELECT {columns} FROM documents d CROSS JOIN {join} {OF_DOCUMENT}
                WHERE {f"d.key IN ({changed})" if since.sequence else "d.store = ?1 AND ?2 = 0"}""",
            (self._store, since.sequence),
        )


def vectors_of(db: sqlite3.Connection, documents: Sequence[int]) -> tuple[Keys, Vectors] | None:
    """In the order of their passages, or None if they have none."""
    rows = db.execute(
        f"""SELECT passage, windows, data FROM documents d CROSS JOIN {_WITH_VECTORS} {OF_DOCUMENT}
            WHERE d.key IN (SELECT value FROM json_each(?))""",
        (json.dumps(documents),),
    ).fetchall()
    return _decoded(sorted(rows)) if rows else None


def _decoded(rows: list[Any]) -> tuple[Keys, Vectors]:
    keys, windows, data = zip(*rows, strict=True)
    return np.repeat(np.array(keys, np.int64), windows), decode_vectors(b"".join(data), sum(windows))
