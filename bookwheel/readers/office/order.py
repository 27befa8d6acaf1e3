"""The order in which a person reads the boxes of a slide. Files keep them in the order they were added."""

import re
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

_STEP = re.compile(r"\s*(?:(?i:step|phase|stage) (\d\d?)\b|\(?(\d\d?)[.)](?!\d))")
_MARGIN = 0.15  # of a box's size; boxes are often larger than their text, and overlap a little


class Place(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @staticmethod
    def around(places: list["Place"]) -> "Place | None":
        if not places:
            return None
        left, top = min(place.left for place in places), min(place.top for place in places)
        right, bottom = max(p.left + p.width for p in places), max(p.top + p.height for p in places)
        return Place(left, top, right - left, bottom - top)

    def extent(self, *, across: bool) -> tuple[float, float]:
        start, size = (self.left, self.width) if across else (self.top, self.height)
        return start + _MARGIN * size, start + (1 - _MARGIN) * size


class Shape(NamedTuple, Generic[T]):
    content: T
    text: str
    place: Place | None
    is_title: bool = False


def in_reading_order(shapes: list[Shape[T]]) -> list[Shape[T]]:
    """The title, and then row by row. Column by column, if numbered steps or the author's order say so."""
    body = [shape for shape in shapes if not shape.is_title]
    unplaced = [shape for shape in body if shape.text.strip() and not shape.place]
    placed = [shape for shape in body if shape.text.strip() and shape.place]
    rows, columns = _cut(placed, across=False), _cut(placed, across=True)
    chosen = min(rows, columns, key=lambda order: (_steps(order) != sorted(_steps(order)), order != placed))
    if sorted(steps := _steps(chosen)) == list(range(1, len(steps) + 1)) and len(steps) == len(chosen):
        chosen = sorted(chosen, key=lambda shape: _steps([shape]))  # such as steps round a circle
    silent = [shape for shape in body if not shape.text.strip()]
    return [shape for shape in shapes if shape.is_title] + unplaced + chosen + silent


def _steps(shapes: list[Shape[T]]) -> list[int]:
    return [int(step[1] or step[2]) for shape in shapes if (step := _STEP.match(shape.text))]


def _cut(shapes: list[Shape[T]], *, across: bool) -> list[Shape[T]]:
    """Cut at the gaps between columns if `across`, or else between rows, and likewise within each part."""
    parts = _parts(shapes, across=across)
    if len(parts) < 2:
        parts = _parts(shapes, across=not across)
        if across and len(parts) > 2:  # a wide box above or below may hide the columns of the rest
            parts = _joined_while_in_columns(parts)
    if len(parts) < 2:
        return sorted(
            shapes, key=lambda shape: (shape.place.top, shape.place.left) if shape.place else (0, 0)
        )
    return [shape for part in parts for shape in _cut(part, across=across)]


def _joined_while_in_columns(rows: list[list[Shape[T]]]) -> list[list[Shape[T]]]:
    joined = [rows[0]]
    for row in rows[1:]:
        if len(_parts(joined[-1] + row, across=True)) > 1:
            joined[-1] = joined[-1] + row
        else:
            joined.append(row)
    return joined


def _parts(shapes: list[Shape[T]], *, across: bool) -> list[list[Shape[T]]]:
    extents = [(shape.place.extent(across=across), shape) for shape in shapes if shape.place]
    parts: list[list[Shape[T]]] = []
    reach = float("-inf")
    for (start, end), shape in sorted(extents, key=lambda pair: pair[0]):
        if start > reach:
            parts.append([])
        parts[-1].append(shape)
        reach = max(reach, end)
    return parts
