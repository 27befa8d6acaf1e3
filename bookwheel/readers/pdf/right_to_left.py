"""Lines with Arabic or Hebrew, from the order in which they are drawn to that in which they are read."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby

from bookwheel.readers.layout.segments import RIGHT_TO_LEFT, Word
from bookwheel.readers.pdf.glyphs import Box, Glyphs

# Over a string with a letter for each character: R and L for letters, N for digits, and _ for the rest.
_FORWARD_RUN = re.compile(r"L(?:[LN_ ]*[LN])?|N(?:_?N)*")
_BACKWARD_RUN = re.compile(r"R(?:[RN_ ]*R)?")
_LIGATURE_IN_ORDER = re.compile("ل[اأإآ]|الله")
_OPENING, _CLOSING = str.maketrans(")]}", "([{"), str.maketrans("([{", ")]}")


@dataclass
class _Glyph:
    box: Box
    letters: str  # from left to right
    index: int


def words_as_drawn(glyphs: Glyphs, line: list[Word]) -> list[Word]:
    """A line with Arabic or Hebrew, with its words and their letters in the order from left to right.

    PDFium's own order turns ligatures around, and misplaces the spaces beside Latin words.
    """
    words: list[Word] = []
    is_new = True
    for glyph in sorted(_glyphs(glyphs, line), key=lambda glyph: glyph.box[0] + glyph.box[1]):
        left, right, top, bottom = glyph.box
        if glyph.letters.isspace():
            is_new = is_new or right > left  # PDFium's own spaces have no width, and often no cause
        elif is_new or left - words[-1].right > 0.15 * (bottom - top):
            words.append(Word(glyph.letters, left, right, top, bottom, glyph.index, glyph.index))
            is_new = False
        else:
            words[-1] = words[-1]._replace(text=words[-1].text + glyph.letters, right=right)
    return words or line


def reading_order(drawn: str) -> str:
    """Undo the bidirectional layout: Latin words and numbers run forwards inside text that runs backwards."""
    kinds = "".join(map(_kind, drawn))
    if 2 * kinds.count("R") >= kinds.count("L"):
        return _with_brackets_facing_in(_reverse_runs(drawn, kinds, _FORWARD_RUN)[::-1])
    return _reverse_runs(drawn, kinds, _BACKWARD_RUN, recurse=True)


def _glyphs(glyphs: Glyphs, line: list[Word]) -> list[_Glyph]:
    found: list[_Glyph] = []
    for box, same_place in groupby(range(line[0].first, line[-1].last + 1), key=glyphs.box):
        indexes = list(same_place)
        letters = "".join(glyphs.text[index] for index in indexes)
        if found and all(map(unicodedata.combining, letters)):
            found[-1].letters = letters + found[-1].letters
        else:
            drawn = letters[::-1] if _LIGATURE_IN_ORDER.fullmatch(letters) else letters
            found.append(_Glyph(box, drawn, indexes[0]))
    return found


def _kind(character: str) -> str:
    if RIGHT_TO_LEFT.match(character):
        return "R"
    return "L" if character.isalpha() else "N" if character.isdigit() else " " if character == " " else "_"


def _reverse_runs(text: str, kinds: str, pattern: re.Pattern[str], *, recurse: bool = False) -> str:
    letters = list(text)
    for start, end in (run.span() for run in pattern.finditer(kinds)):
        letters[start:end] = reading_order(text[start:end]) if recurse else text[start:end][::-1]
    return "".join(letters)


def _with_brackets_facing_in(text: str) -> str:
    """PDFs differ on whether a mirrored bracket is stored as it looks or as it is meant."""
    text = re.sub(r"(?<!\S)[)\]}](?=\w)", lambda found: found[0].translate(_OPENING), text)
    return re.sub(r"(?<=\w)[(\[{](?!\w)", lambda found: found[0].translate(_CLOSING), text)
