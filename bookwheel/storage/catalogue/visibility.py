"""Which of a store's files pass a scope's filter. With no filter, all do.

A file is judged by its document. An upload that waits or has failed has none, and is judged by the name and
attributes that its document would have.
"""

import json
import operator
from collections.abc import Iterable, Mapping

from bookwheel.errors import ForbiddenError
from bookwheel.filters import Compared, Compound, Filter, Not, OneOf, items_of
from bookwheel.records import Value
from bookwheel.storage.catalogue.rows import document_key
from bookwheel.storage.catalogue.selection import passes, select, stored_value
from bookwheel.storage.engine import Connection, Integers, Strings

_INDEXED = "SELECT id FROM documents WHERE store = ? AND key IN (SELECT value FROM json_each(?))"
_UNFINISHED = """SELECT file, name, attributes FROM members CROSS JOIN files ON files.id = file
    WHERE store = ? AND status IN ('in_progress', 'failed', 'cancelled')"""
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def passing_files(db: Connection, store: int, where: Filter) -> Strings:
    indexed = db.execute(_INDEXED, (store, Integers(select(db, store, where)))).fetchall()
    return Strings(
        [file for (file,) in indexed] + _passing(where, db.execute(_UNFINISHED, (store,)).fetchall())
    )


def passing_members(db: Connection, store: int, where: Filter | None) -> tuple[str, dict[str, object]]:
    """A condition on a row of `members`, and its values, with `store`."""
    if where is None:
        return "true", {"store": store}
    values = {"store": store, "passing": passing_files(db, store, where)}
    return "file IN (SELECT value FROM json_each(:passing))", values


def file_passes(db: Connection, store: int, where: Filter | None, file: str) -> bool:
    if where is None:
        return True
    if (document := document_key(db, store, file)) is not None:
        return passes(db, store, where, document)
    return bool(_passing(where, db.execute(f"{_UNFINISHED} AND file = ?", (store, file)).fetchall()))


def excluded(db: Connection, where: Filter | None, files: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Those of these ids of store and file that do not pass."""
    return [
        (store, file)
        for store, file in (set(files) if where else ())
        for (key,) in db.execute("SELECT key FROM stores WHERE id = ?", (store,)).fetchall()
        if not file_passes(db, key, where, file)
    ]


def would_pass(where: Filter, name: str, attributes: Mapping[str, Value]) -> bool:
    """For a document that is not stored yet. It has no path and no id for a filter to name."""

    def stored(key: str | None) -> list[str]:
        return list(map(stored_value, items_of(name if key is None else attributes.get(key, []))))

    match where:
        case Not(inner):
            return not would_pass(inner, name, attributes)
        case Compound(kind, members):
            return (all if kind == "and" else any)(would_pass(each, name, attributes) for each in members)
        case OneOf(key, values):
            return not set(stored(key)).isdisjoint(map(stored_value, values))
        case Compared(key, ordering, value):
            limit = stored_value(value)
            return any(item[0] == limit[0] and _ORDERINGS[ordering](item, limit) for item in stored(key))
        case _:
            return False


def outside_the_filter() -> ForbiddenError:
    return ForbiddenError(
        "This key may write only documents that pass its filter. Give attributes that pass it."
    )


def _passing(where: Filter, uploads: list[tuple[str, str, str]]) -> list[str]:
    return [file for file, name, attributes in uploads if would_pass(where, name, json.loads(attributes))]
