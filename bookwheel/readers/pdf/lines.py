"""A page's words into lines in reading order, and each line into segments at its wide gaps."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from bookwheel.readers.layout.segments import RIGHT_TO_LEFT, Page, Ruling, Segment, Word
from bookwheel.readers.pdf.glyphs import Box, Glyphs

_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")  # and Arabic's joined forms
_LEADER = re.compile(r" ?\.(?: ?\.){4,} ?")  # the dots that lead the eye along a row
_HYPHEN = re.compile("[\x02\ufffe]")
_SYMBOL_BULLET = re.compile("^[\uf000-\uf0ff](?= |$)")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_FIGURE = re.compile(r"[(\-–—$€£]*\d[\d,./:%)-]*|[-–—]")
_MARKER = re.compile(r"[•●○▪■◦‣*–\uf000-\uf0ff-]|\(?\d{1,2}[.)]|\(?[a-z]\)|\([ivx]+\)")
_SECTION = re.compile(r"\d{1,2}(?:\.\d{1,2})+\.?")
_CURRENCIES = ("$", "€", "£", "¥")
# Over a string with a letter for each character: R and L for letters, N for digits, and _ for the rest.
_FORWARD_RUN = re.compile(r"L(?:[LN_ ]*[LN])?|N(?:_?N)*")
_BACKWARD_RUN = re.compile(r"R(?:[RN_ ]*R)?")
_LIGATURE_IN_ORDER = re.compile("ل[اأإآ]|الله")
_OPENING, _CLOSING = str.maketrans(")]}", "([{"), str.maketrans("([{", ")]}")


def read_page(glyphs: Glyphs, ruling: Ruling) -> Page:
    page = Page([], glyphs.height, ruling=ruling)
    for line in _lines(glyphs):
        if not glyphs.is_upright(line[0].first):
            _add_sideways(page.sideways, line)
            continue
        has_right_to_left = any(RIGHT_TO_LEFT.search(word.text) for word in line)
        words = _words_as_drawn(glyphs, line) if has_right_to_left else line
        parts = _split(words, _size(glyphs, line), is_bold=glyphs.is_bold(line[-1].first))
        segments = [_segment(glyphs, cell) for part in parts for cell in _between_rules(part, ruling)]
        for segment in segments if has_right_to_left else ():
            segment.text, segment.words = _reading_order(segment.text), ()
        for segment in segments:
            segment.text = _clean(segment.text)
        page.segments += [segment for segment in segments if segment.text]
    return page


def _add_sideways(segments: list[Segment], words: list[Word]) -> None:
    """Add turned text, such as a stamp in the margin or the heading of a narrow column."""
    for word in words:
        size = word.right - word.left
        if segments and abs(segments[-1].left - word.left) < size / 2:
            last = segments[-1]
            last.text += f" {_clean(word.text)}"
            last.top, last.bottom = min(last.top, word.top), max(last.bottom, word.bottom)
        else:
            segments.append(Segment(_clean(word.text), word.left, word.right, word.top, word.bottom, size))


def _lines(glyphs: Glyphs) -> Iterator[list[Word]]:
    """Lines by where the words stand, because PDFium's own line ends also fall around superscripts."""
    line: list[Word] = []
    for word in glyphs.words():
        if line:
            last = line[-1]
            height = min(last.bottom - last.top, word.bottom - word.top)
            is_level = min(last.bottom, word.bottom) - max(last.top, word.top) >= 0.5 * height
            steps_left = word.right < last.left
            goes_back = steps_left and not any(RIGHT_TO_LEFT.search(w.text) for w in (*line, word))
            if goes_back or not is_level:
                yield line
                line = []
        line.append(word)
    if line:
        yield line


def _between_rules(words: list[Word], ruling: Ruling) -> Iterable[list[Word]]:
    middle = (words[0].top + words[0].bottom) / 2
    walls = sorted(r.at for r in ruling.down if words[0].left < r.at < words[-1].right and r.spans(middle))
    cells = groupby(words, key=lambda word: bisect(walls, (word.left + word.right) / 2))
    return [list(cell) for _, cell in cells]


