"""A page's words into lines in reading order, and each line into segments at its wide gaps."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from bookwheel.readers.layout.segments import RIGHT_TO_LEFT, Page, Ruling, Segment, Word
from bookwheel.readers.marks import HIDDEN, TICKED, UNTICKED, marked
from bookwheel.readers.pdf import marks
from bookwheel.readers.pdf.annotations import Annotations
from bookwheel.readers.pdf.characters import NO_SPACE
from bookwheel.readers.pdf.drawing import Drawing
from bookwheel.readers.pdf.glyphs import Glyphs
from bookwheel.readers.pdf.right_to_left import reading_order, words_as_drawn
from bookwheel.readers.pdf.strays import settle_strays

_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")  # and Arabic's joined forms
_LEADER = re.compile(r" ?\.(?: ?\.){4,} ?")  # the dots that lead the eye along a row
_HYPHEN = re.compile("[\x02\ufffe\u2011]")
_SYMBOL_BULLET = re.compile("^[\uf000-\uf0ff](?= |$)")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_FIGURE = re.compile(r"[(\-–—$€£]*\d[\d,./:%)-]*|[-–—]")
_MARKER = re.compile(r"[•●○▪■◦‣*–\uf000-\uf0ff-]|\(?\d{1,2}[.)]|\(?[a-z]\)|\([ivx]+\)")
_SECTION = re.compile(r"\d{1,2}(?:\.\d{1,2})+\.?")
_BOXES = (TICKED, UNTICKED, "☑")
_CURRENCIES = ("$", "€", "£", "¥")


def read_page(glyphs: Glyphs, drawing: Drawing, annotations: Annotations) -> Page:
    page = Page([], glyphs.height, ruling=drawing.ruling, comments=annotations.comments)
    upright, slanted = [], []
    for line in _lines(glyphs):
        if (turns := glyphs.turns(line[0].first)) == glyphs.upright:
            upright.append(line)
        elif turns is None:
            slanted += line
        else:
            _add_sideways(page.sideways, line)
    _add_marks(glyphs, upright, drawing, annotations)
    hidden = [] if drawing.pictures else [line for line in upright if glyphs.is_invisible(line[0].first)]
    for line in upright:
        segments = _segments(glyphs, line, drawing.ruling)
        # Invisible text is also what makes a scan, or letters drawn as outlines, searchable.
        for segment in segments if 2 * len(hidden) < len(upright) and line in hidden else ():
            segment.text, segment.words = marked(HIDDEN, segment.text), ()
        page.segments += segments
    page.stamps += [_stamp(glyphs, slanted)] if slanted else []
    settle_strays(page)
    return page


def _add_marks(glyphs: Glyphs, lines: list[list[Word]], drawing: Drawing, annotations: Annotations) -> None:
    by_height = marks.Lines(lines)
    struck = marks.struck_out(glyphs, by_height, drawing.ruling.across, annotations.strokes)
    for line in lines:
        marks.mark_characters(glyphs, line, struck)
    marks.add_links(by_height, annotations.links)
    marks.add_tick_boxes(by_height, drawing.tick_boxes)


def _segments(glyphs: Glyphs, line: list[Word], ruling: Ruling) -> list[Segment]:
    has_right_to_left = RIGHT_TO_LEFT.search(glyphs.text, line[0].first, line[-1].last + 1)
    words = words_as_drawn(glyphs, line) if has_right_to_left else line
    parts = _split(words, _size(glyphs, line), is_bold=glyphs.is_bold(line[-1].first))
    segments = [_segment(glyphs, cell) for part in parts for cell in _between_rules(part, ruling)]
    for segment in segments if has_right_to_left else ():
        segment.text, segment.words = reading_order(segment.text), ()
    for segment in segments:
        segment.text = _clean(segment.text)
    return [segment for segment in segments if segment.text]


def _stamp(glyphs: Glyphs, words: list[Word]) -> str:
    """A page's slanted text. A watermark may be tiled, and is then given once."""
    text = "".join(glyphs.text[word.first : word.last + 2] for word in words)
    parts = _clean(text).split()
    return " ".join(dict.fromkeys(parts) if 2 * len(set(parts)) <= len(parts) else parts)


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
            is_unlike = last.bottom - last.top + word.bottom - word.top > 2.3 * height
            if goes_back or not is_level or (is_unlike and _is_apart(glyphs, last, word)):
                yield line
                line = []
        line.append(word)
    if line:
        yield line


def _is_apart(glyphs: Glyphs, last: Word, word: Word) -> bool:
    """Whether one of two words of unlike height is a watermark or a drop cap."""
    shorter, taller = sorted((last.bottom - last.top, word.bottom - word.top))
    smaller, larger = sorted((glyphs.size(last.first), glyphs.size(word.first)))
    is_far_larger = taller > 2.4 * shorter and larger > 2.4 * smaller
    return is_far_larger or glyphs.turns(last.first) != glyphs.turns(word.first)


def _between_rules(words: list[Word], ruling: Ruling) -> Iterable[list[Word]]:
    middle = (words[0].top + words[0].bottom) / 2
    walls = sorted(r.at for r in ruling.down if words[0].left < r.at < words[-1].right and r.spans(middle))
    for box in (word for word in words if walls and word.text in _BOXES):  # its own sides are no walls
        walls = [at for at in walls if not box.left - 1 < at < box.right + 1]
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
            is_box = len(part) == 1 and last in _BOXES and word.text not in _BOXES and gap < 1.5 * size
            if not (is_marker or is_sign or is_box):
                yield part
                part = []
        elif word.text in _CURRENCIES and _FIGURE.fullmatch(last) and len(part) < 3:
            yield part
            part = []
        elif abs(gap) < 0.06 * size and _is_false_space(part[-1], word):
            word = part.pop()._replace(text=last + word.text, right=word.right, last=word.last)
        part.append(word)
    yield part


def _is_false_space(before: Word, after: Word) -> bool:
    """PDFium puts a space or a line end around a superscript. A slanted "f" only leans over a true space."""
    is_needed = after.text[0].isalnum() and (before.text[-1] in "fﬀ" or marks.ends_raised(before.text))
    return after.first > before.last + 1 and not is_needed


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
    text = marks.with_brackets(text).replace(NO_SPACE, "")
    text = _SURROGATE_PAIR.sub(lambda pair: pair[0].encode("utf-16", "surrogatepass").decode("utf-16"), text)
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _SYMBOL_BULLET.sub("•", _HYPHEN.sub("-", text))
