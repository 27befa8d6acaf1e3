"""The catalogue's tables, and the migrations between format versions."""

import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

APPLICATION_ID = int.from_bytes(b"Bkwl")

# A passage's key is its document's key followed by its position, so a document is a range of keys.
POSITION_BITS = 24


def _create_tables(db: "Database") -> None:
    # AUTOINCREMENT: a key is never used twice, so a stale index cannot point at other text.
    for statement in (
        """CREATE TABLE stores (
            key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
            preset TEXT NOT NULL, embedder TEXT NOT NULL, passages INTEGER NOT NULL DEFAULT 0,
            created_at REAL NOT NULL)""",
        """CREATE TABLE documents (
            key INTEGER PRIMARY KEY AUTOINCREMENT, store INTEGER NOT NULL REFERENCES stores, id TEXT NOT NULL,
            name TEXT NOT NULL, title TEXT NOT NULL, source BLOB, language TEXT NOT NULL,
            attributes TEXT NOT NULL, origin TEXT NOT NULL, passages INTEGER NOT NULL,
            created_at REAL NOT NULL, updated_at REAL NOT NULL)""",
        """CREATE TABLE texts (
            document INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
            text TEXT NOT NULL, blocks TEXT NOT NULL)""",
        # `value` has no type, so that numbers, strings and booleans (as blobs) stay apart.
        """CREATE TABLE attributes (
            document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, store INTEGER NOT NULL,
            key TEXT NOT NULL, value NOT NULL, PRIMARY KEY (document, key)) WITHOUT ROWID""",
        """CREATE TABLE passages (
            key INTEGER PRIMARY KEY, span_start INTEGER NOT NULL, span_end INTEGER NOT NULL, page INTEGER,
            seconds REAL, headings TEXT NOT NULL, text TEXT NOT NULL)""",
        """CREATE TABLE folders (
            store INTEGER NOT NULL REFERENCES stores ON DELETE CASCADE, path BLOB NOT NULL,
            options TEXT NOT NULL, PRIMARY KEY (store, path)) WITHOUT ROWID""",
        """CREATE TABLE vectors (
            passage INTEGER PRIMARY KEY, digest BLOB NOT NULL, windows INTEGER NOT NULL,
            data BLOB NOT NULL)""",
        # `nonce` tells this history from that of a restored copy, which would repeat sequence numbers.
        """CREATE TABLE changes (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT, store INTEGER NOT NULL REFERENCES stores,
            document INTEGER NOT NULL, nonce INTEGER NOT NULL DEFAULT (random()))""",
    ):
        db.execute(statement)
    db.table("stores").create_index(["name"])
    db.table("documents").create_index(["store", "id"], unique=True)
    db.table("documents").create_index(["store", "source"], unique=True)
    db.table("documents").create_index(["store", "name"])
    db.table("attributes").create_index(["store", "key", "value"])
    db.table("changes").create_index(["store"])


# Step n takes format n to n + 1. Add new steps at the end, and never edit a released one.
_MIGRATIONS: list[Callable[["Database"], None]] = [_create_tables]
FORMAT = len(_MIGRATIONS)


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Call inside a write transaction, so that a crash leaves the old format whole."""
    from sqlite_utils import Database

    db = Database(connection, execute_plugins=False)
    for step in _MIGRATIONS[version:]:
        step(db)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT}")
