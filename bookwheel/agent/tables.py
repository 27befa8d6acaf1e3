"""A document's tables, and SQL over them."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice, pairwise

from bookwheel.agent import sandbox
from bookwheel.agent.cells import Column, decimal_mark, typed
from bookwheel.agent.sandbox import Cell
from bookwheel.errors import InputError
from bookwheel.readers.tables import HAS_MERGED_NUMBERS, HAS_SEMICOLONS
from bookwheel.readers.values import bare
from bookwheel.records import Block, DocumentInfo, Origin

_MOST_CELLS, _MEGABYTES = 1_000_000, 256
_BAR = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[-=+|:\s]*")  # around a header
_BORDER = re.compile(r"\s*+(?:\+[-=+]+|\|=+)?\s*")  # between the rows of reStructuredText or AsciiDoc
_TOTAL_WORD = (
    r"(?:(?:grand |sub-?)?(?:total[se]?|totaal)|sum|suma|\w*summe|(?:ins)?gesamt|итого|[合小总][计計])"
)
_TOTAL = re.compile(rf"(?:^|\|)[^\w|]*+{_TOTAL_WORD}\b|\b{_TOTAL_WORD}[^\w|]*+(?:\||$)", re.IGNORECASE)
_MOST_TOTALS = 20  # that a warning lists
_ROWS_FOR_MARK = 2000  # of all the document's tables, if one does not show its decimal mark
_JOIN_BY_NAME = re.compile(r"\b(?:using|natural)\b", re.IGNORECASE)  # SQLite does not report what this reads
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--.*|/\*[\s\S]*?\*/|"((?:[^"]|"")*)\"""")
_SHEET = re.compile(r".*\.(?:xls\w?|ods)", re.IGNORECASE | re.DOTALL)
_WITH_DECIMAL_COMMA = ("da", "de", "es", "fi", "fr", "it", "nl", "no", "pl", "pt", "ru", "sv", "tr")


@dataclass
class Table:
    name: str
    block: Block  # its first
    caption: str
    columns: list[str]
    lines: list[str]  # one for each row

    def rows(self) -> list[list[str]]:
        width = len(self.columns)
        return [(_cells(line) + [""] * width)[:width] for line in self.lines]


def tables_of(text: str, blocks: list[Block]) -> list[Table]:
    """One that goes on at the top of the next page, with the same caption and header, is one table."""
    tables: list[Table] = []
    for before, block in zip([None, *blocks], blocks, strict=False):
        if block.kind == "table" and (table := _table(f"t{len(tables) + 1}", text, block)):
            is_next_page = before and before.kind == "table" and before.page != block.page
            if is_next_page and tables and "|" in block.label and tables[-1].block.label == block.label:
                tables[-1].lines += table.lines
            else:
                tables.append(table)
    return tables


def query_tables(
    document: DocumentInfo, origin: Origin, tables: list[Table], sql: str, most: int
) -> tuple[list[str], list[list[Cell]], list[str]]:
    """The result's columns and first rows, and warnings about the data that it is from."""
    if not tables:
        raise InputError("The document has no tables. Use read_document or grep.")
    used = [table for table in tables if table.name in re.findall(r"\bt\d+\b", sql.lower())]
    if sum(len(table.lines) * len(table.columns) for table in used) > _MOST_CELLS:
        raise InputError(f"The tables have more than the limit of {_MOST_CELLS:,} cells.")
    columns = {table.name: _typed(table, tables, document, origin) for table in used}
    loaded = {name: _loadable(own) for name, own in columns.items()}
    try:
        names, rows, read = sandbox.run(
            sandbox.select, loaded, _QUOTED.sub(_strictly_quoted, sql), most, _MEGABYTES
        )
    except sandbox.Refused as error:
        known = json.dumps({table.name: table.columns for table in used or tables[:3]}, ensure_ascii=False)
        raise InputError(
            f"The query failed: {error}. Give one SELECT, with text in single quotes. "
            f"The last table is {tables[-1].name}, and outline lists them all. Columns: {known[:400]}"
        ) from None
    warnings: list[str] = []
    for table in used:
        own = {column for name, column in read if name == table.name}
        if own or _JOIN_BY_NAME.search(sql):
            warnings += _warnings(table, columns[table.name], own, origin)
    return names, rows, warnings


def _typed(table: Table, tables: list[Table], document: DocumentInfo, origin: Origin) -> dict[str, Column]:
    """Other columns may hold section numbers such as 1.2, so their decimal mark is sure only if expected."""
    rows = table.rows()
    expected = "," if HAS_SEMICOLONS in origin.warnings or document.language in _WITH_DECIMAL_COMMA else "."
    if _SHEET.fullmatch(document.name):  # a workbook's numbers are always read with a point
        mark = expected = "."
    else:
        mark = decimal_mark(cell for row in rows for cell in row)
    others = islice((line for other in tables for line in other.lines), _ROWS_FOR_MARK)
    is_sure = expected == (mark or decimal_mark(cell for line in others for cell in _cells(line)))
    return {
        name: typed([row[n] for row in rows], mark or expected, is_sure=is_sure, name=name)
        for n, name in enumerate(table.columns)
    }


