"""Which documents of a store pass a filter."""

import os
import sqlite3
from collections.abc import Sequence

from bookwheel.filters import Compared, Compound, Filter, Not, OneOf, Within
from bookwheel.records import Value

_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_DOCUMENTS = "SELECT key FROM documents WHERE store = ?"
FROM_PATH = "store = ?1 AND source >= ?2 AND source < ?4 AND (source = ?2 OR source >= ?3)"
_ATTRIBUTES = "SELECT document FROM attributes WHERE store = ? AND key = ?"


def stored_value(value: Value) -> Value | bytes:
    """SQLite would take True for 1."""
    return bytes([value]) if isinstance(value, bool) else value


def path_bounds(path: str) -> tuple[bytes, bytes, bytes]:
    """For FROM_PATH: the path itself, and the range of those below it."""
    below = os.fsencode(path.rstrip(os.sep) + os.sep)
    return below[:-1], below, below[:-1] + bytes([below[-1] + 1])


def select(db: sqlite3.Connection, store: int, where: Filter) -> set[int]:
    def keys(sql: str, *values: object) -> set[int]:
        return {key for (key,) in db.execute(sql, (store, *values))}

    match where:
        case OneOf(None, names):
            return keys(
                f"{_DOCUMENTS} AND name IN ({_slots(names)})",
                *(n if isinstance(n, str) else None for n in names),
            )
        case OneOf(key, values):
            return keys(f"{_ATTRIBUTES} AND value IN ({_slots(values)})", key, *map(stored_value, values))
        case Compared(key, operator, value):
            kinds = "'text'" if isinstance(value, str) else "'integer', 'real'"
            return keys(
                f"{_ATTRIBUTES} AND value {_OPERATORS[operator]} ? AND typeof(value) IN ({kinds})", key, value
            )
        case Within(path):
            return keys(f"SELECT key FROM documents WHERE {FROM_PATH}", *path_bounds(path))
        case Not(inner):
            return keys(_DOCUMENTS) - select(db, store, inner)
        case Compound("or", members):
            return set().union(*(select(db, store, member) for member in members))
        case Compound(_, members):
            return set.intersection(*[select(db, store, member) for member in members] or [keys(_DOCUMENTS)])


def _slots(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
