"""Reading stores, documents and passages. The caller holds the transaction."""

import json
import os
import re
from collections.abc import Sequence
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
    Passage,
    StoreInfo,
    StoreRecord,
    Tuning,
)
from bookwheel.storage.interface import NewDocument, Origin, StoredDocument, StoredPassage, Vectors
from bookwheel.storage.sql.engine import INDEXED, POSITION_BITS, Connection, Integers

HALF_FLOAT = "<f2"  # half the size of fp32, and a cosine changes only in its fourth decimal
INFO = "id, name, title, source, language, attributes, passages, updated_at, origin"
_PASSAGE = "text, span_start, span_end, page, headings, seconds"
NAMED = f"name = ?2 AND substr(name, 1, {INDEXED}) = substr(?2, 1, {INDEXED})"
IS_EMPTY = "(passages = 0 AND NOT EXISTS (SELECT 1 FROM hidden WHERE store = stores.key))"
EXPIRES_AT = "active_at + 86400 * idle_days"
OF_DOCUMENT = f"BETWEEN d.key << {POSITION_BITS} AND ((d.key + 1) << {POSITION_BITS}) - 1"  # passage keys


def store_key(db: Connection, store_id: str) -> int:
    row = db.execute("SELECT key FROM stores WHERE id = ?", (store_id,)).fetchone()
    if row is None:
        raise StoreGoneError(f"The store {store_id} has been deleted.")
    return int(row[0])


def current_key(db: Connection, store: StoreRecord) -> int:
    if store_key(db, store.id) != store.generation:
        raise ReindexedError(f"The store {store.id} has just been re-indexed. Try again.")
    return store.generation


def stores(db: Connection, condition: str, *values: object) -> list[StoreRecord]:
    rows = db.execute(
        f"SELECT id, name, preset, identity, kind, active_at, {EXPIRES_AT}, tunings, chunking, stores.key "
        f"FROM stores CROSS JOIN embedders ON embedders.key = embedder WHERE {condition} ORDER BY +id",
        values,
    )
    return [
        StoreRecord(
            store,
            name,
            preset,
            _embedder(known),
            kind,
            active,
            expires,
            _tuning(tuning),
            Chunking(*json.loads(sizes)),
            key,
        )
        for store, name, preset, known, kind, active, expires, tuning, sizes, key in rows
    ]


@lru_cache(64)
def _embedder(identity: str) -> EmbedderIdentity:
    return EmbedderIdentity(**json.loads(identity))


@lru_cache(64)
def _tuning(tunings: str) -> Tuning:
    return Tuning(**[{}, *json.loads(tunings)][-1])


def describe_store(db: Connection, store: StoreRecord) -> StoreInfo:
    documents, passages, created = db.execute(
        "SELECT (SELECT count(*) FROM documents WHERE store = ?1), passages, created_at "
        "FROM stores WHERE key = ?1",
        (store_key(db, store.id),),
    ).fetchone()
    return StoreInfo(
        id=store.id,
        name=store.name,
        preset=store.preset,
        embedder=store.embedder.name,
        documents=documents,
        passages=passages,
        created_at=datetime.fromtimestamp(created, UTC),
        chunk_tokens=store.chunking.tokens,
        tuned=store.tuning != Tuning(),
    )


def documents(db: Connection, condition: str, *values: object) -> list[StoredDocument]:
    # Without the plus signs, SQLite reads the whole store in that order to save itself a sort.
    rows = db.execute(f"SELECT {INFO} FROM documents WHERE {condition} ORDER BY +name, +id", values)
    return [StoredDocument(_info(row), Origin(**json.loads(row[-1]))) for row in rows]


def browse(
    db: Connection, store: int, among: set[int] | None, containing: str, first: int, count: int
) -> tuple[list[DocumentInfo], int]:
    matching = "FROM documents WHERE store = :store"
    matching += " AND key IN (SELECT value FROM json_each(:among))" * (among is not None)
    matching += " AND instr(lower(name || ' ' || title), :text) > 0" * bool(containing)
    lowered = re.sub("[A-Z]+", lambda letters: letters[0].lower(), containing)  # as the database does
    values = {"store": store, "among": Integers(among or ()), "text": lowered}
    query = f"SELECT {INFO} {matching} ORDER BY name, key LIMIT :count OFFSET :first"
    rows = db.execute(query, values | {"first": first, "count": count})
    return [_info(row) for row in rows], db.execute(f"SELECT count(*) {matching}", values).fetchone()[0]


