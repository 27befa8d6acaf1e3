"""For formats that are not plain text: collects headings, paragraphs and tables, and joins them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from bookwheel.readers.reading import Reading
from bookwheel.readers.tables import CAPTION, Table, tables_in
from bookwheel.records import Block
from bookwheel.text.normalise import storable

LONGEST_HEADING = 300  # characters
LONGEST_CAPTION = 300
_LONGEST_LEAD_IN = 150


@dataclass
class _Piece:
    text: str
    block: Block
    has_caption: bool = False


class Builder:
    def __init__(self, warnings: Iterable[str] = ()) -> None:
        self.page: int | None = None
        self.seconds: float | None = None
        self.warnings = list(warnings)
        self.unread: list[str] = []
        self._pieces: list[_Piece] = []

    def heading(self, text: str, level: int, anchor: str = "") -> None:
        text = " ".join(text.split())
        if len(text) > LONGEST_HEADING or CAPTION.match(text):
            self.paragraph(text)
        else:
            self._add(text, Block("heading", 0, 0, level=level, label=text, anchor=anchor))

    def paragraph(self, text: str) -> None:
        self._add(text.strip(), Block("paragraph", 0, 0))

    def code(self, text: str) -> None:
        self._add(text.strip("\n").rstrip(), Block("code", 0, 0))

    def grid(self, rows: Iterable[Sequence[str]]) -> None:
        for table in tables_in(rows):
            self.table(table)

    def table(self, table: Table) -> None:
        self._add(table.text(), Block("table", 0, 0, label=table.label()))

    def records(self, lines: Iterable[str]) -> None:
        """JSON records. The chunker keeps each line whole, as it does a table's rows."""
        self._add("\n".join(lines), Block("table", 0, 0))

    def include(self, reading: Reading, *, deeper: int = 0, prefix: str = "") -> None:
        """Add another reading, with its headings some levels `deeper` and its messages after `prefix`."""
        for block in reading.blocks:
            moved = replace(block, level=block.level + deeper) if block.level else block
            text = reading.text[block.start : block.end].rstrip()
            self._pieces.append(_Piece(text, moved, has_caption=True))
        self.warnings += [prefix + message for message in reading.warnings]
        self.unread += [prefix + message for message in reading.unread]

    def has_body(self) -> bool:
        return any(piece.block.kind != "heading" for piece in self._pieces)

    def finish(self, title: str = "") -> Reading:
        self._attach_captions()
        pieces, blocks, offset = [piece for piece in self._pieces if piece.text], [], 0
        for piece in pieces:
            label = storable(piece.block.label)
            blocks.append(replace(piece.block, start=offset, end=offset + len(piece.text), label=label))
            offset += len(piece.text) + 2
        text = storable("\n\n".join(piece.text for piece in pieces))
        title = storable(" ".join(title.split())[:LONGEST_HEADING])
        return Reading(text, blocks, title, warnings=self.warnings, unread=self.unread)

    def _add(self, text: str, block: Block) -> None:
        if text.strip():
            self._pieces.append(_Piece(text, replace(block, page=self.page, seconds=self.seconds)))

    def _attach_captions(self) -> None:
        """Make a caption part of its table: a numbered one above, else below, else a lead-in above."""
        neighbours = [pair for pair in pairwise(self._pieces) if pair[0].block.page == pair[1].block.page]
        for above, table in neighbours:
            _attach(above, table, is_caption(above.text))
        for table, below in neighbours:
            _attach(below, table, is_caption(below.text))
        for above, table in neighbours:
            _attach(above, table, is_lead_in(above.text))


def is_caption(text: str) -> bool:
    return len(text) <= LONGEST_CAPTION and bool(CAPTION.match(text.lstrip("*_")))


def is_lead_in(text: str) -> bool:
    return len(text) <= _LONGEST_LEAD_IN and not text.rstrip().endswith((".", "。", "!", "?"))


def _attach(caption: _Piece, table: _Piece, fits: bool) -> None:
    is_free = table.block.kind == "table" and not table.has_caption
    if fits and is_free and caption.text and caption.block.kind == "paragraph":
        table.text = f"{caption.text}\n{table.text}"
        table.block = replace(table.block, label=f"{caption.text}\n{table.block.label}")
        table.has_caption, caption.text = True, ""
