"""The rows of stores, documents and passages, as values."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from bookwheel.errors import ReindexedError, StoreGoneError
from bookwheel.records import (
    Block,
    Chunking,
    DocumentInfo,
    EmbedderIdentity,
    NewDocument,
    Origin,
    Passage,
    StoredDocument,
    StoredPassage,
    StoreRecord,
    Tuning,
    Vectors,
)
from bookwheel.storage.engine import INDEXED, POSITION_BITS, Connection, Database, Integers, View
from bookwheel.text.links import document_link

HALF_FLOAT = "<f2"  # half the size of fp32, and a cosine changes only in its fourth decimal
INFO = "id, name, title, source, language, attributes, passages, updated_at, origin"
# Each field of a Passage has a column of its name. END is a word of SQL, so two have a prefix.
_PASSAGE_FIELDS = [field.name for field in fields(Passage)]
PASSAGE = ", ".join(f"span_{name}" if name in ("start", "end") else name for name in _PASSAGE_FIELDS)
NAMED = f"name = ?2 AND substr(name, 1, {INDEXED}) = substr(?2, 1, {INDEXED})"
IS_EMPTY = "(passages = 0 AND NOT EXISTS (SELECT 1 FROM hidden WHERE store = stores.key))"
EXPIRES_AT = "active_at + 86400 * idle_days"
OF_DOCUMENT = f"BETWEEN d.key << {POSITION_BITS} AND ((d.key + 1) << {POSITION_BITS}) - 1"  # passage keys


class PerStore:
    """The base of a class for one store's rows. Its transactions come with the store's key."""

    def __init__(self, database: Database, store: str) -> None:
        self._database, self._store = database, store

    @contextmanager
    def _reading(self) -> Iterator[tuple[Connection, int]]:
        with self._database.reading() as db:
            yield db, store_key(db, self._store)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Connection, int]]:
        with self._database.writing() as db:
            yield db, store_key(db, self._store)


def store_key(db: Connection, store_id: str) -> int:
    row = db.execute("SELECT key FROM stores WHERE id = ?", (store_id,)).fetchone()
    if row is None:
        raise StoreGoneError(f"The store {store_id} has been deleted.")
    return int(row[0])


def current_key(db: Connection, store: StoreRecord) -> int:
    if store_key(db, store.id) != store.generation:
        raise ReindexedError(f"The store {store.id} has just been re-indexed. Try again.")
    return store.generation


def read_stores(db: Connection, condition: str, *values: object) -> list[StoreRecord]:
    rows = db.execute(
        f"SELECT id, name, preset, identity, kind, active_at, {EXPIRES_AT}, tunings, chunking, stores.key "
        f"FROM stores CROSS JOIN embedders ON embedders.key = embedder WHERE {condition} ORDER BY +id",
        values,
    )
    return list(map(_store_of, rows))


def _store_of(row: Sequence[Any]) -> StoreRecord:
    store, name, preset, identity, kind, active, expires, tunings, sizes, key = row
    embedder, tuning, chunking = _embedder(identity), _tuning(tunings), Chunking(*json.loads(sizes))
    return StoreRecord(store, name, preset, embedder, kind, active, expires, tuning, chunking, key)


@lru_cache(64)
def _embedder(identity: str) -> EmbedderIdentity:
    return EmbedderIdentity(**json.loads(identity))


@lru_cache(64)
def _tuning(tunings: str) -> Tuning:
    return Tuning(**[{}, *json.loads(tunings)][-1])


def read_documents(db: Connection, condition: str, *values: object) -> list[StoredDocument]:
    # Without the plus signs, SQLite reads the whole store in that order to save itself a sort.
    rows = db.execute(f"SELECT {INFO} FROM documents WHERE {condition} ORDER BY +name, +id", values)
    return [StoredDocument(document_of(row), Origin(**json.loads(row[-1]))) for row in rows]


def document_key(db: Connection, store: int, document_id: str) -> int | None:
    row = db.execute("SELECT key FROM documents WHERE store = ? AND id = ?", (store, document_id)).fetchone()
    return row[0] if row else None


def read_vectors(db: Connection, store: int, document: int) -> list[tuple[bytes, Vectors]]:
    rows = db.execute(
        "SELECT digest, data, windows FROM vectors "
        "WHERE store = ? AND passage BETWEEN ? AND ? ORDER BY passage",
        (store, *passage_range(document)),
    )
    return [(digest, decode_vectors(data, windows)) for digest, data, windows in rows]


def read_text(db: Connection, store: int, document_id: str) -> str | None:
    key = document_key(db, store, document_id)
    row = db.execute("SELECT text FROM texts WHERE store = ? AND document = ?", (store, key)).fetchone()
    return row[0] if row else None


def stored_passages(view: View, keys: Sequence[int]) -> dict[int, StoredPassage]:
    rows = view.db.execute(
        f"""SELECT p.key, data, windows, {PASSAGE}, {INFO}
            FROM passages p CROSS JOIN vectors v ON v.store = p.store AND passage = p.key
            CROSS JOIN documents d ON d.store = p.store AND d.key = p.key >> {POSITION_BITS}
            WHERE p.key IN (SELECT value FROM json_each(?)) AND p.store = ?""",
        (Integers(keys), view.store),
    ).fetchall()
    if len(rows) < len(keys):
        raise view.damaged()
    width, found = len(_PASSAGE_FIELDS), {}
    for key, data, windows, *rest in rows:
        passage, document = _passage_of(rest[:width]), document_of(rest[width:])
        found[key] = StoredPassage(
            passage, key % (1 << POSITION_BITS), document, decode_vectors(data, windows)
        )
    return found


def read_openings(view: View, keys: Sequence[int], least: int) -> Iterator[tuple[int, DocumentInfo, str]]:
    """Of those documents that have at least so many passages: the key, and the text of the first few."""
    query = f"""SELECT key, {INFO} FROM documents
        WHERE key IN (SELECT value FROM json_each(?)) AND store = ? AND passages >= ? ORDER BY +key"""
    for key, *row in view.db.execute(query, (Integers(keys), view.store, least)).fetchall():
        first = run_of_passages(view.db, view.store, key, 0, 4)
        yield key, document_of(row), " ".join(passage.text for passage in first)


def first_vectors(view: View, keys: Sequence[int]) -> dict[int, Vectors]:
    """The vector of each passage's first window, in a store with none pending. It is quick to read."""
    rows = view.db.execute(
        "SELECT passage, substr(data, 1, length(data) / windows) FROM vectors "
        "WHERE store = ? AND passage IN (SELECT value FROM json_each(?))",
        (view.store, Integers(keys)),
    ).fetchall()
    if len(rows) < len(keys):
        raise view.damaged()
    decoded = decode_vectors(b"".join(data for _, data in rows), len(rows))
    return {key: vector for (key, _), vector in zip(rows, decoded, strict=True)}


