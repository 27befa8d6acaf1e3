"""The YAML or TOML at the top of a Markdown file, as attributes."""

import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from bookwheel.errors import InputError
from bookwheel.filters import MAX_ATTRIBUTES, check_attributes
from bookwheel.records import Scalar, Value

FRONT_MATTER = re.compile(
    r"(?:---[ \t]*\r?\n(?P<yaml>(?:[ \t\r]*\n|#.*\n){0,5}[\"']?\w[\w \"'.-]*:.*\n"
    r"(?:.*\n){0,500}?)(?:---|\.\.\.)"
    r"|\+\+\+[ \t]*\r?\n(?P<toml>(?:.*\n){1,500}?)\+\+\+)[ \t\r]*(?:\n|$)"
)
_DEEPEST = 3


def read_front_matter(text: str) -> tuple[dict[str, Value], list[str]]:
    """The attributes, and a warning if there is front matter that cannot be read."""
    found = FRONT_MATTER.match(text)
    if not found:
        return {}, []

    import yaml

    try:
        if found["toml"]:
            fields = tomllib.loads(found["toml"])
        else:  # loaded as strings: YAML's own types would make a boolean of "no" and 1.1 of "1.10"
            fields = _typed(yaml.compose(found["yaml"], yaml.BaseLoader), 0)
        return check_attributes(dict(islice(_flatten(fields, "", 0), MAX_ATTRIBUTES // 2))), []
    except (yaml.YAMLError, tomllib.TOMLDecodeError, InputError, RecursionError) as error:
        cause = " ".join(str(error).split())[:200]
        return {}, [f"Its front matter gave no attributes ({cause}). Quoting the value usually helps."]


def _typed(node: Any, depth: int) -> Any:
    if isinstance(node.value, str):
        return node.value if node.style else _scalar(node.value)
    if depth >= _DEEPEST:
        return None
    if node.id == "sequence":
        return [_typed(item, _DEEPEST) for item in node.value]
    pairs = node.value[:100]
    return {key.value: _typed(value, depth + 1) for key, value in pairs if isinstance(key.value, str)}


def _scalar(text: str) -> Scalar | None:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?(?:0|[1-9]\d{0,17})", text):
        return int(text)
    if re.fullmatch(r"-?\d+\.\d+", text) and str(float(text)) == text:
        return float(text)
    return None if text in ("", "~", "null") else text


def _flatten(value: Any, key: str, depth: int) -> Iterator[tuple[str, Value]]:
    """Attributes are flat, so a mapping's keys are joined with dots, and a list keeps its plain items."""
    if isinstance(value, dict):
        for name, inner in value.items() if depth < _DEEPEST else ():
            yield from _flatten(inner, f"{key}.{name}" if key else name, depth + 1)
    elif isinstance(value, list):
        yield key, [_plain(item) for item in value if not isinstance(item, dict | list | None)]
    elif value is not None:
        yield key, _plain(value)


def _plain(value: Any) -> Scalar:
    """TOML has dates and times."""
    return value if isinstance(value, str | int | float) else str(value.isoformat())
