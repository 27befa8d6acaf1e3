"""Excel and OpenDocument spreadsheets, through calamine: stored values, so that no digit is rounded away."""

import io
import re
import zipfile
from contextlib import suppress
from datetime import datetime, time

import python_calamine

from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File, Reading

_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_spreadsheet(file: File) -> Reading:
    builder = Builder()
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.data))
    for index, name in enumerate(book.sheet_names):
        if any(map(any, grid := _grid(book.get_sheet_by_index(index)))):
            builder.heading(name, 1)
            builder.grid(grid)
        file.heartbeat()
    if _has_uncalculated_formulas(file.data):
        advice = "Open it in a spreadsheet program, and save it."
        builder.unread.append(f"Some formulas have no saved result. {advice}")
    return builder.finish()


def _has_uncalculated_formulas(data: bytes) -> bool:
    """Scripts save formulas without their results. The start of each sheet is enough to tell."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as package:
        sheets = (name for name in package.namelist() if name.startswith("xl/worksheets/sheet"))
        return any(_UNCALCULATED.search(package.open(name).read(1 << 20)) for name in sheets)
    return False


def _grid(sheet: python_calamine.CalamineSheet) -> list[list[str]]:
    """A cell that spans rows is repeated in each, so that every row makes sense alone."""
    grid = [[_text(value) for value in row] for row in sheet.to_python()]
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        rows, column = grid[max(0, top - first_row) : max(0, bottom - first_row + 1)], left - first_column
        if top >= first_row and rows and 0 <= column < len(rows[0]):
            for row in filter(any, rows[1:]):
                row[column] = rows[0][column]
    return grid


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # all the digits that a spreadsheet keeps
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
