"""A sheet as each format's module gives it, and its cells as a grid."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from bookwheel.readers import tables
from bookwheel.readers.marks import HIDDEN_ROW, linked
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.text import PAGE_NUMBER
from bookwheel.readers.values import is_number

_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|\d+|K[-+\w]{6}|.)')


@dataclass
class Sheet:
    name: str
    is_hidden: bool = False
    # Marked text by row and column, both from 0. Empty cells are left out.
    cells: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    merged: list[tuple[range, range]] = field(default_factory=list)  # rows and columns
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    boxes: list[str] = field(default_factory=list)  # the text of shapes
    pictures: list[bytes] = field(default_factory=list)
    margins: str = ""  # marked page headers and footers
    has_uncalculated_formulas: bool = False

    def comment(self, row: int, column: int, text: str) -> None:
        """A comment on an empty cell is no part of a table, so it is kept with the text boxes."""
        if column in self.cells.get(row, ()):
            self.cells[row][column] += marks.wrap(text, [Mark.COMMENT])
        else:
            self.boxes.append(marks.wrap(text, [Mark.COMMENT]))

    def link(self, row: int, column: int, address: str) -> None:
        if column in self.cells.get(row, ()):
            self.cells[row][column] = linked(self.cells[row][column], address)

    def grid(self) -> list[list[str]]:
        rows = _kept(row for row, cells in self.cells.items() if cells)
        columns = _kept(column for cells in self.cells.values() for column in cells)
        grid = [[self._text(row, column) for column in columns] for row in rows]
        for merged_rows, merged_columns in self.merged:
            if merged_columns.start in self.cells.get(merged_rows.start, ()):
                self._merge(grid, _positions(rows, merged_rows), _positions(columns, merged_columns))
        for row, cells in zip(rows, grid, strict=True):
            if row in self.hidden_rows:
                _mark_hidden(cells)
        return grid

    def has_merged_number(self) -> bool:
        corners = ((rows.start, columns.start) for rows, columns in self.merged if len(rows) > 1)
        return any(is_number(self._text(row, column)) for row, column in corners)

    def _text(self, row: int, column: int) -> str:
        text = self.cells[row].get(column, "")
        return marks.resolve(marks.wrap(text, [Mark.HIDDEN]) if column in self.hidden_columns else text)

    @staticmethod
    def _merge(grid: list[list[str]], rows: range, columns: range) -> None:
        """A tall cell, such as a title, makes no rows of its own."""
        bottom = max(n for n in rows if n == rows.start or any(grid[n]))
        tables.merge(grid, range(rows.start, bottom + 1), columns)


def _kept(used: Iterable[int]) -> list[int]:
    """The rows or columns in use, and one of each gap, so that a far-off cell does not make a vast grid."""
    numbers = set(used)
    return sorted(numbers | {n + 1 for n in numbers})[:-1]


def _positions(kept: list[int], numbers: range) -> range:
    return range(bisect_left(kept, numbers.start), bisect_left(kept, numbers.stop))


def _mark_hidden(cells: list[str]) -> None:
    """After a gap the row may belong to another table, so the mark is repeated there."""
    for n, cell in enumerate(cells):
        if cell and (n == 0 or not cells[n - 1]):
            cells[n] = HIDDEN_ROW + cell


def margin(code: str, *, is_header: bool) -> str:
    """Excel's page header or footer, in which "&" starts a field or a change of font or place."""
    fields = {"&&": "&", "&P": PAGE_NUMBER, "&N": PAGE_NUMBER, "&L": " ", "&C": " ", "&R": " "}
    text = _MARGIN_CODE.sub(lambda found: fields.get(found[0], ""), code)
    return marks.wrap(text, [Mark.HEADER if is_header else Mark.FOOTER])
