"""Keys, known by the digest of their secret."""

import json
import time
from collections.abc import Sequence
from dataclasses import astuple

from bookwheel.access import Grant, Key
from bookwheel.storage.catalogue.ids import new_id
from bookwheel.storage.engine import Database


class KeyTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, grants: Sequence[Grant], digest: bytes) -> Key:
        with self._database.writing() as db:
            key = Key(new_id(db, "keys", "key_"), name, tuple(grants), time.time())
            row = (key.id, name, json.dumps([astuple(grant) for grant in grants]), digest, key.created_at)
            db.execute("INSERT INTO keys VALUES (?, ?, ?, ?, ?, NULL)", row)
        return key

    def find(self, digest: bytes) -> Key | None:
        """Unless it is revoked."""
        return next(iter(self._where("digest = ? AND revoked_at IS NULL", digest)), None)

    def all(self) -> list[Key]:
        return self._where("true ORDER BY id")

    def exist(self) -> bool:
        """Revoked ones count, so that revoking the last key does not open the library to all."""
        return bool(self._where("true LIMIT 1"))

    def revoke(self, key: str) -> None:
        with self._database.writing() as db:
            db.execute(
                "UPDATE keys SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?", (time.time(), key)
            )

    def _where(self, condition: str, *values: object) -> list[Key]:
        query = f"SELECT id, name, grants, created_at, revoked_at FROM keys WHERE {condition}"
        with self._database.reading() as db:
            return [
                Key(key, name, tuple(Grant(*grant) for grant in json.loads(grants)), created, revoked)
                for key, name, grants, created, revoked in db.execute(query, values)
            ]
