"""Reading order.

Most PDFs draw their text in reading order, and that is kept. This module corrects the exceptions: columns
drawn line by line across the page (as OCR also gives them) or last first, tables drawn column by column, and
paragraphs drawn after those below them.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import compress, pairwise
from statistics import median

from bookwheel.readers.layout.grids import Item
from bookwheel.readers.layout.segments import Segment, in_rows, overlaps, rows_of

_FEWEST_LINES = 3
_GUTTERS_TRIED = 4
_MOST_ITEMS = 500  # on a page; more is a map or a chart, which has no order


def in_column_order(segments: list[Segment], *, right_to_left: bool) -> list[Segment]:
    starts = Counter(round(segment.left / segment.size / 2) for segment in segments if is_prose(segment))
    for start, lines in starts.most_common(_GUTTERS_TRIED):
        if lines < _FEWEST_LINES:
            break
        edge = min(s.left for s in segments if is_prose(s) and round(s.left / s.size / 2) == start)
        for left, right in _sides(segments, edge):
            first, second = (right, left) if right_to_left else (left, right)
            if _are_columns(left, right, edge) and _are_out_of_order(segments, first, second):
                band, top = {*left, *right}, min(segment.middle for segment in left + right)
                above = [segment for segment in segments if segment not in band and segment.middle < top]
                below = [segment for segment in segments if segment not in band and segment.middle >= top]
                parts = (above, first, second, below)
                return [s for part in parts for s in in_column_order(part, right_to_left=right_to_left)]
    return segments


def is_prose(segment: Segment) -> bool:
    is_mostly_letters = sum(map(str.isalpha, segment.text)) > 0.6 * len(segment.text)
    return is_mostly_letters and segment.right - segment.left > 8 * segment.size


def _sides(segments: list[Segment], edge: float) -> list[tuple[list[Segment], list[Segment]]]:
    """What lies left and right of `edge`, in each stretch of the page where nothing crosses it."""
    band_of, band = {}, 0
    for segment in sorted(segments, key=lambda segment: segment.middle):
        if segment.left < edge - 2 * segment.size and segment.right > edge:
            band += 1
        else:
            band_of[segment] = band
    bands: dict[int, tuple[list[Segment], list[Segment]]] = {}
    for segment in (segment for segment in segments if segment in band_of):
        bands.setdefault(band_of[segment], ([], []))[segment.right > edge].append(segment)
    return list(bands.values())


def _are_columns(left: list[Segment], right: list[Segment], edge: float) -> bool:
    """Running text of like width on both sides of a narrow gutter, unlike a table's cells."""
    after = [s for s in right if is_prose(s) and s.left < edge + 3 * s.size]
    if len(after) < _FEWEST_LINES:
        return False
    width = median(segment.right - segment.left for segment in after)
    before = [s for s in left if is_prose(s) and s.right > edge - width]
    if len(before) < _FEWEST_LINES or not 0.6 < median(s.right - s.left for s in before) / width < 1.67:
        return False
    is_mostly_prose = sum(map(is_prose, left + right)) > 0.55 * len(left + right)
    return is_mostly_prose and _runs_on(before) and _runs_on(after)


def _runs_on(lines: list[Segment]) -> bool:
    """Whether many lines start in mid-sentence."""
    return sum(not (line.text[0].isupper() or line.text[0].isdigit()) for line in lines) >= 0.3 * len(lines)


def _are_out_of_order(segments: list[Segment], first: list[Segment], second: list[Segment]) -> bool:
    """Whether the columns alternate line by line, or are swapped. A table alternates only cell by cell."""
    side = dict.fromkeys(first, 0) | dict.fromkeys(second, 1)
    sides = [side[segment] for segment in segments if segment in side]
    changes = sum(before != after for before, after in pairwise(sides))
    return changes > min(len(first), len(second)) or (changes == 1 and sides[0] == 1)


