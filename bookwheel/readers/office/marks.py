"""Carrying an office file's formatting (raised, struck out, hidden, a symbol font, a comment) through anydoc.

anydoc's document model has no place for most of these. So a reader puts a pair of marks round such text
before anydoc parses the file, and `resolve` replaces them afterwards, in the wording of `readers/marks.py`.
The marks are Unicode noncharacters, which are set aside for a program's own use.
"""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from itertools import groupby

from bookwheel.readers import symbols
from bookwheel.readers.marks import COMMENT, HIDDEN, STRUCK_OUT, lowered, marked, raised

_FIRST = 0xFDD0
_MARK = re.compile("([\ufdd0-\ufdef])")


class Mark(IntEnum):
    """From the outermost to the innermost."""

    HEADER = 0
    FOOTER = 1
    COMMENT = 2
    HIDDEN = 3
    STRUCK = 4
    RAISED = 5
    LOWERED = 6
    SYMBOL = 7
    WINGDINGS = 8
    WINGDINGS_2 = 9

    @property
    def start(self) -> str:
        return chr(_FIRST + 2 * self)

    @property
    def end(self) -> str:
        return chr(_FIRST + 2 * self + 1)


_Piece = tuple[str, set[int]]
_OPENINGS = {Mark.HIDDEN: HIDDEN, Mark.STRUCK: STRUCK_OUT}
_ALIGNMENTS = {"superscript": Mark.RAISED, "subscript": Mark.LOWERED}
_FONTS = {"symbol": Mark.SYMBOL, "wingdings": Mark.WINGDINGS, "wingdings 2": Mark.WINGDINGS_2}
_LETTERS = {
    Mark.SYMBOL: symbols.SYMBOL,
    Mark.WINGDINGS: symbols.WINGDINGS,
    Mark.WINGDINGS_2: symbols.WINGDINGS_2,
}


def wrap(text: str, marks: Iterable[Mark]) -> str:
    for mark in marks if text else ():
        text = mark.start + text + mark.end
    return text


def of_font(name: str | None) -> set[Mark]:
    mark = _FONTS.get((name or "").strip("'\" ").lower())
    return {mark} if mark else set()


def of_height(offset: float) -> set[Mark]:
    """For text that is moved up from its line, or down if `offset` is negative."""
    return {Mark.RAISED if offset > 0 else Mark.LOWERED} if offset else set()


def of_alignment(name: str) -> set[Mark]:
    """For the value of Word's and Excel's `vertAlign`."""
    return {_ALIGNMENTS[name]} if name in _ALIGNMENTS else set()


def take(text: str, mark: Mark) -> tuple[str, list[str]]:
    """The text without the parts that have this mark, and those parts, each resolved to one line."""
    parts = re.split(f"{mark.start}([^{mark.start}{mark.end}]*){mark.end}", text)
    taken = (" ".join(resolve(part).split()) for part in parts[1::2])
    return "".join(parts[::2]), list(filter(None, taken))


def resolve(text: str) -> str:
    """Write marked text out. Comments go to the end, so that they do not break up a sentence."""
    if text.isascii() or not _MARK.search(text):
        return text
    text, comments = take(text, Mark.COMMENT)
    return _write(_pieces(text), Mark.HIDDEN) + "".join(
        f" {marked(COMMENT, comment)}" for comment in comments
    )


def _pieces(text: str) -> list[_Piece]:
    depths: Counter[int] = Counter()
    pieces = []
    for n, part in enumerate(_MARK.split(text)):
        if n % 2:
            number, is_end = divmod(ord(part) - _FIRST, 2)
            depths[number] += -1 if is_end else 1
        elif part:
            pieces.append((part, {number for number, depth in depths.items() if depth > 0}))
    return pieces


def _write(pieces: list[_Piece], level: int) -> str:
    """Neighbouring pieces with the same mark are written as one. Marks outside `level` are ignored."""
    outermost = min((n for _, marks in pieces for n in marks if level <= n < len(Mark)), default=None)
    if outermost is None:
        return "".join(text for text, _ in pieces)
    mark = Mark(outermost)
    groups = groupby(pieces, key=lambda piece: mark in piece[1])
    runs = [(is_marked, _write(list(group), mark + 1)) for is_marked, group in groups]
    texts = ["", *(text for _, text in runs), ""]
    for n, (is_marked, text) in enumerate(runs, 1):
        if is_marked and (words := text.strip()):
            left, _, right = text.partition(words)
            texts[n] = left + _shown(words, mark, left or texts[n - 1], right or texts[n + 1]) + right
    return "".join(texts)


def _shown(words: str, mark: Mark, preceding: str, following: str) -> str:
    if mark in _OPENINGS:
        return marked(_OPENINGS[mark], words)
    if mark in _LETTERS:
        return symbols.translate(words, _LETTERS[mark])
    return raised(words, following) if mark is Mark.RAISED else lowered(words, preceding)
