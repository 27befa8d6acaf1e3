"""Blocks to passages: cut along the document's structure, and measure in the model's tokens.

A section, and a page, always starts a passage. Within one, the text is broken into small units, and each
passage ends at the strongest boundary that leaves it between half and all of the budget. In source code each
definition is a section, and small ones share a passage.
"""

import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from bookwheel.records import Block, Passage
from bookwheel.text.sentences import AFTER_STOP

Count = Callable[[str], int]

# Kinds of boundary, strongest first. Each separator matches the gap between two pieces.
_BLOCK, _ITEM, _SENTENCE, _LINE, _WORD, _CHARACTER, _AFTER_HEADING = range(7)
_SEPARATORS = {
    _ITEM: re.compile(r"\n(?=[ \t]{0,16}(?:[-*+•]|\d{1,3}[.)])[ \t]|[ \t\r]{0,80}\n)"),
    _SENTENCE: re.compile(rf"(?:{AFTER_STOP}|(?<=[.!?][\"'”’)\]]))\s|(?<=[。！？])"),
    _LINE: re.compile(r"\n"),
    _WORD: re.compile(r"\s+"),
}
_CHARACTERS_PER_TOKEN = 16  # more than any real text has, so a longer span is cut without being counted
_LONGEST_ROW = 16  # budgets; a table row beyond that is a page of text, and is cut like one


@dataclass(slots=True)
class _Unit:
    start: int
    end: int
    tokens: int
    boundary: int  # the kind of boundary in front of it
    header: str = ""  # of its table, for a passage that starts here


class _Section(NamedTuple):
    headings: tuple[str, ...]
    blocks: list[Block]


def chunk(text: str, blocks: Sequence[Block], budget: int, count: Count, overlap: int = 0) -> list[Passage]:
    cutter = _Cutter(text, budget, count)
    passages = []
    for sections, units in cutter.runs(_sections(blocks)):
        opening, headings = sections[0].blocks[0], _joined([section.headings for section in sections])
        for first, last in cutter.pack(units, overlap):
            body = first.header + text[first.start : last.end]
            passages.append(Passage(body, first.start, last.end, opening.page, headings, opening.seconds))
    return passages


def whole_sections(text: str, blocks: Sequence[Block]) -> list[Passage]:
    """For a text that is short enough already: cut it only at headings."""
    passages = []
    for headings, section in _sections(blocks):
        span = text[section[0].start : section[-1].end]
        start = section[0].start + len(span) - len(span.lstrip())
        passages.append(Passage(span.strip(), start, start + len(span.strip()), headings=headings))
    return passages