def top_down(items: list[Item]) -> list[Item]:
    """Put each item before those that it is directly above. Items in other columns keep their order.

    Of two items in the wrong order, the upper may have been drawn late, as a title can be, or the lower
    early, as a page number can be. The correction that keeps more of the drawing order is taken.
    """
    if len(items) > _MOST_ITEMS or (raised := _with_upper_raised(items)) == items:
        return items
    drawn = set(pairwise(items))
    return max(_with_lower_held_back(items), raised, key=lambda order: len(drawn & set(pairwise(order))))


def _with_upper_raised(items: list[Item]) -> list[Item]:
    ordered: list[Item] = []
    for item in items:
        below = (n for n, other in enumerate(ordered) if _is_directly_above(item, other))
        ordered.insert(next(below, len(ordered)), item)
    return ordered


def _with_lower_held_back(items: list[Item]) -> list[Item]:
    waiting = {item: {other for other in items if _is_directly_above(other, item)} for item in items}
    ordered = []
    while waiting:
        first = min(waiting, key=lambda item: len(waiting[item]))
        ordered.append(first)
        del waiting[first]
        for above in waiting.values():
            above.discard(first)
    return ordered


def insert_by_place(items: list[Item], block: list[Item]) -> None:
    """Put a ruled table, or a picture's text, after what is above it in its column of the page."""
    top, bottom = min(item.top for item in block), max(item.bottom for item in block)
    in_line = {item for item in items if any(overlaps(item, part) for part in block)}
    is_alone = all(item.bottom <= top or item.top >= bottom for item in items)
    above = [n for n, item in enumerate(items) if item.bottom <= top and (is_alone or item in in_line)]
    below = [n for n, item in enumerate(items) if item.top >= bottom and item in in_line]
    at = above[-1] + 1 if above else next(iter(below), 0)
    items[at:at] = block


def _is_directly_above(one: Item, other: Item) -> bool:
    shared = min(one.right, other.right) - max(one.left, other.left)
    return one.bottom <= other.top and shared > 0.5 * min(one.right - one.left, other.right - other.left)


def tables_row_by_row(segments: list[Segment]) -> list[Segment]:
    """Some programs draw a table column by column, so that the cells of a row come far apart."""
    place = {segment: n for n, segment in enumerate(segments)}
    beside = set(_paragraph_lines(segments))
    rows = rows_of([s for s in segments if not (s in beside or is_prose(s))])
    rows = [row for row in rows if len(row) > 1]
    places = [[place[segment] for segment in row] for row in rows]
    # In tables side by side, each drawn row by row, the first two cells of a row still come together.
    apart = [max(at) - min(at) > 2 * len(at) and at[1] != at[0] + 1 for at in places]
    scattered = list(compress(rows, apart))
    if len(scattered) < max(3, len(rows) / 2):
        return segments
    cells = [segment for row in scattered for segment in row]
    top, bottom = min(s.top for s in cells), max(s.bottom for s in cells)
    table = {segment for segment in segments if top <= segment.middle <= bottom} - beside
    if len(cells) < 0.6 * len(table):  # the short last lines of paragraphs in columns
        return segments
    first = min(map(place.__getitem__, table))
    after = [segment for segment in segments[first:] if segment not in table]
    return segments[:first] + in_rows([segment for segment in segments if segment in table]) + after


def _paragraph_lines(segments: list[Segment]) -> Iterator[Segment]:
    """Those of paragraphs that are drawn in one go, which may flow around a table or a chart."""
    runs: list[list[Segment]] = []
    for line in segments:
        last = runs[-1][-1] if runs else line
        is_next = abs(line.left - last.left) < line.size and 0 < line.middle - last.middle < 2 * line.size
        if not (is_next and last.right - last.left > 12 * last.size):
            runs.append([])
        runs[-1].append(line)
    yield from (line for run in runs if len(run) >= _FEWEST_LINES and _runs_on(run) for line in run)
