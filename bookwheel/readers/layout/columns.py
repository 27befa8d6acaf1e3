"""A table's columns, from the places of its cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

from bookwheel.readers.layout.segments import Extent, overlaps
from bookwheel.readers.layout.stacks import Band, Stack
from bookwheel.readers.values import is_number


class Column(NamedTuple):
    left: float
    right: float

    def with_room_for(self, other: Extent) -> "Column":
        return Column(min(self.left, other.left), max(self.right, other.right))


def columns_of(rows: list[Band], header: Sequence[Stack] = ()) -> list[Column]:
    """The fullest rows go first, because a cell of an emptier one may span several columns."""
    columns: list[Column] = []
    for row in sorted([row for row in rows if len(row) > 1] or rows, key=len, reverse=True):
        for cell in row:
            homes = touched(cell, columns)
            if not homes:
                columns = sorted([*columns, Column(cell.left, cell.right)])
            elif len(homes) == 1 and sum(overlaps(other, columns[homes[0]]) for other in row) == 1:
                columns[homes[0]] = columns[homes[0]].with_room_for(cell)
    lowest = [cell for cell in header if not any(other.top > cell.bottom for other in header)]
    return _with_empty_columns(_joined(columns, rows, lowest), lowest)


def _joined(columns: list[Column], rows: list[Band], headings: list[Stack]) -> list[Column]:
    """Cells that are aligned in two ways look like two columns, but no row has a cell in both."""
    used: list[set[int]] = [set() for _ in columns]
    for n, row in enumerate(rows):
        for cell in row:
            used[column_of(cell, columns)].add(n)
    for n in range(len(columns) - 2, -1, -1):
        first, second = columns[n : n + 2]
        names = [{cell for cell in headings if overlaps(cell, column)} for column in (first, second)]
        is_close = second.left - first.right < rows[0][0].size and not all(names)
        if (is_close or (names[0] and names[0] == names[1])) and not used[n] & used[n + 1]:
            columns[n : n + 2] = [first.with_room_for(second)]
            used[n : n + 2] = [used[n] | used[n + 1]]
    return columns


def _with_empty_columns(columns: list[Column], headings: list[Stack]) -> list[Column]:
    """A heading with nothing under it has a column of its own, unless one next to it lacks a heading."""
    for cell in headings:
        if not touched(cell, columns):
            before = [column for column in columns[1:] if column.right <= cell.left][-1:]
            after = [column for column in columns if column.left >= cell.right][:1]
            if all(touched(column, headings) for column in before + after):
                columns = sorted([*columns, Column(cell.left, cell.right)])
    return columns


def touched(cell: Extent, columns: Sequence[Extent]) -> list[int]:
    return [n for n, column in enumerate(columns) if cell.left < column.right and cell.right > column.left]


def column_of(cell: Stack, columns: list[Column]) -> int:
    """The first column that the cell mostly covers, else the one that it overlaps most or is nearest to."""
    shared = [min(right, cell.right) - max(left, cell.left) for left, right in columns]
    covered = (n for n, (left, right) in enumerate(columns) if shared[n] > 0.5 * (right - left))
    return next(covered, shared.index(max(shared)))


def number_columns(rows: list[Band], columns: list[Column]) -> set[int]:
    """Those, after the first, in which at least half of the cells hold a number."""
    balance: Counter[int] = Counter()
    for cell in (cell for row in rows for cell in row):
        balance[column_of(cell, columns)] += 1 if is_number(cell.text) else -1
    return {n for n, surplus in balance.items() if n and surplus >= 0}


def split_at_columns(cell: Stack, columns: list[Column], least_gap: float = 0.0) -> Iterator[Stack]:
    """Split cells that are so close that they came as one segment, at gaps that fall between columns."""
    line, words = cell.lines[0], cell.lines[0].words
    if len(cell.lines) > 1 or len(words) < 2 or len(touched(cell, columns)) < 2:
        yield cell
        return
    homes = [touched(word, columns) for word in words]
    cuts = [
        n
        for n in range(1, len(words))
        if words[n].left - words[n - 1].right >= least_gap
        and max(sum(homes[:n], [-1])) < min(sum(homes[n:], [len(columns)]))
        and any(homes[:n])
        and homes[n]
    ]
    for start, end in pairwise([0, *cuts, len(words)]):
        part = words[start:end]
        text = " ".join(word.text for word in part) if cuts else line.text
        yield Stack([replace(line, text=text, left=part[0].left, right=part[-1].right, words=part)])


def are_scattered(rows: list[Band], columns: list[Column]) -> bool:
    """Whether the figures line up too badly for a table, as those on the bars of a chart do."""
    by_column: dict[int, list[Stack]] = {}
    for cell in (cell for row in rows for cell in row[1:] if is_number(cell.text)):
        by_column.setdefault(column_of(cell, columns), []).append(cell)
    return any(_aligned_share(cells) < 0.7 for cells in by_column.values())


def _aligned_share(cells: list[Stack]) -> float:
    """The share of the cells that line up at their left, centre or right, in one of two places.

    There are two, because brackets and percent signs may hang outside a column's edge.
    """
    shares = []
    for weight in (0, 0.5, 1):
        places = [cell.left + weight * (cell.right - cell.left) for cell in cells]
        for _ in range(2):
            usual = mode(round(place) for place in places or [0])
            places = [place for place in places if abs(place - usual) > 0.5 * cells[0].size]
        shares.append(1 - len(places) / len(cells))
    return max(shares)
