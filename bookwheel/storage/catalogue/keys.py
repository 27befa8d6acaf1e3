"""Keys, known by the digest of their secret."""

import json
import time
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

from bookwheel.access import Grant, Key
from bookwheel.storage.catalogue.ids import new_id, page_of_rows
from bookwheel.storage.engine import Database
from bookwheel.upload_records import Page, Paging

_KEYS = "SELECT id, name, grants, created_at, revoked_at, document_filter, expires_at FROM keys"


class KeyTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: Key, digest: bytes) -> Key:
        """It gets its id and time here."""
        grants, where = json.dumps(list(map(astuple, key.grants))), key.where and json.dumps(key.where)
        with self._database.writing() as db:
            key = replace(key, id=new_id(db, "keys", "key_"), created_at=time.time())
            row = (key.id, key.name, grants, digest, key.created_at, where, key.expires_at)
            db.execute("INSERT INTO keys VALUES (?, ?, ?, ?, ?, NULL, ?, ?)", row)
        return key

    def find(self, digest: bytes) -> Key | None:
        return next(iter(self._where("digest = ?", digest)), None)

    def all(self) -> list[Key]:
        return self._where("true ORDER BY id")

    def named(self, name_or_id: str) -> list[Key]:
        """The key with that id, else those with that name that still work."""
        named = self._where("id = ?", name_or_id)
        return named or [key for key in self._where("name = ? ORDER BY id", name_or_id) if key.works]

    def page(self, paging: Paging) -> Page[Key]:
        with self._database.reading() as db:
            rows = page_of_rows(db, f"{_KEYS} WHERE true", {}, paging, place=str)
        return Page(list(map(_key, rows.items)), rows.has_more)

    def exist(self) -> bool:
        """Revoked and expired ones count, so that revoking the last key does not open the library to all."""
        return bool(self._where("true LIMIT 1"))

    def revoke(self, key: str) -> None:
        with self._database.writing() as db:
            db.execute(
                "UPDATE keys SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?", (time.time(), key)
            )

    def _where(self, condition: str, *values: object) -> list[Key]:
        with self._database.reading() as db:
            return list(map(_key, db.execute(f"{_KEYS} WHERE {condition}", values)))


def _key(row: Sequence[Any]) -> Key:
    key, name, grants, created, revoked, where, expires = row
    granted = tuple(Grant(*grant) for grant in json.loads(grants))
    return Key(key, name, granted, created, revoked, json.loads(where or "null"), expires)
