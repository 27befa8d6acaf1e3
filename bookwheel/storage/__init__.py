"""Where a library keeps things: one narrow interface, and the backends behind it."""

from pathlib import Path

from bookwheel.errors import InputError, MissingExtraError
from bookwheel.storage.interface import Storage
from bookwheel.storage.sql.backend import SqlStorage
from bookwheel.storage.sql.engine import Engine


def open_storage(location: str) -> Storage:
    return SqlStorage(_engine(location))


def _engine(location: str) -> Engine:
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from bookwheel.storage.postgres.engine import PostgresEngine
        except ImportError as error:
            raise MissingExtraError("A library in PostgreSQL needs its driver", "postgres") from error
        return PostgresEngine(location)
    if "://" in location or location.startswith(("postgresql:/", "postgres:/")):  # as a Path spells it
        raise InputError("A library is a folder, or a string that starts with postgresql://.")
    from bookwheel.storage.embedded.engine import EmbeddedEngine

    return EmbeddedEngine(Path(location).expanduser().resolve())
