"""A connection that takes the catalogue's statements and values."""

import re
import struct
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, cast

import psycopg
from psycopg.adapt import AdaptersMap, Dumper
from psycopg.pq import Format
from psycopg.types.numeric import Int8BinaryDumper, IntLoader

from bookwheel.storage.engine import Cursor, Integers, Strings
from bookwheel.text.normalise import storable

Raw = psycopg.Connection[Any]
_DIALECT = {
    re.compile(r"IN \(SELECT value FROM json_each\(([^()]+)\)\)"): r"= ANY(\1)",
    re.compile(r"CROSS JOIN"): "JOIN",
    re.compile(r"(?<= )\+(?=[a-z])"): "",
}
_PLACEHOLDER = re.compile(r"'[^']*'|::|\?\d*|:\w+")


class Halves(bytes):
    """A value for a halfvec."""

    @classmethod
    def of(cls, vector: Any) -> "Halves":
        return cls(struct.pack(">HH", len(vector), 0) + vector.astype(">f2").tobytes())


class Connection:
    def __init__(self, raw: Raw) -> None:
        self._raw = raw

    def execute(self, statement: str, values: Any = (), /) -> Cursor:
        text, names = _translated(statement)
        return cast(Cursor, psycopg.RawCursor(self._raw).execute(text, _ordered(names, values)))

    def binary(self, statement: str, values: Any, /) -> list[Any]:
        """Its rows, sent in binary: as text, bytes would be twice as long and need decoding."""
        text, names = _translated(statement)
        return psycopg.RawCursor(self._raw).execute(text, _ordered(names, values), binary=True).fetchall()

    def executemany(self, statement: str, rows: Iterable[Any], /) -> None:
        text, names = _translated(statement)
        if listed := [_ordered(names, row) for row in rows]:
            psycopg.RawCursor(self._raw).executemany(text, listed)


@lru_cache(1024)
def _translated(statement: str) -> tuple[bytes, tuple[str, ...]]:
    """With the names of its values, if they have any."""
    names: dict[str, int] = {}
    last = 0

    def numbered(found: re.Match[str]) -> str:
        nonlocal last
        if found[0].startswith(("'", "::")):
            return found[0]
        if found[0][0] == ":":
            return f"${names.setdefault(found[0][1:], len(names) + 1)}"
        last = max(last, number := int(found[0][1:] or last + 1))
        return f"${number}"

    for pattern, replacement in _DIALECT.items():
        statement = pattern.sub(replacement, statement)
    return _PLACEHOLDER.sub(numbered, statement).encode(), tuple(names)


def _ordered(names: tuple[str, ...], values: Any) -> list[object]:
    listed = [values[name] for name in names] if isinstance(values, Mapping) else values
    return [storable(value) if isinstance(value, str) else value for value in listed]


class _IntegersDumper(Dumper):
    oid = psycopg.adapters.types["int8"].array_oid

    def dump(self, obj: Integers) -> bytes:
        return f"{{{','.join(map(str, obj))}}}".encode()


class _StringsDumper(Dumper):
    oid = psycopg.adapters.types["text"].array_oid

    def dump(self, obj: Strings) -> bytes:
        quoted = (storable(text).replace("\\", r"\\").replace('"', r"\"") for text in obj)
        return b"{%b}" % ",".join(f'"{text}"' for text in quoted).encode()


class _HalvesDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Halves) -> bytes:
        return obj


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(int, Int8BinaryDumper)  # or a statement is prepared for each size of number
ADAPTERS.register_dumper(Integers, _IntegersDumper)
ADAPTERS.register_dumper(Strings, _StringsDumper)
ADAPTERS.register_dumper(Halves, _HalvesDumper)
ADAPTERS.register_loader("numeric", IntLoader)  # only sums of whole numbers have that type
