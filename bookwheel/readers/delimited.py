"""CSV and its relatives, with any of the usual separators."""

import csv
import io
import re
from statistics import mode

from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File, Reading
from bookwheel.readers.tables import HAS_SEMICOLONS
from bookwheel.text.decoding import decode

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_LONG_WORD = re.compile(r'[^\s,;|"]{100,}')  # CleverCSV's pattern for URLs takes quadratic time
# A header with no separator, over numbers whose only commas are decimal ones.
_ONE_COLUMN_OF_DECIMALS = re.compile(
    r"\s*+(?:[^,;\t|\n]*+\n)++(?:[-+€ ]*+[\d. ]++(?:,\d++)?[ %€]*+(?:\n++|$))++"
)
_FITS_BOTH_MARKS = re.compile(r"(?<![\d.,])\d{1,3}[.,]\d{3}(?![.,]?\d)")
_SAMPLE_ROWS = 100
_SAMPLE_LENGTH = 16_384  # characters

csv.field_size_limit(2**31 - 1)


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    if hint := _EXCEL_HINT.match(text):
        separator, text = hint[1], text[hint.end() :]
    elif file.name.lower().endswith((".tsv", ".tab")) and "\t" in text:
        separator = "\t"
    elif _ONE_COLUMN_OF_DECIMALS.fullmatch(text[:_SAMPLE_LENGTH].rpartition("\n")[0]):
        separator = ";"  # as the program that saved it would have used, had there been a second column
        warnings.append("It was read as one column with decimal commas. If wrong, start it with sep=,")
    elif not (separator := detect_separator(text)):
        separator = ","
        if re.search("[;\t|]", text[:_SAMPLE_LENGTH]):
            warnings.append(
                "Its separator is unclear, and a comma was assumed. If wrong, start it with sep=;"
            )
    if separator == ";" and _FITS_BOTH_MARKS.search(text):
        warnings.append(HAS_SEMICOLONS)
    builder = Builder(warnings)
    try:
        builder.grid(_rows(text, separator, strict=True))
    except csv.Error:
        builder.grid(_line_by_line(text, separator, builder))
    return builder.finish()


def detect_separator(text: str) -> str:
    """Comma, semicolon, tab or bar. Empty if the text has one column, or if several fit equally well."""
    import clevercsv

    sample = _LONG_WORD.sub("x", text[:_SAMPLE_LENGTH])
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    return (dialect.delimiter or "") if dialect else ""


def is_delimited(text: str) -> bool:
    """Whether a text is a table and not prose, which has commas too, but not as many on every line."""
    lines = [line for line in text.splitlines()[:-1][:_SAMPLE_ROWS] if line.strip()]
    if len(lines) < 3 or any(line[0] == "|" or line.endswith((".", ";", "{")) for line in lines[:3]):
        return False
    is_indented = sum(line[0].isspace() for line in lines) > len(lines) / 2
    return not is_indented and any(_has_even_rows(lines, separator) for separator in "\t;,")


def _has_even_rows(lines: list[str], separator: str) -> bool:
    widths = [len(row) for row in _rows("\n".join(lines), separator, strict=False) if "".join(row).strip()]
    usual = mode(widths or [0])
    is_wide = usual >= (2 if separator == "\t" else 3) and f"{separator} " not in lines[0]
    return is_wide and widths.count(usual) > 0.85 * len(widths)


def _rows(text: str, separator: str, *, strict: bool) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict))


def _line_by_line(text: str, separator: str, builder: Builder) -> list[list[str]]:
    """For a file with a stray quotation mark, which must not swallow the rows after it."""
    rows, unclosed = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            rows += _rows(line, separator, strict=True) or [[]]
        except csv.Error:
            is_unclosed = line.count('"') % 2 == 1
            if is_unclosed or separator == "\t":
                rows.append(line.split(separator))
            else:
                rows += _rows(line, separator, strict=False)
            if is_unclosed and separator != "\t":
                unclosed.append(number)
    if unclosed:
        builder.warnings.append(f"Line {unclosed[0]} has an unclosed quotation mark. Check that row's cells.")
    return rows
