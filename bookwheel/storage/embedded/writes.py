"""Writing stores and documents, with each change in the log. The caller holds the transaction."""

import json
import os
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import asdict

from bookwheel.records import EmbedderIdentity, Value
from bookwheel.storage.embedded.catalogue import HALF_FLOAT, INFO, document_key, passage_range
from bookwheel.storage.embedded.ids import new_id
from bookwheel.storage.embedded.selection import stored_value
from bookwheel.storage.interface import NewDocument, Outcome


def insert_store(
    db: sqlite3.Connection, name: str, preset: str, embedder: EmbedderIdentity, kind: str = "documents"
) -> str:
    store, key = new_id(db, "stores", "vs_"), embedder_key(db, embedder)
    db.execute(
        "INSERT INTO stores (id, kind, name, preset, embedder, created_at, active_at) "
        "VALUES (?, ?, ?, ?, ?, ?6, ?6)",
        (store, kind, name, preset, key, time.time()),
    )
    return store


def embedder_key(db: sqlite3.Connection, embedder: EmbedderIdentity) -> int:
    identity = json.dumps(asdict(embedder))
    known = db.execute("SELECT key FROM embedders WHERE identity = ?", (identity,)).fetchone()
    return int(
        known[0]
        if known
        else db.execute("INSERT INTO embedders VALUES (NULL, ?)", (identity,)).lastrowid or 0
    )


def retire_successor(db: sqlite3.Connection, store_id: str) -> bool:
    """It is deleted later, in many small transactions."""
    retire = "UPDATE stores SET kind = 'retired' WHERE kind = 'successor' AND name = ?"
    return bool(db.execute(retire, (store_id,)).rowcount)


def touch(db: sqlite3.Connection, store: int) -> None:
    db.execute("UPDATE stores SET active_at = ? WHERE key = ?", (time.time(), store))


def empty_store(db: sqlite3.Connection, store: int) -> None:
    for (file,) in db.execute("SELECT file FROM members WHERE store = ?", (store,)).fetchall():
        remove_member(db, store, file)
    for (memory,) in db.execute("SELECT id FROM documents WHERE store = ?", (store,)).fetchall():
        delete_document(db, store, memory)


def delete_store(db: sqlite3.Connection, store: int) -> None:
    retire_successor(db, db.execute("SELECT id FROM stores WHERE key = ?", (store,)).fetchone()[0])
    empty_store(db, store)
    db.execute("DELETE FROM changes WHERE store = ?", (store,))
    db.execute("DELETE FROM stores WHERE key = ?", (store,))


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
    note_usage(db, store, file, new)
    touch(db, store)


def note_usage(db: sqlite3.Connection, store: int, file: str, new: NewDocument) -> None:
    usage = sum(len(p.text.encode()) for p in new.passages) + sum(2 * rows.size for _, rows in new.vectors)
    db.execute("UPDATE members SET usage = ? WHERE store = ? AND file = ?", (usage, store, file))


def insert_document(
    db: sqlite3.Connection, store: int, document_id: str, new: NewDocument, attributes: Mapping[str, Value]
) -> int:
    source = None if new.source is None else os.fsencode(new.source)
    described = (document_id, new.name, new.title, source, new.language, json.dumps(attributes))
    key = db.execute(
        f"INSERT INTO documents ({INFO}, store, origin) VALUES ({', '.join('?' * 10)})",
        (*described, len(new.passages), time.time(), store, json.dumps(vars(new.origin))),
    ).lastrowid
    assert key is not None
    _insert_content(db, key, new)
    _insert_attributes(db, store, key, attributes)
    log_change(db, store, key, len(new.passages))
    return key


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
        (count,) = db.execute("SELECT passages FROM documents WHERE key = ?", (key,)).fetchone()
        db.execute("DELETE FROM passages WHERE key BETWEEN ? AND ?", passage_range(key))
        db.execute("DELETE FROM vectors WHERE passage BETWEEN ? AND ?", passage_range(key))
        db.execute("DELETE FROM documents WHERE key = ?", (key,))
        log_change(db, store, key, -count)


def _insert_content(db: sqlite3.Connection, key: int, new: NewDocument) -> None:
    blocks = [(b.kind, b.start, b.end, b.page, b.level, b.label, b.seconds) for b in new.blocks]
    db.execute("INSERT INTO texts VALUES (?, ?, ?)", (key, new.text, json.dumps(blocks)))
    first, _ = passage_range(key)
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
            (n, digest, len(rows), rows.astype(HALF_FLOAT).tobytes())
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