def run_of_passages(db: Connection, store: int, document: int, first: int, count: int) -> list[Passage]:
    start, end = passage_range(document)
    query = f"SELECT {PASSAGE} FROM passages WHERE store = ? AND key BETWEEN ? AND ? ORDER BY key LIMIT ?"
    return [_passage_of(row) for row in db.execute(query, (store, start + first, end, count))]


def whole_document(db: Connection, store: int, document_id: str) -> NewDocument:
    """All that is needed to store it again."""
    key = document_key(db, store, document_id) or 0
    (stored,) = read_documents(db, "store = ? AND key = ?", store, key)
    query = "SELECT text, blocks FROM texts WHERE store = ? AND document = ?"
    content, blocks = db.execute(query, (store, key)).fetchone()
    return NewDocument(
        **{
            name: getattr(stored.info, name) for name in ("name", "title", "source", "language", "attributes")
        },
        origin=stored.origin,
        text=content,
        blocks=[Block(*block) for block in json.loads(blocks)],
        passages=run_of_passages(db, store, key, 0, stored.info.passages),
        vectors=read_vectors(db, store, key),
    )


def keyword_text(name: str, title: str, headings: str, text: str) -> str:
    """What a keyword index has of a passage, from those four columns."""
    return "\n".join(dict.fromkeys((name, title, *json.loads(headings), text)))


def decode_vectors(data: bytes, rows: int) -> Vectors:
    return np.frombuffer(data, HALF_FLOAT).astype(np.float32).reshape(rows, -1 if rows else 0)


def passage_range(document: int) -> tuple[int, int]:
    return document << POSITION_BITS, ((document + 1) << POSITION_BITS) - 1


def passage_row(passage: Passage) -> list[object]:
    """The values of the columns in PASSAGE."""
    return list((vars(passage) | {"headings": json.dumps(passage.headings)}).values())


def _passage_of(row: Sequence[Any]) -> Passage:
    values = dict(zip(_PASSAGE_FIELDS, row, strict=True))
    values["headings"] = tuple(json.loads(values["headings"]))
    return Passage(**values)


def link_of(attributes: dict[str, Any], origin: dict[str, Any]) -> str | None:
    return document_link(attributes, origin.get("url") or origin.get("canonical"))


def document_of(row: Sequence[Any]) -> DocumentInfo:
    document_id, name, title, source, language, attributes, count, updated, origin = row
    attributes, origin = json.loads(attributes), json.loads(origin)
    return DocumentInfo(
        id=document_id,
        name=name,
        title=title,
        source=None if source is None else os.fsdecode(source),
        language=language,
        attributes=attributes,
        passages=count,
        updated_at=datetime.fromtimestamp(updated, UTC),
        stale=origin.get("is_stale", False),
        url=link_of(attributes, origin),
    )