def windows(text: str, limit: int, count: Count) -> list[str]:
    """The whole text in pieces that each hold at most `limit` tokens, by exact count."""
    if len(text) <= 1 or (len(text) <= limit * _CHARACTERS_PER_TOKEN and count(text) <= limit):
        return [text]
    pieces = [passage.text for passage in chunk(text, [Block("paragraph", 0, len(text))], limit, count)]
    if pieces == [text]:  # its units count less apart than together
        pieces = [text[: len(text) // 2], text[len(text) // 2 :]]
    return [window for piece in pieces for window in windows(piece, limit, count)]


def _sections(blocks: Sequence[Block]) -> Iterator[_Section]:
    """Runs of blocks on one page under one heading path. A heading stays with the text that follows it."""
    path: list[Block] = []
    section: list[Block] = []
    for block in blocks:
        is_heading = block.kind == "heading"
        has_moved = section and (block.page, block.seconds) != (section[-1].page, section[-1].seconds)
        if has_moved or (section and is_heading and section[-1].kind != "heading"):
            yield _Section(tuple(heading.label for heading in path), section)
            section = []
        if is_heading:
            path = [heading for heading in path if heading.level < block.level] + [block]
        section.append(block)
    if section:
        yield _Section(tuple(heading.label for heading in path), section)


def _joined(paths: list[tuple[str, ...]]) -> tuple[str, ...]:
    """What the heading paths share, and then their own names: ("Cart", "add, total")."""
    levels = zip(*paths, strict=False)
    shared = tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    own = ", ".join(dict.fromkeys(name for path in paths for name in path[len(shared) :]))
    return (*shared, own) if own else shared


def _are_neighbouring_definitions(before: _Section, after: _Section) -> bool:
    """Only source code has a level. The heading of a file in an archive has a lower one than any code."""
    last = before.blocks[-1]
    return last.kind == "code" and 0 < last.level <= after.blocks[0].level


class _Cutter:
    def __init__(self, text: str, budget: int, count: Count) -> None:
        self._text, self._budget, self._count = text, budget, count

    def runs(self, sections: Iterator[_Section]) -> Iterator[tuple[list[_Section], list[_Unit]]]:
        """Each section with its units, or several definitions that fit one passage together."""
        run: list[_Section] = []
        units: list[_Unit] = []
        for section in sections:
            own = self._units(section.blocks)
            if run and not (_are_neighbouring_definitions(run[-1], section) and self._fit(units + own)):
                yield run, units
                run, units = [], []
            run.append(section)
            units += own
        if run:
            yield run, units

    def _fit(self, units: list[_Unit]) -> bool:
        gaps = (self._gap(*pair) for pair in pairwise(units))
        room = self._budget - sum(unit.tokens for unit in units)
        return room >= 0 and sum(gaps) <= room

    def _units(self, section: list[Block]) -> list[_Unit]:
        units: list[_Unit] = []
        boundary = _BLOCK
        for block in section:
            if block.kind == "table":
                units += self._rows(block, boundary)
            else:
                units += self._split(block.start, block.end, boundary, _ITEM, prose=block.kind != "code")
            boundary = _AFTER_HEADING if block.kind == "heading" else _BLOCK
        return units

    def pack(self, units: list[_Unit], overlap: int) -> Iterator[tuple[_Unit, _Unit]]:
        """The first and last unit of each passage."""
        sizes = (self._gap(before, unit) + unit.tokens for before, unit in pairwise(units))
        reach = list(accumulate(sizes, initial=0))  # tokens from the end of the first unit to the end of each
        first = new = 0  # `new` is the first unit that no passage has yet
        while new < len(units):
            shared = (
                n for n in range(first + 1, new) if reach[new - 1] - reach[n] + units[n].tokens <= overlap
            )
            fitting = (n for n in shared if reach[new] - self._origin(units[n], reach[n]) <= self._budget)
            first = next(fitting, new) if overlap else new
            origin = self._origin(units[first], reach[first])
            after = max(new + 1, bisect_right(reach, origin + self._budget))
            if after < len(units):
                cuts = range(new + 1, after + 1)
                after = max(
                    (self._merit(units[n], reach[n - 1] - origin, reach[-1] - reach[n - 1]), n) for n in cuts
                )[1]
            yield units[first], units[after - 1]
            new = after

    def _origin(self, opening: _Unit, reach: int) -> int:
        """Where a passage's tokens count from. A table's header leaves half of the budget to the rows."""
        header = min(self._count(opening.header), self._budget // 2) if opening.header else 0
        return reach - opening.tokens - header

    def _merit(self, unit: _Unit, before: int, after: int) -> tuple[bool, bool, int, int]:
        """How good a place to cut is. Ties go by content, so that an edit moves only the cuts near it."""
        luck = zlib.crc32(self._text[unit.start : unit.end].encode())
        return before >= self._budget // 2, after >= self._budget // 4, -unit.boundary, luck

    def _gap(self, before: _Unit, after: _Unit) -> int:
        gap = self._text[before.end : after.start]
        if len(gap) > self._budget * _CHARACTERS_PER_TOKEN:
            return self._budget
        return 0 if gap in ("", " ") else self._count(gap)

    def _rows(self, table: Block, boundary: int) -> list[_Unit]:
        """A unit for each row. The header rows go with the first one."""
        body = (
            table.start + len(table.label) if self._text.startswith(table.label, table.start) else table.start
        )
        header = table.label if self._count(table.label) <= self._budget * _LONGEST_ROW else ""
        units: list[_Unit] = []
        for start, end in self._pieces(body, table.end, _LINE) or [(table.start, table.end)]:
            start = start if units else table.start
            tokens = self._count(self._text[start:end])
            if tokens <= self._budget * _LONGEST_ROW:
                row = [_Unit(start, end, tokens, boundary)]
            else:
                row = self._split(start, end, boundary, _SENTENCE, prose=True)
            for unit in row:
                unit.header = header if unit.start >= body else ""
            units += row
            boundary = _ITEM
        return units

    def _split(self, start: int, end: int, boundary: int, level: int, *, prose: bool) -> list[_Unit]:
        """Break a span at `level`, and its pieces further until each is a sentence or half a budget."""
        units: list[_Unit] = []
        for piece_start, piece_end in self._pieces(start, end, level):
            length = piece_end - piece_start
            tokens = self._budget
            if level >= _SENTENCE and length <= self._budget * _CHARACTERS_PER_TOKEN:
                # With the space before it, which many tokenizers fold into the first word.
                spaced = piece_start - (self._text[piece_start - 1 : piece_start] == " ")
                tokens = self._count(self._text[spaced:piece_end])
            if tokens <= self._budget // 2 or (length == 1 and level == _CHARACTER):
                units.append(_Unit(piece_start, piece_end, tokens, boundary))
            else:
                finer = _LINE if level == _ITEM and not prose else min(level + 1, _CHARACTER)
                units += self._split(piece_start, piece_end, boundary, finer, prose=prose)
            boundary = level
        return units

    def _pieces(self, start: int, end: int, level: int) -> list[tuple[int, int]]:
        """The spans between separators, without the white space around them."""
        if level == _CHARACTER:
            edges = [start, (start + end) // 2, (start + end) // 2, end]
        else:
            gaps = _SEPARATORS[level].finditer(self._text, start, end)
            edges = [start, *(edge for gap in gaps for edge in gap.span()), end]
        pieces = []
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            piece = self._text[first:last]
            if stripped := piece.strip():
                first += len(piece) - len(piece.lstrip())
                pieces.append((first, first + len(stripped)))
        return pieces
