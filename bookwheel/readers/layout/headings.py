"""Which stacks are headings, and of what level."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from bookwheel.readers.layout.segments import Page
from bookwheel.readers.layout.stacks import Stack

Outline = Mapping[int, Mapping[str, int]]  # for each page, the level of each title that points to it
Style = tuple[float, bool]

_LONGEST = 150  # characters
_LARGER = 1.15  # times the body's type size, from which a line stands out
_NOT_A_LETTER = re.compile(r"[\W\d_]+")


def body_style(pages: Sequence[Page]) -> Style:
    usage: Counter[Style] = Counter()
    for segment in (segment for page in pages for segment in page.segments):
        usage[segment.size, segment.bold] += len(segment.text)
    return max(usage, key=usage.__getitem__, default=(0.0, False))


def heading_levels(stacks: Sequence[tuple[int, Stack]], outline: Outline, body: Style) -> dict[Stack, int]:
    """`stacks` come with their page numbers."""
    short = [(page, stack) for page, stack in stacks if len(stack.lines) <= 3]
    return _from_outline(short, outline) or _from_type(short, body)


def _from_outline(stacks: Sequence[tuple[int, Stack]], outline: Outline) -> dict[Stack, int]:
    """Headings that match a bookmark. Empty if most bookmarks match none."""
    bookmarks = ((page, _letters(title), level) for page in outline for title, level in outline[page].items())
    titles = {(page, letters): level for page, letters, level in bookmarks if letters}
    expected, levels = len(titles), {}
    for page, stack in stacks:
        if page in outline and (level := titles.pop((page, _letters(stack.text)), 0)):
            levels[stack] = level
    return levels if len(levels) >= max(2, expected / 2) else {}


def _from_type(stacks: Sequence[tuple[int, Stack]], body: Style) -> dict[Stack, int]:
    """Headings by their type: a larger size ranks higher, and at the same size bold does."""
    styles = {}
    for _, stack in stacks:
        ratio = round(stack.size / body[0], 2)
        is_bolder = stack.bold and not body[1]
        if (ratio >= _LARGER or (is_bolder and ratio >= 1)) and _reads_like_heading(stack.text):
            styles[stack] = ratio, stack.bold
    ranked = sorted(set(styles.values()), reverse=True)
    return {stack: ranked.index(style) + 1 for stack, style in styles.items()}


def _reads_like_heading(text: str) -> bool:
    """Not a bold sentence, and not a row of totals."""
    mostly_letters = len(_letters(text)) >= max(2, 0.65 * len(text.replace(" ", "")))
    return len(text) <= _LONGEST and mostly_letters and not text.endswith((",", ";"))


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text).casefold()
