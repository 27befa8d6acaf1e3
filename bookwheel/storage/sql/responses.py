"""Stored responses."""

import json
import time
from collections.abc import Mapping
from typing import Any

from bookwheel.storage.sql.engine import Database


class SqlResponses:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, response: str, owner: str, record: Mapping[str, Any], lifetime: float) -> None:
        row = (response, owner, time.time() + lifetime, json.dumps(record))
        with self._database.writing() as db:
            db.execute("INSERT INTO responses VALUES (?, ?, ?, ?)", row)

    def find(self, response: str, owner: str) -> dict[str, Any] | None:
        query = "SELECT record FROM responses WHERE id = ? AND owner = ? AND expires_at > ?"
        with self._database.reading() as db:
            row = db.execute(query, (response, owner, time.time())).fetchone()
        return json.loads(row[0]) if row else None

    def delete(self, response: str, owner: str) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM responses WHERE id = ? AND owner = ?", (response, owner))

    def expire(self) -> None:
        with self._database.reading() as db:
            if not db.execute("SELECT 1 FROM responses WHERE expires_at <= ?", (time.time(),)).fetchall():
                return
        with self._database.writing() as db:
            db.execute("DELETE FROM responses WHERE expires_at <= ?", (time.time(),))
