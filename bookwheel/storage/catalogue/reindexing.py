"""Re-indexing: a hidden store is filled beside the living one, and then takes its id.

A new version of a document gets a higher key, so all that is above the last copied key is still to do.
"""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace

from bookwheel.records import Chunking, EmbedderIdentity, NewDocument, StoredDocument, StoreRecord
from bookwheel.storage.catalogue import deleting, writes
from bookwheel.storage.catalogue.rows import current_key, read_documents, read_stores, whole_document
from bookwheel.storage.engine import Connection, Engine

_OF_STORE = "kind = 'successor' AND name = ?"
_LAST = "SELECT coalesce(max(original), 0) FROM documents WHERE store = :new AND original NOTNULL"
_WAITING = f"FROM documents WHERE store = :old AND key > ({_LAST})"
_STALE = """SELECT id FROM documents copy WHERE store = :new
    AND NOT EXISTS (SELECT 1 FROM documents WHERE store = :old AND key = copy.original)"""
_UNCOPIED = """SELECT id FROM documents WHERE store = :old AND key = :original
    AND NOT EXISTS (SELECT 1 FROM documents WHERE store = :new AND original = :original)"""
_PREDECESSOR = "SELECT key FROM stores WHERE id = (SELECT name FROM stores WHERE key = ?)"
_ORIGINS = """SELECT copy.key, old.origin, copy.origin FROM documents copy
    CROSS JOIN documents old ON old.store = :old AND old.key = copy.original
    WHERE copy.store = :new AND copy.origin != old.origin"""
_COPY_OF = "(SELECT key FROM documents WHERE store = :new AND original = document)"
# What can change without a new version is taken over only now.
_HAND_OVER = (
    """INSERT INTO changes (store, document) SELECT :new, copy.key FROM documents copy
        CROSS JOIN documents old ON old.store = :old AND old.key = copy.original
        WHERE copy.store = :new AND copy.name != old.name""",
    f"UPDATE attributes SET store = :new, document = {_COPY_OF} WHERE store = :old",
    f"UPDATE memories SET store = :new, document = {_COPY_OF} WHERE store = :old",
    """UPDATE documents AS copy SET name = old.name, source = old.source, attributes = old.attributes,
        updated_at = old.updated_at, original = NULL
        FROM documents old WHERE copy.store = :new AND old.store = :old AND old.key = copy.original""",
    *(
        f"UPDATE {table} SET store = :new WHERE store = :old"
        for table in ("members", "departures", "jobs", "batches", "folders", "hidden")
    ),
    """UPDATE stores SET (kind, name, created_at, active_at, idle_days, description, metadata) = (
        SELECT kind, name, created_at, active_at, idle_days, description, metadata
        FROM stores WHERE key = :old) WHERE key = :new""",
    "UPDATE stores SET id = '', kind = 'retired', name = '', idle_days = NULL WHERE key = :old",
    "UPDATE stores SET id = :id WHERE key = :new",
    "UPDATE stores SET id = :spare WHERE key = :old",
)
_UPLOADS = """store = (SELECT key FROM stores WHERE id = ?)
    AND EXISTS (SELECT 1 FROM files WHERE files.id = documents.id AND files.digest NOTNULL)"""


