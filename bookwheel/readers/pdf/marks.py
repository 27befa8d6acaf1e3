"""Finding a page's raised and struck-out text, links and tick boxes, and writing them into its words."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby

from bookwheel.readers import marks
from bookwheel.readers.layout.segments import Rule, Word
from bookwheel.readers.pdf.drawing import TickBox, box_of, is_centred_in
from bookwheel.readers.pdf.glyphs import Box, Glyphs

Line = list[Word]

# Each struck-out word is put between two code points that no text has, so that neighbours can be joined.
_FROM, _TO = "\U0010fffe", "\U0010ffff"
_ENDS_RAISED = re.compile(r"\^\S*$")
_TICKS = "xX×✓✔✗✘"


def with_brackets(text: str) -> str:
    return text.replace(f"{_TO} {_FROM}", " ").replace(_FROM, marks.STRUCK_OUT).replace(_TO, "]")


def ends_raised(text: str) -> bool:
    return bool(_ENDS_RAISED.search(text))


class Lines:
    """A page's lines, to be looked up by their height on it."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines = sorted(lines, key=lambda line: _middle(line[0]))
        self._middles = [_middle(line[0]) for line in self._lines]

    def between(self, top: float, bottom: float) -> list[Line]:
        return self._lines[bisect(self._middles, top) : bisect(self._middles, bottom)]


def _middle(word: Word) -> float:
    return (word.top + word.bottom) / 2


def struck_out(glyphs: Glyphs, lines: Lines, drawn: Sequence[Rule], annotated: Sequence[Rule]) -> set[int]:
    """The characters with a line through them. A drawn line that goes on past the words is a chart's."""
    struck: set[int] = set()
    for rule, is_annotated in (dict.fromkeys(drawn, False) | dict.fromkeys(annotated, True)).items():
        for line in lines.between(rule.at - 4, rule.at + 4):
            words = [word for word in line if word.left < rule.end and word.right > rule.start]
            indexes = (n for word in words for n in range(word.first, word.last + 1))
            if words and (is_annotated or _fits(rule, words)):
                crossed = [n for n in indexes if rule.start < sum(glyphs.box(n)[:2]) / 2 < rule.end]
                if crossed and (is_annotated or _is_through(glyphs, rule, crossed[0])):
                    struck.update(crossed)
    return struck


def _fits(rule: Rule, words: Line) -> bool:
    """Whether the line starts or ends with the words, and has words along most of its length."""
    slack = 0.5 * (words[0].bottom - words[0].top)
    overhangs = words[0].left - rule.start, rule.end - words[-1].right
    covered = sum(min(word.right, rule.end) - max(word.left, rule.start) for word in words)
    return abs(max(overhangs)) < slack and covered > max(slack, 0.6 * (rule.end - rule.start))


def _is_through(glyphs: Glyphs, rule: Rule, index: int) -> bool:
    return 0.15 < (glyphs.origin(index)[1] - rule.at) / max(1, glyphs.size(index)) < 0.5


def mark_characters(glyphs: Glyphs, line: Line, struck: set[int]) -> None:
    """Put a caret before what is raised, and brackets around what is struck out."""
    for n, word in enumerate(line):
        raised = _raised(glyphs, line, n)
        if raised or (struck and not struck.isdisjoint(range(word.first, word.last + 1))):
            line[n] = word._replace(text="".join(_pieces(glyphs, word, raised, struck)).strip())


def _raised(glyphs: Glyphs, line: Line, n: int) -> set[int]:
    """The word's characters that are smaller than those next to them, and stand higher."""
    word = line[n]
    reach, beside = 0.6 * (word.bottom - word.top), []
    lower = word.bottom + 0.3 * reach
    if n and line[n - 1].bottom > lower and word.left - line[n - 1].right < reach:
        beside.append(line[n - 1].first)
    if n + 1 < len(line) and line[n + 1].bottom > lower and line[n + 1].left - word.right < reach:
        beside.append(line[n + 1].first)
    if not (beside or word.is_uneven):
        return set()
    indexes = range(word.first, word.last + 1)
    sizes = {index: glyphs.size(index) for index in (*indexes, *beside)}
    largest = max(sizes, key=sizes.__getitem__)
    size, baseline = sizes[largest], glyphs.origin(largest)[1]
    small = (index for index in indexes if 0.45 * size < sizes[index] < 0.92 * size)
    return {index for index in small if 0.2 * size < baseline - glyphs.origin(index)[1] < 0.8 * size}


def _pieces(glyphs: Glyphs, word: Word, raised: set[int], struck: set[int]) -> Iterator[str]:
    runs = groupby(range(word.first, word.last + 1), key=lambda index: (index in raised, index in struck))
    for (is_raised, is_struck), run in runs:
        indexes = list(run)
        text = glyphs.text[indexes[0] : indexes[-1] + 1]
        following = glyphs.text[indexes[-1] + 1 : word.last + 1][:1]
        if is_raised and following in ("/", "⁄") and text.isdecimal():  # a fraction, as in 3 1/2
            text = f" {text}"
        elif is_raised:
            text = marks.raised(text, following)
        yield f"{_FROM}{text}{_TO}" if is_struck else text


def add_links(lines: Lines, links: list[tuple[Box, str]]) -> None:
    """Put each link's address after its words, unless they spell it out. A link may take several lines."""
    for address, boxes in groupby(links, key=lambda link: link[1]):
        linked = [
            (line, n)
            for (left, right, top, bottom), _ in boxes
            for line in lines.between(top, bottom)
            for n, word in enumerate(line)
            if word.left < right - 1 and word.right > left + 1
        ]
        shown = "".join(line[n].text for line, n in linked)
        if added := marks.address_after(shown, address):
            line, n = linked[-1]
            text = line[n].text.rstrip(".,;:")
            line[n] = line[n]._replace(text=text + added + line[n].text[len(text) :])


def add_tick_boxes(lines: Lines, boxes: list[TickBox]) -> None:
    """Make each box a word of the nearest line. Far from any word, it counts only on a form with ticks."""
    is_form = any(box.is_ticked for box in boxes)
    for box, is_ticked in boxes:
        places = [(line, word) for line in lines.between(box[2], box[3]) for word in line]
        inside = [(line, word) for line, word in places if is_centred_in(box_of(word), box)]
        if inside and inside[0][1].text in _TICKS:
            line, word = inside[0]
            line[line.index(word)] = word._replace(text=marks.TICKED, left=box[0], right=box[1])
        elif places and not inside:
            line, word = min(places, key=lambda place: _distance(place[1], box))
            if is_form or _distance(word, box) < 2 * (box[1] - box[0]):
                mark = word._replace(text=marks.box(is_ticked), left=box[0], right=box[1])
                line.insert(sum(other.left < box[0] for other in line), mark._replace(last=word.first))


def _distance(word: Word, box: Box) -> float:
    return max(word.left - box[1], box[0] - word.right)
