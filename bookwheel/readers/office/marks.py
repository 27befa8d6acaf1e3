"""Text that is not plain: raised, struck out, hidden, in a symbol font, or a comment.

anydoc's document model has no place for most of these. So a reader puts a pair of marks round such text
before anydoc parses the file, and `resolve` writes the marked text out afterwards. The marks are Unicode
noncharacters, which are set aside for a program's own use.
"""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from itertools import groupby

from bookwheel.readers.office import symbols

_FIRST = 0xFDD0
_MARK = re.compile("([\ufdd0-\ufdef])")
# Raised by habit, with no change of meaning: the endings of ordinals, and trade marks.
_NO_EXPONENT = re.compile(r"st|nd|rd|th|er|re|e|ème|[ºª]|TM|SM|[®™©°*†‡]+")
_NOTE = re.compile(r"\(\w\)|\[\w+\]")  # its brackets already set it apart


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
_NAMES = {Mark.HIDDEN: "hidden", Mark.STRUCK: "struck out"}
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


def box(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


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
    return _write(_pieces(text), Mark.HIDDEN) + "".join(f" [comment: {comment}]" for comment in comments)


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
    """Neighbouring pieces with the same mark are written as one. Marks before `level` are done with."""
    outermost = min((n for _, marks in pieces for n in marks if level <= n < len(Mark)), default=None)
    if outermost is None:
        return "".join(text for text, _ in pieces)
    mark, parts = Mark(outermost), [""]
    for is_marked, group in groupby(pieces, key=lambda piece: mark in piece[1]):
        text = _write(list(group), mark + 1)
        if is_marked and (words := text.strip()):
            text = text.replace(words, _shown(words, mark, before=parts[-1][-1:]), 1)
        parts.append(text)
    return "".join(parts)


def _shown(words: str, mark: Mark, before: str) -> str:
    if mark in _NAMES:
        return f"[{_NAMES[mark]}: {words}]"
    if mark in _LETTERS:
        return symbols.translate(words, _LETTERS[mark])
    is_note = _NOTE.fullmatch(words) and not before.isdigit()
    if mark is Mark.RAISED and not is_note and not _NO_EXPONENT.fullmatch(words):
        return f"^{words}"
    # H2O is clear as it stands, but a lowered digit must not join a number.
    return f"_{words}" if mark is Mark.LOWERED and before.isdigit() else words
