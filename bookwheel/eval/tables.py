"""Files of rows: JSON Lines, or a table as a spreadsheet saves it."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bookwheel.errors import InputError
from bookwheel.readers.delimited import detect_separator
from bookwheel.text.decoding import read_text
from bookwheel.text.normalise import storable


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
        Row(f"{file}, line {line}", {name.strip().lower().replace(" ", "_"): v for name, v in fields.items()})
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
    lines = text.lstrip("\n").split("\n", 1)
    skipped = lines[0].lower().startswith("sep=")  # Excel's hint
    body = lines[-1] if skipped else "\n".join(lines)
    separator = detect_separator(body.partition("\n")[0]) or ","
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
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
