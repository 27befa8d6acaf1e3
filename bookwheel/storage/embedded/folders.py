"""The catalogue's side of a folder sync. The caller holds the transaction."""

import json
import os
import sqlite3
from collections.abc import Mapping
from typing import Any

from bookwheel.storage.embedded import catalogue, writes
from bookwheel.storage.embedded.selection import FROM_PATH, path_bounds
from bookwheel.storage.interface import Origin, SyncedDocument


def synced_documents(db: sqlite3.Connection, store: int, root: str) -> dict[str, SyncedDocument]:
    rows = db.execute(
        f"SELECT source, id, name, origin FROM documents WHERE {FROM_PATH}", (store, *path_bounds(root))
    ).fetchall()
    # One call is three times as fast as one for each.
    origins = json.loads(f"[{','.join(row[3] for row in rows)}]")
    return {
        os.fsdecode(source): SyncedDocument(document, name, Origin(**origin))
        for (source, document, name, _), origin in zip(rows, origins, strict=True)
    }


def options(db: sqlite3.Connection, store: int) -> dict[str, dict[str, Any]]:
    rows = db.execute("SELECT path, options FROM folders WHERE store = ?", (store,))
    return {os.fsdecode(path): json.loads(saved) for path, saved in rows}


def set_options(db: sqlite3.Connection, store: int, folder: str, options: Mapping[str, Any]) -> None:
    db.execute("REPLACE INTO folders VALUES (?, ?, ?)", (store, os.fsencode(folder), json.dumps(options)))


def restamp(db: sqlite3.Connection, store: int, origins: Mapping[str, Origin]) -> None:
    db.executemany(  # unless another writer has replaced the content meanwhile
        "UPDATE documents SET origin = json_set(origin, '$.stamp', ?) "
        "WHERE store = ? AND id = ? AND json_extract(origin, '$.digest') = ?",
        ((origin.stamp, store, document, origin.digest) for document, origin in origins.items()),
    )


def rename(db: sqlite3.Connection, store: int, moves: Mapping[str, tuple[str, str]]) -> None:
    for document, (name, source) in moves.items():
        if (key := catalogue.document_key(db, store, document)) is None:
            continue
        moved = db.execute(
            "UPDATE OR IGNORE documents SET name = ?, source = ? WHERE key = ?",
            (name, os.fsencode(source), key),
        )
        if moved.rowcount:
            db.execute("UPDATE files SET name = ? WHERE id = ?", (name, document))
            writes.log_change(db, store, key, 0)
        else:  # another writer has ingested the file at its new path
            writes.remove_member(db, store, document)
