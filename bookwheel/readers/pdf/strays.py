"""Text that is drawn apart from where it belongs: drop caps, footnote marks, doubled bold and watermarks."""

from collections import defaultdict
from itertools import product

from bookwheel.readers.layout.segments import Page, Segment, overlaps
from bookwheel.readers.marks import raised

_LONGEST_MARK = 9  # characters, as in "(a)(b)(c)"
_WORDS_OF_ONE_LETTER = "AIOEY"


def settle_strays(page: Page) -> None:
    page.segments = _without_doubles(page.segments)
    if len(page.segments) < 2:
        return
    usual = sorted(segment.size for segment in page.segments)[(len(page.segments) - 1) // 2]
    large = [segment for segment in page.segments if segment.size > 1.8 * usual]
    gone = {segment for segment in large if _join_drop_cap(segment, page.segments)}
    stamps = [segment for segment in large if segment not in gone and _lies_over_text(segment, page.segments)]
    page.stamps += [segment.text for segment in stamps]
    gone.update(stamps)
    page.segments = _with_marks_joined([segment for segment in page.segments if segment not in gone])


def _without_doubles(segments: list[Segment]) -> list[Segment]:
    """Text that is drawn again a little aside looks bold, or shadowed."""
    kept, last_with = [], dict[str, Segment]()
    for segment in segments:
        twin = last_with.get(segment.text)
        if twin and max(abs(twin.left - segment.left), abs(twin.top - segment.top)) < 0.2 * segment.size:
            continue
        kept.append(segment)
        last_with[segment.text] = segment
    return kept


def _join_drop_cap(letter: Segment, segments: list[Segment]) -> bool:
    """Put a large initial in front of the first of the lines that stand beside it."""
    if len(letter.text.lstrip("“‘\"'")) != 1 or not letter.text.isupper():
        return False
    level = (
        s for s in segments if letter.top - s.size < s.middle < letter.bottom and 1.8 * s.size < letter.size
    )
    beside = [s for s in level if -s.size < s.left - letter.right < s.size]
    if len(beside) < 2:
        return False
    first = min(beside, key=lambda segment: segment.middle)
    rest = first.text.split()[0].lower()
    is_word = letter.text[-1] in _WORDS_OF_ONE_LETTER and any(
        rest in segment.text.lower().split() for segment in segments if segment is not first
    )
    first.text, first.words = letter.text + " " * is_word + first.text, ()
    return True


def _lies_over_text(large: Segment, segments: list[Segment]) -> bool:
    margin = 0.2 * large.size  # of its box, which the letters do not fill
    level = (s for s in segments if large.top + margin < s.middle < large.bottom - margin)
    under = (s for s in level if 2.5 * s.size < large.size and overlaps(s, large))
    return sum(min(s.right, large.right) - max(s.left, large.left) > large.size for s in under) >= 2


def _with_marks_joined(segments: list[Segment]) -> list[Segment]:
    """Footnote marks that were drawn after the rest of the page go to the line that they end."""
    by_end: dict[tuple[int, int], list[Segment]] = defaultdict(list)  # in squares of ten points
    for segment in segments:
        by_end[int(segment.right // 10), int(segment.middle // 10)].append(segment)
    joined = set()
    for mark in (s for s in segments if len(s.text) <= _LONGEST_MARK and " " not in s.text):
        x, y = int((mark.left - 4) // 10), int(mark.middle // 10)
        near = (s for square in product((x - 1, x, x + 1), (y, y + 1)) for s in by_end.get(square, ()))
        if line := next((s for s in near if s not in joined and _is_mark_of(mark, s)), None):
            line.text += raised(mark.text)
            line.right, line.words = mark.right, ()
            joined.add(mark)
    return [segment for segment in segments if segment not in joined]


def _is_mark_of(mark: Segment, line: Segment) -> bool:
    is_raised = mark.size < 0.9 * line.size and 0.15 < (line.middle - mark.middle) / line.size < 0.7
    return is_raised and -0.2 < (mark.left - line.right) / line.size < 0.5
