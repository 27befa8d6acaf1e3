"""Excel 97-2003, through xlrd."""

import io
import struct
from collections.abc import Iterator
from itertools import dropwhile, pairwise, takewhile

import olefile
import xlrd

from bookwheel.errors import InputError
from bookwheel.readers.office import marks, numbers
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.records import PICTURE_ENTRY, children, picture
from bookwheel.readers.office.sheets.sheet import Sheet, margin
from bookwheel.readers.office.text import PROTECTED

_HEIGHTS = {1: 1, 2: -1}
# The types of records in MS-XLS that xlrd passes over.
_HEADER, _FOOTER, _CONTINUE, _SHEET_ENTRY, _DRAWING_GROUP, _TEXT_OBJECT, _START = (
    20,
    21,
    60,
    133,
    235,
    438,
    2057,
)
_END = 10


def sheets(data: bytes) -> Iterator[Sheet]:
    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.biffh.XLRDError as error:
        damaged = f"It is damaged ({error}). Open it in Excel, and save it as .xlsx."
        raise InputError(PROTECTED if "encrypted" in str(error) else damaged) from error
    records = _records_by_sheet(data) if book.biff_version >= 80 else {}
    for source in book.sheets():
        sheet = Sheet(source.name, bool(source.visibility))
        _add_cells(sheet, source, book)
        sheet.merged = [
            (range(top, end), range(left, right)) for top, end, left, right in source.merged_cells
        ]
        sheet.hidden_rows = {n for n, row in source.rowinfo_map.items() if row.hidden}
        sheet.hidden_columns = {n for n, column in source.colinfo_map.items() if column.hidden}
        for (row, column), link in source.hyperlink_map.items():
            sheet.link(row, column, str(link.url_or_path) if link.type == "url" else "")
        for (row, column), note in source.cell_note_map.items():
            sheet.comment(row, column, note.text)
        _add_boxes_and_margins(
            sheet, records.get(source.name, []), {n.text for n in source.cell_note_map.values()}
        )
        yield sheet
    # Which sheet a picture is on is not worked out.
    yield Sheet("Pictures", pictures=_pictures(records.get("", [])))


def _pictures(shared: list[tuple[int, bytes]]) -> list[bytes]:
    """They lie in one long record, which goes on in those that follow it."""
    rest = dropwhile(lambda record: record[0] != _DRAWING_GROUP, shared)
    data = b"".join(
        body for _, body in takewhile(lambda record: record[0] in (_DRAWING_GROUP, _CONTINUE), rest)
    )
    entries = (entry for group in children(memoryview(data)) for entry in group.every(PICTURE_ENTRY))
    return [picture(entry, memoryview(b"")) for entry in entries]


def _add_cells(sheet: Sheet, source: xlrd.sheet.Sheet, book: xlrd.Book) -> None:
    fonts = [_font_marks(font) for font in book.font_list]
    epoch = numbers.EPOCH_1904 if book.datemode else numbers.EPOCH
    for row in range(source.nrows):
        for column, cell in enumerate(source.row(row)):
            if not str(cell.value).strip():
                continue
            style = book.xf_list[cell.xf_index or 0]
            if cell.ctype == xlrd.XL_CELL_BOOLEAN:
                text = "TRUE" if cell.value else "FALSE"
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                text = xlrd.error_text_from_code.get(int(cell.value), "#N/A")
            elif cell.ctype == xlrd.XL_CELL_TEXT:
                text = str(cell.value)
            else:
                code = book.format_map[style.format_key].format_str or numbers.BUILT_IN.get(style.format_key)
                text = numbers.shown(repr(cell.value), code or "General", epoch)
            runs = [
                (0, style.font_index),
                *source.rich_text_runlist_map.get((row, column), ()),
                (len(text), 0),
            ]
            if text:
                sheet.cells[row][column] = "".join(
                    marks.wrap(text[start:end], fonts[font]) for (start, font), (end, _) in pairwise(runs)
                )


def _font_marks(font: xlrd.formatting.Font) -> set[Mark]:
    found = marks.of_height(_HEIGHTS.get(font.escapement, 0)) | marks.of_font(font.name)
    return found | {Mark.STRUCK} if font.struck_out else found


def _records_by_sheet(data: bytes) -> dict[str, list[tuple[int, bytes]]]:
    """The records that are read here, by sheet. Those of the whole workbook are under ""."""
    with olefile.OleFileIO(io.BytesIO(data)) as ole:
        stream = ole.openstream("Workbook").read() if ole.exists("Workbook") else b""
    shared = list(_records(stream, 0))
    entries = (body for kind, body in shared if kind == _SHEET_ENTRY)
    by_sheet = {
        _string(body[7:]): list(_records(stream, int.from_bytes(body[:4], "little"))) for body in entries
    }
    return by_sheet | {"": shared}


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    depth = 0  # a chart has a start and an end of its own
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        depth += (kind == _START) - (kind == _END)
        if not depth:
            return
        if kind in (_HEADER, _FOOTER, _CONTINUE, _SHEET_ENTRY, _DRAWING_GROUP, _TEXT_OBJECT):
            yield kind, stream[at + 4 : at + 4 + length]
        at += 4 + length


def _add_boxes_and_margins(sheet: Sheet, records: list[tuple[int, bytes]], comments: set[str]) -> None:
    for (kind, body), (_, following) in pairwise([*records, (0, b"")]):
        if kind in (_HEADER, _FOOTER):
            sheet.margins += margin(_string(body[2:]), is_header=kind == _HEADER)
        elif kind == _TEXT_OBJECT and any(body[10:12]) and _string(following) not in comments:
            sheet.boxes.append(_string(following))


def _string(body: bytes) -> str:
    """Its first byte says whether a letter takes one byte or two."""
    return body[1:].decode("utf-16-le" if body[:1] == b"\1" else "latin-1", "replace")
