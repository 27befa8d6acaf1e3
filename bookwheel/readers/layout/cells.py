"""From a grid to tables of text: a name for each column, and each cell in its place."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

from bookwheel.readers.layout.columns import (
    Column,
    are_scattered,
    column_of,
    number_columns,
    split_at_columns,
    touched,
)
from bookwheel.readers.layout.grids import Grid
from bookwheel.readers.layout.segments import Ruling, overlaps
from bookwheel.readers.layout.spans import Spans, spans_of
from bookwheel.readers.layout.stacks import Band, Stack, levels_of
from bookwheel.readers.tables import Table
from bookwheel.readers.values import is_number, names_period

TextOf = Callable[[Stack], str]

_UNITS = re.compile(r"\(.*\)")
_LONGEST_PERIOD = 8  # words, as in "For the six months ended June 30, 2023"


def to_table(grid: Grid, ruling: Ruling, text_of: TextOf) -> Table:
    if not grid.ruled_columns and are_scattered(grid.body, grid.columns):
        lines = ["; ".join(map(text_of, level)) for level in levels_of(grid.header)[::-1]]
        return Table(lines, [], rows_of_text(grid.body, grid, grid.columns, text_of))
    titles = _titles(grid)
    header = [cell for cell in grid.header if cell not in titles]
    spans: Spans = {cell: cell.columns for cell in sorted(header, key=lambda c: c.top) if cell.columns}
    if header and not spans:
        spans = spans_of(header, grid.columns, number_columns(grid.body, grid.columns), ruling)
    names = [
        " ".join(text_of(cell) for cell, span in spans.items() if n in span) for n in range(len(grid.columns))
    ]
    rows = rows_of_text(_with_shared_labels(grid, ruling), grid, grid.columns, text_of)
    return Table([text_of(cell) for cell in titles], names if header else [], rows)


def _titles(grid: Grid) -> list[Stack]:
    """Lines at the top of the header that are about the whole table, such as "(in millions)"."""
    titles: list[Stack] = []
    for cell, *_ in levels_of(grid.header)[:0:-1]:
        others = set(grid.header).difference(titles, [cell])
        is_title = 0 in (cell.columns or touched(cell, grid.columns)) or _UNITS.fullmatch(cell.text)
        if not is_title or any(other.top < cell.bottom for other in others):
            break
        titles.append(cell)
    return titles


def _with_shared_labels(grid: Grid, ruling: Ruling) -> list[Band]:
    """The body. Where the first column has one label for all the rows between two rules, each row gets it."""
    if grid.ruled_columns or len(grid.columns) < 3:
        return grid.body
    first, second = grid.columns[:2]
    floors = sorted(rule.at for rule in ruling.across if rule.spans((first.left + first.right) / 2))
    body = []
    for _, group in groupby(grid.body, key=lambda row: bisect(floors, row[-1].lines[0].middle)):
        rows = list(group)
        labels = [row[0] for row in rows if row[0].right < second.left]
        rests = [row[1:] if row[0] in labels else row for row in rows]
        are_named = all(row and overlaps(row[0], second) and not is_number(row[0].text) for row in rests)
        if are_named and 0 < len(labels) < len(rows) and _is_one_label(labels, rests, floors):
            label = Stack([line for cell in labels for line in cell.lines])
            rows = [[label, *row] for row in rests]
        body += rows
    return body


def _is_one_label(labels: list[Stack], rows: list[Band], floors: list[float]) -> bool:
    """It is centred on the rows, or else stands by the first of rows that are ruled off."""
    top, bottom, size = rows[0][0].top, rows[-1][0].bottom, labels[0].size
    is_centred = abs(labels[0].top + labels[-1].bottom - top - bottom) < 1.5 * size
    is_close = all(lower.top - upper.bottom < 0.6 * size for upper, lower in pairwise(labels))
    is_ruled_off = all(any(abs(at - edge) < 1.5 * size for at in floors) for edge in (top, bottom))
    is_first = len(labels) == 1 and labels[0].top < top + size / 2
    return is_ruled_off and (is_first or (is_centred and is_close))


def rows_of_text(bands: list[Band], grid: Grid, columns: list[Column], text_of: TextOf) -> list[list[str]]:
    """`columns` are the grid's own, or those of the table that it continues."""
    rows: list[list[str]] = []
    for above, band in pairwise([[], *bands]):
        row = [""] * len(columns)
        for cell in band if len(band) == 1 or grid.ruled_columns else _separated(band, columns):
            n = (
                cell.columns[0]
                if cell.columns and columns == grid.ruled_columns
                else column_of(cell, columns)
            )
            row[n] = f"{row[n]} {text_of(cell)}".lstrip()
        if not grid.ruled_columns and above and _is_next_line(above, band) and _wraps(rows[-1], row):
            row = [" ".join(filter(None, parts)) for parts in zip(rows.pop(), row, strict=True)]
        rows.append(row)
    return rows


