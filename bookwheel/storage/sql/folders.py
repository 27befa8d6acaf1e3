"""The catalogue's side of a folder sync. The caller holds the transaction."""

import json
import os
from collections.abc import Mapping
from typing import Any

from bookwheel.storage.interface import Origin, SyncedDocument
from bookwheel.storage.sql import catalogue, writes
from bookwheel.storage.sql.engine import Connection
from bookwheel.storage.sql.selection import FROM_PATH, path_bounds


def synced_documents(db: Connection, store: int, root: str) -> dict[str, SyncedDocument]:
    rows = db.execute(
        f"SELECT source, id, name, origin FROM documents WHERE store = ? AND {FROM_PATH}",
        (store, *path_bounds(root)),
    ).fetchall()
    # One call is three times as fast as one for each.
    origins = json.loads(f"[{','.join(row[3] for row in rows)}]")
    return {
        os.fsdecode(source): SyncedDocument(document, name, Origin(**origin))
        for (source, document, name, _), origin in zip(rows, origins, strict=True)
    }


def options(db: Connection, store: int) -> dict[str, dict[str, Any]]:
    rows = db.execute("SELECT path, options FROM folders WHERE store = ?", (store,))
    return {os.fsdecode(path): json.loads(saved) for path, saved in rows}


def set_options(db: Connection, store: int, folder: str, options: Mapping[str, Any]) -> None:
    db.execute(
        "INSERT INTO folders VALUES (?, ?, ?) "
        "ON CONFLICT (store, path) DO UPDATE SET options = excluded.options",
        (store, os.fsencode(folder), json.dumps(options)),
    )


def restamp(db: Connection, store: int, origins: Mapping[str, Origin]) -> None:
    own = "WHERE store = ? AND id = ?"
    for document, new in origins.items():
        for (stored,) in db.execute(f"SELECT origin FROM documents {own}", (store, document)).fetchall():
            if (old := json.loads(stored))["digest"] == new.digest:  # or another writer has replaced it
                stamped = json.dumps(old | {"stamp": new.stamp})
                db.execute(f"UPDATE documents SET origin = ? {own}", (stamped, store, document))


def rename(db: Connection, store: int, moves: Mapping[str, tuple[str, str]]) -> None:
    for document, (name, source) in moves.items():
        if (key := catalogue.document_key(db, store, document)) is None:
            continue
        moved = db.execute(
            """UPDATE documents SET name = ?1, source = ?2 WHERE store = ?3 AND key = ?4
                AND NOT EXISTS (SELECT 1 FROM documents WHERE store = ?3 AND source = ?2 AND key != ?4)""",
            (name, os.fsencode(source), store, key),
        )
        if moved.rowcount:
            db.execute("UPDATE files SET name = ? WHERE id = ?", (name, document))
            writes.log_change(db, store, key, 0)
        else:  # another writer has ingested the file at its new path
            writes.remove_member(db, store, document)