class Reindexing:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database, self._indexes_of = engine, engine.database, engine.indexes

    def successor(
        self, store: StoreRecord, preset: str, embedder: EmbedderIdentity, chunking: Chunking
    ) -> StoreRecord:
        """The unfinished one, if it has these settings. Otherwise a new one takes its place."""
        with self._database.writing() as db:
            current_key(db, store)
            found = read_stores(db, _OF_STORE, store.id)
            if not any(
                _goal(s.preset, s.embedder, s.chunking) == _goal(preset, embedder, chunking) for s in found
            ):
                writes.retire_successor(db, store.id)
                new = writes.insert_store(db, store.id, preset, embedder, "successor")
                db.execute(
                    "UPDATE stores SET chunking = ? WHERE id = ?", (json.dumps(astuple(chunking)), new)
                )
            (successor,) = read_stores(db, _OF_STORE, store.id)
        deleting.sweep(self._engine)
        return successor

    def waiting(
        self, store: StoreRecord, successor: StoreRecord, passages: int
    ) -> tuple[dict[int, NewDocument], int]:
        """The next documents to copy, of about so many passages, by key. And how many wait in all."""
        found = {}
        with self._database.reading() as db:
            keys = _keys(db, store, successor)
            query = f"SELECT key, id, passages {_WAITING} ORDER BY key LIMIT {passages}"
            for key, document, count in db.execute(query, keys).fetchall():
                if passages > 0:
                    found[key] = whole_document(db, keys["old"], document)
                passages -= max(1, count)
            return found, db.execute(f"SELECT count(*) {_WAITING}", keys).fetchone()[0]

    def copy(self, successor: StoreRecord, documents: dict[int, NewDocument]) -> None:
        with self._database.writing() as db:
            new = current_key(db, successor)
            old = _predecessor(db, new)
            for original, document in documents.items():
                # Unless it has been changed or removed meanwhile, or another process has copied it.
                for (name,) in db.execute(
                    _UNCOPIED, {"old": old, "new": new, "original": original}
                ).fetchall():
                    writes.delete_document(db, new, name)
                    key = writes.insert_document(db, new, name, replace(document, source=None), {})
                    db.execute(
                        "UPDATE documents SET original = ? WHERE store = ? AND key = ?", (original, new, key)
                    )
                    writes.note_usage(db, old, name, document)

    def switch(self, pairs: Sequence[tuple[StoreRecord, StoreRecord]]) -> bool:
        """In one transaction each successor takes its store's place, unless documents are waiting again."""
        with ExitStack() as stack:
            take_overs = [
                stack.enter_context(self._indexes_of(store.id).handed_over_by(self._indexes_of(successor.id)))
                for store, successor in pairs
            ]
            with self._database.writing() as db:
                if any(db.execute(f"SELECT 1 {_WAITING} LIMIT 1", _keys(db, *p)).fetchall() for p in pairs):
                    return False
                for store, successor in pairs:
                    _hand_over(db, store, successor)
            for take_over in take_overs:
                take_over()
        deleting.sweep(self._engine)
        return True

    def uploads_older_than(self, store: str, version: int) -> list[StoredDocument]:
        with self._database.reading() as db:
            return [each for each in read_documents(db, _UPLOADS, store) if each.origin.version < version]

    def replace_upload(self, store: StoreRecord, old: StoredDocument, new: NewDocument) -> bool:
        """With the attributes that it has by now. False if it has been removed or read again meanwhile."""
        with self._database.writing(store.id) as db:
            key = current_key(db, store)
            for now in read_documents(db, "store = ? AND id = ?", key, old.info.id):
                if now.origin.version == old.origin.version:
                    origin = replace(new.origin, options=now.origin.options)
                    current = replace(new, attributes=now.info.attributes, origin=origin)
                    writes.put_document(db, key, old.info.id, current)
                    return True
        return False

    def abandon(self, store: str) -> bool:
        """Delete its successor. False if it has none."""
        with self._database.writing() as db:
            had_one = writes.retire_successor(db, store)
        deleting.sweep(self._engine)
        return had_one


def drop_stale(db: Connection, successor: int) -> None:
    """The copies of documents that have since been changed or removed."""
    for (document,) in db.execute(_STALE, {"old": _predecessor(db, successor), "new": successor}).fetchall():
        writes.delete_document(db, successor, document)


def _predecessor(db: Connection, successor: int) -> int:
    """0, once the successor has taken its place or it has been deleted."""
    return int((db.execute(_PREDECESSOR, (successor,)).fetchone() or [0])[0])


def _hand_over(db: Connection, store: StoreRecord, successor: StoreRecord) -> None:
    keys = _keys(db, store, successor)
    drop_stale(db, keys["new"])
    for key, old, own in db.execute(_ORIGINS, keys).fetchall():
        origin = json.dumps(json.loads(old) | {"warnings": json.loads(own)["warnings"]})
        db.execute("UPDATE documents SET origin = ? WHERE store = ? AND key = ?", (origin, keys["new"], key))
    for statement in _HAND_OVER:
        db.execute(statement, {**keys, "id": store.id, "spare": successor.id})


def _keys(db: Connection, store: StoreRecord, successor: StoreRecord) -> dict[str, int]:
    return {"old": current_key(db, store), "new": current_key(db, successor)}


def _goal(preset: str, embedder: EmbedderIdentity, chunking: Chunking) -> tuple[object, ...]:
    """Without the probe, whose last digits differ between machines."""
    return preset, embedder.name, embedder.revision, len(embedder.probe), chunking
