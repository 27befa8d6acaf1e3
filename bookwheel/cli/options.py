"""Options that several commands share, and their parsing."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from bookwheel import InputError
from bookwheel.text.decoding import read_text

_COMPARISONS = {"=": "eq", "!=": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_WITH_LISTS = {"=": "in", "!=": "nin"}
StoreName = Annotated[str, typer.Option("--store", "-s", help="The store's name or id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on stdout.")]
Preset = Annotated[
    str | None, typer.Option(help="The models of a new store or namespace: fast, accurate or multilingual.")
]
Password = Annotated[str | None, typer.Option(envvar="BOOKWHEEL_PASSWORD", help="Opens protected PDFs.")]


def _existing(paths: list[Path] | None) -> list[Path] | None:
    """A URL is not quoted, because it may hold a password."""
    for path in paths or ():
        if ":/" in path.as_posix()[2:] and not path.exists():
            raise typer.BadParameter(
                "Only `bookwheel ingest` takes a URL. Ingest it first, and leave it out here."
            )
        if not path.exists():
            raise typer.BadParameter(f"Path {str(path)!r} does not exist.")
    return paths


Paths = Annotated[
    list[Path] | None,
    typer.Argument(help="Files or folders to sync first.", callback=_existing, readable=False),
]
Attributes = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help='Sets an attribute. A list is JSON: tags=["a", "b"].'),
]
HistoryFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The conversation so far, as a JSON list of messages.")
]
Rerank = Annotated[bool, typer.Option(help="Whether to ask the cross-encoder.")]
MinScore = Annotated[float, typer.Option(help="Leave out results below this score.")]
LogQueries = Annotated[int | None, typer.Option(metavar="DAYS", help="Log queries, and keep them so long.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
Wait = Annotated[bool, typer.Option(help="With --no-wait, store the text now and embed it later.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILTER", help="KEY=VALUE, KEY>=VALUE and so on, or JSON. If repeated, all must hold."
    ),
]


def parse_where(filters: list[str] | None) -> dict[str, Any] | None:
    return {"type": "and", "filters": [_filter(text) for text in filters]} if filters else None


def read_history(file: Path | None) -> Any:
    try:
        return json.loads(read_text(file)) if file else ()
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not JSON ({error}). Give a list of messages.") from error


def parse_attributes(pairs: list[str] | None) -> dict[str, Any] | None:
    return dict(map(_pair, pairs)) if pairs else None


def _filter(text: str) -> object:
    if not text.lstrip().startswith("{"):
        return _comparison(text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--where is not valid JSON ({error}). Put it in single quotes.") from error


def _comparison(text: str) -> dict[str, Any]:
    if not (found := re.fullmatch(r"(.+?)(!=|>=|<=|[=<>])(.*)", text, re.DOTALL)):
        raise InputError(f"Expected KEY=VALUE, or a comparison such as 'year>=2025', not {text[:200]!r}.")
    key, sign, value = found.groups()
    if key == "filename":
        return {"type": _COMPARISONS[sign], "property": key, "value": value}
    kinds = _COMPARISONS | (_WITH_LISTS if isinstance(typed := _typed(value), list) else {})
    return {"type": kinds[sign], "key": key, "value": typed}


def _pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"Expected KEY=VALUE, not {text[:200]!r}.")
    return key, _typed(value)


def _typed(value: str) -> Any:
    """A number or a boolean if it is spelled just as JSON would spell it, so 1.10 is a string. Or a list."""
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    is_number = isinstance(parsed, int | float) and abs(parsed) < 2**63 and math.isfinite(parsed)
    return parsed if isinstance(parsed, str | list) or (is_number and json.dumps(parsed) == value) else value
