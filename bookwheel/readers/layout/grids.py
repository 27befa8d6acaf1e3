"""Tables that are found by the alignment of their text. A grid is a table's cells, with their places."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile

from bookwheel.readers.builder import is_caption
from bookwheel.readers.layout.columns import Column, columns_of, touched
from bookwheel.readers.layout.headers import has_numbers, header_above, split_at_headers
from bookwheel.readers.layout.segments import SLACK
from bookwheel.readers.layout.stacks import Band, Stack

_WIDEST_GAP = 3.0  # between two rows, in type sizes
_BLANK_SPACE = 2.0  # in type sizes; a narrower gap only sets off a group of rows
_MOST_LABEL_ROWS = 3  # in a row, such as "Assets" and "Current assets:"
_LONGEST_LABEL = 110  # characters
_TALLEST_GROUP = 30  # rows that share a label


@dataclass(eq=False)
class Grid:
    header: list[Stack]
    body: list[Band]
    ruled_columns: list[Column] | None = None

    def __post_init__(self) -> None:
        self.cells = cells = [*self.header, *(cell for band in self.body for cell in band)]
        self.left, self.right = min(cell.left for cell in cells), max(cell.right for cell in cells)
        self.top, self.bottom = min(cell.top for cell in cells), max(cell.bottom for cell in cells)
        self.has_numbers = any(map(has_numbers, self.body))

    @cached_property
    def columns(self) -> list[Column]:
        return self.ruled_columns or columns_of(self.body, self.header)

    def fits(self, columns: list[Column]) -> bool:
        """Whether the grid lines up with a table on the page before, and so may continue it."""
        inset = 2 * SLACK if self.ruled_columns else 0  # ruled columns touch their neighbours
        homes = [touched(Column(left + inset, right - inset), columns) for left, right in self.columns]
        distinct = {home[0] for home in homes if len(home) == 1}
        return len(distinct) == len(homes) > len(columns) / 2


Item = Stack | Grid


def grids_in(rows: list[Band], ruled_columns: list[Column] | None = None) -> Iterator[Grid]:
    for header, body in split_at_headers(rows, ruled_columns):
        yield Grid(list(dict.fromkeys(cell for row in header for cell in row)), body, ruled_columns)


def find_grids(bands: list[Band], *, may_continue: bool) -> Iterator[Grid | Band]:
    """Each band, or the grid that it is part of. At the top of a page, one row can be the rest of a table."""
    found = list(_runs(_with_labels_in_rows(bands), may_continue=may_continue))
    loose = [cell for item in found for band in _spare_bands(item) for cell in band]
    taken: set[Stack] = set()
    for n, item in enumerate(found):
        if isinstance(item, Grid) and item.has_numbers:
            cells, labels = header_above(item.header, item.body, [s for s in loose if s not in taken])
            found[n] = Grid(item.header + cells, labels + item.body) if cells else item
            taken.update(cells, *labels)
    for item in found:
        spare = _spare_bands(item)
        if any(taken.intersection(band) for band in spare):
            yield from filter(None, ([cell for cell in band if cell not in taken] for band in spare))
        else:
            yield item


def _with_labels_in_rows(bands: list[Band]) -> list[Band]:
    """A label for several rows is drawn before the first of them, and stands by a later one. Put it there."""
    bands = list(bands)
    for n, band in enumerate(bands):
        if len(band) == 1:
            label = band[0]
            rows = takewhile(partial(_is_row_beside, label), bands[n + 1 : n + 1 + _TALLEST_GROUP])
            tops = [abs(row[0].top - label.top) for row in rows]
            if tops and min(tops) < label.size and bands[n + 1][0].top < label.top:
                at = n + 1 + tops.index(min(tops))
                bands[n], bands[at] = [], [label, *bands[at]]
    return [band for band in bands if band]


def _is_row_beside(label: Stack, row: Band) -> bool:
    return has_numbers(row) and row[0].left > label.right


def _spare_bands(item: Grid | Band) -> list[Band]:
    """What may yet turn out to be a header. Rows of words with few labels can be one without its body."""
    if not isinstance(item, Grid):
        return [item]
    labelled = sum(row[0].left < item.left + row[0].size for row in item.body)
    return [] if item.has_numbers or labelled > 3 else [item.header, *item.body]


def _runs(bands: list[Band], *, may_continue: bool) -> Iterator[Grid | Band]:
    start = 0
    while start < len(bands):
        end = _end_of_run(bands, start)
        full = [band for band in bands[start:end] if len(band) > 1]
        is_rest = may_continue and start == 0 and len(bands[0]) > 2
        if len(full) > 2 or (len(full) == 2 and _are_aligned(*full)) or is_rest:
            yield from grids_in(bands[start:end])
        else:
            yield from bands[start:end]
        start = end


def _end_of_run(bands: list[Band], start: int) -> int:
    end = start + 1
    if len(bands[start]) == 1:
        return end
    for n in range(start + 1, len(bands)):
        band, size, gap = bands[n], bands[n][0].size, _gap(bands[n - 1], bands[n])
        labels = n - end if len(band) > 1 else n - end + 1  # one-cell rows since the last full row
        goes_up = band[-1].bottom < bands[n - 1][-1].top
        if (
            goes_up
            or gap > _WIDEST_GAP * size
            or labels > _MOST_LABEL_ROWS
            or _is_set_apart(band, bands[start:n])
        ):
            break
        if len(band) > 1:
            end = n + 1
        elif not _is_label(band[0], bands[end - 1]):
            break
    return end


def _gap(upper: Band, lower: Band) -> float:
    return min(cell.top for cell in lower) - max(cell.bottom for cell in upper)


def _is_set_apart(band: Band, rows: list[Band]) -> bool:
    """Whether a sentence, or the header of a table with other columns, follows `rows` after a blank space."""
    gap = _gap(rows[-1], band)
    if len(rows) < 2 or gap < _BLANK_SPACE * band[0].size or gap < 2 * _gap(rows[-2], rows[-1]):
        return False
    if len(band) == 1:
        return band[0].text.endswith(".")
    has_own_labels = band[0].left < rows[0][0].right
    return has_own_labels and not has_numbers(band) and len(band) > max(map(len, rows))


def _is_label(stack: Stack, row: Band) -> bool:
    """A row with one cell, unlike a paragraph, a heading or a caption between two tables."""
    covered = len(touched(stack, row))
    is_small = len(stack.lines) <= 3 and stack.size <= 1.3 * row[0].size
    is_larger = stack.size > 1.15 * row[0].size and has_numbers(row)  # a header's type may be smaller
    leads_in = stack.text.endswith(":") and (is_larger or len(stack.text) > _LONGEST_LABEL)
    return covered <= 1 and is_small and not leads_in and not is_caption(stack.lines[0].text)


def _are_aligned(upper: Band, lower: Band) -> bool:
    homes = {over[0] for cell in lower if len(over := touched(cell, upper)) == 1}
    return len(homes) >= max(2, min(len(upper), len(lower)) - 1)
