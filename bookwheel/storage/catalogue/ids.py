"""Ids that sort by time of creation, and pages of rows in that order."""

import re
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

from bookwheel.errors import InputError
from bookwheel.storage.engine import Connection
from bookwheel.upload_records import Page, Paging

_TIME_DIGITS, _RANDOM_DIGITS = 13, 11


def new_id(db: Connection, table: str, prefix: str) -> str:
    """Call inside a write transaction. It follows the table's last id even if the clock was set back."""
    (last,) = db.execute(f"SELECT max(id) FROM {table}").fetchone()
    earliest = int(last[len(prefix) : -_RANDOM_DIGITS], 16) + 1 if last else 0
    moment = max(time.time_ns() // 1000, earliest)
    return f"{prefix}{moment:0{_TIME_DIGITS}x}{secrets.token_hex(_RANDOM_DIGITS)[:_RANDOM_DIGITS]}"


def place_of_id(cursor: str) -> str:
    """An id is its own place in a list, so a cursor outlives its object and tells nothing about it."""
    if not re.fullmatch(rf"(file-|vs_)[0-9a-f]{{{_TIME_DIGITS + _RANDOM_DIGITS}}}", cursor):
        raise unknown_cursor(cursor)
    return cursor


def unknown_cursor(cursor: str) -> InputError:
    return InputError(f"`after` and `before` take the id of an item in this list, not {cursor[:80]!r}.")


def page_of_rows(
    db: Connection,
    query: str,
    values: Mapping[str, object],
    paging: Paging,
    column: str = "id",
    place: Callable[[str], object] = place_of_id,
) -> Page[Any]:
    """`query` ends in a WHERE clause. With `before` alone, the page is the one that ends at the cursor."""
    named = {**values, "limit": paging.limit + 1}
    later, earlier = "><" if paging.ascending else "<>"
    for name, cursor, operator in (("after", paging.after, later), ("before", paging.before, earlier)):
        if cursor:
            named[name] = place(cursor)
            query += f" AND {column} {operator} :{name}"
    backwards = bool(paging.before and not paging.after)
    order = "ASC" if paging.ascending != backwards else "DESC"
    rows = db.execute(f"{query} ORDER BY {column} {order} LIMIT :limit", named).fetchall()
    return Page(rows[: paging.limit][:: -1 if backwards else 1], len(rows) > paging.limit)
