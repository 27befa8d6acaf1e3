"""Reading and writing the catalogue's rows. The caller holds the transaction."""

import json
import os
import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from bookwheel.errors import NotFoundError
from bookwheel.records import DocumentInfo, EmbedderIdentity, Passage, StoreInfo, StoreRecord
from bookwheel.storage.embedded.schema import POSITION_BITS
from bookwheel.storage.embedded.selection import stored_value
from bookwheel.storage.interface import NewDocument, Origin, Outcome, StoredDocument, StoredPassage, Vectors

_HALF_FLOAT = "<f2"  # half the size of fp32, and a cosine changes only in its fourth decimal
_INFO = "id, name, title, source, language, attributes, passages, updated_at"


def store_key(db: sqlite3.Connection, store_id: str) -> int:
    row = db.execute("SELECT key FROM stores WHERE id = ?", (store_id,)).fetchone()
    if row is None:
        raise NotFoundError(f"The store {store_id} has been deleted.")
    return int(row[0])


def stores(db: sqlite3.Connection, condition: str, *values: object) -> list[StoreRecord]:
    rows = db.execute(f"SELECT id, name, preset, embedder FROM stores WHERE {condition} ORDER BY key", values)
    return [StoreRecord(row[0], row[1], row[2], EmbedderIdentity(**json.loads(row[3]))) for row in rows]


def insert_store(db: sqlite3.Connection, name: str, preset: str, embedder: EmbedderIdentity) -> None:
    db.execute(
        "INSERT INTO stores (id, name, preset, embedder, created_at) VALUES (?, ?, ?, ?, ?)",
        (f"vs_{secrets.token_hex(12)}", name, preset, json.dumps(asdict(embedder)), time.time()),
    )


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
    )


def delete_store(db: sqlite3.Connection, store: int) -> None:
    for (document,) in db.execute("SELECT key FROM documents WHERE store = ?", (store,)).fetchall():
        delete_document(db, store, document)
    db.execute("DELETE FROM changes WHERE store = ?", (store,))
    db.execute("DELETE FROM stores WHERE key = ?", (store,))


def documents(db: sqlite3.Connection, condition: str, *values: object) -> list[StoredDocument]:
    rows = db.execute(f"SELECT origin, {_INFO} FROM documents WHERE {condition} ORDER BY name, id", values)
    return [StoredDocument(_info(row[1:]), Origin(**json.loads(row[0]))) for row in rows]


def document_key(db: sqlite3.Connection, store: int, document_id: str) -> int | None:
    row = db.execute("SELECT key FROM documents WHERE store = ? AND id = ?", (store, document_id)).fetchone()
    return row[0] if row else None


def vectors(db: sqlite3.Connection, document: int) -> dict[bytes, Vectors]:
    rows = db.execute(
        "SELECT digest, data, windows FROM vectors WHERE passage BETWEEN ? AND ?", _range(document)
    )
    return {digest: decode_vectors(data, windows) for digest, data, windows in rows}


def passages(db: sqlite3.Connection, store: int, keys: Sequence[int]) -> dict[int, StoredPassage]:
    rows = db.execute(
        f"""SELECT p.key, text, span_start, span_end, page, seconds, headings, data, windows, {_INFO}
            FROM passages p CROSS JOIN vectors ON passage = p.key
            CROSS JOIN documents d ON d.key = p.key >> {POSITION_BITS}
            WHERE p.key IN (SELECT value FROM json_each(?)) AND store = ?""",
        (json.dumps(keys), store),
    )
    return {
        key: StoredPassage(
            Passage(text, start, end, page, tuple(json.loads(headings)), seconds),
            _info(info),
            decode_vectors(data, windows),
        )
        for key, text, start, end, page, seconds, headings, data, windows, *info in rows
    }


def replace_document(db: sqlite3.Connection, store: int, new: NewDocument) -> Outcome:
    """A new version keeps the id but gets a new key."""
    source = None if new.source is None else os.fsencode(new.source)
    # The plus keeps SQLite off the index of sources, where every added text has NULL.
    same, value = ("name = ? AND +source IS NULL", new.name) if source is None else ("source = ?", source)
    old = db.execute(
        f"SELECT key, id, created_at, origin FROM documents WHERE store = ? AND {same}", (store, value)
    ).fetchone()
    document_id, created = old[1:3] if old else (f"file-{secrets.token_hex(12)}", time.time())
    if old:
        # A time in the future means that the clock was set back, and must not block updates.
        if source and new.origin.read_at < json.loads(old[3])["read_at"] < time.time():
            return "unchanged"
        delete_document(db, store, old[0])
    described = (document_id, new.name, new.title, source, new.language, json.dumps(new.attributes))
    key = db.execute(
        f"INSERT INTO documents ({_INFO}, created_at, store, origin) VALUES ({', '.join('?' * 11)})",
        (*described, len(new.passages), time.time(), created, store, json.dumps(vars(new.origin))),
    ).lastrowid
    assert key is not None
    _insert_content(db, store, key, new)
    log_change(db, store, key, len(new.passages))
    return "updated" if old else "added"


def delete_document(db: sqlite3.Connection, store: int, key: int) -> None:
    count = db.execute("DELETE FROM passages WHERE key BETWEEN ? AND ?", _range(key)).rowcount
    db.execute("DELETE FROM vectors WHERE passage BETWEEN ? AND ?", _range(key))
    db.execute("DELETE FROM documents WHERE key = ?", (key,))
    log_change(db, store, key, -count)


def decode_vectors(data: bytes, rows: int) -> Vectors:
    return np.frombuffer(data, _HALF_FLOAT).astype(np.float32).reshape(rows, -1)


def _insert_content(db: sqlite3.Connection, store: int, key: int, new: NewDocument) -> None:
    blocks = [(b.kind, b.start, b.end, b.page, b.level, b.label, b.seconds) for b in new.blocks]
    db.execute("INSERT INTO texts VALUES (?, ?, ?)", (key, new.text, json.dumps(blocks)))
    db.executemany(
        "INSERT INTO attributes VALUES (?, ?, ?, ?)",
        ((key, store, name, stored_value(value)) for name, value in new.attributes.items()),
    )
    first, _ = _range(key)
    db.executemany(
        "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            (n, p.start, p.end, p.page, p.seconds, json.dumps(p.headings), p.text)
            for n, p in enumerate(new.passages, first)
        ),
    )
    db.executemany(
        "INSERT INTO vectors VALUES (?, ?, ?, ?)",
        (
            (n, digest, len(rows), rows.astype(_HALF_FLOAT).tobytes())
            for n, (digest, rows) in enumerate(new.vectors, first)
        ),
    )


def log_change(db: sqlite3.Connection, store: int, document: int, passages_gained: int) -> None:
    db.execute("INSERT INTO changes (store, document) VALUES (?, ?)", (store, document))
    db.execute("UPDATE stores SET passages = passages + ? WHERE key = ?", (passages_gained, store))


def _range(document: int) -> tuple[int, int]:
    return document << POSITION_BITS, ((document + 1) << POSITION_BITS) - 1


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
