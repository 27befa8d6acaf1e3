"""Which rows of a table are its header, and where another table starts with a header of its own."""

from collections.abc import Iterator
from itertools import pairwise

from bookwheel.readers.builder import is_caption
from bookwheel.readers.layout.columns import Column, column_of, columns_of, number_columns
from bookwheel.readers.layout.segments import overlaps
from bookwheel.readers.layout.stacks import Band, Stack, levels_of
from bookwheel.readers.values import is_number, names_period

_MOST_ROWS = 8  # of a header; each line of a wrapped heading may count as one
_LONGEST_HEADING = 90  # characters


def has_numbers(row: Band) -> bool:
    return any(is_number(cell.text) for cell in row[1:])


def split_at_headers(rows: list[Band], ruled: list[Column] | None) -> Iterator[tuple[list[Band], list[Band]]]:
    """The header and the body of each table in `rows`. A header may be empty."""
    data = [row for row in rows if has_numbers(row)]
    columns = ruled or columns_of(data or rows)
    numeric = number_columns(rows[rows.index(data[0]) :], columns) if data else set()
    if not numeric:
        height = _height_over_words(rows)
        yield rows[:height], rows[height:]
        return
    table = _Figures(columns, numeric)
    start = 0
    while start < len(rows):
        body = start + table.header_height(rows[start:])
        end = table.end_of_body(rows, body, {cell.text for row in rows[start:body] for cell in row})
        yield rows[start:body], rows[body:end]
        start = end


def _height_over_words(rows: list[Band]) -> int:
    """Over words alone a header is known by its ruling, its type, or short names for several columns."""
    start = next((n for n, row in enumerate(rows[:3]) if len(row) > 1), 0)
    first = rows[start]
    if start + 1 == len(rows) or any(len(cell.text) > _LONGEST_HEADING for cell in first):
        return 0
    has_groups = any(len(cell.columns or ()) > 1 for cell in first[1:])
    if has_groups and start + 2 < len(rows) and len(rows[start + 1]) > len(first):
        return start + 2
    return start + 1 if stands_out(first, rows[-1]) or len(first) > 2 else 0


def stands_out(row: Band, other: Band) -> bool:
    return all(cell.bold for cell in row) and not all(cell.bold for cell in other)


