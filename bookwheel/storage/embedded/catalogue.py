"""Reading and writing the catalogue's rows. The caller holds the transaction."""

import json
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from bookwheel.errors import StoreGoneError
from bookwheel.records import Block, DocumentInfo, EmbedderIdentity, Passage, StoreInfo, StoreRecord, Value
from bookwheel.storage.embedded.ids import new_id
from bookwheel.storage.embedded.schema import POSITION_BITS
from bookwheel.storage.embedded.selection import stored_value
from bookwheel.storage.interface import NewDocument, Origin, Outcome, StoredDocument, StoredPassage, Vectors

_HALF_FLOAT = "<f2"  # half the size of fp32, and a cosine changes only in its fourth decimal
_INFO = "id, name, title, source, language, attributes, passages, updated_at"
_PASSAGE = "text, span_start, span_end, page, headings, seconds"
EXPIRES_AT = "active_at + 86400 * idle_days"


def store_key(db: sqlite3.Connection, store_id: str) -> int:
    row = db.execute("SELECT key FROM stores WHERE id = ?", (store_id,)).fetchone()
    if row is None:
        raise StoreGoneError(f"The store {store_id} has been deleted.")
    return int(row[0])


def stores(db: sqlite3.Connection, condition: str, *values: object) -> list[StoreRecord]:
    rows = db.execute(
        f"SELECT id, name, preset, identity, kind, active_at, {EXPIRES_AT} FROM stores "
        f"CROSS JOIN embedders ON embedders.key = embedder WHERE {condition} ORDER BY +stores.key",
        values,
    )
    return [
        StoreRecord(store, name, preset, _embedder(known), *rest)
        for store, name, preset, known, *rest in rows
    ]


def insert_store(
    db: sqlite3.Connection, name: str, preset: str, embedder: EmbedderIdentity, kind: str = "documents"
) -> str:
    store, identity = new_id(db, "stores", "vs_"), json.dumps(asdict(embedder))
    known = db.execute("SELECT key FROM embedders WHERE identity = ?", (identity,)).fetchone()
    key = known[0] if known else db.execute("INSERT INTO embedders VALUES (NULL, ?)", (identity,)).lastrowid
    db.execute(
        "INSERT INTO stores (id, kind, name, preset, embedder, created_at, active_at) "
        "VALUES (?, ?, ?, ?, ?, ?6, ?6)",
        (store, kind, name, preset, key, time.time()),
    )
    return store


@lru_cache(64)
def _embedder(identity: str) -> EmbedderIdentity:
    return EmbedderIdentity(**json.loads(identity))


def touch(db: sqlite3.Connection, store: int) -> None:
    db.execute("UPDATE stores SET active_at = ? WHERE key = ?", (time.time(), store))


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


def empty_store(db: sqlite3.Connection, store: int) -> None:
    for (file,) in db.execute("SELECT file FROM members WHERE store = ?", (store,)).fetchall():
        remove_member(db, store, file)
    for (memory,) in db.execute("SELECT id FROM documents WHERE store = ?", (store,)).fetchall():
        delete_document(db, store, memory)


def delete_store(db: sqlite3.Connection, store: int) -> None:
    empty_store(db, store)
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


def text(db: sqlite3.Connection, store: int, document_id: str) -> str | None:
    key = document_key(db, store, document_id)
    row = db.execute("SELECT text FROM texts WHERE document = ?", (key,)).fetchone()
    return row[0] if row else None


