"""Excel and OpenDocument spreadsheets. Each sheet is a heading, with its tables, text boxes and pictures."""

import io
from collections.abc import Iterator

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.office import marks, numbers
from bookwheel.readers.office.package import Package
from bookwheel.readers.office.pictures import Pictures
from bookwheel.readers.office.sheets import ods, xlsx
from bookwheel.readers.office.sheets.sheet import Sheet
from bookwheel.readers.office.text import Margins
from bookwheel.readers.reading import File, Reading
from bookwheel.readers.tables import HAS_MERGED_NUMBERS

_UNCALCULATED = "Some formulas have no saved result. Open it in a spreadsheet program, and save it."


def read(file: File, kind: str) -> Reading:
    builder, pictures, margins = Builder(), Pictures(file), Margins()
    for sheet in _sheets(file.data, kind, builder.warnings):
        grid = sheet.grid()
        if grid or sheet.boxes or sheet.pictures:
            builder.heading(sheet.name + (" [hidden sheet]" if sheet.is_hidden else ""), 1)
            margins.take_from("" if sheet.is_hidden else sheet.margins)
        builder.grid(grid)
        for text in dict.fromkeys(sheet.boxes):
            builder.paragraph(marks.resolve(text))
        for picture in sheet.pictures:
            pictures.add(picture, builder)
        if sheet.has_uncalculated_formulas and _UNCALCULATED not in builder.unread:
            builder.unread.append(_UNCALCULATED)
        if sheet.has_merged_number() and HAS_MERGED_NUMBERS not in builder.warnings:
            builder.warnings.append(HAS_MERGED_NUMBERS)
        file.heartbeat()
    pictures.report(builder)
    return margins.around(builder.finish())


def _sheets(data: bytes, kind: str, warnings: list[str]) -> Iterator[Sheet]:
    if kind == "ods":
        return ods.sheets(Package(data))
    if not data.startswith(b"PK"):
        from bookwheel.readers.office.sheets import xls

        return xls.sheets(data)
    package = Package(data)
    if package.main_part("").endswith(".bin"):
        warnings.append("Only its bare values were read, with no formats or comments. Save it as .xlsx.")
        return _binary_sheets(data)
    return xlsx.sheets(package)


def _binary_sheets(data: bytes) -> Iterator[Sheet]:
    """An .xlsb workbook."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for index, details in enumerate(book.sheets_metadata):
            sheet = Sheet(details.name, details.visible != SheetVisibleEnum.Visible)
            for row, values in enumerate(book.get_sheet_by_index(index).to_python()):
                sheet.cells[row] = {n: _bare(value) for n, value in enumerate(values) if value != ""}
            yield sheet
    except CalamineError as error:
        raise InputError(f"It is damaged ({error}). Open it in Excel, and save it as .xlsx.") from error


def _bare(value: object) -> str:
    if isinstance(value, float):
        return numbers.shown(repr(value), "General")
    return str(value).upper() if isinstance(value, bool) else str(value)
