"""Tables that are found by their ruling, however their cells wrap and whatever the drawing order."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from bookwheel.readers.layout.columns import Column
from bookwheel.readers.layout.grids import Grid, grids_in
from bookwheel.readers.layout.segments import SLACK, Page, Rule, Segment, rows_of
from bookwheel.readers.layout.stacks import Band, Stack
from bookwheel.readers.values import is_number

_TALLEST_CELL = 30  # lines


def take_ruled_grids(page: Page) -> list[Grid]:
    """The page's ruled tables, whose text is removed from the page."""
    found: list[Grid] = []
    for across, down in _lattices(page):
        lattice = _Lattice(across, down)
        inside = [segment for segment in page.segments + page.sideways if lattice.holds(segment)]
        rows = lattice.rows(inside)
        is_table = sum(len(row) > 1 for row in rows) > 1 and _are_cells(rows)
        if is_table and not _has_labels_outside(rows, page.segments):
            taken = set(inside)
            found += grids_in(rows, [Column(*sides) for sides in pairwise(lattice.xs)])
            page.segments = [segment for segment in page.segments if segment not in taken]
            page.sideways = [segment for segment in page.sideways if segment not in taken]
    return found


def _are_cells(rows: list[Band]) -> bool:
    """Not frames around columns of prose, or around columns that have no rules between them."""
    stacks = [cell for row in rows for cell in row]
    pairs = [[(a, b) for a, b in pairwise(stack.lines) if a.beside(b)] for stack in stacks]
    with_number = [own[0][0] for own in pairs if own and is_number(own[0][1].text)]
    are_columns = sum(is_number(a.text) for a in with_number) > 1 or len(with_number) > max(2, len(rows) / 2)
    is_tall = any(len(stack.lines) > _TALLEST_CELL for stack in stacks)
    return not is_tall and max(map(len, pairs)) < 3 and not are_columns


def _has_labels_outside(rows: list[Band], segments: list[Segment]) -> bool:
    """Whether the ruling frames only the figures of a larger table."""
    firsts = [row[0].lines[0] for row in rows if is_number(row[0].text)]
    left = [segment for segment in segments if firsts and segment.right < firsts[0].left]
    labelled = sum(any(abs(s.middle - first.middle) < 0.2 * first.size for s in left) for first in firsts)
    return labelled > 0.6 * len(rows)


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


class _Lattice:
    def __init__(self, across: list[Rule], down: list[Rule]) -> None:
        self.xs, self._ys = _edges(down, across), _edges(across, down)
        self._walls = [[rule for rule in down if abs(rule.at - x) <= 2 * SLACK] for x in self.xs]
        self._floors = [[rule for rule in across if abs(rule.at - y) <= 2 * SLACK] for y in self._ys]

    def holds(self, segment: Segment) -> bool:
        return self._ys[0] < segment.middle < self._ys[-1] and self.xs[0] < segment.centre < self.xs[-1]

    def rows(self, segments: list[Segment]) -> list[Band]:
        """A cell that spans rows is in each of them."""
        boxes: dict[tuple[range, range], list[Segment]] = {}
        for segment in segments:
            rows = _between(self._ys, self._floors, segment.middle, segment.centre)
            boxes.setdefault((rows, self._columns(segment)), []).append(segment)
        own: dict[int, list[Segment]] = {}
        shared: dict[int, list[Stack]] = {}
        for (rows, columns), lines in boxes.items():
            cell = Stack([line for row in rows_of(lines) for line in row], columns)
            if self._spans_rows(cell, rows):
                for n in rows:
                    shared.setdefault(n, []).append(cell)
            else:
                for line in lines:
                    own.setdefault(bisect(self._ys, line.middle) - 1, []).append(line)
        placed = {cell for n in own for cell in shared.get(n, ())}
        bands = [
            [*band, *shared.get(n, ())]
            for n in sorted({*own, *shared})
            for band in (self._bands(own[n]) if n in own else [[]])
            if band or _place(shared[n], placed)
        ]
        return [sorted(band, key=lambda cell: cell.left) for band in bands]

    def _columns(self, segment: Segment) -> range:
        return _between(self.xs, self._walls, segment.centre, segment.middle)

    def _spans_rows(self, cell: Stack, rows: range) -> bool:
        """Not a column that merely lacks rules, with a line for each row or a figure for one of them."""
        top, bottom = self._ys[rows.start], self._ys[rows.stop]
        if len(rows) == 1:
            return False
        if is_number(cell.text):
            return abs(cell.top + cell.bottom - top - bottom) < cell.size
        step = max((b.middle - a.middle for a, b in pairwise(cell.lines)), default=0)
        return step < min(1.6 * cell.size, 0.9 * (bottom - top) / len(rows))

    def _bands(self, segments: list[Segment]) -> Iterator[Band]:
        """What stands between two rules: one row, or several."""
        lines = rows_of(segments)
        for row in lines if _are_rows(lines) else [[segment for line in lines for segment in line]]:
            cells: dict[range, list[Segment]] = {}
            for segment in row:
                cells.setdefault(self._columns(segment), []).append(segment)
            yield [Stack(own, columns) for columns, own in cells.items()]


def _place(cells: list[Stack], placed: set[Stack]) -> bool:
    """Whether a row of spanning cells alone is needed, because one of them is in no other row yet."""
    is_needed = not placed.issuperset(cells)
    placed.update(cells)
    return is_needed


def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """Where the rules lie, and where the table ends if it has no frame."""
    kept: list[float] = []
    ends = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    for place in sorted([*(rule.at for rule in rules), *ends]):
        if not kept or place - kept[-1] > 2 * SLACK:
            kept.append(place)
    return kept


def _between(edges: list[float], rules: list[list[Rule]], place: float, along: float) -> range:
    """The columns, or the rows, between the nearest rules on either side of a point."""
    start = bisect(edges, place) - 1
    stop = start + 1
    while start > 0 and not any(rule.spans(along) for rule in rules[start]):
        start -= 1
    while stop < len(edges) - 1 and not any(rule.spans(along) for rule in rules[stop]):
        stop += 1
    return range(start, stop)


def _are_rows(lines: list[list[Segment]]) -> bool:
    """Some tables rule only every few rows. A wrapped cell does not have figures beside each line."""
    with_figures = sum(len(line) > 1 and any(is_number(segment.text) for segment in line) for line in lines)
    return with_figures >= max(2, 0.7 * len(lines))
