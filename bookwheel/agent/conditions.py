"""Filters as a model writes them: "year>=2025"."""

import json
import re
from collections.abc import Sequence

from bookwheel.errors import InputError
from bookwheel.filters import Filter, parse_filter

_CONDITION = re.compile(r"([^=!<>]+)(==?|!=|>=|<=|>|<)(.+)", re.DOTALL)
_TYPES = {"=": "in", "==": "in", "!=": "nin", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}


def parse_conditions(conditions: Sequence[str]) -> list[Filter]:
    return [parse_filter(_filter(condition)) for condition in conditions]


def _filter(condition: str) -> dict[str, object]:
    """A model cannot know whether 2025 is stored as a number or as text, so either matches."""
    if not (found := _CONDITION.fullmatch(condition.strip())):
        raise InputError(
            f"{condition[:80]!r} is no condition. Write a key, one of = != > >= < <=, and a value: year>=2025"
        )
    key, kind, text = found[1].strip(" \"'"), _TYPES[found[2]], found[3].strip(" \"'")
    values: list[object] = [text]
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", text, re.ASCII) or text.lower() in ("true", "false"):
        values.append(json.loads(text.lower()))
    if kind in ("in", "nin"):
        return {"type": kind, "key": key, "value": values}
    return {"type": "or", "filters": [{"type": kind, "key": key, "value": value} for value in values]}
