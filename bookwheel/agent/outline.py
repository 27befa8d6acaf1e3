"""A document's sections, definitions and tables, with their places."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from bookwheel.agent.results import ListedTable, Section, fitting
from bookwheel.agent.tables import Table, tables_of
from bookwheel.ingest.lines import has_lines_of_file
from bookwheel.storage.catalogue.documents import DocumentText


def entries_of(document: DocumentText, room: int) -> Iterator[Section | ListedTable]:
    """In order. A level is the depth of nesting, from 1. None takes much more than `room` tokens."""
    text, blocks = document.text, document.blocks()
    has_lines = has_lines_of_file(document.name, text, document.origin())
    tables = {table.block: table for table in tables_of(text, blocks)}
    line_ends = [end.start() for end in re.finditer("\n", text)]

    def line_at(offset: int) -> int | None:
        return bisect_left(line_ends, offset) + 1 if has_lines else None

    path: list[int] = []
    for block in blocks:
        if block.kind == "heading":
            path = [*(level for level in path if level < block.level), block.level]
            # In code, the heading starts with the comments above its definition.
            line = line_at(max(block.start, text.rfind(block.label, block.start, block.end)))
            title = block.label[: min(room // 4, 200)]
            yield Section(title=title, level=len(path), page=block.page, line=line, position=block.start)
        elif block in tables:
            yield _listed(tables[block], line_at(block.start), room)


def _listed(table: Table, line: int | None, room: int) -> ListedTable:
    columns = fitting(table.columns, room // 2)
    return ListedTable(
        name=table.name,
        caption=table.caption[: min(room // 8, 200)] or None,
        page=table.block.page,
        line=line,
        position=None if line or table.block.page else table.block.start,
        columns=columns,
        is_cut=len(columns) < len(table.columns) or None,
        rows=len(table.lines),
    )
