"""The catalogue's side of a folder sync. The caller holds the transaction."""

import json
import os
from collections.abc import Collection, Mapping
from typing import Any

from bookwheel.storage.interface import Origin, SyncedDocument
from bookwheel.storage.sql import catalogue, writes
from bookwheel.storage.sql.engine import Connection, Integers
from bookwheel.storage.sql.selection import FROM_PATH, path_bounds


def synced_documents(db: Connection, store: int, root: str) -> dict[str, SyncedDocument]:
    rows = db.execute(
        f"SELECT source, id, name, origin FROM documents WHERE store = ? AND {FROM_PATH}",
        (store, *path_bounds(root)),
    ).fetchall()
    return _by_path(rows)


def synced_alone(db: Connection, store: int, sizes: Collection[int]) -> dict[str, SyncedDocument]:
    query = """SELECT source, d.id, d.name, origin FROM files f CROSS JOIN documents d ON d.id = f.id
        WHERE size IN (SELECT value FROM json_each(?)) AND instr(f.name, '/') = 0
        AND store = ? AND +source NOTNULL"""
    return _by_path(db.execute(query, (Integers(sizes), store)).fetchall())


def _by_path(rows: list[Any]) -> dict[str, SyncedDocument]:
    # One call is three times as fast as one for each.
    origins = json.loads(f"[{','.join(row[3] for row in rows)}]")
    return {
        os.fsdecode(source): SyncedDocument(document, name, Origin(**origin))
        for (source, document, name, _), origin in zip(rows, origins, strict=True)
    }


def options(db: Connection, store: int) -> dict[str, dict[str, Any]]:
    rows = db.execute("SELECT path, options FROM folders WHERE store = ?", (store,))
    return {os.fsdecode(path): json.loads(saved) for path, saved in rows}


def restamp(db: Connection, store: int, origins: Mapping[str, Origin]) -> None:
    own = "WHERE store = ? AND id = ?"
    for document, new in origins.items():
        for (stored,) in db.execute(f"SELECT origin FROM documents {own}", (store, document)).fetchall():
            if (old := json.loads(stored))["digest"] == new.digest:  # or another writer has replaced it
                stamped = json.dumps(old | {"stamp": new.stamp, "is_stale": new.is_stale})
                db.execute(f"UPDATE documents SET origin = ? {own}", (stamped, store, document))


def rename(db: Connection, store: int, moves: Mapping[str, tuple[str, str]]) -> None:
    for document, (name, source) in moves.items():
        if (key := catalogue.document_key(db, store, document)) is None:
            continue
        own = "SELECT name, origin FROM documents WHERE store = ? AND key = ?"
        old_name, origin = db.execute(own, (store, key)).fetchone()
        origin = json.dumps(json.loads(origin) | ({"is_renamed": True} if name != old_name else {}))
        moved = db.execute(
            """UPDATE documents SET name = ?1, source = ?2, origin = ?5 WHERE store = ?3 AND key = ?4
                AND NOT EXISTS (SELECT 1 FROM documents WHERE store = ?3 AND source = ?2 AND key != ?4)""",
            (name, os.fsencode(source), store, key, origin),
        )
        if moved.rowcount:
            db.execute("UPDATE files SET name = ? WHERE id = ?", (name, document))
            writes.log_change(db, store, key, 0)
        else:  # another writer has ingested the file at its new path
            writes.remove_member(db, store, document)