def _is_next_line(above: Band, band: Band) -> bool:
    gap = min(cell.top for cell in band) - max(cell.bottom for cell in above)
    return gap < 0.6 * band[0].size and any(cell.bold == band[0].bold for cell in above)


def _wraps(above: list[str], row: list[str]) -> bool:
    """Whether two lines are one row, with a label or another cell of words that runs over from the first."""
    if not any(above[1:]) and row[0][:1].islower() and above[0][:1].isupper():
        return not above[0].endswith(":")
    pairs = [(upper, lower) for upper, lower in zip(above, row, strict=True) if lower]
    if any(not upper or is_number(upper) or is_number(lower) for upper, lower in pairs):
        return False
    is_emptier = len(pairs) < sum(map(bool, above))
    runs_on = all(lower[0].islower() and not upper.islower() for upper, lower in pairs)
    return is_emptier and (runs_on or (not row[0] and any(map(is_number, above[1:]))))


def _separated(band: Band, columns: list[Column]) -> Iterator[Stack]:
    """Figures that came as one segment are told apart. Words that run over a column's edge are not."""
    for cell in band:
        parts = list(split_at_columns(cell, columns))
        is_sign = len(parts[0].text) == 1 and not parts[0].text.isalnum()
        yield from parts if not is_sign and all(is_number(part.text) for part in parts[1:]) else [cell]


def parts_of(table: Table) -> Iterator[Table]:
    """Tables that stand side by side, and the parts of each that are about different periods."""
    for half in _side_by_side(table):
        yield from _by_period(half)


def _side_by_side(table: Table) -> Iterator[Table]:
    """A second table starts where the first column's name comes again, over labels and after figures."""

    def has_numbers(n: int) -> bool:
        return 2 * sum(is_number(row[n]) for row in table.rows) > sum(bool(row[n]) for row in table.rows)

    header = table.header
    again = [n for n in range(2, len(header) - 1) if header[n] == header[0]]
    starts = [n for n in again if has_numbers(n - 1) and not has_numbers(n) and has_numbers(n + 1)]
    for start, end in pairwise([0, *starts, None]):
        rows = [row[start:end] for row in table.rows if any(row[start:end])]
        yield Table(table.caption, header[start:end], rows)


def _by_period(table: Table) -> Iterator[Table]:
    """A label such as "2022:" joins the caption of the rows below it, so that they are quoted with it."""
    rows = table.rows
    labels = {n for n, row in enumerate(rows) if row[0] and not any(row[1:])}
    starts = [n for n in sorted(labels) if _is_period(rows[n][0])]
    if len(starts) < 2 or starts[0] > 0 or any(b - a < 2 for a, b in pairwise([*starts, len(rows)])):
        yield table
        return
    for start, end in pairwise([*starts, len(rows)]):
        yield Table([*table.caption, rows[start][0]], table.header, rows[start + 1 : end])


def _is_period(label: str) -> bool:
    return names_period(label) and len(label.split()) <= _LONGEST_PERIOD
