"""A page's words into lines, and each line into segments at its wide gaps."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from bookwheel.ingest.readers.layout.segments import RIGHT_TO_LEFT, Page, Segment, Word
from bookwheel.ingest.readers.pdf.glyphs import Glyphs
from bookwheel.ingest.readers.pdf.right_to_left import reading_order, words_as_drawn

_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")  # and Arabic's joined forms
_HYPHEN = re.compile("[\x02\ufffe]")
_SYMBOL_BULLET = re.compile("^[\uf000-\uf0ff](?= |$)")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_FIGURE = re.compile(r"[(\-–—$€£]*\d[\d,./:%)-]*|[-–—]")
_MARKER = re.compile(r"[•●○▪■◦‣*–\uf000-\uf0ff-]|\(?\d{1,2}[.)]|\(?[a-z]\)|\([ivx]+\)")
_CURRENCIES = ("$", "€", "£", "¥")


def read_page(glyphs: Glyphs) -> Page:
    page = Page([], glyphs.height)
    sideways: list[str] = []
    for line in _lines(glyphs):
        if glyphs.turns(line[0].first) != glyphs.upright:
            sideways += [word.text for word in line]
            continue
        is_mixed = any(RIGHT_TO_LEFT.search(word.text) for word in line)
        words = words_as_drawn(glyphs, line) if is_mixed else line
        segments = [_segment(glyphs, part) for part in _split(words, _size(glyphs, line))]
        for segment in segments if is_mixed else ():
            segment.text, segment.words = reading_order(segment.text), ()
        for segment in segments:
            segment.text = _clean(segment.text)
        page.segments += segments
    page.sideways = [_clean(" ".join(sideways))]
    return page


def _lines(glyphs: Glyphs) -> Iterator[list[Word]]:
    """By where the words stand. PDFium's own line ends also fall around superscripts."""
    line: list[Word] = []
    for word in glyphs.words():
        if line:
            last = line[-1]
            height = min(last.bottom - last.top, word.bottom - word.top)
            is_level = min(last.bottom, word.bottom) - max(last.top, word.top) >= 0.5 * height
            goes_back = word.right < last.left and not any(
                RIGHT_TO_LEFT.search(w.text) for w in (*line, word)
            )
            if goes_back or not is_level:
                yield line
                line = []
        line.append(word)
    if line:
        yield line


def _split(line: list[Word], size: float) -> Iterator[list[Word]]:
    """Justified text has wide gaps too, but they are all alike."""
    gaps = [after.left - before.right for before, after in pairwise(line)]
    narrowest = max(0.2 * size, min((gap for gap in gaps if gap > 0.1 * size), default=0))
    part = [line[0]]
    for gap, word in zip(gaps, line[1:], strict=True):
        last = part[-1].text
        if gap > 0.45 * size and _is_cell_gap(gap / size, gap / narrowest, last, word.text):
            is_list_marker = (
                len(part) == 1 and part[0] is line[0] and gap < 3 * size and _MARKER.fullmatch(last)
            )
            is_sign = (last in _CURRENCIES and len(part) == 1 and _FIGURE.match(word.text)) or word.text in (
                "%",
                ")",
            )
            if not (is_list_marker or is_sign):
                yield part
                part = []
        elif word.text in _CURRENCIES and gap > 0.45 * size and _FIGURE.fullmatch(last):
            yield part
            part = []
        part.append(word)
    yield part


def _is_cell_gap(in_sizes: float, in_spaces: float, before: str, after: str) -> bool:
    if _FIGURE.fullmatch(before) and _FIGURE.fullmatch(after) and not before.endswith(","):
        return in_sizes > 0.65 or in_spaces > 1.5
    after_sentence = before.endswith((".", ":", "?", "!", "。", "，"))  # which typists and TeX space widely
    return in_sizes > 2 or (in_sizes > 0.8 + 0.6 * after_sentence and in_spaces > 2.2)


def _size(glyphs: Glyphs, words: list[Word]) -> float:
    """That of the longest word, so not of a footnote's mark. Some fonts state no true size."""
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
    if text.isascii():
        return text.replace("\x02", "-")
    text = _SURROGATE_PAIR.sub(lambda pair: pair[0].encode("utf-16", "surrogatepass").decode("utf-16"), text)
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _SYMBOL_BULLET.sub("•", _HYPHEN.sub("-", text))
