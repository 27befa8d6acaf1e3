"""Taking running headers, footers and page numbers out of a page's text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bookwheel.readers.layout.order import is_prose
from bookwheel.readers.layout.segments import Page, Segment, in_rows, rows_of

_MARGIN = 0.15  # of the page's height
_MOST_ROWS = 3
_NUMBER = re.compile(r"\d{1,6}")
_BEFORE_PAGE_NUMBER = re.compile(
    r"(?:^|[|•·–—-]|\b(?:p|pg|s|page|seite|p[aá]gina|стр)\.?|第)\s*$", re.IGNORECASE
)
_AFTER_PAGE_NUMBER = re.compile(r"\s*(?:/|of|von|de|sur|di)\s*\d")
_PAGE_NUMBER = re.compile(
    r"\W*(?:(?i:p|pg|s|page|seite|p[aá]gina|стр)\.? )?(?:\d{1,6}|[ivx]{1,5})(?: ?(?:/|[a-z]{2,3}) ?\d+)?\W*"
)
_ROMAN = re.compile(r"[ivx]{1,5}")
_NEARBY = 4  # pages; left and right pages often have different headers

Row = list[Segment]
Places = dict[str, dict[int, float]]  # for each text, its height on each page that has it


def remove_running_text(pages: Sequence[Page], body_size: float) -> None:
    """Running text repeats at the edges of pages, but for the page number, and stands clear of the body."""
    edges = [(n, edge) for n, page in enumerate(pages) for edge in _edges(page)]
    _move_stamps(pages)
    _remove_numbers_under_text(pages, [edge for _, edge in edges[1::2]])
    seen: Places = defaultdict(dict)
    for n, edge in edges:
        for row in _in_margin(edge, pages[n]):
            for key in _keys(row, n):
                seen[key][n] = row[0].middle
    for n, edge in edges:
        count = 0
        for depth, row in enumerate(_in_margin(edge, pages[n]), 1):
            is_title = row[0].size > 1.3 * body_size  # of a slide, say
            if is_title or not _repeats(row, n, seen, len(pages)):
                break
            if depth < len(edge) and _stands_clear(row, edge[depth:]):
                count = depth
        _move_rows(pages[n], edge[:count])


def _move_stamps(pages: Sequence[Page]) -> None:
    counts = Counter(text for page in pages for text in {segment.text for segment in page.sideways})
    repeated = {text for text, count in counts.items() if count > max(2, len(pages) / 3)}
    for page in pages:
        page.stamps += [segment.text for segment in page.sideways if segment.text in repeated]
        page.sideways = [segment for segment in page.sideways if segment.text not in repeated]


def _remove_numbers_under_text(pages: Sequence[Page], feet: list[list[Row]]) -> None:
    """A printed web page has its number right under its text, however high up that ends."""
    numbers: dict[int, Segment] = {}
    for n, rows in enumerate(feet):
        if len(rows) > 1 and len(rows[0]) == 1 and _NUMBER.fullmatch((last := rows[0][0]).text):
            numbers |= {n: last} if last.top - rows[1][0].bottom > last.size / 2 else {}
    offsets = {n: int(number.text) - n for n, number in numbers.items()}
    for n, offset in offsets.items():
        if sum(offsets.get(other) == offset for other in range(n - 2, n + 3)) > 2:
            pages[n].segments.remove(numbers[n])


def _move_rows(page: Page, rows: list[Row]) -> None:
    """To the page's header or footer, less the page number."""
    running = [segment for row in rows for segment in row]
    page.segments = [segment for segment in page.segments if segment not in running]
    for segment in in_rows(running):
        if not _PAGE_NUMBER.fullmatch(segment.text):
            (page.header if segment.middle < page.height / 2 else page.footer).append(segment.text)


def _repeats(row: Row, n: int, seen: Places, page_count: int) -> bool:
    """Whether the row is at the same height on two pages nearby, or on one if it is on many pages."""
    for key in _keys(row, n):
        heights = (seen[key][m] for m in range(n - _NEARBY, n + _NEARBY + 1) if m != n and m in seen[key])
        others = sum(abs(height - row[0].middle) < row[0].size for height in heights)
        if others >= 2 or (others and len(seen[key]) > page_count / 3):
            return True
    return len(row) == 1 and bool(_ROMAN.fullmatch(row[0].text))


def _edges(page: Page) -> list[list[Row]]:
    """The rows from the top down, and from the bottom up."""
    rows = rows_of(page.segments)
    return [rows[: _MOST_ROWS + 2], rows[::-1][: _MOST_ROWS + 2]]


def _in_margin(edge: list[Row], page: Page) -> list[Row]:
    return [row for row in edge[:_MOST_ROWS] if not _MARGIN < row[0].middle / page.height < 1 - _MARGIN]


def _stands_clear(row: Row, inner: list[Row]) -> bool:
    """Not the first row of a table or a paragraph."""
    gap = abs(row[0].middle - inner[0][0].middle)
    if len(row) > 1 and len(inner[0]) > 1 and not any(map(is_prose, row)):
        row_gap = abs(inner[0][0].middle - inner[-1][0].middle) / max(1, len(inner) - 1)
        return gap > max(1.5 * row_gap, 2.5 * row[0].size)
    return gap > 1.5 * row[0].size or row[0].text.isdecimal()


def _keys(row: Row, page_index: int) -> Iterator[str]:
    """A row's text, and versions in which a possible page number is replaced by its offset from the page."""
    text = " | ".join(segment.text for segment in row)
    yield text
    for number in list(_NUMBER.finditer(text))[-16:]:
        before, after, offset = text[: number.start()], text[number.end() :], int(number[0]) - page_index
        is_in_long_line = offset <= 1 and len(text.split()) > 3  # but not "Room 2" or "Invoice No. 1042"
        if is_in_long_line or _BEFORE_PAGE_NUMBER.search(before[-20:]) or _AFTER_PAGE_NUMBER.match(after):
            yield f"{before}\0{offset}\0{after}"
        if not (before and after) and len(text.split()) > 5:  # also in an extract, whose pages skip
            yield (before + after).strip(" |")
