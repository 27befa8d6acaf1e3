"""Word, PowerPoint, OpenDocument, RTF and EPUB, through anydoc's document model.

Only `to_document` is called, which works on this machine alone. anydoc's hosted OCR is never used.
"""

from collections.abc import Iterable, Iterator

import anydoc

from bookwheel.errors import InputError
from bookwheel.readers import slides
from bookwheel.readers.builder import Builder
from bookwheel.readers.legacy_slides import read_legacy_slides
from bookwheel.readers.package import check_expansion
from bookwheel.readers.reading import File, Reading
from bookwheel.readers.spreadsheet import read_spreadsheet


def read(file: File) -> Reading:
    data = file.data.removeprefix(b"\xef\xbb\xbf")
    check_expansion(data)
    kind = anydoc.format_from_bytes(data)
    if kind in ("xlsx", "ods"):  # "xlsx" stands for every kind of Excel file
        return read_spreadsheet(file)
    if kind == "ppt":
        return read_legacy_slides(data)
    document = _parse(slides.with_markers(data, kind) if kind in ("pptx", "odp") else data, kind)
    builder = Builder()
    walker = _Walker(builder, document)
    for number, blocks in (
        slides.by_slide(document.blocks) if kind in ("pptx", "odp") else [(None, document.blocks)]
    ):
        builder.page = number
        if (
            number and blocks and blocks[0].kind != "heading"
        ):  # or it would stand under the last slide's title
            builder.heading(f"Slide {number}", 2)
        walker.add(blocks)
    walker.add_notes(list(walker.notes))
    if _is_mostly_pictures(document, reading := builder.finish()):
        return _with_picture_text(document, reading, file)
    return reading


def _parse(data: bytes, kind: anydoc.Format | None) -> anydoc.Document:
    try:
        return anydoc.to_document(data, kind)
    except anydoc.EncryptedError as error:
        raise InputError("It is protected by a password. Save a copy without one.") from error
    except anydoc.ResourceLimitError as error:
        raise InputError(f"It unpacks to more than the limit ({error}). Split it.") from error
    except anydoc.ConvertError as error:
        if kind is None and "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError("It is protected by a password. Save a copy without one.") from error
        if kind is None:
            raise InputError(
                "It is an archive, or a damaged document. Unpack it, or save it again."
            ) from error
        raise InputError(
            f"It is damaged ({error}). Open it in its own program, and save it again."
        ) from error


def _is_mostly_pictures(document: anydoc.Document, reading: Reading) -> bool:
    """Such as scans pasted into an otherwise empty file."""
    has_prose = any(block.kind != "heading" for block in reading.blocks)
    return not has_prose and any(asset.media_type.startswith("image/") for asset in document.assets)


def _with_picture_text(document: anydoc.Document, reading: Reading, file: File) -> Reading:
    from bookwheel.readers import image

    builder = Builder()
    builder.include(reading)
    for number, asset in enumerate(document.assets, 1):
        try:
            builder.include(image.read(File("picture", asset.data, heartbeat=file.heartbeat)))
        except InputError as error:
            builder.unread.append(f"Picture {number}: {error}")
    return builder.finish()


class _Walker:
    def __init__(self, builder: Builder, document: anydoc.Document) -> None:
        self._builder = builder
        self.notes = {note.id: note for note in document.notes}
        self._cited: list[str] = []
        self._has_headings = any(block.kind == "heading" for block in document.blocks)

    def add(self, blocks: Iterable[anydoc.Block]) -> None:
        for block in blocks:
            if block.kind == "heading":
                self._builder.heading(self._inline(block.content), block.level or 1)
            elif not self._has_headings and _is_bold_line(block):  # many people never use heading styles
                self._builder.heading(self._inline(block.content), 1)
            elif block.kind == "code_block":
                self._builder.code(block.text or "")
            elif block.kind == "block_quote":
                self.add(block.blocks or ())
            elif block.table:
                self._add_table(block.table)
            else:
                self._builder.paragraph("\n".join(self._lines(block)))
            cited, self._cited = self._cited, []
            self.add_notes(cited)

    def add_notes(self, ids: list[str]) -> None:
        """A footnote follows the block that cites it, so that they share a passage."""
        for note_id in ids:
            if note := self.notes.pop(note_id, None):
                self.add(note.blocks)

    def _add_table(self, table: anydoc.Table) -> None:
        slots = table.grid
        if table.kind == "layout":
            self.add(block for row in slots for slot in row if slot.cell for block in slot.cell.blocks)
        else:
            self._builder.grid(self._grid(slots))

    def _grid(self, slots: list[list[anydoc.CellSlot]]) -> list[list[str]]:
        """A cell that spans rows is repeated in each, so that every row makes sense alone."""
        grid: list[list[str]] = []
        for row in slots:
            grid.append([])
            for column, slot in enumerate(row):
                if cell := slot.cell:
                    grid[-1].append(" ".join(line for block in cell.blocks for line in self._lines(block)))
                else:
                    grid[-1].append(grid[slot.origin_row or 0][column] if slot.origin_col == column else "")
        return grid

    def _lines(self, block: anydoc.Block) -> Iterator[str]:
        """Any block as plain lines."""
        if listing := block.list:
            for number, item in enumerate(listing.items, listing.start):
                lines = [line for inner in item.blocks for line in self._lines(inner)]
                yield f"{item.marker_label or _marker(listing.marker, number)} " + "\n  ".join(lines)
        elif block.table:
            yield from (", ".join(filter(None, row)) + ";" for row in self._grid(block.table.grid))
        elif block.blocks:
            yield from (line for inner in block.blocks for line in self._lines(inner))
        else:
            yield block.text or self._inline(block.content)

    def _inline(self, content: list[anydoc.Inline] | None) -> str:
        parts = []
        for item in content or ():
            if item.note_id:
                self._cited.append(item.note_id)
            elif item.kind == "checkbox":
                parts.append("[x] " if item.checked else "[ ] ")
            else:
                parts.append(
                    "\n" if item.kind == "line_break" else item.text or item.alt or self._inline(item.content)
                )
        return "".join(parts)


def _is_bold_line(block: anydoc.Block) -> bool:
    runs = [item for item in block.content or () if item.text and item.text.strip()]
    text = "".join(item.text or "" for item in runs).strip()
    return (
        0 < len(text) <= 100
        and text[-1] not in ".,;"
        and all(item.style and item.style.bold for item in runs)
    )


def _marker(style: str, number: int) -> str:
    """As the document shows it, because its text may refer to "clause (c)"."""
    if style.endswith("alpha") and 1 <= number <= 26:
        text = chr(ord("a") + number - 1)
    elif style.endswith("roman") and 1 <= number < 40:
        text = (
            "x" * (number // 10) + ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"][number % 10]
        )
    else:
        text = str(number)
    return "-" if style == "bullet" else f"{text.upper() if style.startswith('upper') else text}."
