"""CSV and its relatives, with any of the usual separators."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import PurePath

from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File, Reading
from bookwheel.text.decoding import decode

_SEPARATORS = "\t;|,"  # on a tie, the comma is the likeliest to be part of a value
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE_ROWS = 100

csv.field_size_limit(2**31 - 1)


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    if hint := _EXCEL_HINT.match(text):
        separator, text = hint[1], text[hint.end() :]
    else:
        tabs_first = PurePath(file.name).suffix.lower() in (".tsv", ".tab") and "\t" in text
        separator = "\t" if tabs_first else max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    builder = Builder()
    builder.warnings += warnings
    try:
        builder.grid(_rows(text, separator, strict=True))
    except csv.Error:
        builder.grid(_line_by_line(text, separator, builder))
    return builder.finish()


def is_delimited(text: str) -> bool:
    """For a file whose name does not say so. Prose has commas, but not as many on every line."""
    lines = [line for line in text.splitlines()[:-1][:_SAMPLE_ROWS] if line.strip()]
    if len(lines) < 3 or any(line[0] == "|" or line.endswith((".", ";", "{")) for line in lines[:3]):
        return False
    indented = sum(line[0].isspace() for line in lines) > len(lines) / 2
    fits = {separator: _fit("\n".join(lines), separator) for separator in "\t;,"}
    return not indented and any(
        share >= 0.9 and (width > 2 or mark == "\t") and f"{mark} " not in lines[0]
        for mark, (share, width) in fits.items()
    )


def _rows(text: str, separator: str, *, strict: bool) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict))


def _line_by_line(text: str, separator: str, builder: Builder) -> list[list[str]]:
    """For a file with a stray quotation mark, which must not swallow the rows after it."""
    rows, odd_lines = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            rows += _rows(line, separator, strict=True) or [[]]
        except csv.Error:
            is_open = line.count('"') % 2
            rows += (
                [line.split(separator)]
                if is_open or separator == "\t"
                else _rows(line, separator, strict=False)
            )
            odd_lines += [number] * is_open
    if odd_lines and separator != "\t":
        builder.warnings.append(
            f"Line {odd_lines[0]} has an unclosed quotation mark. Check that row's cells."
        )
    return rows


def _fit(text: str, separator: str) -> tuple[float, int]:
    """The share of rows that have the usual number of cells, and whether that is more than two."""
    reader = csv.reader(io.StringIO(text[:262_144]), delimiter=separator, skipinitialspace=True)
    widths = [len(row) for row in islice(reader, _SAMPLE_ROWS) if any(cell.strip() for cell in row)]
    usual = Counter(width for width in widths if width > 1).most_common(1)
    return (round(usual[0][1] / len(widths), 1), min(usual[0][0], 3)) if usual else (0.0, 0)