def document_key(db: Connection, store: int, document_id: str) -> int | None:
    row = db.execute("SELECT key FROM documents WHERE store = ? AND id = ?", (store, document_id)).fetchone()
    return row[0] if row else None


def vectors(db: Connection, store: int, document: int) -> list[tuple[bytes, Vectors]]:
    rows = db.execute(
        "SELECT digest, data, windows FROM vectors "
        "WHERE store = ? AND passage BETWEEN ? AND ? ORDER BY passage",
        (store, *passage_range(document)),
    )
    return [(digest, decode_vectors(data, windows)) for digest, data, windows in rows]


def text(db: Connection, store: int, document_id: str) -> str | None:
    key = document_key(db, store, document_id)
    row = db.execute("SELECT text FROM texts WHERE store = ? AND document = ?", (store, key)).fetchone()
    return row[0] if row else None


def passages(db: Connection, store: int, keys: Sequence[int]) -> dict[int, StoredPassage]:
    rows = db.execute(
        f"""SELECT p.key, data, windows, {_PASSAGE}, {INFO}
            FROM passages p CROSS JOIN vectors v ON v.store = p.store AND passage = p.key
            CROSS JOIN documents d ON d.store = p.store AND d.key = p.key >> {POSITION_BITS}
            WHERE p.key IN (SELECT value FROM json_each(?)) AND p.store = ?""",
        (Integers(keys), store),
    )
    return {
        key: StoredPassage(
            _passage(rest[:6]), key % (1 << POSITION_BITS), _info(rest[6:]), decode_vectors(data, windows)
        )
        for key, data, windows, *rest in rows
    }


def first_vectors(db: Connection, store: int, keys: Sequence[int]) -> dict[int, Vectors]:
    rows = db.execute(
        "SELECT passage, substr(data, 1, length(data) / windows) FROM vectors "
        "WHERE store = ? AND passage IN (SELECT value FROM json_each(?))",
        (store, Integers(keys)),
    ).fetchall()
    decoded = decode_vectors(b"".join(data for _, data in rows), len(rows)) if rows else ()
    return {key: vector for (key, _), vector in zip(rows, decoded, strict=True)}


def run_of_passages(db: Connection, store: int, document: int, first: int, count: int) -> list[Passage]:
    start, end = passage_range(document)
    query = f"SELECT {_PASSAGE} FROM passages WHERE store = ? AND key BETWEEN ? AND ? ORDER BY key LIMIT ?"
    return [_passage(row) for row in db.execute(query, (store, start + first, end, count))]


def whole_document(db: Connection, store: int, document_id: str) -> NewDocument:
    """All that is needed to store it again."""
    key = document_key(db, store, document_id) or 0
    (stored,) = documents(db, "store = ? AND key = ?", store, key)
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
        vectors=vectors(db, store, key),
    )


def keyword_text(name: str, title: str, headings: str, text: str) -> str:
    """What a keyword index has of a passage, from those four columns."""
    return "\n".join(dict.fromkeys((name, title, *json.loads(headings), text)))


def decode_vectors(data: bytes, rows: int) -> Vectors:
    return np.frombuffer(data, HALF_FLOAT).astype(np.float32).reshape(rows, -1)


def passage_range(document: int) -> tuple[int, int]:
    return document << POSITION_BITS, ((document + 1) << POSITION_BITS) - 1


def _passage(row: Sequence[Any]) -> Passage:
    text, start, end, page, headings, seconds = row
    return Passage(text, start, end, page, tuple(json.loads(headings)), seconds)


def _info(row: Sequence[Any]) -> DocumentInfo:
    document_id, name, title, source, language, attributes, count, updated, origin = row
    return DocumentInfo(
        id=document_id,
        name=name,
        title=title,
        source=None if source is None else os.fsdecode(source),
        language=language,
        attributes=json.loads(attributes),
        passages=count,
        updated_at=datetime.fromtimestamp(updated, UTC),
        stale=json.loads(origin).get("is_stale", False),
    )