class _Figures:
    """In a table of figures, a header has words or years in the columns where the body has numbers."""

    def __init__(self, columns: list[Column], numeric: set[int]) -> None:
        self._columns, self._numeric = columns, numeric

    def header_height(self, rows: list[Band]) -> int:
        height = 0
        for n, row in enumerate(rows[: min(_MOST_ROWS, len(rows) - 1)]):
            if self._is_label(row):
                continue
            if self._is_data(row) and not self._are_names(row, rows[n + 1 :], is_first=not height):
                break
            if height and not self._adds_to(rows[:height], row, rows[-1]):
                break
            height = n + 1
        return height

    def end_of_body(self, rows: list[Band], start: int, header: set[str]) -> int:
        """Where the next header stands, with figures before it and after it."""
        data = [n for n in range(start, len(rows)) if self._is_data(rows[n])]
        for before, after in pairwise(data):
            between = rows[before + 1 : after]
            if any(self._opens_header(row, header) for row in between) or self._has_title(between):
                wraps = self._is_label(rows[before + 1]) and rows[before + 1][0].text[0].islower()
                return before + 1 + wraps
        return len(rows)

    def _opens_header(self, row: Band, earlier: set[str]) -> bool:
        names = self._values(row)
        periods = sum(map(names_period, names))
        if len(names) < min(2, len(self._numeric)):
            return bool(periods) and not self._has_label(row)
        is_bold = all(cell.bold for cell in row)
        repeats = set(names) <= earlier or row[0].text in earlier
        return not self._has_label(row) or repeats or periods > 1 or is_bold

    def _has_title(self, rows: list[Band]) -> bool:
        """Whether a ruled cell as wide as the table is followed by a row of names."""
        is_titled = len(rows) > 1 and len(rows[0][0].columns or ()) == len(self._columns)
        return is_titled and len(rows[1]) > 2 and not has_numbers(rows[1])

    def _adds_to(self, header: list[Band], row: Band, last: Band) -> bool:
        """Not a first row of the body that has words in place of figures."""
        values = self._values(row)
        if not self._has_label(row):
            return bool(values) or stands_out(row, last)
        is_first_label = not any(self._has_label(other) for other in header if len(other) > 1)
        qualifies = all(names_period(text) or text.startswith("(") for text in values)
        is_fuller = len(row) > max(map(len, header))
        return bool(values) and (is_first_label or qualifies or is_fuller or stands_out(row, last))

    def _are_names(self, row: Band, below: list[Band], *, is_first: bool) -> bool:
        """Whether a row with numbers names the columns, as sizes or ranks do."""
        values, data = self._values(row), [other for other in below if self._is_data(other)]
        if len(values) < 2 or len(data) < 2:
            return False
        numbers = [value for value in values if is_number(value)]
        counts_up = len(numbers) > 2 and numbers == [str(n + 1) for n in range(len(numbers))]
        if not self._has_label(row):
            return (is_first or counts_up or numbers != values) and all(map(self._has_label, data[:5]))
        alone_has_units = all(v[-1].isalpha() for v in values) and self._values(data[0])[-1][-1].isdigit()
        return is_first and (counts_up or alone_has_units or all(stands_out(row, other) for other in data))

    def _is_data(self, row: Band) -> bool:
        values = self._values(row)
        numbers = sum(map(is_number, values))
        return numbers > 0 and numbers >= sum(not is_number(v) and not v.isdecimal() for v in values)

    def _is_label(self, row: Band) -> bool:
        return len(row) == 1 and self._has_label(row)

    def _has_label(self, row: Band) -> bool:
        return row[0].left < self._columns[0].right and column_of(row[0], self._columns) == 0

    def _values(self, row: Band) -> list[str]:
        return [cell.text for cell in row if column_of(cell, self._columns) in self._numeric]


def header_above(header: list[Stack], body: list[Band], loose: list[Stack]) -> tuple[list[Stack], list[Band]]:
    """The stacks that complete a header, and the labels between it and the body.

    They are found by their places, because a header's cells are drawn in any order, and a name over a group
    of columns stands alone on its line.
    """
    columns, size = columns_of(body), body[0][0].size
    if len(columns) < 2:
        return [], []
    whole, start = columns[0].with_room_for(columns[-1]), min(cell.top for cell in body[0])
    near = [stack for stack in loose if stack.bottom < start + size / 2 and overlaps(stack, whole)]
    top = min((cell.top for cell in header), default=start)
    found: list[Stack] = []
    labels: list[Band] = []
    for level in levels_of(near):
        is_bare = not (header or found)
        reach = 1.5 + is_bare + (len(level) > 1)  # in type sizes; a line alone may be a title
        is_within = level[0].bottom > top + size / 2
        if top - level[0].bottom > reach * size or not _fit(level, columns, size):
            break
        if is_within or _are_headings(level, columns):
            found += level
        elif is_bare and len(labels) < 3 and len(level) == 1 and level[0].right < columns[1].left:
            labels.insert(0, level)
        else:
            break
        top = min(top, *(cell.top for cell in level))
    return found, labels if found else []


def _fit(level: Band, columns: list[Column], size: float) -> bool:
    """Not a caption, prose, or the last row of a table above."""
    return not any(
        is_caption(cell.text)
        or is_number(cell.text)
        or len(cell.text) > _LONGEST_HEADING
        or cell.size > 1.3 * size
        or cell.right > columns[-1].right + 6 * size
        or (overlaps(cell, columns[0]) and overlaps(cell, columns[1]))
        for cell in level
    )


def _are_headings(level: Band, columns: list[Column]) -> bool:
    """A line that stands alone must be clear of the rows' labels, or it is the table's title."""
    last = level[-1]
    is_clear = last.left > max(columns[0].right, columns[1].left - 6 * last.size)
    return is_clear and (len(level) > 1 or not last.text.endswith((".", ":")))
