"""Reading stores, documents and passages. The caller holds the transaction."""

import json
import os
import sqlite3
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
from bookwheel.storage.embedded.schema import POSITION_BITS
from bookwheel.storage.interface import NewDocument, Origin, StoredDocument, StoredPassage, Vectors

HALF_FLOAT = "<f2"  # half the size of fp32, and a cosine changes only in its fourth decimal
INFO = "id, name, title, source, language, attributes, passages, updated_at"
_PASSAGE = "text, span_start, span_end, page, headings, seconds"
_TUNING = "json_extract(tunings, '$[#-1]')"
EXPIRES_AT = "active_at + 86400 * idle_days"


def store_key(db: sqlite3.Connection, store_id: str) -> int:
    row = db.execute("SELECT key FROM stores WHERE id = ?", (store_id,)).fetchone()
    if row is None:
        raise StoreGoneError(f"The store {store_id} has been deleted.")
    return int(row[0])


def current_key(db: sqlite3.Connection, store: StoreRecord) -> int:
    require_generation(store, store_key(db, store.id))
    return store.generation


def require_generation(store: StoreRecord, key: int) -> None:
    if key != store.generation:
        raise ReindexedError(f"The store {store.id} has just been re-indexed. Try again.")


def stores(db: sqlite3.Connection, condition: str, *values: object) -> list[StoreRecord]:
    rows = db.execute(
        f"SELECT id, name, preset, identity, kind, active_at, {EXPIRES_AT}, {_TUNING}, chunking, stores.key "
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
def _tuning(latest: str | None) -> Tuning:
    return Tuning(**json.loads(latest or "{}"))


def describe_store(db: sqlite3.Connection, store: StoreRecord) -> StoreInfo:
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


def documents(db: sqlite3.Connection, condition: str, *values: object) -> list[StoredDocument]:
    # Without the plus signs, SQLite reads the whole store in that order to save itself a sort.
    rows = db.execute(f"SELECT origin, {INFO} FROM documents WHERE {condition} ORDER BY +name, +id", values)
    return [StoredDocument(_info(row[1:]), Origin(**json.loads(row[0]))) for row in rows]


def browse(
    db: sqlite3.Connection, store: int, among: set[int] | None, containing: str, first: int, count: int
) -> tuple[list[DocumentInfo], int]:
    matching = "FROM documents WHERE store = :store"
    matching += " AND key IN (SELECT value FROM json_each(:among))" * (among is not None)
    matching += " AND instr(lower(name || ' ' || title), lower(:text))" * bool(containing)
    values = {"store": store, "among": json.dumps(list(among or ())), "text": containing}
    query = f"SELECT {INFO} {matching} ORDER BY name, key LIMIT :count OFFSET :first"
    rows = db.execute(query, values | {"first": first, "count": count})
    return [_info(row) for row in rows], db.execute(f"SELECT count(*) {matching}", values).fetchone()[0]


def document_key(db: sqlite3.Connection, store: int, document_id: str) -> int | None:
    row = db.execute("SELECT key FROM documents WHERE store = ? AND id = ?", (store, document_id)).fetchone()
    return row[0] if row else None


def vectors(db: sqlite3.Connection, document: int) -> list[tuple[bytes, Vectors]]:
    rows = db.execute(
        "SELECT digest, data, windows FROM vectors WHERE passage BETWEEN ? AND ?", passage_range(document)
    )
    return [(digest, decode_vectors(data, windows)) for digest, data, windows in rows]


def text(db: sqlite3.Connection, store: int, document_id: str) -> str | None:
    key = document_key(db, store, document_id)
    row = db.execute("SELECT text FROM texts WHERE document = ?", (key,)).fetchone()
    return row[0] if row else None


def passages(db: sqlite3.Connection, store: int, keys: Sequence[int]) -> dict[int, StoredPassage]:
    rows = db.execute(
        f"""SELECT p.key, data, windows, {_PASSAGE}, {INFO}
            FROM passages p CROSS JOIN vectors ON passage = p.key
            CROSS JOIN documents d ON d.key = p.key >> {POSITION_BITS}
            WHERE p.key IN (SELECT value FROM json_each(?)) AND store = ?""",
        (json.dumps(keys), store),
    )
    return {
        key: StoredPassage(
            _passage(rest[:6]), key % (1 << POSITION_BITS), _info(rest[6:]), decode_vectors(data, windows)
        )
        for key, data, windows, *rest in rows
    }


def first_vectors(db: sqlite3.Connection, keys: Sequence[int]) -> dict[int, Vectors]:
    rows = db.execute(
        "SELECT passage, substr(data, 1, length(data) / windows) FROM vectors "
        "WHERE passage IN (SELECT value FROM json_each(?))",
        (json.dumps(keys),),
    ).fetchall()
    decoded = decode_vectors(b"".join(data for _, data in rows), len(rows)) if rows else ()
    return {key: vector for (key, _), vector in zip(rows, decoded, strict=True)}


def run_of_passages(db: sqlite3.Connection, document: int, first: int, count: int) -> list[Passage]:
    start, end = passage_range(document)
    query = f"SELECT {_PASSAGE} FROM passages WHERE key BETWEEN ? AND ? ORDER BY key LIMIT ?"
    return [_passage(row) for row in db.execute(query, (start + first, end, count))]


def whole_document(db: sqlite3.Connection, store: int, document_id: str) -> NewDocument:
    """All that is needed to store it again."""
    key = document_key(db, store, document_id) or 0
    (stored,) = documents(db, "key = ?", key)
    content, blocks = db.execute("SELECT text, blocks FROM texts WHERE document = ?", (key,)).fetchone()
    return NewDocument(
        **{
            name: getattr(stored.info, name) for name in ("name", "title", "source", "language", "attributes")
        },
        origin=stored.origin,
        text=content,
        blocks=[Block(*block) for block in json.loads(blocks)],
        passages=run_of_passages(db, key, 0, stored.info.passages),
        vectors=vectors(db, key),
    )


def decode_vectors(data: bytes, rows: int) -> Vectors:
    return np.frombuffer(data, HALF_FLOAT).astype(np.float32).reshape(rows, -1)


def passage_range(document: int) -> tuple[int, int]:
    return document << POSITION_BITS, ((document + 1) << POSITION_BITS) - 1


def _passage(row: Sequence[Any]) -> Passage:
    text, start, end, page, headings, seconds = row
    return Passage(text, start, end, page, tuple(json.loads(headings)), seconds)


def _info(row: Sequence[Any]) -> DocumentInfo:
    document_id, name, title, source, language, attributes, count, updated = row
    return DocumentInfo(
        id=document_id,
        name=name,
        title=title,
        source=None if source is None else os.fsdecode(source),
        language=language,
        attributes=json.loads(attributes),
        passages=count,
        updated_at=datetime.fromtimestamp(updated, UTC),
    )