def _loadable(columns: dict[str, Column]) -> tuple[list[str], list[tuple[Cell, ...]]]:
    definitions = [f"{_identifier(name)} {column.type}" for name, column in columns.items()]
    return definitions, list(zip(*(column.values for column in columns.values()), strict=True))


def _warnings(table: Table, columns: dict[str, Column], read: set[str], origin: Origin) -> Iterator[str]:
    """About the table, and those of its columns that the query has `read`."""
    if totals := _totals(table, list(columns.values())):
        more = f" and {len(totals) - _MOST_TOTALS} more" if len(totals) > _MOST_TOTALS else ""
        listed = ", ".join(map(str, totals[:_MOST_TOTALS]))
        yield f"In {table.name}, these rowids seem to be totals: {listed}{more}."
    for name in filter(read.__contains__, columns):
        kind, values, warning = columns[name]
        if warning:
            yield f"{name[:60]!r} {warning}."
        may_be_merged = kind == "NUMERIC" and HAS_MERGED_NUMBERS in origin.warnings
        if may_be_merged and any(above and above == value for above, value in pairwise(values)):
            yield f"{name[:60]!r} may repeat a cell that is merged over rows, which a sum counts in each."


def _totals(table: Table, columns: list[Column]) -> list[int]:
    """The rowids of those with a cell that starts or ends with a word for it, or that add up the others."""
    named = {n for n, line in enumerate(table.lines, 1) if _TOTAL.search(line)}
    sums = (_sums(column.values, columns[0].values, named) for column in columns if column.type == "NUMERIC")
    return sorted(named.union(*sums))


def _sums(values: list[Cell], labels: list[Cell], named: set[int]) -> Iterator[int]:
    """The rowids whose value is the sum of all above, or of those since the last total.

    That also happens by chance, as with 1, 2, 3. So the row must lack a label, or be the last of many.
    """
    overall, group, parts = 0.0, 0.0, 0
    for n, (value, label) in enumerate(zip(values, labels, strict=True), 1):
        if value and not isinstance(value, str):
            may_be_total = (label is None and parts > 1) or (n == len(values) and parts > 2)
            if n in named or (may_be_total and (math.isclose(value, group) or math.isclose(value, overall))):
                yield n
                group = 0.0
            else:
                overall, group, parts = overall + value, group + value, parts + 1


def _table(name: str, text: str, block: Block) -> Table | None:
    """None if its cells are not between bars, as with records of JSON."""
    label = block.label.strip("\n").split("\n") if block.label else []
    body = text[block.start : block.end].strip("\n").split("\n")[len(label) :]
    head = [line for line in label if not _RULE.fullmatch(line)]
    lines = [line for line in body if not _BORDER.fullmatch(line)]
    has_header = head and "|" in head[-1] and (len(head) < len(label) or head[-1].startswith("|"))
    if not (has_header or (lines and lines[0].startswith("| "))):
        return None
    columns = _distinct(_cells(head.pop()) if has_header else [""] * len(_cells(lines[0])))
    if block.label.startswith("|==="):  # in AsciiDoc, a row's cells may each have a line
        cells = [f"|{cell}" for cell in _BAR.split(" ".join(lines))[1:]]
        lines = ["".join(cells[at : at + len(columns)]) for at in range(0, len(cells), len(columns))]
    return Table(name, block, " ".join(" ".join(head).split()), columns, lines)


def _cells(line: str) -> list[str]:
    inner = line.strip().removeprefix("|")
    cells = _BAR.split(inner) if "\\" in inner else inner.split("|")
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1] or [""])]


def _distinct(header: list[str]) -> list[str]:
    """A column with no name is c1, c2 and so on by its place. SQL does not tell names apart by case."""
    names: dict[str, str] = {}
    for place, cell in enumerate(header, 1):
        name = (bare(cell) if "[" in cell else cell).strip("*` ") or f"c{place}"
        free = next(own for n in count(1) if (own := f"{name}_{n}" if n > 1 else name).lower() not in names)
        names[free.lower()] = free
    return list(names.values())


def _identifier(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _strictly_quoted(found: re.Match[str]) -> str:
    """SQLite takes an unknown name in double quotes for a text, so a misspelled column would add up to 0."""
    return found[0] if found[1] is None else _identifier(found[1].replace('""', '"'))
