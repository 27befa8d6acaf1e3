"""Which documents of a store pass a filter."""

import os
import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bookwheel.filters import Compared, Compound, During, Filter, HasId, Lapsed, Not, OneOf, Within
from bookwheel.records import Scalar
from bookwheel.storage.engine import INDEXED, Connection, Strings

_AMONG = "IN (SELECT value FROM json_each(?))"
FROM_PATH = "source >= ? AND source < ? AND (source = ? OR source >= ?)"


class Lookup:
    """It takes a store's key and then `values`. `column` has its documents' keys."""

    def __init__(self, table: str, column: str, condition: str, *values: object) -> None:
        self.text = f"SELECT {column} FROM {table} WHERE store = ? AND {condition}"
        self.column, self.values = column, values


def stored_value(value: Scalar) -> str:
    """A letter for its kind, and then text that sorts as the values of that kind do."""
    if isinstance(value, bool):
        return f"b{value:d}"
    if isinstance(value, str):
        return f"s{value}"
    nearest = float(value or 0)  # one zero, with no sign
    bits = int.from_bytes(struct.pack(">d", nearest))
    ordered = bits ^ (2**64 - 1) if nearest < 0 else bits | 2**63
    lost = value - int(nearest) if isinstance(value, int) else 0  # by rounding: at most 512 either way
    return f"n{ordered:016x}{lost + 512:03x}"


def path_bounds(path: str) -> tuple[bytes, ...]:
    """The values for FROM_PATH, which passes the path itself and those below it."""
    below = os.fsencode(path.rstrip(os.sep) + os.sep)
    return below[:-1], below[:-1] + bytes([below[-1] + 1]), below[:-1], below


@dataclass(frozen=True)
class Selection:
    """Some documents, or all but those. "All but a few" must not cost as much as listing the store."""

    keys: set[int]
    inverted: bool = False

    @classmethod
    def of(cls, db: Connection, store: int, where: Filter) -> "Selection | None":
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


def select(db: Connection, store: int, where: Filter) -> set[int]:
    match where:
        case Not(inner):
            return select(db, store, Compound("and", ())) - select(db, store, inner)
        case Compound("or", members):
            return set().union(*(select(db, store, member) for member in members))
        case Compound(_, members) if members:
            return set.intersection(*(select(db, store, member) for member in members))
        case _:
            return {
                key for query in queries(where) for (key,) in db.execute(query.text, (store, *query.values))
            }


def passes(db: Connection, store: int, where: Filter, document: int) -> bool:
    match where:
        case Not(inner):
            return not passes(db, store, inner, document)
        case Compound(operator, members):
            return (all if operator == "and" else any)(passes(db, store, each, document) for each in members)
        case _:
            tests = ((f"{q.text} AND {q.column} = ?", (store, *q.values, document)) for q in queries(where))
            return any(db.execute(*test).fetchall() for test in tests)


def queries(where: Filter) -> list[Lookup]:
    """For a filter that has no others in it. Together they give the documents that pass."""
    match where:
        case OneOf(None, names):
            return [Lookup("documents", "key", *_one_of("name", [n for n in names if isinstance(n, str)]))]
        case OneOf(key, values):
            condition, *lists = _one_of("value", list(map(stored_value, values)))
            return [Lookup("attributes", "document", f"key = ? AND {condition}", key, *lists)]
        case Compared(key, operator, value):
            kind = (limit := stored_value(value))[0]
            # From the limit to one end of the values of its kind.
            ends = (kind, limit) if operator.startswith("l") else (limit, chr(ord(kind) + 1))
            condition = (
                f"key = ? AND value BETWEEN ? AND ? AND value != ? AND {_start('value')} BETWEEN ? AND ?"
            )
            left_out, starts = "" if operator.endswith("e") else limit, [end[:INDEXED] for end in ends]
            return [Lookup("attributes", "document", condition, key, *ends, left_out, *starts)]
        case HasId(ids):
            return [Lookup("documents", "key", f"id {_AMONG}", Strings(ids))]
        case Within(path):
            return [Lookup("documents", "key", FROM_PATH, *path_bounds(path))]
        case Lapsed(moment):
            return [Lookup("memories", "document", each, moment) for each in ("at > ?", "until <= ?")]
        case During(spans):
            return [Lookup("memories", "document", "at BETWEEN ? AND ?", *span) for span in spans]
        case _:
            return [Lookup("documents", "key", "true")]


def _one_of(column: str, texts: list[str]) -> tuple[str, Strings, Strings]:
    starts = Strings(text[:INDEXED] for text in texts)
    return f"{column} {_AMONG} AND {_start(column)} {_AMONG}", Strings(texts), starts


def _start(column: str) -> str:
    return f"substr({column}, 1, {INDEXED})"
