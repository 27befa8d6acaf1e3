"""The catalogue's side of a folder sync."""

import json
import os
from collections.abc import Collection, Mapping
from typing import Any

from bookwheel.records import Origin, SyncedDocument
from bookwheel.storage.catalogue import writes
from bookwheel.storage.catalogue.rows import PerStore
from bookwheel.storage.catalogue.selection import FROM_PATH, path_bounds
from bookwheel.storage.engine import Connection, Integers


class FolderTable(PerStore):
    def options(self) -> dict[str, dict[str, Any]]:
        """By path: those of each folder that has been synced, and of each file that is kept out."""
        with self._reading() as (db, store):
            rows = db.execute("SELECT path, options FROM folders WHERE store = ?", (store,))
            return {os.fsdecode(path): json.loads(saved) for path, saved in rows}

    def documents(self, root: str) -> dict[str, SyncedDocument]:
        """By path: those that came from this file or from below this folder."""
        query = f"SELECT source, id, name, origin FROM documents WHERE store = ? AND {FROM_PATH}"
        with self._reading() as (db, store):
            return _by_path(db.execute(query, (store, *path_bounds(root))).fetchall())

    def count(self, root: str) -> int:
        query = f"SELECT count(*) FROM documents WHERE store = ? AND {FROM_PATH}"
        with self._reading() as (db, store):
            return int(db.execute(query, (store, *path_bounds(root))).fetchone()[0])

    def single_files(self, sizes: Collection[int]) -> dict[str, SyncedDocument]:
        """By path: those that were ingested by their own paths, and whose files had one of these sizes."""
        query = """SELECT source, d.id, d.name, origin FROM files f CROSS JOIN documents d ON d.id = f.id
            WHERE size IN (SELECT value FROM json_each(?)) AND instr(f.name, '/') = 0
            AND store = ? AND +source NOTNULL"""
        with self._reading() as (db, store):
            return _by_path(db.execute(query, (Integers(sizes), store)).fetchall())

    def restamp(self, origins: Mapping[str, Origin]) -> None:
        """Take over `stamp`, `is_stale` and `url`, unless another writer has replaced the document."""
        own = "WHERE store = ? AND id = ?"
        with self._writing() as (db, store):
            for document, new in origins.items():
                for (stored,) in db.execute(
                    f"SELECT origin FROM documents {own}", (store, document)
                ).fetchall():
                    if (old := json.loads(stored))["digest"] == new.digest:
                        stamped = json.dumps(
                            old | {"stamp": new.stamp, "is_stale": new.is_stale, "url": new.url}
                        )
                        db.execute(f"UPDATE documents SET origin = ? {own}", (stamped, store, document))

    def relabel(self, documents: Collection[str], given: Mapping[str, Any]) -> None:
        """New options count at once, also for a file that is not reached. It is read again later."""
        own = "WHERE store = ? AND id = ?"
        with self._writing() as (db, store):
            for document in documents:
                query = f"SELECT attributes, origin FROM documents {own}"
                for row in db.execute(query, (store, document)).fetchall():
                    attributes, origin = map(json.loads, row)
                    before, options = origin["options"].get("attributes", {}), origin["options"] | given
                    kept = {name: value for name, value in attributes.items() if name not in before}
                    writes.set_attributes(db, store, document, kept | options.get("attributes", {}))
                    marked = json.dumps(origin | {"options": options, "version": 0})
                    db.execute(f"UPDATE documents SET origin = ? {own}", (marked, store, document))

    def relocate(
        self, moves: Mapping[str, tuple[str, str]], options: Mapping[str, dict[str, Any] | None]
    ) -> None:
        """Give each of these documents a new name and source, and each path new options, or none."""
        with self._writing() as (db, store):
            for document, (name, source) in moves.items():
                _rename(db, store, document, name, source)
            for path, own in options.items():
                writes.set_path_options(db, store, path, own)


def _by_path(rows: list[Any]) -> dict[str, SyncedDocument]:
    # One call is three times as fast as one for each.
    origins = json.loads(f"[{','.join(row[3] for row in rows)}]")
    return {
        os.fsdecode(source): SyncedDocument(document, name, Origin(**origin))
        for (source, document, name, _), origin in zip(rows, origins, strict=True)
    }


def _rename(db: Connection, store: int, document: str, name: str, source: str) -> None:
    own = "SELECT key, name, origin FROM documents WHERE store = ? AND id = ?"
    for key, old_name, origin in db.execute(own, (store, document)).fetchall():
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
