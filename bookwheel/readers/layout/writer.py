"""Writing a page's headings, paragraphs and tables, and carrying a table over to the next page."""

import re
from dataclasses import dataclass, replace
from functools import partial

from bookwheel.readers.builder import LONGEST_CAPTION, Builder, is_caption, is_lead_in
from bookwheel.readers.layout.cells import parts_of, rows_of_text, to_table
from bookwheel.readers.layout.columns import Column
from bookwheel.readers.layout.grids import Grid, Item
from bookwheel.readers.layout.headers import stands_out
from bookwheel.readers.layout.segments import Page, Segment
from bookwheel.readers.layout.stacks import LineJoiner, Stack, levels_of
from bookwheel.readers.marks import FOOTER, HEADER, STAMP
from bookwheel.readers.tables import Table

_CONTINUED = re.compile(r"\bcont(?:inu|['’]?d\b|\.)|fortsetzung|\(suite\)|续", re.IGNORECASE)
_UNITS = re.compile(r"\(.{1,80}\)")  # a line such as "(in millions)"
_PAGE_NUMBER = re.compile(r"(?<![\w-])\d{1,3}(?![\w-])|(?<=[Pp]age )\d+|^\d+ | \d+$")
NEAR_THE_END = 3  # items; notes may follow a table that goes on overleaf


@dataclass
class _OpenTable:
    """A table that reached the end of its page, and may continue on the next."""

    table: Table
    columns: list[Column]


class PageWriter:
    def __init__(self, builder: Builder, joiner: LineJoiner, levels: dict[Stack, int]) -> None:
        self._builder, self._joiner, self._levels = builder, joiner, levels
        self._open: _OpenTable | None = None
        self._pending = ""  # a paragraph that may go on in the next stack, or be a table's caption
        self._written: set[str] = set()  # running text

    def add(self, page: Page, items: list[Item]) -> None:
        earlier, self._open = self._open, None
        comments: dict[Item | None, list[str]] = {}
        for comment in page.comments:
            nearest = min(items, key=partial(_distance, comment), default=None)
            comments.setdefault(nearest, []).append(comment.text)
        self._add_once(HEADER, page.header)
        for n, item in enumerate(items):
            if isinstance(item, Grid):
                found = self._add_table(item, earlier if n <= 1 else None, page)
                self._open = found if _is_at_foot(item, items, page) else None
                earlier = None
            elif item in self._levels:
                self._flush()
                self._builder.heading(self._joiner.text(item), self._levels[item])
                self._open = None
                earlier = earlier if _CONTINUED.search(self._joiner.text(item)) else None
            else:
                self._add_paragraph(self._joiner.text(item))
            if item in comments:
                self._add_apart(comments[item])
        self._add_apart(comments.get(None, []))
        self._builder.paragraph(" ".join(segment.text for segment in page.sideways))
        self._add_once(STAMP, page.stamps)
        self._add_once(FOOTER, page.footer)

    def _add_apart(self, lines: list[str]) -> None:
        self._flush()
        self._builder.paragraph("\n".join(lines))

    def _add_once(self, opening: str, texts: list[str]) -> None:
        """Running text is written where it first stands. A page number in it does not make it new."""
        keys = {text if opening == STAMP else _PAGE_NUMBER.sub("", text).strip(): text for text in texts}
        if new := [text for key, text in keys.items() if key not in self._written]:
            self._builder.paragraph(f"{opening}{'; '.join(new)}]")
        self._written.update(keys)

    def _add_paragraph(self, text: str) -> None:
        """A paragraph that stops in mid-sentence goes on in the next column, or after a wide line space."""
        breaks_off = len(self._pending) > 30 and (
            self._pending[-1].islower() or self._pending.endswith(("-", ","))
        )
        if breaks_off and text[:1].islower():
            self._pending = "".join(self._joiner.join(self._pending, text, " "))
        elif _UNITS.fullmatch(text) and _introduces(self._pending):
            self._pending += f"\n{text}"
        else:
            self._flush()
            self._pending = text

    def _flush(self) -> None:
        self._builder.paragraph(self._pending)
        self._pending = ""

    def _add_table(self, grid: Grid, earlier: _OpenTable | None, page: Page) -> _OpenTable:
        is_introduced = _introduces(self._pending)
        is_new = is_introduced and not _CONTINUED.search(self._pending)
        goes_on = earlier if earlier and not is_new and grid.fits(earlier.columns) else None
        table, columns = to_table(grid, page.ruling, self._cell_text), grid.columns
        if goes_on and table.header == goes_on.table.header:
            table.caption = table.caption or goes_on.table.caption
        elif goes_on and not _has_own_header(grid):
            columns, bands = goes_on.columns, [*levels_of(grid.header)[::-1], *grid.body]
            table = replace(goes_on.table, rows=rows_of_text(bands, grid, columns, self._cell_text))
        elif is_introduced:
            table.caption, self._pending = [self._pending, *table.caption], ""
        self._flush()
        step = -1 if page.is_right_to_left else 1
        in_order = Table(table.caption, table.header[::step], [row[::step] for row in table.rows])
        for part in parts_of(in_order.without_empty_columns()):
            self._builder.table(part)
        return _OpenTable(table, columns)

    def _cell_text(self, cell: Stack) -> str:
        return " ".join(self._joiner.text(cell).split())


def _introduces(paragraph: str) -> bool:
    """Whether the paragraph is the caption of a table that follows it."""
    leads_on = (paragraph.endswith(":") or ":\n(" in paragraph) and len(paragraph) <= LONGEST_CAPTION
    return bool(paragraph) and (leads_on or is_caption(paragraph) or is_lead_in(paragraph))


def _has_own_header(grid: Grid) -> bool:
    """In a table of words alone, only bold type tells a header from a row."""
    return bool(grid.header) and (grid.has_numbers or stands_out(grid.header, grid.body[-1]))


def _is_at_foot(grid: Grid, items: list[Item], page: Page) -> bool:
    return grid in items[-NEAR_THE_END:] and grid.bottom > 0.6 * page.height


def _distance(comment: Segment, item: Item) -> float:
    across = max(0, item.left - comment.right, comment.left - item.right)
    return across + max(0, item.top - comment.middle, comment.middle - item.bottom)
