"""Tables among a page's bands, known by their alignment alone, so that they need no ruling."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from bookwheel.readers.builder import is_caption
from bookwheel.readers.layout.segments import SLACK
from bookwheel.readers.layout.stacks import Band, Stack

Column = tuple[float, float]
_WIDEST_GAP = 3.0  # between two rows, in type sizes
_MOST_LABEL_ROWS = 3  # in a row, such as "Assets" and "Current assets:"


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
                    columns = sorted([*columns, (cell.left, cell.right)])
                elif len(touched) == 1 and sum(_touched(other, columns) == touched for other in band) == 1:
                    left, right = columns[touched[0]]
                    columns[touched[0]] = min(left, cell.left), max(right, cell.right)
        return self._joined(columns)

    def rows(self, columns: list[Column], text_of: Callable[[Stack], str]) -> list[list[str]]:
        rows = []
        for band in self.bands:
            row = [""] * len(columns)
            is_settled = len(band) == 1 or bool(self.ruled_columns)
            for cell in band if is_settled else (part for whole in band for part in _split(whole, columns)):
                n = (
                    cell.column
                    if cell.column is not None and columns == self.ruled_columns
                    else _home(cell, columns)
                )
                row[n] = f"{row[n]} {' '.join(text_of(cell).split())}".lstrip()
            rows.append(row)
        return rows

    def fits(self, columns: list[Column]) -> bool:
        """Whether these could be its columns, as they would be if it went on from the page before."""
        inset = 2 * SLACK if self.ruled_columns else 0  # ruled columns touch their neighbours
        homes = [_touched(Span(left + inset, right - inset), columns) for left, right in self.columns()]
        distinct = {home[0] for home in homes if len(home) == 1}
        return len(distinct) == len(homes) > len(columns) / 2

    def _joined(self, columns: list[Column]) -> list[Column]:
        """A heading set left over figures set right makes two columns, of which one has only the heading."""
        used: list[set[int]] = [set() for _ in columns]
        for n, band in enumerate(self.bands):
            for cell in band:
                used[_home(cell, columns)].add(n)
        for n in range(len(columns) - 2, -1, -1):
            first, second = sorted(used[n : n + 2], key=lambda rows: min(rows, default=0))
            is_heading_only = (
                max(first, default=0) < min(2, min(second, default=0)) and min(second, default=0) > 0
            )
            if is_heading_only and not first & second:
                columns[n : n + 2], used[n : n + 2] = [(columns[n][0], columns[n + 1][1])], [first | second]
        return columns


@dataclass
class Span:
    left: float
    right: float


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
        if not -size < gap < _WIDEST_GAP * size or n - end >= _MOST_LABEL_ROWS + (len(band) > 1):
            break
        if len(band) > 1:
            end = n + 1
        elif not _is_label(band[0], bands[end - 1]):
            break
    return end


def _is_label(stack: Stack, row: Band) -> bool:
    """A row with one cell, unlike a paragraph, a heading or a caption between two tables."""
    covered = sum(stack.left < cell.right and stack.right > cell.left for cell in row)
    is_small = len(stack.lines) <= 3 and stack.size <= 1.3 * row[0].size
    return covered <= 1 and is_small and not is_caption(stack.lines[0].text)


def _are_aligned(upper: Band, lower: Band) -> bool:
    columns = [(cell.left, cell.right) for cell in upper]
    homes = {touched[0] for cell in lower if len(touched := _touched(cell, columns)) == 1}
    return len(homes) >= max(2, min(len(upper), len(lower)) - 1)


def _touched(cell: Stack | Span, columns: list[Column]) -> list[int]:
    return [n for n, (left, right) in enumerate(columns) if cell.left < right and cell.right > left]


def _home(cell: Stack, columns: list[Column]) -> int:
    """The first column that it mostly covers, else the one that it overlaps most or is nearest to."""
    overlaps = [min(right, cell.right) - max(left, cell.left) for left, right in columns]
    covered = (n for n, (left, right) in enumerate(columns) if overlaps[n] > 0.5 * (right - left))
    return next(covered, overlaps.index(max(overlaps)))


def _split(cell: Stack, columns: list[Column]) -> list[Stack]:
    """Cells set so close that they came as one segment, though each word is within one column."""
    line = cell.lines[0]
    if len(cell.lines) > 1 or len(line.words) < 2 or len(_touched(cell, columns)) < 2:
        return [cell]
    homes = [_touched(Span(word.left, word.right), columns) for word in line.words]
    if any(len(home) != 1 for home in homes):
        return [cell]
    return [Stack([replace(line, text=word.text, left=word.left, right=word.right)]) for word in line.words]
