"""From anydoc's document model to blocks, for text documents, slides and books.

Only `to_document` is called, which works on this machine alone. anydoc's hosted OCR is never used.
"""

import re
from collections.abc import Iterable, Iterator

import anydoc

from bookwheel.readers import symbols, tables
from bookwheel.readers.builder import Builder
from bookwheel.readers.marks import COMMENT, box, linked, list_number
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.pictures import Pictures
from bookwheel.readers.office.prepared import END_OF_HIDDEN_SLIDE, END_OF_SLIDE, Prepared
from bookwheel.readers.office.text import Margins, slide_title
from bookwheel.readers.reading import File, Reading

_PICTURE_NAME = re.compile(r".*\.(?:png|jpe?g|gif|bmp|tiff?|svg|[ew]mf)", re.IGNORECASE)


def read(prepared: Prepared, kind: anydoc.Format | None, file: File) -> Reading:
    walker = _Walker(anydoc.to_document(prepared.data, kind), prepared, Pictures(file))
    return walker.read(is_deck=kind in ("pptx", "odp"))


class _Walker:
    def __init__(self, document: anydoc.Document, prepared: Prepared, pictures: Pictures) -> None:
        self._builder, self._blocks = Builder(prepared.warnings), document.blocks
        self._prepared, self._pictures, self._margins = prepared, pictures, Margins()
        self._notes = {note.id: note for note in document.notes}
        self._images = {asset.id: asset for asset in document.assets if asset.media_type.startswith("image/")}
        self._cited: list[str] = []  # the footnotes and pictures of the current block
        self._shown: list[int] = []
        self._has_headings = any(block.kind == "heading" for block in self._blocks)

    def read(self, *, is_deck: bool) -> Reading:
        slides = _by_slide(self._blocks) if is_deck else []
        for number, (blocks, is_hidden) in enumerate(slides, 1):
            self._add_slide(number, blocks, is_hidden)
        if not slides:
            self.add(self._blocks)
        self._cited, self._shown = list(self._notes), list(self._images)  # any that nothing refers to
        self._builder.page = None
        self._add_attached()
        self._builder.paragraph(self._resolved(self._prepared.asides))
        self._pictures.report(self._builder)
        reading = self._margins.around(self._builder.finish())
        if symbols.UNKNOWN in reading.text:
            reading.warnings.append(f"Some of its symbols are unknown, and stand as {symbols.UNKNOWN}.")
        return reading

    def add(self, blocks: Iterable[anydoc.Block]) -> None:
        for block in blocks:
            # Many people never use heading styles, and make a line bold instead.
            if block.kind == "heading" or (not self._has_headings and _is_bold_line(block)):
                title, comments = self._heading(block)
                self._builder.heading(title, block.level or 1)
                self._builder.paragraph(comments)
            elif block.kind == "code_block":
                self._builder.code(self._resolved(block.text or ""))
            elif block.kind == "block_quote":
                self.add(block.blocks or ())
            elif block.table:
                self._add_table(block.table)
            else:
                self._builder.paragraph("\n".join(self._lines(block)))
            self._add_attached()

    def _add_slide(self, number: int, blocks: list[anydoc.Block], is_hidden: bool) -> None:
        self._builder.page = number
        if blocks:
            has_title = blocks[0].kind == "heading"
            title, comments = self._heading(blocks[0]) if has_title else ("", "")
            self._builder.heading(slide_title(title, number, is_hidden), 2)
            self._builder.paragraph(comments)
            self.add(blocks[1:] if has_title else blocks)

    def _add_attached(self) -> None:
        """Footnotes and pictures follow the block that refers to them, so that they share a passage."""
        cited, shown, self._cited, self._shown = self._cited, self._shown, [], []
        for image in filter(None, (self._images.pop(asset_id, None) for asset_id in shown)):
            self._pictures.add(image.data, self._builder)
        for note in filter(None, (self._notes.pop(note_id, None) for note_id in cited)):
            self.add(note.blocks)

    def _heading(self, block: anydoc.Block) -> tuple[str, str]:
        """Its words, and the comments on it."""
        title, start, rest = self._resolved(self._inline(block.content)).partition(COMMENT)
        return title, start + rest

    def _add_table(self, table: anydoc.Table) -> None:
        slots = table.grid
        if table.kind == "layout":
            self.add(block for row in slots for slot in row if slot.cell for block in slot.cell.blocks)
        else:
            self._builder.grid(self._grid(slots))

    def _grid(self, slots: list[list[anydoc.CellSlot]]) -> list[list[str]]:
        grid = [[""] * len(row) for row in slots]
        for top, row in enumerate(slots):
            for left, slot in enumerate(row):
                if cell := slot.cell:
                    grid[top][left] = " ".join(line for block in cell.blocks for line in self._lines(block))
                    bottom = min(top + cell.row_span, len(grid))
                    tables.merge(grid, range(top, bottom), range(left, left + cell.col_span))
        return grid

    def _lines(self, block: anydoc.Block) -> Iterator[str]:
        """Any block as plain lines."""
        if listing := block.list:
            for number, item in enumerate(listing.items, listing.start):
                lines = [line for inner in item.blocks for line in self._lines(inner)]
                marker = "-" if listing.marker == "bullet" else list_number(number, listing.marker)
                yield f"{item.marker_label or marker} " + "\n  ".join(lines)
        elif block.table:
            yield from (", ".join(filter(None, row)) + ";" for row in self._grid(block.table.grid))
        elif block.blocks:
            yield from (line for inner in block.blocks for line in self._lines(inner))
        else:
            yield self._resolved(block.text or self._inline(block.content))

    def _resolved(self, text: str) -> str:
        return marks.resolve(self._margins.take_from(text))

    def _inline(self, content: list[anydoc.Inline] | None) -> str:
        return "".join(map(self._item, content or ()))

    def _item(self, item: anydoc.Inline) -> str:
        if style := item.style:
            is_raised = style.italic and self._prepared.italic_is_raised
            text = marks.wrap(item.text or "", [Mark.RAISED] if is_raised else [])
            return marks.wrap(text, [Mark.STRUCK] if style.strike else [])
        if target := item.target:
            return linked(self._inline(item.content), target.value if target.kind == "external" else "")
        if item.kind == "checkbox":
            return box(bool(item.checked)) + " "
        if item.note_id:
            self._cited.append(item.note_id)
        if item.source and item.source.asset_id is not None:
            self._shown.append(item.source.asset_id)
        description = "" if _PICTURE_NAME.fullmatch(item.alt or "") else item.alt
        return "\n" if item.kind == "line_break" else item.text or description or ""


def _by_slide(blocks: list[anydoc.Block]) -> list[tuple[list[anydoc.Block], bool]]:
    """Each slide's blocks, and whether it is hidden. Empty if no slide's end was found."""
    slides: list[tuple[list[anydoc.Block], bool]] = []
    current: list[anydoc.Block] = []
    for block in blocks:
        text = "".join(item.text or "" for item in block.content or ())
        if text in (END_OF_SLIDE, END_OF_HIDDEN_SLIDE):
            slides.append((current, text == END_OF_HIDDEN_SLIDE))
            current = []
        elif block.kind == "block_quote" and slides and not current:
            slides[-1][0].append(block)  # the speaker's notes, which come after all of a slide's boxes
        else:
            current.append(block)
    return [*slides, (current, False)] if slides else []


def _is_bold_line(block: anydoc.Block) -> bool:
    runs = [item for item in block.content or () if item.text and item.text.strip()]
    text = "".join(item.text or "" for item in runs).strip()
    is_bold = all(item.style and item.style.bold for item in runs)
    return is_bold and 0 < len(text) <= 100 and text[-1] not in ".,;"