def passages(db: sqlite3.Connection, store: int, keys: Sequence[int]) -> dict[int, StoredPassage]:
    rows = db.execute(
        f"""SELECT p.key, data, windows, {_PASSAGE}, {_INFO}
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


def run_of_passages(db: sqlite3.Connection, document: int, first: int, count: int) -> list[Passage]:
    start, end = _range(document)
    query = f"SELECT {_PASSAGE} FROM passages WHERE key BETWEEN ? AND ? ORDER BY key LIMIT ?"
    return [_passage(row) for row in db.execute(query, (start + first, end, count))]


def replace_document(db: sqlite3.Connection, store: int, new: NewDocument) -> Outcome:
    """A synced file or an added text. A server shows it as a file that is in this store alone."""
    # The plus keeps SQLite off the index of sources, where every added text has NULL.
    added = "name = ? AND +source IS NULL AND NOT json_extract(origin, '$.is_upload')"
    same, value = (added, new.name) if new.source is None else ("source = ?", os.fsencode(new.source))
    old = db.execute(
        f"SELECT id, origin FROM documents WHERE store = ? AND {same}", (store, value)
    ).fetchone()
    # A time in the future means that the clock was set back, and must not block updates.
    if old and new.source and new.origin.read_at < json.loads(old[1])["read_at"] < time.time():
        return "unchanged"
    file = old[0] if old else new_id(db, "files", "file-")
    db.execute(
        "INSERT INTO files (id, name, size, purpose, created_at) VALUES (?, ?, ?, 'assistants', ?) "
        "ON CONFLICT (id) DO UPDATE SET size = excluded.size",
        (file, new.name, new.origin.size, time.time()),
    )
    db.execute(
        "INSERT OR IGNORE INTO members (store, file, status, created_at) VALUES (?, ?, 'completed', ?)",
        (store, file, time.time()),
    )
    put_document(db, store, file, new)
    return "updated" if old else "added"


def put_document(db: sqlite3.Connection, store: int, file: str, new: NewDocument) -> None:
    """A new version keeps the id but gets a new key."""
    delete_document(db, store, file)
    insert_document(db, store, file, new, new.attributes)
    usage = sum(len(p.text.encode()) for p in new.passages) + sum(2 * rows.size for _, rows in new.vectors)
    db.execute("UPDATE members SET usage = ? WHERE store = ? AND file = ?", (usage, store, file))
    touch(db, store)


def insert_document(
    db: sqlite3.Connection, store: int, document_id: str, new: NewDocument, attributes: Mapping[str, Value]
) -> int:
    source = None if new.source is None else os.fsencode(new.source)
    described = (document_id, new.name, new.title, source, new.language, json.dumps(attributes))
    key = db.execute(
        f"INSERT INTO documents ({_INFO}, store, origin) VALUES ({', '.join('?' * 10)})",
        (*described, len(new.passages), time.time(), store, json.dumps(vars(new.origin))),
    ).lastrowid
    assert key is not None
    _insert_content(db, key, new)
    _insert_attributes(db, store, key, attributes)
    log_change(db, store, key, len(new.passages))
    return key


def whole_document(db: sqlite3.Connection, store: int, document_id: str) -> NewDocument:
    """All that is needed to store it again."""
    key = document_key(db, store, document_id) or 0
    (stored,) = documents(db, "key = ?", key)
    content, blocks = db.execute("SELECT text, blocks FROM texts WHERE document = ?", (key,)).fetchone()
    rows = db.execute("SELECT digest, data, windows FROM vectors WHERE passage BETWEEN ? AND ?", _range(key))
    return NewDocument(
        **{
            name: getattr(stored.info, name) for name in ("name", "title", "source", "language", "attributes")
        },
        origin=stored.origin,
        text=content,
        blocks=[Block(*block) for block in json.loads(blocks)],
        passages=run_of_passages(db, key, 0, stored.info.passages),
        vectors=[(digest, decode_vectors(data, windows)) for digest, data, windows in rows],
    )


def set_attributes(db: sqlite3.Connection, store: int, file: str, attributes: Mapping[str, Value]) -> None:
    """They become the document's options too, so that they outlast the next change to a synced file."""
    encoded = json.dumps(attributes)
    db.execute(
        "UPDATE members SET attributes = ? WHERE store = ? AND file = ? AND attributes IS NOT NULL",
        (encoded, store, file),
    )
    if (key := document_key(db, store, file)) is not None:
        db.execute(
            "UPDATE documents SET attributes = ?1, "
            "origin = json_set(origin, '$.options.attributes', json(?1)) WHERE key = ?2",
            (encoded, key),
        )
        db.execute("DELETE FROM attributes WHERE document = ?", (key,))
        _insert_attributes(db, store, key, attributes)


def remove_member(db: sqlite3.Connection, store: int, file: str) -> None:
    """With its document and its job. An upload stays in the library."""
    delete_document(db, store, file)
    member = "FROM members WHERE store = ?1 AND file = ?2"
    db.execute(f"REPLACE INTO departures SELECT store, file, key, ?3 {member}", (store, file, time.time()))
    if db.execute(f"DELETE {member}", (store, file)).rowcount:
        db.execute("DELETE FROM files WHERE id = ? AND digest IS NULL", (file,))


def delete_document(db: sqlite3.Connection, store: int, document_id: str) -> None:
    if (key := document_key(db, store, document_id)) is not None:
        count = db.execute("DELETE FROM passages WHERE key BETWEEN ? AND ?", _range(key)).rowcount
        db.execute("DELETE FROM vectors WHERE passage BETWEEN ? AND ?", _range(key))
        db.execute("DELETE FROM documents WHERE key = ?", (key,))
        log_change(db, store, key, -count)


def decode_vectors(data: bytes, rows: int) -> Vectors:
    return np.frombuffer(data, _HALF_FLOAT).astype(np.float32).reshape(rows, -1)


def _insert_content(db: sqlite3.Connection, key: int, new: NewDocument) -> None:
    blocks = [(b.kind, b.start, b.end, b.page, b.level, b.label, b.seconds) for b in new.blocks]
    db.execute("INSERT INTO texts VALUES (?, ?, ?)", (key, new.text, json.dumps(blocks)))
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


def _insert_attributes(db: sqlite3.Connection, store: int, key: int, attributes: Mapping[str, Value]) -> None:
    db.executemany(
        "INSERT INTO attributes VALUES (?, ?, ?, ?)",
        ((key, store, name, stored_value(value)) for name, value in attributes.items()),
    )


def log_change(db: sqlite3.Connection, store: int, document: int, passages_gained: int) -> None:
    db.execute("INSERT INTO changes (store, document) VALUES (?, ?)", (store, document))
    db.execute("UPDATE stores SET passages = passages + ? WHERE key = ?", (passages_gained, store))


def _range(document: int) -> tuple[int, int]:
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
