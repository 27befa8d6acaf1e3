"""Tables on a page. A grid is a table's cells, still with their places.

`take_ruled_grids` finds tables by their ruling, however their cells wrap and whatever the drawing order.
`find_grids` finds the others by the alignment of their text.
"""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from bookwheel.readers.builder import is_caption
from bookwheel.readers.layout.segments import SLACK, Extent, Page, Rule, Segment, overlaps, rows_of
from bookwheel.readers.layout.stacks import Band, Stack
from bookwheel.readers.tables import figures

_WIDEST_GAP = 3.0  # between two rows, in type sizes
_MOST_LABEL_ROWS = 3  # in a row, such as "Assets" and "Current assets:"
_TALLEST_CELL = 30  # lines


class Column(NamedTuple):
    left: float
    right: float


@dataclass(eq=False)
class Grid:
    bands: list[Band]
    ruled_columns: list[Column] | None = None

    def __post_init__(self) -> None:
        cells = [cell for band in self.bands for cell in band]
        self.left, self.right = min(cell.left for cell in cells), max(cell.right for cell in cells)
        self.top, self.bottom = min(cell.top for cell in cells), max(cell.bottom for cell in cells)

    def columns(self) -> list[Column]:
        """The fullest rows go first, because a cell of an emptier one may span several columns."""
        if self.ruled_columns:
            return self.ruled_columns
        columns: list[Column] = []
        for band in sorted((band for band in self.bands if len(band) > 1), key=len, reverse=True):
            for cell in band:
                touched = _touched(cell, columns)
                if not touched:
                    columns = sorted([*columns, Column(cell.left, cell.right)])
                elif len(touched) == 1 and sum(_touched(other, columns) == touched for other in band) == 1:
                    left, right = columns[touched[0]]
                    columns[touched[0]] = Column(min(left, cell.left), max(right, cell.right))
        return self._joined(columns)

    def rows(self, columns: list[Column], text_of: Callable[[Stack], str]) -> list[list[str]]:
        rows = []
        for band in self.bands:
            row = [""] * len(columns)
            is_settled = len(band) == 1 or bool(self.ruled_columns)
            for cell in band if is_settled else (part for whole in band for part in _split(whole, columns)):
                ruled = cell.column if columns == self.ruled_columns else None
                n = _column_of(cell, columns) if ruled is None else ruled
                row[n] = f"{row[n]} {' '.join(text_of(cell).split())}".lstrip()
            rows.append(row)
        return rows

    def fits(self, columns: list[Column]) -> bool:
        """Whether the grid lines up with a table on the page before, and so may continue it."""
        inset = 2 * SLACK if self.ruled_columns else 0  # ruled columns touch their neighbours
        homes = [_touched(Column(left + inset, right - inset), columns) for left, right in self.columns()]
        distinct = {home[0] for home in homes if len(home) == 1}
        return len(distinct) == len(homes) > len(columns) / 2

    def _joined(self, columns: list[Column]) -> list[Column]:
        """A left-aligned heading over right-aligned figures looks like two columns. Join such pairs."""
        used: list[set[int]] = [set() for _ in columns]
        for n, band in enumerate(self.bands):
            for cell in band:
                used[_column_of(cell, columns)].add(n)
        for n in range(len(columns) - 2, -1, -1):
            first, second = sorted(used[n : n + 2], key=lambda rows: min(rows, default=0))
            is_heading_only = max(first, default=0) < min(2, min(second, default=0))
            if is_heading_only and not first & second:
                columns[n : n + 2] = [Column(columns[n].left, columns[n + 1].right)]
                used[n : n + 2] = [first | second]
        return columns


Item = Stack | Grid


def find_grids(bands: list[Band], *, may_continue: bool) -> Iterator[Grid | Band]:
    """Each band, or the grid that it is part of. At the top of a page, one row can be the rest of a table."""
    start = 0
    while start < len(bands):
        end = _end_of_run(bands, start)
        full = [band for band in bands[start:end] if len(band) > 1]
        is_rest = may_continue and start == 0 and len(bands[0]) > 2
        if len(full) > 2 or (len(full) == 2 and min(map(len, full)) > 1 and _are_aligned(*full)) or is_rest:
            yield Grid(bands[start:end])
        else:
            yield from bands[start:end]
        start = end


def _end_of_run(bands: list[Band], start: int) -> int:
    end = start + 1
    if len(bands[start]) == 1:
        return end
    for n in range(start + 1, len(bands)):
        band, size = bands[n], bands[n][0].size
        gap = min(cell.top for cell in band) - max(cell.bottom for cell in bands[n - 1])
        labels = n - end if len(band) > 1 else n - end + 1  # one-cell rows since the last full row
        if not -size < gap < _WIDEST_GAP * size or labels > _MOST_LABEL_ROWS:
            break
        if len(band) > 1:
            end = n + 1
        elif not _is_label(band[0], bands[end - 1]):
            break
    return end


