"""Finding the rows that hold a text or belong to a key, and deleting those that are not documents."""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from bookwheel.storage.engine import Connection, Database, Strings
from bookwheel.text.normalise import storable

Test = Callable[[str], bool]
Table = Literal["responses", "feedback", "queries"]

_FOUND_BY = {"responses": "id", "feedback": "question", "queries": "query"}
# In a stored record, these fields have only ids, times and fixed words, which no user wrote.
_OUR_FIELDS = re.compile(
    r"(.+_)?(ids?|at|until)|type|status|role|object|kind|chain|supersedes|turns|expires|store|file"
)
_USERS_FIELDS = ("attributes", "metadata", "parameters", "schema", "filters")  # with all keys and numbers
_DOCUMENTS = """SELECT d.key, d.id, d.name, title, source, attributes, text FROM documents d
    CROSS JOIN texts t ON t.store = d.store AND t.document = d.key
    WHERE d.store = ? AND d.key > ? ORDER BY d.key LIMIT 100"""
_SOURCES = (
    "SELECT coalesce(nullif(name, ''), id), path, options FROM folders CROSS JOIN stores ON key = store"
)
_UPLOADS = """SELECT coalesce(nullif(s.name, ''), s.id, ''), f.name, f.id, owner FROM files f
    LEFT JOIN members m ON m.file = f.id LEFT JOIN stores s ON s.key = m.store
    WHERE f.digest NOTNULL AND coalesce(s.kind, '') != 'retired'"""


def holds(value: object, test: Test, is_users: bool = False) -> bool:
    """Whether anything that a user or a model wrote in a JSON value passes the test."""
    if isinstance(value, dict):
        return any(
            (is_users and test(name)) or holds(inner, test, is_users or name in _USERS_FIELDS)
            for name, inner in value.items()
            if is_users or not _OUR_FIELDS.fullmatch(name)
        )
    if isinstance(value, list | tuple):
        return any(holds(inner, test, is_users) for inner in value)
    return test(str(value)) if isinstance(value, str) or (is_users and value is not None) else False


class Holders:
    """It looks in a snapshot, so that writers wait only for the deletion."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def erase_holding(self, table: Table, test: Test, dry_run: bool) -> int:
        with self._database.reading() as db:
            found = Strings(_holding(db, table, test))
        return self._erase(table, _FOUND_BY[table], found, dry_run)

    def erase_owned(self, table: Table, keys: list[str], dry_run: bool) -> int:
        return self._erase(table, "owner", Strings(keys), dry_run)

    def documents(self, test: Test) -> list[tuple[str, str, str]]:
        """The store, name and id of each. An upload counts by its name even if no store has it.

        A source, which has no id, counts by what it has noted of its pages and of files that are kept out.
        """
        with self._database.reading() as db:
            stores = db.execute("SELECT key, name, id FROM stores WHERE kind = 'documents'").fetchall()
            found = {
                (store or store_id, name, document)
                for key, store, store_id in stores
                for _, document, name, title, source, attributes, text in _pages(db, _DOCUMENTS, key, 0)
                if holds(
                    [name, title, source and os.fsdecode(source), json.loads(attributes), text], test, True
                )
            }
            for store, path, options in db.execute(_SOURCES):
                if holds([os.fsdecode(path), json.loads(options)], test, True):
                    found.add((store, storable(os.fsdecode(path)).removesuffix("#"), ""))
            return sorted(found | {row[:3] for row in db.execute(_UPLOADS) if test(row[1])})

    def uploads(self, keys: list[str]) -> list[tuple[str, str, str]]:
        with self._database.reading() as db:
            return sorted(row[:3] for row in db.execute(_UPLOADS) if row[3] in keys)

    def _erase(self, table: Table, column: str, values: Strings, dry_run: bool) -> int:
        rows = f"FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
        with self._database.reading() as db:
            (count,) = db.execute(f"SELECT count(*) {rows}", (values,)).fetchone()
        if dry_run or not count:
            return int(count)
        with self._database.writing() as db:
            return db.execute(f"DELETE {rows}", (values,)).rowcount


def _holding(db: Connection, table: Table, test: Test) -> Iterator[str]:
    if table == "responses":
        page = "SELECT id, record FROM responses WHERE id > ? ORDER BY id LIMIT 100"
        return (response for response, record in _pages(db, page, "") if holds(json.loads(record), test))
    return (text for (text,) in db.execute(f"SELECT DISTINCT {_FOUND_BY[table]} FROM {table}") if test(text))


def _pages(db: Connection, query: str, *values: object) -> Iterator[Any]:
    """PostgreSQL's driver fetches a whole result. The last value is where the rows' first column starts."""
    while rows := db.execute(query, values).fetchall():
        yield from rows
        values = (*values[:-1], rows[-1][0])
