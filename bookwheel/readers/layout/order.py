"""Mending the order of what was drawn out of turn."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from bookwheel.readers.layout.columns import is_prose
from bookwheel.readers.layout.segments import Segment, in_rows, rows_of

_MOST_ITEMS = 500  # on a page; more is a map or a chart, which has no order


class Placed(Protocol):
    left: float
    right: float
    top: float
    bottom: float


Item = TypeVar("Item", bound=Placed)


def top_down(items: Sequence[Item]) -> list[Item]:
    """Move each before the first one that it stands directly above. Columns do not, so they stay apart."""
    if len(items) > _MOST_ITEMS:
        return list(items)
    ordered: list[Item] = []
    for item in items:
        below = (
            n for n, other in enumerate(ordered) if item.bottom <= other.top and _share_width(item, other)
        )
        ordered.insert(next(below, len(ordered)), item)
    return ordered


def _share_width(one: Placed, other: Placed) -> bool:
    shared = min(one.right, other.right) - max(one.left, other.left)
    return shared > 0.5 * min(one.right - one.left, other.right - other.left)


def tables_row_by_row(segments: list[Segment]) -> list[Segment]:
    """Some programs draw a table column by column, so that the cells of a row come far apart."""
    place = {segment: n for n, segment in enumerate(segments)}
    rows = [row for row in rows_of([s for s in segments if not is_prose(s)]) if len(row) > 1]
    scattered = [
        row
        for row in rows
        if max(map(place.__getitem__, row)) - min(map(place.__getitem__, row)) > 2 * len(row)
    ]
    if len(scattered) < max(3, len(rows) / 2):
        return segments
    cells = [segment for row in scattered for segment in row]
    top, bottom = min(s.top for s in cells), max(s.bottom for s in cells)
    table = {segment for segment in segments if top <= segment.middle <= bottom}
    if len(cells) < 0.6 * len(table):  # the short last lines of paragraphs in columns
        return segments
    first = min(map(place.__getitem__, table))
    return [
        *segments[:first],
        *in_rows([s for s in segments if s in table]),
        *(s for s in segments[first:] if s not in table),
    ]