def _is_label(stack: Stack, row: Band) -> bool:
    """A row with one cell, unlike a paragraph, a heading or a caption between two tables."""
    covered = len(_touched(stack, row))
    is_small = len(stack.lines) <= 3 and stack.size <= 1.3 * row[0].size
    return covered <= 1 and is_small and not is_caption(stack.lines[0].text)


def _are_aligned(upper: Band, lower: Band) -> bool:
    homes = {touched[0] for cell in lower if len(touched := _touched(cell, upper)) == 1}
    return len(homes) >= max(2, min(len(upper), len(lower)) - 1)


def _touched(cell: Extent, columns: Sequence[Extent]) -> list[int]:
    return [n for n, column in enumerate(columns) if overlaps(cell, column)]


def _column_of(cell: Stack, columns: list[Column]) -> int:
    """The first column that the cell mostly covers, else the one that it overlaps most or is nearest to."""
    shared = [min(right, cell.right) - max(left, cell.left) for left, right in columns]
    covered = (n for n, (left, right) in enumerate(columns) if shared[n] > 0.5 * (right - left))
    return next(covered, shared.index(max(shared)))


def _split(cell: Stack, columns: list[Column]) -> list[Stack]:
    """Split cells that are so close that they came as one segment, if each word is within one column."""
    line = cell.lines[0]
    if len(cell.lines) > 1 or len(line.words) < 2 or len(_touched(cell, columns)) < 2:
        return [cell]
    homes = [_touched(word, columns) for word in line.words]
    if any(len(home) != 1 for home in homes):
        return [cell]
    return [Stack([replace(line, text=word.text, left=word.left, right=word.right)]) for word in line.words]


def take_ruled_grids(page: Page) -> list[Grid]:
    """The page's ruled tables, whose text is removed from the page."""
    found = []
    for across, down in _lattices(page):
        xs = _distinct([*(r.at for r in down), min(r.start for r in across), max(r.end for r in across)])
        ys = _distinct([*(r.at for r in across), min(r.start for r in down), max(r.end for r in down)])
        level = (s for s in page.segments + page.sideways if ys[0] < s.middle < ys[-1])
        inside = [s for s in level if xs[0] < (s.left + s.right) / 2 < xs[-1]]
        bands = list(_ruled_bands(inside, xs, ys, down))
        cells = [cell for band in bands for cell in band]
        if sum(len(band) > 1 for band in bands) > 1 and all(map(_is_cell, cells)):
            taken = set(inside)
            found.append(Grid(bands, [Column(*sides) for sides in pairwise(xs)]))
            page.segments = [segment for segment in page.segments if segment not in taken]
            page.sideways = [segment for segment in page.sideways if segment not in taken]
    return found


def _is_cell(stack: Stack) -> bool:
    """Not a frame around columns of prose, or around columns that have no rules between them."""
    return len(stack.lines) <= _TALLEST_CELL and sum(a.beside(b) for a, b in pairwise(stack.lines)) < 3


def _lattices(page: Page) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """Groups of rules that are joined by crossing one another."""
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for rule in page.ruling.down:
        across = {other for other in page.ruling.across if rule.spans(other.at) and other.spans(rule.at)}
        down = [rule]
        for group in [group for group in groups if group[0] & across]:
            groups.remove(group)
            across, down = across | group[0], down + group[1]
        if across:
            groups.append((across, down))
    yield from ((list(across), down) for across, down in groups if len(across) > 1)


def _distinct(places: list[float]) -> list[float]:
    kept: list[float] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > 2 * SLACK:
            kept.append(place)
    return kept


def _ruled_bands(
    segments: list[Segment], xs: list[float], ys: list[float], down: list[Rule]
) -> Iterator[Band]:
    walls = [[rule for rule in down if abs(rule.at - x) <= 2 * SLACK] for x in xs]

    def column(segment: Segment) -> int:
        """The first column that the segment's cell spans."""
        n = bisect(xs, (segment.left + segment.right) / 2) - 1
        while n > 0 and not any(rule.spans(segment.middle) for rule in walls[n]):
            n -= 1
        return n

    between_rules: dict[int, list[Segment]] = {}
    for segment in segments:
        between_rules.setdefault(bisect(ys, segment.middle), []).append(segment)
    for lines in (rows_of(between_rules[n]) for n in sorted(between_rules)):
        for row in lines if _are_rows(lines) else [[segment for line in lines for segment in line]]:
            cells: dict[int, list[Segment]] = {}
            for segment in row:
                cells.setdefault(column(segment), []).append(segment)
            yield [Stack(cells[n], column=n) for n in sorted(cells)]


def _are_rows(lines: list[list[Segment]]) -> bool:
    """Some tables rule only every few rows. A wrapped cell does not have figures beside each line."""
    with_figures = sum(len(line) > 1 and bool(figures([segment.text for segment in line])) for line in lines)
    return with_figures >= max(2, 0.7 * len(lines))
