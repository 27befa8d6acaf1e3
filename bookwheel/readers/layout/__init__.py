"""From text at places on pages to headings, paragraphs and tables, as a person would read them."""

from collections.abc import Sequence
from dataclasses import replace

from bookwheel.readers.builder import Builder
from bookwheel.readers.layout.grids import Grid, Item, find_grids
from bookwheel.readers.layout.headings import Outline, body_style, heading_levels
from bookwheel.readers.layout.line_numbers import remove_line_numbers
from bookwheel.readers.layout.margins import remove_running_text
from bookwheel.readers.layout.order import in_column_order, insert_by_place, tables_row_by_row, top_down
from bookwheel.readers.layout.ruled import take_ruled_grids
from bookwheel.readers.layout.segments import Page
from bookwheel.readers.layout.stacks import Band, LineJoiner, Stack, bands_of
from bookwheel.readers.layout.writer import NEAR_THE_END, PageWriter


def add_pages(
    pages: Sequence[Page], builder: Builder, outline: Outline | None = None, *, numbered: bool = True
) -> None:
    body = body_style(pages)
    for page in pages:
        remove_line_numbers(page)
    remove_running_text(pages, body[0])
    joiner = LineJoiner(segment.text for page in pages for segment in page.segments)
    laid_out: list[list[Item]] = []
    for page in pages:
        after_table = bool(laid_out) and any(isinstance(item, Grid) for item in laid_out[-1][-NEAR_THE_END:])
        laid_out.append(_items(page, after_table=after_table))
    stacks = [(n, item) for n, items in enumerate(laid_out, 1) for item in items if isinstance(item, Stack)]
    writer = PageWriter(builder, joiner, heading_levels(stacks, outline or {}, body))
    for number, (page, items) in enumerate(zip(pages, laid_out, strict=True), 1):
        builder.page = number if numbered else None
        for picture in page.pictures:  # only now, because large words in a picture are no headings
            insert_by_place(items, _items(picture, after_table=False))
        writer.add(page, items)


def _items(page: Page, *, after_table: bool) -> list[Item]:
    ruled = take_ruled_grids(page)
    segments = tables_row_by_row(in_column_order(page.segments, right_to_left=page.is_right_to_left))
    items: list[Item] = []
    for found in find_grids(bands_of(segments), may_continue=after_table and not ruled):
        items += [found] if isinstance(found, Grid) else _loose(found[:: -1 if page.is_right_to_left else 1])
    items = top_down(items)
    for grid in sorted(ruled, key=lambda grid: grid.top):
        insert_by_place(items, [grid])
    return items


def _loose(band: Band) -> list[Stack]:
    """A band outside any table. Single lines side by side, such as a number and its heading, are one line."""
    if len(band) == 1 or any(len(stack.lines) > 1 for stack in band):
        return band
    lines = [stack.lines[0] for stack in band]
    longest = max(lines, key=lambda line: len(line.text))
    return [Stack([replace(longest, text=" ".join(line.text for line in lines))])]
