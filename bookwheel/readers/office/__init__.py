"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB. Text documents go through anydoc's document model.

Only `to_document` is called, which works on this machine alone. anydoc's hosted OCR is never used.
"""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress

import anydoc
from python_calamine import CalamineError, PasswordError

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.office import slides
from bookwheel.readers.office.sheets import read_spreadsheet
from bookwheel.readers.reading import File, Reading

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_EXPANSION = 500  # times its size; the most repetitive real sheets come to about 50
_ALWAYS_ALLOWED = 64 * 2**20
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_DECKS = ("pptx", "odp")


def read(file: File) -> Reading:
    data = file.data.removeprefix(b"\xef\xbb\xbf")
    _check_expansion(data)
    kind = anydoc.format_from_bytes(data)
    try:
        if kind in ("xlsx", "ods"):  # "xlsx" stands for every kind of Excel file
            return read_spreadsheet(file)
        if kind == "ppt":
            return slides.read_ppt(data)
        document = anydoc.to_document(slides.with_markers(data, kind) if kind in _DECKS else data, kind)
    except (anydoc.EncryptedError, PasswordError) as error:
        raise InputError(slides.PROTECTED) from error
    except anydoc.ResourceLimitError as error:
        raise InputError(f"It unpacks to more than the limit ({error}). Split it.") from error
    except (anydoc.ConvertError, CalamineError) as error:
        if kind:
            problem = f"It is damaged ({error}). Open it in its own program, and save it again."
        elif "EncryptedPackage".encode("utf-16-le") in data:
            problem = slides.PROTECTED
        else:
            problem = "It is an archive, or a damaged document. Unpack it, or save it again."
        raise InputError(problem) from error
    reading = _Walker(document).read(is_deck=kind in _DECKS)
    return _with_picture_text(document, reading, file) if _is_mostly_pictures(document, reading) else reading


def _is_mostly_pictures(document: anydoc.Document, reading: Reading) -> bool:
    """Such as scans pasted into an otherwise empty file."""
    has_prose = any(block.kind != "heading" for block in reading.blocks)
    return not has_prose and any(asset.media_type.startswith("image/") for asset in document.assets)


def _with_picture_text(document: anydoc.Document, reading: Reading, file: File) -> Reading:
    from bookwheel.readers import ocr

    builder = Builder()
    builder.include(reading)
    for number, asset in enumerate(document.assets, 1):
        try:
            builder.include(ocr.read(File("picture", asset.data, heartbeat=file.heartbeat)))
        except InputError as error:
            builder.unread.append(f"Picture {number}: {error}")
    return builder.finish()


class _Walker:
    def __init__(self, document: anydoc.Document) -> None:
        self._builder, self._blocks = Builder(), document.blocks
        self._notes = {note.id: note for note in document.notes}
        self._cited: list[str] = []
        self._has_headings = any(block.kind == "heading" for block in document.blocks)

    def read(self, *, is_deck: bool) -> Reading:
        for number, blocks in slides.by_slide(self._blocks) if is_deck else [(None, self._blocks)]:
            self._builder.page = number
            if number and blocks and blocks[0].kind != "heading":
                self._builder.heading(f"Slide {number}", 2)  # or it would fall under the last slide's title
            self.add(blocks)
        self.add_notes(list(self._notes))  # those that nothing cites
        return self._builder.finish()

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
            if note := self._notes.pop(note_id, None):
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
            elif item.kind == "line_break":
                parts.append("\n")
            else:
                parts.append(item.text or item.alt or self._inline(item.content))
        return "".join(parts)


def _is_bold_line(block: anydoc.Block) -> bool:
    runs = [item for item in block.content or () if item.text and item.text.strip()]
    text = "".join(item.text or "" for item in runs).strip()
    is_bold = all(item.style and item.style.bold for item in runs)
    return is_bold and 0 < len(text) <= 100 and text[-1] not in ".,;"


def _marker(style: str, number: int) -> str:
    """A list item's marker as the document shows it, because the text may refer to "clause (c)"."""
    if style.endswith("alpha") and 1 <= number <= 26:
        text = chr(ord("a") + number - 1)
    elif style.endswith("roman") and 1 <= number < 40:
        text = "x" * (number // 10) + _ROMAN_UNITS[number % 10]
    else:
        text = str(number)
    return "-" if style == "bullet" else f"{text.upper() if style.startswith('upper') else text}."


def _check_expansion(data: bytes) -> None:
    """Refuse a zip bomb by the sizes that it states. One that lies about them meets the memory limit."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as package:
        size = sum(entry.file_size for entry in package.infolist())
        if size > min(MAX_UNPACKED_BYTES, max(_ALWAYS_ALLOWED, MAX_EXPANSION * len(data))):
            raise InputError(
                f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB, or of {MAX_EXPANSION} "
                "times its size. Split it."
            )
