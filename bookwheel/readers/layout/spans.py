"""Which columns each cell of a header stands over.

A cell always has the columns that it overlaps. It gets more only on evidence: its ruling, names that repeat
beneath it, or being centred over them. So a doubtful column lacks a name, and does not get its neighbour's.
"""

from collections.abc import Iterator
from itertools import pairwise

from bookwheel.readers.layout.columns import Column, split_at_columns, touched
from bookwheel.readers.layout.segments import Rule, Ruling, Segment
from bookwheel.readers.layout.stacks import Band, Stack, levels_of
from bookwheel.readers.values import names_period

Spans = dict[Stack, range]

_MOST_COLUMNS = 40  # with more, the search for centred groups is not worth its time


def spans_of(header: list[Stack], columns: list[Column], numeric: set[int], ruling: Ruling) -> Spans:
    """The header's cells from the top down, each with its columns."""
    cells = [cell for stack in header for cell in _cells(stack, columns, ruling)]
    finder = _Finder(cells, columns, numeric, ruling)
    for level in levels_of(cells):
        finder.add(level)
    return dict(sorted(finder.spans.items(), key=lambda item: item[0].top))


def _cells(stack: Stack, columns: list[Column], ruling: Ruling) -> Iterator[Stack]:
    """A stack may hold a group's name with a column's name below it, or two names side by side."""
    runs = [[stack.lines[0]]]
    for upper, lower in pairwise(stack.lines):
        is_ruled_off = any(upper.middle < r.at < lower.middle and _is_under(r, upper) for r in ruling.across)
        if is_ruled_off or len(touched(upper, columns)) > max(1, len(touched(lower, columns))):
            runs.append([])
        runs[-1].append(lower)
    for lines in runs:
        spaces = [after.left - before.right for before, after in pairwise(lines[0].words)]
        usual = min(spaces) if len(spaces) > 1 else 0
        wide = min(max(0.4 * stack.size, 1.3 * usual), 0.7 * stack.size)
        yield from split_at_columns(Stack(lines), columns, wide)


def _is_under(rule: Rule, cell: Stack | Segment) -> bool:
    return rule.start < _centre(cell) < rule.end


def _centre(extent: Stack | Segment | Column) -> float:
    return (extent.left + extent.right) / 2


def _hull(indexes: list[int]) -> range:
    return range(min(indexes), max(indexes) + 1) if indexes else range(0)


