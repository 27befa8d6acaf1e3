"""Stores as a server describes them: with metadata, counts of their files, and expiry."""

import json
import time
from collections.abc import Sequence
from typing import Any

from bookwheel.records import EmbedderIdentity
from bookwheel.resources import Page, Paging, StoreState
from bookwheel.storage.serving import StoreChanges
from bookwheel.storage.sql import catalogue, writes
from bookwheel.storage.sql.engine import Connection, Database, Strings
from bookwheel.storage.sql.ids import page_of_rows

_STATES = f"""SELECT key, id, name, description, metadata, created_at, active_at, idle_days,
    {catalogue.EXPIRES_AT} FROM stores"""
_EXPIRED = f"""SELECT key FROM stores WHERE idle_days IS NOT NULL AND {catalogue.EXPIRES_AT} <= ?
    AND EXISTS (SELECT 1 FROM members WHERE store = stores.key)"""
_DEPARTURES_KEPT = 86_400  # seconds for which a removed file's id works as a cursor


class SqlStores:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, preset: str, embedder: EmbedderIdentity, details: StoreChanges) -> str:
        with self._database.writing() as db:
            store = writes.insert_store(db, "", preset, embedder)
            _update(db, store, details)
            return store

    def state(self, store: str) -> StoreState:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            return _state(db, db.execute(f"{_STATES} WHERE key = ?", (key,)).fetchone())

    def page(self, paging: Paging, among: Sequence[str] | None) -> Page[StoreState]:
        condition = "kind = 'documents'" if among is None else "id IN (SELECT value FROM json_each(:among))"
        with self._database.reading() as db:
            rows = page_of_rows(db, f"{_STATES} WHERE {condition}", {"among": Strings(among or ())}, paging)
            return Page([_state(db, row) for row in rows.items], rows.has_more)

    def update(self, store: str, changes: StoreChanges) -> None:
        with self._database.writing() as db:
            _update(db, store, changes)

    def expire(self) -> None:
        with self._database.reading() as db:
            due = f"{_EXPIRED} UNION ALL SELECT key FROM departures WHERE at < ? LIMIT 1"
            if not db.execute(due, (time.time(), time.time() - _DEPARTURES_KEPT)).fetchall():
                return
        with self._database.writing() as db:
            for (store,) in db.execute(_EXPIRED, (time.time(),)).fetchall():
                writes.empty_store(db, store)
            db.execute("DELETE FROM departures WHERE at < ?", (time.time() - _DEPARTURES_KEPT,))


def _update(db: Connection, store: str, changes: StoreChanges) -> None:
    key = catalogue.store_key(db, store)
    for column, value in {**changes, "active_at": time.time()}.items():
        stored = json.dumps(value) if column == "metadata" else value
        db.execute(f"UPDATE stores SET {column} = ? WHERE key = ?", (stored, key))


def _state(db: Connection, row: Sequence[Any]) -> StoreState:
    key, store, name, description, metadata, created, active, idle_days, expires = row
    groups = db.execute(
        "SELECT status, count(*), sum(usage) FROM members WHERE store = ? GROUP BY status", (key,)
    ).fetchall()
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
    )
