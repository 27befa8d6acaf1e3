"""Files of rows: JSON Lines, or a table as a spreadsheet saves it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bookwheel.errors import InputError
from bookwheel.readers.delimited import detect_separator
from bookwheel.text.decoding import read_text
from bookwheel.text.normalise import storable

_QUESTION_COLUMNS = {"question", "query", "text", "query-id"}  # every header has one of them
_MOST_LINES_ABOVE_HEADER = 50


class Row(NamedTuple):
    place: str  # for messages
    fields: dict[str, Any]

    def get(self, *names: str) -> Any:
        """The first of these fields that is filled in."""
        return next((value for value in map(self.fields.get, names) if value not in (None, "", [])), None)

    def text(self, *names: str) -> str:
        value = self.get(*names)
        if value is not None and type(value) not in (str, int, float):
            raise self.error(f"{names[0]} must be text")
        return "" if value is None else storable(str(value)).strip()

    def required(self, *names: str) -> str:
        if not (text := self.text(*names)):
            has = ", ".join(name[:40] for name in list(self.fields)[:12])
            raise self.error(f"it has no {names[0]}. Its fields are: {has}")
        return text

    def within(self, name: str) -> "Row":
        inner = self.fields.get(name)
        return Row(self.place, inner if isinstance(inner, dict) else {})

    def whole_number(self, what: str, value: object) -> int:
        digits = str(value).strip().removesuffix(".0")
        if not (digits.removeprefix("-").isdecimal() and len(digits) < 10):
            raise self.error(f"{what} must be a whole number, not {digits[:40]!r}")
        return int(digits)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}.")


def rows(file: Path) -> list[Row]:
    text = read_text(file)
    is_json = file.suffix.lower() in (".jsonl", ".json") or text.lstrip().startswith(("{", "["))
    found = _objects(file, text) if is_json else _table(file, text)
    return [
        Row(f"{file}, line {line}", {_field_name(name): v for name, v in fields.items()})
        for line, fields in found
    ]


def _objects(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            parsed = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise InputError(f"{file}, line {number}: it is not a JSON object. Put one on each line.")
        if parsed:
            yield number, parsed


def _table(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The separator is detected from the header alone, because questions are full of commas."""
    lines = text.split("\n")
    skipped = _header_line(file, lines)
    separator = detect_separator(lines[skipped]) or ","
    body = io.StringIO("\n".join(lines[skipped:]))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = next(reader, [])
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                advice = f"Quote a cell that has {separator!r} in it"
                raise csv.Error(f"it has more cells than the header. {advice}")
            if any(cell.strip() for cell in cells):
                yield reader.line_num + skipped, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{file}, line {reader.line_num + skipped}: it cannot be read ({error}).") from error


def _header_line(file: Path, lines: list[str]) -> int:
    """From 0. Above it may stand a title, empty rows, and Excel's `sep=`."""
    top = lines[:_MOST_LINES_ABOVE_HEADER]
    names = [[_field_name(cell) for cell in re.split("[,;\t|]", line.replace('"', ""))] for line in top]
    found = [n for n, cells in enumerate(names) if not _QUESTION_COLUMNS.isdisjoint(cells)]
    filled = [n for n, cells in enumerate(names) if any(cells) and not cells[0].startswith("sep=")]
    # A title has one cell, and may even be the word "Question".
    line = max(found or filled, key=lambda n: sum(map(bool, names[n])) > 1, default=0)
    if filled and not found:
        raise InputError(
            f"{file}, line {line + 1}: the header is missing, or names no question column: "
            f"{top[line][:60]!r}. Start the table with a row such as question,file."
        )
    return line


def _field_name(name: str) -> str:
    return name.strip().lower().replace(" ", "_")
