"""From text at places on pages to headings, paragraphs and tables, as a person would read them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bookwheel.readers.builder import Builder, is_caption, is_lead_in
from bookwheel.readers.layout.cells import parts_of, rows_of_text, to_table
from bookwheel.readers.layout.columns import Column
from bookwheel.readers.layout.grids import Grid, Item, find_grids
from bookwheel.readers.layout.headers import stands_out
from bookwheel.readers.layout.ruled import take_ruled_grids
from bookwheel.readers.layout.headings import Outline, body_style, heading_levels
from bookwheel.readers.layout.margins import remove_running_text
from bookwheel.readers.layout.order import in_column_order, tables_row_by_row, top_down
from bookwheel.readers.layout.segments import Page, overlaps
from bookwheel.readers.layout.stacks import Band, LineJoiner, Stack, bands_of, levels_of
from bookwheel.readers.tables import Table

_CONTINUED = re.compile(r"\bcont(?:inu|['’]?d\b|\.)|fortsetzung|\(suite\)|续", re.IGNORECASE)
_LONGEST_CAPTION = 300  # characters
_NEAR_THE_END = 3  # items; notes may follow a table that goes on overleaf


@dataclass
class _OpenTable:
    """A table that reached the end of its page, and may continue on the next."""

    table: Table
    columns: list[Column]


def add_pages(
    pages: Sequence[Page], builder: Builder, outline: Outline | None = None, *, numbered: bool = True
) -> None:
    body = body_style(pages)
    remove_running_text(pages, body[0])
    joiner = LineJoiner(segment.text for page in pages for segment in page.segments)
    laid_out: list[list[Item]] = []
    for page in pages:
        after_table = bool(laid_out) and any(isinstance(item, Grid) for item in laid_out[-1][-_NEAR_THE_END:])
        laid_out.append(_items(page, after_table=after_table))
    stacks = [(n, item) for n, items in enumerate(laid_out, 1) for item in items if isinstance(item, Stack)]
    writer = _PageWriter(builder, joiner, heading_levels(stacks, outline or {}, body))
    for number, (page, items) in enumerate(zip(pages, laid_out, strict=True), 1):
        builder.page = number if numbered else None
        writer.add(page, items)


def _items(page: Page, *, after_table: bool) -> list[Item]:
    ruled = take_ruled_grids(page)
    segments = tables_row_by_row(in_column_order(page.segments, right_to_left=page.is_right_to_left))
    items: list[Item] = []
    for found in find_grids(bands_of(segments), may_continue=after_table and not ruled):
        items += [found] if isinstance(found, Grid) else _loose(found[:: -1 if page.is_right_to_left else 1])
    for grid in sorted(ruled, key=lambda grid: grid.top):
        above = [n for n, item in enumerate(items) if item.bottom <= grid.top and overlaps(item, grid)]
        items.insert(max(above, default=-1) + 1, grid)
    return top_down(items)


def _is_at_foot(grid: Grid, items: list[Item], page: Page) -> bool:
    return grid in items[-_NEAR_THE_END:] and grid.bottom > 0.6 * page.height


def _loose(band: Band) -> list[Stack]:
    """A band outside any table. Single lines side by side, such as a number and its heading, are one line."""
    if len(band) == 1 or any(len(stack.lines) > 1 for stack in band):
        return band
    lines = [stack.lines[0] for stack in band]
    longest = max(lines, key=lambda line: len(line.text))
    return [Stack([replace(longest, text=" ".join(line.text for line in lines))])]


class _PageWriter:
    def __init__(self, builder: Builder, joiner: LineJoiner, levels: dict[Stack, int]) -> None:
        self._builder, self._joiner, self._levels = builder, joiner, levels
        self._open: _OpenTable | None = None
        self._pending = ""  # a paragraph that may go on in the next stack, or be a table's caption

    def add(self, page: Page, items: list[Item]) -> None:
        earlier, self._open = self._open, None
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
        self._flush()
        self._builder.paragraph(" ".join(segment.text for segment in page.sideways))

    def _add_paragraph(self, text: str) -> None:
        """A paragraph that stops in mid-sentence goes on in the next column, or after a wide line space."""
        breaks_off = len(self._pending) > 30 and (
            self._pending[-1].islower() or self._pending.endswith(("-", ","))
        )
        if breaks_off and text[:1].islower():
            self._pending = "".join(self._joiner.join(self._pending, text, " "))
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
    leads_on = paragraph.endswith(":") and len(paragraph) <= _LONGEST_CAPTION
    return bool(paragraph) and (leads_on or is_caption(paragraph) or is_lead_in(paragraph))


def _has_own_header(grid: Grid) -> bool:
    """In a table of words alone, only bold type tells a header from a row."""
    return bool(grid.header) and (grid.has_numbers or stands_out(grid.header, grid.body[-1]))
