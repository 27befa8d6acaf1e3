"""Tables whose ruling shows their cells, however those wrap and in whatever order they were drawn."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from bookwheel.readers.layout.grids import Grid
from bookwheel.readers.layout.segments import SLACK, Page, Rule, Segment, rows_of
from bookwheel.readers.layout.stacks import Band, Stack
from bookwheel.readers.tables import figures

_TALLEST_CELL = 30  # lines


def take_ruled_grids(page: Page) -> list[Grid]:
    """Their text is removed from the page."""
    found = []
    for across, down in _lattices(page):
        xs = _distinct([*(r.at for r in down), min(r.start for r in across), max(r.end for r in across)])
        ys = _distinct([*(r.at for r in across), min(r.start for r in down), max(r.end for r in down)])
        inside = [
            s
            for s in page.segments + page.sideways
            if ys[0] < s.middle < ys[-1] and xs[0] < (s.left + s.right) / 2 < xs[-1]
        ]
        bands = list(_bands(inside, xs, ys, down))
        cells = [cell for band in bands for cell in band]
        if sum(len(band) > 1 for band in bands) > 1 and all(map(_is_cell, cells)):
            taken = set(inside)
            found.append(Grid(bands, list(pairwise(xs))))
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
        groups += [(across, down)] if across else []
    yield from ((list(across), down) for across, down in groups if len(across) > 1)


def _distinct(places: list[float]) -> list[float]:
    kept: list[float] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > 2 * SLACK:
            kept.append(place)
    return kept


def _bands(segments: list[Segment], xs: list[float], ys: list[float], down: list[Rule]) -> Iterator[Band]:
    walls = [[rule for rule in down if abs(rule.at - x) <= 2 * SLACK] for x in xs]

    def column(segment: Segment) -> int:
        """The first of those that its cell spans."""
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