def _split(line: list[Word], size: float, *, is_bold: bool) -> Iterator[list[Word]]:
    """Split a line at the gaps between cells. Justified text has wide gaps too, but they are all alike."""
    gaps = [after.left - before.right for before, after in pairwise(line)]
    spaces = [gap for gap in gaps if gap > 0.1 * size]
    narrowest = min(spaces) if len(spaces) > 1 else 0.45 * size
    part = [line[0]]
    for gap, word in zip(gaps, line[1:], strict=True):
        last = part[-1].text
        if gap > 0.45 * size and _is_cell_gap(gap / size, gap / narrowest, last, word.text):
            is_first = part == line[:1] and gap < 4 * size
            is_marker = is_first and (_MARKER.fullmatch(last) or (is_bold and _SECTION.fullmatch(last)))
            is_sign = (last in _CURRENCIES and len(part) == 1) or word.text in ("%", ")")
            if not (is_marker or is_sign):
                yield part
                part = []
        elif word.text in _CURRENCIES and _FIGURE.fullmatch(last) and len(part) < 3:
            yield part
            part = []
        elif abs(gap) < 0.06 * size and word.first > part[-1].last + 1:  # PDFium's space after a superscript
            word = part.pop()._replace(text=last + word.text, right=word.right, last=word.last)
        part.append(word)
    yield part


def _is_cell_gap(in_sizes: float, in_spaces: float, before: str, after: str) -> bool:
    if _FIGURE.fullmatch(before) and _FIGURE.fullmatch(after) and not before.endswith(","):
        return in_sizes > 0.65 or in_spaces > 1.5
    after_sentence = before.endswith((".", ":", "?", "!", "。", "，"))  # which typists and TeX space widely
    return in_sizes > 2 or (in_sizes > (1.4 if after_sentence else 0.8) and in_spaces > 1.5)


def _size(glyphs: Glyphs, words: list[Word]) -> float:
    """The type size of the longest word, which is no footnote mark. Some fonts state no true size."""
    longest = max(words, key=lambda word: word.right - word.left)
    size, height = glyphs.size(longest.first), longest.bottom - longest.top
    return size if 0.3 * height < size < 3 * height else max(1.0, round(height))


def _segment(glyphs: Glyphs, words: list[Word]) -> Segment:
    longest, size = max(words, key=lambda word: word.right - word.left), _size(glyphs, words)
    middle = (longest.top + longest.bottom) / 2
    return Segment(
        " ".join(word.text for word in words),
        min(word.left for word in words),
        max(word.right for word in words),
        middle - size / 2,
        middle + size / 2,
        size,
        all(glyphs.is_bold(word.first) for word in (words[0], words[-1], longest)),
        [word._replace(text=_clean(word.text)) for word in words] if len(words) < 12 else (),
    )


def _clean(text: str) -> str:
    text = _LEADER.sub(" ", text).strip()
    if text.isascii():
        return text.replace("\x02", "-")
    text = _SURROGATE_PAIR.sub(lambda pair: pair[0].encode("utf-16", "surrogatepass").decode("utf-16"), text)
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _SYMBOL_BULLET.sub("•", _HYPHEN.sub("-", text))


@dataclass
class _Glyph:
    box: Box
    letters: str  # from left to right
    index: int


def _words_as_drawn(glyphs: Glyphs, line: list[Word]) -> list[Word]:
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


def _reading_order(drawn: str) -> str:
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
        letters[start:end] = _reading_order(text[start:end]) if recurse else text[start:end][::-1]
    return "".join(letters)


def _with_brackets_facing_in(text: str) -> str:
    """PDFs differ on whether a mirrored bracket is stored as it looks or as it is meant."""
    text = re.sub(r"(?<!\S)[)\]}](?=\w)", lambda found: found[0].translate(_OPENING), text)
    return re.sub(r"(?<=\w)[(\[{](?!\w)", lambda found: found[0].translate(_CLOSING), text)
