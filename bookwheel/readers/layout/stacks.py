"""Segments into stacks (a paragraph, or a table's cell), and stacks into bands (side by side)."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from bookwheel.readers.layout.segments import Segment

_LEADING = 1.6  # the most, in type sizes, from one line of a paragraph to the next


@dataclass(eq=False)
class Stack:
    lines: list[Segment]
    column: int | None = None  # where a table's ruling tells it

    def __post_init__(self) -> None:
        self.left, self.right = min(s.left for s in self.lines), max(s.right for s in self.lines)
        self.top, self.bottom = self.lines[0].top, self.lines[-1].bottom
        self.size, self.bold = self.lines[0].size, all(line.bold for line in self.lines)

    def add(self, line: Segment) -> None:
        self.lines.append(line)
        self.left, self.right = min(self.left, line.left), max(self.right, line.right)
        self.bottom, self.bold = line.bottom, self.bold and line.bold


Band = list[Stack]


def bands_of(segments: list[Segment]) -> list[Band]:
    bands: list[Band] = []
    for stack in _stacks(segments):
        if bands and _stands_beside(stack, bands[-1]):
            bands[-1].append(stack)
        else:
            bands.append([stack])
    return [sorted(band, key=lambda stack: stack.left) for band in bands]


def _stacks(segments: list[Segment]) -> list[Stack]:
    stacks: list[Stack] = []
    steps = [(b.middle - a.middle) / a.size for a, b in pairwise(segments) if _is_wide(a) and _is_wide(b)]
    usual = median([step for step in steps if 0.5 < step < 2.6] or [0]) if len(steps) > 4 else 0
    for n, segment in enumerate(segments):
        following = segments[n + 1] if n + 1 < len(segments) and segments[n + 1].beside(segment) else None
        ends_a_row = n > 1 and segments[n - 2].beside(segments[n - 1])
        if (
            stacks
            and _continues(stacks[-1], segment, usual)
            and not (following and _opens_row(stacks[-1], following, ends_a_row))
        ):
            stacks[-1].add(segment)
        else:
            stacks.append(Stack([segment]))
    return stacks


def _is_wide(line: Segment) -> bool:
    return line.right - line.left > 20 * line.size


def _continues(stack: Stack, line: Segment, usual_leading: float) -> bool:
    last = stack.lines[-1]
    leading = max(_LEADING, 1.1 * usual_leading * _is_wide(last))  # for double-spaced prose
    same_type = abs(line.size - last.size) <= 0.12 * last.size and line.bold == last.bold
    is_next_line = 0.5 * line.size < line.middle - last.middle <= leading * line.size
    return same_type and is_next_line and line.left < stack.right and line.right > stack.left


def _opens_row(stack: Stack, neighbour: Segment, ends_a_row: bool) -> bool:
    """Whether a line with this neighbour starts a table's row, and is not the last line of a wrapped cell."""
    reaches_over = stack.left < neighbour.right and stack.right > neighbour.left
    return ends_a_row or reaches_over or stack.lines[-1].text.endswith(":")


def _stands_beside(stack: Stack, band: Band) -> bool:
    top, bottom = min(other.top for other in band), max(other.bottom for other in band)
    if min(bottom, stack.bottom) - max(top, stack.top) < 0.3 * stack.size:
        return False
    return all(
        min(stack.right, other.right) - max(stack.left, other.left) < 0.5 * stack.size for other in band
    )
