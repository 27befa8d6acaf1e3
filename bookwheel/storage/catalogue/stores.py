"""Stores: finding, creating and deleting them, and their metadata, tunings and expiry."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from bookwheel.filters import Filter
from bookwheel.records import EmbedderIdentity, StoreInfo, StoreRecord, Tuning
from bookwheel.storage.catalogue import deleting, writes
from bookwheel.storage.catalogue.documents import pending_passages
from bookwheel.storage.catalogue.ids import page_of_rows
from bookwheel.storage.catalogue.rows import EXPIRES_AT, read_stores, store_key
from bookwheel.storage.catalogue.selection import select
from bookwheel.storage.catalogue.visibility import passing_members
from bookwheel.storage.engine import Connection, Engine, Integers, Strings
from bookwheel.upload_records import Page, Paging, StoreChanges, StoreState

_STATES = f"""SELECT key, id, name, description, metadata, created_at, active_at, idle_days,
    {EXPIRES_AT} FROM stores"""
_EXPIRED = f"""SELECT key FROM stores WHERE idle_days IS NOT NULL AND {EXPIRES_AT} <= ?
    AND EXISTS (SELECT 1 FROM members WHERE store = stores.key)"""
_SIZES = """SELECT count(*), coalesce(sum(passages), 0) FROM documents
    WHERE store = ? AND key IN (SELECT value FROM json_each(?))"""
_NAMED = "kind = ? AND name = ?"
_DEPARTURES_KEPT = 86_400  # seconds for which a removed file's id works as a cursor


class StoreTable:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database

    def find(self, name_or_id: str | None = None) -> list[StoreRecord]:
        """The store of documents with that id, else those with that name; all of them for None."""
        with self._database.reading() as db:
            if name_or_id is None:
                return read_stores(db, "kind = 'documents'")
            by_id = read_stores(db, "kind = 'documents' AND id = ?", name_or_id)
            return by_id or read_stores(db, _NAMED, "documents", name_or_id)

    def current(self, store: str) -> StoreRecord:
        """Of any kind."""
        with self._database.reading() as db:
            return read_stores(db, "stores.key = ?", store_key(db, store))[0]

    def ensure(
        self, name: str, preset: str, embedder: EmbedderIdentity, kind: str = "documents"
    ) -> StoreRecord:
        """Create it, unless another writer has just done so."""
        with self._database.writing() as db:
            if not read_stores(db, _NAMED, kind, name):
                writes.insert_store(db, name, preset, embedder, kind)
            return read_stores(db, _NAMED, kind, name)[0]

    def create(self, preset: str, embedder: EmbedderIdentity, details: StoreChanges) -> str:
        """Gives its id. Its name may be empty, or another store's."""
        with self._database.writing() as db:
            store = writes.insert_store(db, "", preset, embedder)
            _update(db, store, details)
            return store

    def delete(self, store: str, keep_uploads: bool) -> None:
        deleting.delete_store(self._engine, store, keep_uploads)

    def sweep(self, only_abandoned: bool = False) -> None:
        deleting.sweep(self._engine, only_abandoned)

    def info(self, store: StoreRecord, where: Filter | None = None) -> StoreInfo:
        query = """SELECT (SELECT count(*) FROM documents WHERE store = ?1), passages, created_at
            FROM stores WHERE key = ?1"""
        with self._database.reading() as db:
            documents, passages, created = db.execute(query, (key := store_key(db, store.id),)).fetchone()
            if where:
                documents, passages = db.execute(_SIZES, (key, Integers(select(db, key, where)))).fetchone()
            pending = pending_passages(db, key, where)
        return StoreInfo(
            id=store.id,
            name=store.name,
            preset=store.preset,
            embedder=store.embedder.name,
            documents=documents,
            passages=passages,
            pending=pending,
            created_at=datetime.fromtimestamp(created, UTC),
            chunk_tokens=store.chunking.tokens,
            tuned=store.tuning != Tuning(),
        )

    def state(self, store: str, where: Filter | None = None) -> StoreState:
        with self._database.reading() as db:
            key = store_key(db, store)
            return _state(db, db.execute(f"{_STATES} WHERE key = ?", (key,)).fetchone(), where)

    def page(self, paging: Paging, among: Sequence[str] | None, where: Filter | None) -> Page[StoreState]:
        condition = "kind = 'documents'" if among is None else "id IN (SELECT value FROM json_each(:among))"
        with self._database.reading() as db:
            rows = page_of_rows(db, f"{_STATES} WHERE {condition}", {"among": Strings(among or ())}, paging)
            return Page([_state(db, row, where) for row in rows.items], rows.has_more)

    def update(self, store: str, changes: StoreChanges) -> None:
        """This counts as activity, even with no changes."""
        with self._database.writing() as db:
            _update(db, store, changes)

    def tune(self, store: str, tuning: Tuning | None) -> bool:
        """None goes back to the tuning before. Gives whether the store had been tuned."""
        with self._database.writing() as db:
            key = store_key(db, store)
            old = json.loads(db.execute("SELECT tunings FROM stores WHERE key = ?", (key,)).fetchone()[0])
            new = [*old, vars(tuning)] if tuning else old[:-1]
            db.execute("UPDATE stores SET tunings = ? WHERE key = ?", (json.dumps(new), key))
            return bool(old)

    def expire(self) -> None:
        """Empty the stores that have been idle for too long."""
        with self._database.reading() as db:
            due = f"{_EXPIRED} UNION ALL SELECT key FROM departures WHERE at < ? LIMIT 1"
            if not db.execute(due, (time.time(), time.time() - _DEPARTURES_KEPT)).fetchall():
                return
        with self._database.writing() as db:
            for (store,) in db.execute(_EXPIRED, (time.time(),)).fetchall():
                writes.empty_store(db, store)
            db.execute("DELETE FROM departures WHERE at < ?", (time.time() - _DEPARTURES_KEPT,))


def _update(db: Connection, store: str, changes: StoreChanges) -> None:
    key = store_key(db, store)
    for column, value in {**changes, "active_at": time.time()}.items():
        stored = json.dumps(value) if column == "metadata" else value
        db.execute(f"UPDATE stores SET {column} = ? WHERE key = ?", (stored, key))


def _state(db: Connection, row: Sequence[Any], where: Filter | None) -> StoreState:
    key, store, name, description, metadata, created, active, idle_days, expires = row
    passing, values = passing_members(db, key, where)
    query = f"""SELECT status, count(*), sum(usage) FROM members
        WHERE store = :store AND {passing} GROUP BY status"""
    groups = db.execute(query, values).fetchall()
    return StoreState(
        id=store,
        name=name,
        description=description,
        metadata=json.loads(metadata),
        created_at=created,
        active_at=active,
        idle_days=idle_days,
        expires_at=expires,
        counts={status: count for status, count, _ in groups},
        usage=sum(usage for _, _, usage in groups),
        pending=pending_passages(db, key, where),
    )
