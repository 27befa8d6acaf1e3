"""Lines into paragraphs and cells.

A stack is a run of lines, one below another: a paragraph, or a table's cell. A band is stacks side by side.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from bookwheel.readers.layout.segments import RIGHT_TO_LEFT, Segment, overlaps, rows_of

_LEADING = 1.6  # the most, in type sizes, from one line of a paragraph to the next
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"([^\W\d_]+(?:-[^\W\d_]+)*)[-\u2010]$")
_HYPHENS = ("-", "\u00ad", "\u2010")
_SUSPENDED = re.compile(r"(?:and|or) \w+-|(?:und|oder) ")  # pre- and post-war
_ADDRESS = re.compile(r"@|://|www\.")
# A bullet, a number, or a field's name.
_LIST_ITEM = re.compile(r"(?:[•●○▪■◦‣*–-]|\(?\d{1,3}[.)]|\([a-z]\)|\([ivx]+\))\s|[A-Z][\w ]{1,20}: ")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


@dataclass(eq=False)
class Stack:
    lines: list[Segment]
    columns: range | None = None  # where a table's ruling tells them

    def __post_init__(self) -> None:
        self.left, self.right = min(s.left for s in self.lines), max(s.right for s in self.lines)
        self.top, self.bottom = self.lines[0].top, self.lines[-1].bottom
        self.size, self.bold = self.lines[0].size, all(line.bold for line in self.lines)

    @property
    def text(self) -> str:
        return self.lines[0].text if len(self.lines) == 1 else " ".join(line.text for line in self.lines)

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


def levels_of(stacks: list[Stack]) -> list[Band]:
    """The stacks that end on the same line, from the lowest line up."""
    by_last_line = {stack.lines[-1]: stack for stack in stacks}
    return [[by_last_line[line] for line in row] for row in rows_of(list(by_last_line))[::-1]]


def _stacks(segments: list[Segment]) -> list[Stack]:
    stacks: list[Stack] = []
    steps = [(b.middle - a.middle) / a.size for a, b in pairwise(segments) if _is_wide(a) and _is_wide(b)]
    usual = median([step for step in steps if 0.5 < step < 2.6] or [0]) if len(steps) > 4 else 0
    for n, segment in enumerate(segments):
        following = segments[n + 1] if n + 1 < len(segments) and segments[n + 1].beside(segment) else None
        ends_a_row = n > 1 and segments[n - 2].beside(segments[n - 1])
        continues = bool(stacks) and _continues(stacks[-1], segment, usual)
        if continues and not (following and _opens_row(stacks[-1], segment, following, ends_a_row)):
            stacks[-1].add(segment)
        else:
            stacks.append(Stack([segment]))
    return stacks


def _is_wide(line: Segment) -> bool:
    return line.right - line.left > 20 * line.size


def _continues(stack: Stack, line: Segment, usual_leading: float) -> bool:
    last = stack.lines[-1]
    leading = max(_LEADING, 1.1 * usual_leading) if _is_wide(last) else _LEADING  # prose may be double-spaced
    same_type = abs(line.size - last.size) <= 0.12 * last.size and line.bold == last.bold
    is_next_line = 0.5 * line.size < line.middle - last.middle <= leading * line.size
    return same_type and is_next_line and overlaps(line, stack)


def _opens_row(stack: Stack, line: Segment, neighbour: Segment, ends_a_row: bool) -> bool:
    """Whether a line with this neighbour starts a table's row, and is not the last line of a wrapped cell."""
    is_rest_of_row_above = stack.lines[0].text[0].islower() and line.text[0].isupper()
    return (
        ends_a_row or is_rest_of_row_above or overlaps(stack, neighbour) or stack.lines[-1].text.endswith(":")
    )


def _stands_beside(stack: Stack, band: Band) -> bool:
    top, bottom = min(other.top for other in band), max(other.bottom for other in band)
    if min(bottom, stack.bottom) - max(top, stack.top) < 0.3 * stack.size:
        return False
    shared = (min(stack.right, other.right) - max(stack.left, other.left) for other in band)
    return max(shared) < 0.5 * stack.size


class LineJoiner:
    """Joins lines. The document's vocabulary decides whether a hyphen at a line's end is kept."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        is_rest = False
        for line in lines:
            words, is_broken = _WORD.findall(line.lower()), line.endswith(_HYPHENS)
            self._words.update(words[1 if is_rest else 0 : -1 if is_broken else None])  # whole words only
            is_rest = is_broken

    def text(self, stack: Stack) -> str:
        """A line that ends early, or comes before a list item, keeps its line end."""
        parts = [stack.lines[0].text]
        for before, line in pairwise(stack.lines):
            is_backwards = RIGHT_TO_LEFT.search(before.text)
            spare = before.left - stack.left if is_backwards else stack.right - before.right
            first_word = 1 if _UNSPACED.match(line.text) else len(line.text.partition(" ")[0])
            ends_early = spare > (first_word * 0.6 + 1) * line.size
            gap = "\n" if ends_early or _LIST_ITEM.match(line.text) else " "
            parts[-1:] = self.join(parts[-1], line.text, gap)
        return "".join(parts)

    def join(self, before: str, after: str, gap: str) -> list[str]:
        if before.endswith(_HYPHENS) and before[-2:-1].isalnum():
            return [self._dehyphenated(before, after), after]
        is_unspaced = gap == " " and _UNSPACED.match(before[-1:]) and _UNSPACED.match(after)
        return [before if is_unspaced else before + gap, after]

    def _dehyphenated(self, before: str, after: str) -> str:
        """`before` without its final hyphen, if that only broke a word at the end of the line."""
        if before[-1] == "\u00ad":
            return before[:-1]
        if _SUSPENDED.match(after):
            return before + " "
        head, tail = _BROKEN.search(before[-60:]), _WORD.match(after)
        is_address = _ADDRESS.search(before[-100:].rpartition(" ")[2] + after.partition(" ")[0])
        if head and tail and not is_address and self._is_one_word(head[1], tail[0]):
            return before[:-1]
        return before

    def _is_one_word(self, head: str, tail: str) -> bool:
        if tail[0].isupper() != (len(head) > 1 and head.isupper()):
            return (head + tail).lower() in self._words  # non-English, DL-based
        head, tail = head.lower(), tail.lower()
        if head + tail in self._words or f"{head}-{tail}" in self._words:
            return head + tail in self._words
        are_words = min(len(head), len(tail)) > 3 and head in self._words and tail in self._words
        return not (are_words or "-" in head or "-" in tail)