def _contains(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


class _Finder:
    """Takes the header's levels from the bottom up, since a group is known by the names beneath it."""

    def __init__(self, cells: list[Stack], columns: list[Column], numeric: set[int], ruling: Ruling) -> None:
        self._cells, self._columns, self._numeric, self._ruling = cells, list(columns), numeric, ruling
        self.spans: Spans = {}

    def add(self, level: Band) -> None:
        found = {cell: self._overlapped(cell, level) for cell in level}
        found = {cell: self._with_groups_below(cell, found) for cell in level}
        names = {cell: span for cell, span in found.items() if span.start > 0}
        if names and len(self._columns) <= _MOST_COLUMNS:
            found |= self._repeated(names) or self._underlined_or_centred(names)
        for cell, span in found.items():
            if len(span) == 1:
                self._columns[span[0]] = self._columns[span[0]].with_room_for(cell)
        self.spans |= found

    def _underlined_or_centred(self, level: Spans) -> Spans:
        # A rule may be drawn in a piece for each column, so one under a single column tells nothing.
        ruled = {cell: span for cell in level if len(span := self._underlined(cell)) > 1}
        rest = {cell: span for cell, span in level.items() if cell not in ruled}
        free = self._free_columns(next(iter(level)), list(ruled.values()))
        return ruled | (self._centred(rest, free) if rest else {})

    def _overlapped(self, cell: Stack, level: Band) -> range:
        """A cell that overlaps no column belongs to those on either side that its neighbours leave."""
        columns = self._columns
        homes = touched(cell, columns)
        others = {n for other in level if other is not cell for n in touched(other, columns)}
        if own := [n for n in homes if n not in others or columns[n].left < _centre(cell) < columns[n].right]:
            return _hull(own)
        after = sum(column.right <= cell.left for column in columns)
        sides = homes or [n for n in (after - 1, after) if 0 < n < len(columns) and n not in others]
        if len(sides) == 2 and (not self.spans or len(level) > len(columns) / 2):
            sides = [min(sides, key=lambda n: abs(_centre(columns[n]) - _centre(cell)))]
        return _hull(sides or [min(after, len(columns) - 1)])

    def _with_groups_below(self, cell: Stack, level: Spans) -> range:
        """A name right over part of a group is over all of it, unless another name shares that group."""
        span, uppermost = level[cell], {n: group for group in self.spans.values() for n in group}
        for group in {uppermost[n] for n in span if n in uppermost}:
            is_whole = all(uppermost[n] is group for n in group) and len(group) < len(self._columns) - 1
            if is_whole and [other for other in level if set(level[other]) & set(group)] == [cell]:
                span = _hull([*span, *group])
        return span

    def _underlined(self, cell: Stack) -> range:
        """The columns over the rule beneath the cell, if no other name shares that rule."""
        middle = cell.lines[-1].middle
        under = (r for r in self._ruling.across if middle < r.at < middle + 1.6 * cell.size)
        rule = min((r for r in under if _is_under(r, cell)), default=None)
        if rule is None:
            return range(0)
        walls = [wall.at for wall in self._ruling.down if wall.start < middle < wall.end]
        left = max([rule.start, *(at for at in walls if at < _centre(cell))])
        right = min([rule.end, *(at for at in walls if at > _centre(cell))])
        level = (
            other for other in self._cells if other.bottom > cell.top and other.lines[0].middle < rule.at
        )
        if any(other is not cell and left < _centre(other) < right for other in level):
            return range(0)
        span = _hull([n for n, column in enumerate(self._columns) if left < _centre(column) < right])
        is_whole = all(n in span for n in touched(cell, self._columns))
        return span if is_whole and span.start > 0 else range(0)

    def _free_columns(self, cell: Stack, taken: list[range]) -> set[int]:
        """Those that have no name beside `cell`."""
        taller = [span for other, span in self.spans.items() if other.top < cell.lines[-1].middle]
        return set(range(1, len(self._columns))).difference(*taken, *taller)

    def _names_below(self, span: range) -> list[str]:
        return [" ".join(cell.text for cell, own in self.spans.items() if n in own) for n in span]

    def _repeated(self, level: Spans) -> Spans:
        """Groups with the same names beneath each, such as 2023, 2022, 2023, 2022."""
        if len({cell.text for cell in level}) < 2:
            return {}
        names, options = self._names_below(range(len(self._columns))), []
        for width in range(2, len(names) // len(level) + 1):
            for start in range(1, len(names) - width * len(level) + 1):
                groups = [range(start + n * width, start + (n + 1) * width) for n in range(len(level))]
                first = names[start : start + width]
                repeats = len(set(first)) > 1 and all([names[n] for n in group] == first for group in groups)
                if repeats and all(map(_contains, groups, level.values())):
                    options.append(dict(zip(level, groups, strict=True)))
        return options[0] if len(options) == 1 else {}

    def _centred(self, level: Spans, free: set[int]) -> Spans:
        """The groups that cover most columns, with each name centred over its own."""
        best: dict[int, list[range]] = {0: []}  # by where the last group ends
        for cell, least in level.items():
            options = [
                [*groups, span]
                for span in dict.fromkeys([least, *self._centred_over(cell, least, free)])
                for end, groups in best.items()
                if end <= span.start or span == least
            ]
            best = {groups[-1].stop: groups for groups in sorted(options, key=_coverage)}
        groups = dict(zip(level, max(best.values(), key=_coverage), strict=True))
        # A name within one column may be only the first line of that column's own name.
        is_complete = free & self._numeric <= {n for span in groups.values() for n in span}
        are_groups = len({cell.text for cell in level}) > 1 and min(map(len, groups.values())) > 1
        return {
            cell: span
            for cell, span in groups.items()
            if len(level[cell]) > 1 or (is_complete and (are_groups or self._is_about_periods(cell, span)))
        }

    def _is_about_periods(self, cell: Stack, span: range) -> bool:
        """Such as "December 31" over years, or a year over the names of amounts."""
        names = self._names_below(span)
        return all(names) and (names_period(cell.text) or all(map(names_period, names)))

    def _centred_over(self, cell: Stack, least: range, free: set[int]) -> Iterator[range]:
        columns = self._columns
        allowed = (free & self._numeric if set(least) <= self._numeric else free) | set(least)
        for start in range(1, least.start + 1):
            for stop in range(max(least.stop, start + 2), len(columns) + 1):
                # Figures keep to the right of their cells, so the group may start up to a gap further left.
                gap = min(b.left - a.right for a, b in pairwise(columns[start - 1 : start + 2]))
                offset = _centre(columns[start].with_room_for(columns[stop - 1])) - _centre(cell)
                is_centred = -0.8 * cell.size < offset < max(gap, 0) / 2 + 0.8 * cell.size
                if is_centred and allowed.issuperset(range(start, stop)):
                    yield range(start, stop)


def _coverage(groups: list[range]) -> int:
    """How many columns the groups cover, less those that two of them claim."""
    covered = len(set().union(*groups))
    return covered - 2 * (sum(map(len, groups)) - covered)
