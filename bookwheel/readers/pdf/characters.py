"""Corrections to the characters that PDFium gives. Each replaces one with one, so that indexes hold."""

import ctypes
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pypdfium2 import raw

from bookwheel.readers.pdf.glyphs import Glyphs
from bookwheel.readers.symbols import SYMBOL, WINGDINGS_SIGNS

NO_SPACE = "\u2060"  # takes the place of a space that the page does not have

Changes = Iterator[tuple[int, str]]

# A symbol font gives its own codes, either as they are or moved to U+F000 and above.
_MAYBE_SYMBOL = re.compile(r"[\uf020-\uf0ff]|(?<!\S)[b-z\x80-\xff](?!\S)")
_LONE_LETTER = re.compile(r" [b-z] ")
_LINE = re.compile(r"[^\r\n]+")
_FINAL_F = re.compile(r"(?<=\w)f(?!f)")


def correct_characters(page: Any, glyphs: Glyphs) -> None:
    if changes := dict([*_symbols(glyphs), *_false_spaces(glyphs), *_lost_letters(page, glyphs)]):
        letters = list(glyphs.text)
        for index, letter in changes.items():
            letters[index] = letter
        glyphs.text = "".join(letters)


def _symbols(glyphs: Glyphs) -> Changes:
    for found in _MAYBE_SYMBOL.finditer(glyphs.text):
        font, code = glyphs.font(found.start()).lower(), ord(found[0]) % 256
        if re.search(rb"wingdings(?![ -]?[23])", font):
            yield found.start(), WINGDINGS_SIGNS.get(code, "•")
        elif b"symbol" in font and found[0] > "\xff" and code in SYMBOL:
            yield found.start(), SYMBOL[code]


def _false_spaces(glyphs: Glyphs) -> Changes:
    """Where letters are set at even steps, PDFium takes the room around a narrow one for a space."""
    for line in _LINE.finditer(glyphs.text):
        if not _LONE_LETTER.search(line[0]):
            continue
        letters = [n for n in range(*line.span()) if glyphs.text[n] != " "]
        steps = ((a, b, glyphs.origin(b)[0] - glyphs.origin(a)[0]) for a, b in pairwise(letters))
        pitch, spaces = 0.0, []
        for before, after, step in steps:
            if after > before + 1:
                spaces.append((before + 1, step))
            elif abs(step - (pitch := pitch or step)) > 0.01 * pitch:
                break
        else:
            even = (
                n for n, step in spaces if abs(step - pitch) < 0.01 * pitch and len(letters) > 2 * len(spaces)
            )
            yield from ((n, NO_SPACE) for n in even if glyphs.is_generated(n))


def _lost_letters(page: Any, glyphs: Glyphs) -> Changes:
    """PDFium drops a letter that is drawn by itself and overlaps its twin, as a slanted "ff" does."""
    found = (match.start() for match in _FINAL_F.finditer(glyphs.text))
    alone = [n for n in found if re.search(rb"(?i)ital|obli", glyphs.font(n)) and _starts_object(glyphs, n)]
    if not alone:
        return
    objects = [raw.FPDFPage_GetObject(page.raw, n) for n in range(raw.FPDFPage_CountObjects(page.raw))]
    following = {_address(item): after for item, after in pairwise(objects)}
    for index in alone:
        item = glyphs.text_object(index)
        if (after := following.get(_address(item))) and _is_twin(_bounds(item), _bounds(after)):
            yield index, "ﬀ"
            if glyphs.text[index + 1 : index + 2] == " " and glyphs.is_generated(index + 1):
                is_in_word = glyphs.box(index + 2)[0] - glyphs.box(index)[1] < 0.25 * glyphs.size(index)
                yield index + 1, NO_SPACE if is_in_word else " "


def _starts_object(glyphs: Glyphs, index: int) -> bool:
    return _address(glyphs.text_object(index)) != _address(glyphs.text_object(index - 1))


def _address(item: Any) -> int | None:
    return ctypes.cast(item, ctypes.c_void_p).value


def _bounds(item: Any) -> list[float]:
    sides = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(item, *sides)
    return [side.value for side in sides]


def _is_twin(one: list[float], other: list[float]) -> bool:
    """The same shape a letter further on. A copy that is only a little further on makes type look bold."""
    left, bottom, right, top = (b - a for a, b in zip(one, other, strict=True))
    width = one[2] - one[0]
    return max(abs(bottom), abs(top), abs(right - left)) < 0.02 * width and 0.3 * width < left < 0.6 * width
