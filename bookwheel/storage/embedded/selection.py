"""Which documents of a store pass a filter."""

import os
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bookwheel.filters import Compared, Compound, During, Filter, Lapsed, Not, OneOf, Within
from bookwheel.records import Value

_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_DOCUMENTS = "SELECT key FROM documents WHERE store = ?"
FROM_PATH = "store = ?1 AND source >= ?2 AND source < ?4 AND (source = ?2 OR source >= ?3)"
_ATTRIBUTES = "SELECT document FROM attributes WHERE store = ? AND key = ?"
_MEMORIES = "SELECT document FROM memories WHERE store = ?"


def stored_value(value: Value) -> Value | bytes:
    """SQLite would take True for 1."""
    return bytes([value]) if isinstance(value, bool) else value


def path_bounds(path: str) -> tuple[bytes, bytes, bytes]:
    """For FROM_PATH: the path itself, and the range of those below it."""
    below = os.fsencode(path.rstrip(os.sep) + os.sep)
    return below[:-1], below, below[:-1] + bytes([below[-1] + 1])


@dataclass(frozen=True)
class Selection:
    """Some documents, or all but those. "All but a few" must not cost as much as listing the store."""

    keys: set[int]
    inverted: bool = False

    @classmethod
    def of(cls, db: sqlite3.Connection, store: int, where: Filter) -> "Selection | None":
        if not isinstance(where, Not):
            return cls(select(db, store, where))
        unwanted = select(db, store, where.filter)
        return cls(unwanted, inverted=True) if unwanted else None

    def __contains__(self, document: int) -> bool:
        return (document in self.keys) != self.inverted

    def passes(self, documents: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.isin(documents, self._array, invert=self.inverted)

    @cached_property
    def _array(self) -> NDArray[np.int64]:
        return np.fromiter(self.keys, np.int64, len(self.keys))


def select(db: sqlite3.Connection, store: int, where: Filter) -> set[int]:
    match where:
        case Not(inner):
            return select(db, store, Compound("and", ())) - select(db, store, inner)
        case Compound("or", members):
            return set().union(*(select(db, store, member) for member in members))
        case Compound(_, members) if members:
            return set.intersection(*(select(db, store, member) for member in members))
        case _:
            return {key for sql, *values in _queries(where) for (key,) in db.execute(sql, (store, *values))}


def _queries(where: Filter) -> list[tuple[Any, ...]]:
    """Each with its values after the store's. Together they give the documents that pass."""
    match where:
        case OneOf(None, names):
            texts = (name if isinstance(name, str) else None for name in names)
            return [(f"{_DOCUMENTS} AND name IN ({_slots(names)})", *texts)]
        case OneOf(key, values):
            return [(f"{_ATTRIBUTES} AND value IN ({_slots(values)})", key, *map(stored_value, values))]
        case Compared(key, operator, value):
            kinds = "'text'" if isinstance(value, str) else "'integer', 'real'"
            return [
                (
                    f"{_ATTRIBUTES} AND value {_OPERATORS[operator]} ? AND typeof(value) IN ({kinds})",
                    key,
                    value,
                )
            ]
        case Within(path):
            return [(f"SELECT key FROM documents WHERE {FROM_PATH}", *path_bounds(path))]
        case Lapsed(moment):
            return [(f"{_MEMORIES} AND at > ?", moment), (f"{_MEMORIES} AND until <= ?", moment)]
        case During(spans):
            return [(f"{_MEMORIES} AND at BETWEEN ? AND ?", *span) for span in spans]
        case _:
            return [(_DOCUMENTS,)]


def _slots(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
