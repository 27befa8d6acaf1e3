"""Leaving out the numbers in the margin of transcripts, bills and drafts."""

from itertools import pairwise

from bookwheel.readers.layout.order import is_prose
from bookwheel.readers.layout.segments import Page, Segment, overlaps

_FEWEST = 8


def remove_line_numbers(page: Page) -> None:
    numbers = [segment for segment in page.segments if segment.text.isdecimal() and len(segment.text) < 6]
    counting = [run for column in _columns(numbers) if (run := _counting(column))]
    if counting:
        candidates = {number for column in counting for number in column}
        text = [segment for segment in page.segments if segment not in candidates]
        found = {number for column in counting if _is_beside_prose(column, text) for number in column}
        page.segments = [segment for segment in page.segments if segment not in found]


def _columns(numbers: list[Segment]) -> list[list[Segment]]:
    columns: list[list[Segment]] = []
    for number in sorted(numbers, key=lambda number: number.left):
        if not (columns and overlaps(number, columns[-1][0])):
            columns.append([])
        columns[-1].append(number)
    return [sorted(column, key=lambda number: number.middle) for column in columns]


def _counting(column: list[Segment]) -> list[Segment]:
    """The numbers that count lines, if any do. Every line may have one, or every fifth."""
    for step, fewest in ((1, _FEWEST), (5, _FEWEST / 2)):
        pairs = [(a, b) for a, b in pairwise(column) if int(b.text) - int(a.text) == step]
        if len(pairs) >= max(fewest - 1, len(column) - 3):  # a page number may stand in line with them
            return list(dict.fromkeys(number for pair in pairs for number in pair))
    return []


def _is_beside_prose(column: list[Segment], text: list[Segment]) -> bool:
    """Numbered rows and items start anew, where numbered lines often start in mid-sentence."""
    top, bottom = min(number.top for number in column), max(number.bottom for number in column)
    lines = [segment for segment in text if top < segment.middle < bottom]
    prose = [line for line in lines if is_prose(line)]
    is_margin = len({line.left > column[0].left for line in lines}) == 1
    if not is_margin or any(overlaps(line, column[0]) for line in lines) or 3 * len(prose) < len(lines):
        return False
    run_on = sum(line.text[0].islower() for line in prose)
    return 0.2 * len(prose) <= run_on < len(prose)
