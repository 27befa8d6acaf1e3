"""Attributes, and the filters over them: OpenAI's filter objects, or a mapping as short for equality."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bookwheel.errors import InputError
from bookwheel.records import Scalar, Value
from bookwheel.text.normalise import storable

MAX_DEPTH = 16
MAX_CONDITIONS = 1000
MAX_LIST = 10_000
MAX_ATTRIBUTES = 256
MAX_ITEMS = 1000  # in an attribute that is a list
MAX_KEY_LENGTH = 256
MAX_VALUE_LENGTH = 4096
_COMPARISONS = ("eq", "ne", "gt", "gte", "lt", "lte", "in", "nin")


@dataclass(frozen=True)
class OneOf:
    """The attribute `key`, or the document's name if that is None, equals one of the values.

    A list passes this, and a comparison, if any of its items does. So an empty list is like no attribute.
    """

    key: str | None
    values: tuple[Scalar, ...]


@dataclass(frozen=True)
class HasId:
    """The document has one of these ids."""

    ids: tuple[str, ...]


@dataclass(frozen=True)
class Compared:
    key: str
    operator: str  # gt, gte, lt or lte
    value: Scalar


@dataclass(frozen=True)
class Within:
    """The document was synced from this file, or from below this folder."""

    path: str


@dataclass(frozen=True)
class Lapsed:
    """The memory did not hold at this time: it came later, or had been corrected."""

    moment: float


@dataclass(frozen=True)
class During:
    """The memory is dated within one of these spans of time."""

    spans: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Not:
    filter: "Filter"


@dataclass(frozen=True)
class Compound:
    operator: Literal["and", "or"]
    filters: tuple["Filter", ...]


Filter = OneOf | HasId | Compared | Within | Lapsed | During | Not | Compound


def all_of(*filters: Filter | None) -> Filter | None:
    given = tuple(each for each in filters if each is not None)
    return Compound("and", given) if len(given) > 1 else next(iter(given), None)


def check_attributes(attributes: object) -> dict[str, Value]:
    if not isinstance(attributes, Mapping) or len(attributes) > MAX_ATTRIBUTES:
        raise InputError(f"Attributes must be a mapping of at most {MAX_ATTRIBUTES} keys.")
    return {_key(key): _attribute(key, value) for key, value in attributes.items()}


def items_of(value: Value) -> list[Scalar]:
    return value if isinstance(value, list) else [value]


def joined(value: Value) -> Scalar:
    """For where a list cannot go, as in OpenAI's objects."""
    return ", ".join(map(str, value)) if isinstance(value, list) else value


def parse_filter(where: object, *, shorthand: bool = True) -> Filter:
    return _Parser(shorthand).parse(where, depth=1)


class _Parser:
    def __init__(self, shorthand: bool) -> None:
        self._shorthand = shorthand
        self._conditions = 0

    def parse(self, where: object, depth: int) -> Filter:
        if not isinstance(where, Mapping):
            raise InputError(
                f'A filter must be a mapping such as {{"year": 2026}}, not {type(where).__name__}.'
            )
        shape = set(where)
        if shape == {"type", "filters"} and isinstance(where["filters"], list | tuple):
            return self._compound(where["type"], where["filters"], depth)
        if shape == {"type", "key", "value"}:
            return self._comparison(where["type"], _key(where["key"]), where["value"])
        if shape == {"type", "property", "value"} and where["property"] == "filename":
            return self._comparison(where["type"], None, where["value"])
        if not self._shorthand:
            raise InputError(
                'A filter has either "type", "key" and "value", or "type" and a list of "filters".'
            )
        return Compound(
            "and", tuple(self._comparison("eq", _key(key), value) for key, value in where.items())
        )

    def _compound(self, operator: Any, members: Any, depth: int) -> Filter:
        self._count()
        if operator not in ("and", "or"):
            raise InputError(f'A filter with "filters" must have the type "and" or "or", not {operator!r}.')
        if depth >= MAX_DEPTH:
            raise InputError(f"The filter is nested more than {MAX_DEPTH} deep. Flatten it.")
        return Compound(operator, tuple(self.parse(member, depth + 1) for member in members))

    def _comparison(self, operator: Any, key: str | None, value: object) -> Filter:
        self._count()
        if operator not in _COMPARISONS:
            raise InputError(f"Unknown filter type {operator!r}. Use one of: {', '.join(_COMPARISONS)}.")
        if operator in ("in", "nin"):
            if not isinstance(value, list | tuple | set) or len(value) > MAX_LIST:
                raise InputError(f'The filter type "{operator}" needs a list of at most {MAX_LIST:,} values.')
            equal = OneOf(key, tuple(_value(key, item) for item in value))
        elif operator in ("eq", "ne"):
            equal = OneOf(key, (_value(key, value),))
        elif key is None or isinstance(value, bool):
            raise InputError(f'The filter type "{operator}" compares an attribute with a number or a string.')
        else:
            return Compared(key, operator, _value(key, value))
        return equal if operator in ("eq", "in") else Not(equal)

    def _count(self) -> None:
        self._conditions += 1
        if self._conditions > MAX_CONDITIONS:
            raise InputError(
                f'The filter has more than {MAX_CONDITIONS:,} conditions. Use "in" for a long list.'
            )


def _key(key: object) -> str:
    if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InputError(f"An attribute's key must be a string of 1 to {MAX_KEY_LENGTH} characters.")
    return storable(key)


def _attribute(key: str, value: object) -> Value:
    if not isinstance(value, list | tuple):
        return _value(key, value)
    if len(value) > MAX_ITEMS or any(isinstance(item, list | tuple) for item in value):
        raise InputError(f"The list for {key!r} may have {MAX_ITEMS:,} items, and none that is a list.")
    return [_value(key, item) for item in value]


def _value(key: object, value: object) -> Scalar:
    if isinstance(value, str) and len(value) <= MAX_VALUE_LENGTH:
        return storable(value)
    if (isinstance(value, int) and abs(value) < 2**63) or (isinstance(value, float) and math.isfinite(value)):
        return value
    hint = ' To match any of several, use {"type": "in", "key": ..., "value": [...]}.'
    raise InputError(
        f"The value for {key or 'filename'!r} must be a boolean, a finite 64-bit number, or a string of at "
        f"most {MAX_VALUE_LENGTH:,} characters (write a date as 2026-01-31).{hint * isinstance(value, list)}"
    )
