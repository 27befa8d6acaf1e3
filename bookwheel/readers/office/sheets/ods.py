"""OpenDocument spreadsheets. A number's style is turned into Excel's format code, so that both read alike."""

import re
from collections.abc import Iterator
from copy import deepcopy
from datetime import timedelta

from bookwheel.errors import InputError
from bookwheel.readers.office import marks, numbers, odf
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import Element, Package, attribute, every, name_of, replace
from bookwheel.readers.office.sheets.sheet import Sheet
from bookwheel.readers.office.text import PROTECTED

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_NUMBER_STYLES = (
    "number-style",
    "currency-style",
    "percentage-style",
    "text-style",
    "date-style",
    "time-style",
)
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_LOCAL_CURRENCY = "¤"  # for a style that names none; the cell's text shows which it is
_LAST_ROW, _LAST_COLUMN = 1_048_576, 16_384


def sheets(package: Package) -> Iterator[Sheet]:
    if b":encryption-data" in odf.manifest(package):
        raise InputError(PROTECTED)
    book = _Book(package)
    # Rows come before their table's end, and the styles before them all.
    for element in package.stream(
        "content.xml", "font-face-decls", "automatic-styles", "table-column", "table-row", "shapes", "table"
    ):
        match name_of(element):
            case "font-face-decls" | "automatic-styles":
                book.add_styles(element)
            case "table-column":
                book.add_columns(element)
            case "table-row":
                book.add_rows(element)
            case "shapes":
                book.add_shapes(element)
            case "table":
                yield book.finish_sheet(element)


class _Book:
    def __init__(self, package: Package) -> None:
        self._package, self._roots = package, [package.xml("styles.xml")]
        self._styles, self._codes = odf.Styles(*self._roots), _format_codes(self._roots)
        self._sheet, self._row = Sheet(""), 0
        self._column_styles: list[str] = []
        self._marks: dict[str, set[Mark]] = {}  # by cell style

    def add_styles(self, element: Element) -> None:
        self._roots.append(deepcopy(element))
        self._styles, self._codes = odf.Styles(*self._roots), _format_codes(self._roots)

    def add_columns(self, element: Element) -> None:
        first = len(self._column_styles)
        count = min(_count(element, "columns-repeated"), _LAST_COLUMN - first)
        self._column_styles += [attribute(element, "default-cell-style-name")] * count
        if _is_hidden(element):
            self._sheet.hidden_columns.update(range(first, first + count))

    def add_rows(self, element: Element) -> None:
        cells: dict[int, str] = {}
        column = 0
        for cell in element:
            count = _count(cell, "columns-repeated")
            if (len(cell) or cell.get(f"{_OFFICE}value-type")) and (text := self._cell(cell, column)):
                cells |= dict.fromkeys(range(column, min(column + count, _LAST_COLUMN)), text)
            column += count
        first, self._row = self._row, self._row + _count(element, "rows-repeated")
        for row in range(first, min(self._row, _LAST_ROW)) if cells else ():
            self._sheet.cells[row] = cells
            if _is_hidden(element):
                self._sheet.hidden_rows.add(row)

    def add_shapes(self, element: Element) -> None:
        self._styles.mark(element, {})
        self._sheet.boxes += filter(None, [odf.paragraphs_of(element)])
        for frame in every(element, "frame"):
            names = [attribute(image, "href") for image in every(frame, "image")][:1]
            if not every(frame, "object"):  # a chart comes with a picture of itself
                self._sheet.pictures += [
                    self._package.read(n) for n in names if n.lower() in self._package.names
                ]

    def finish_sheet(self, table: Element) -> Sheet:
        sheet, settings = self._sheet, self._styles.settings("table", attribute(table, "style-name"))
        sheet.name, sheet.is_hidden = table.get(f"{_TABLE}name", ""), settings.get("display") == "false"
        sheet.margins = odf.margins(self._package, {settings.get("master-page-name", "")})
        self._sheet, self._row, self._column_styles = Sheet(""), 0, []
        return sheet

    def _cell(self, cell: Element, column: int) -> str:
        style = cell.get(f"{_TABLE}style-name") or "".join(self._column_styles[column : column + 1])
        settings, comments = self._styles.settings("table-cell", style), ""
        for inner in list(cell):
            if name_of(inner) == "annotation":
                comments += odf.comment_of(inner)
                replace(inner)
            elif name_of(inner) not in ("p", "h", "list"):
                self.add_shapes(inner)
                replace(inner)
        if name_of(cell) == "covered-table-cell":
            return ""
        if style not in self._marks:
            self._marks[style] = self._styles.marks_of(settings)
        text = self._text(cell, settings, self._marks[style])
        if not text:
            self._sheet.boxes += filter(None, [comments])
            return ""
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if height > 1 or width > 1:
            self._sheet.merged.append((range(self._row, self._row + height), range(column, column + width)))
        return text + comments

    def _text(self, cell: Element, settings: dict[str, str], found: set[Mark]) -> str:
        value = _value(cell, self._codes.get(settings.get("data-style-name", ""), "General"))
        if value is not None:
            return marks.wrap(value, found)
        if found or any(map(len, cell)):  # most cells are plain, and have no spans
            self._styles.mark(cell, settings)
        return "".join(map(odf.text_of, cell)).strip() or cell.get(f"{_OFFICE}string-value", "")


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"


def _value(cell: Element, code: str) -> str | None:
    """None for a cell whose text is all there is."""
    kind = cell.get(f"{_OFFICE}value-type")
    if kind in ("float", "percentage", "currency") and (stored := cell.get(f"{_OFFICE}value")):
        return _number(cell, stored, code)
    if kind == "date" and (stored := cell.get(f"{_OFFICE}date-value")):
        text = stored.partition(".")[0].replace("T", " ").removesuffix(" 00:00:00")
        return numbers.shortened(text, code)
    if kind == "time" and (parts := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", ""))):
        days = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4])) / timedelta(1)
        return parts[1] + numbers.shown(repr(days), "[h]")
    return cell.get(f"{_OFFICE}boolean-value", "").upper() or None


def _number(cell: Element, stored: str, code: str) -> str:
    shown = "".join(map(odf.text_of, cell)).strip()
    if shown.strip("#") and not any(map(str.isdigit, shown)):  # such as TRUE, or a dash for zero
        return shown
    if code == "General":
        kind, currency = cell.get(f"{_OFFICE}value-type"), cell.get(f"{_OFFICE}currency", "")
        code = "0%" if kind == "percentage" else f'General" {currency}"' if currency else code
    return numbers.shown(stored, code).replace(_LOCAL_CURRENCY, shown.strip("0123456789.,()- \xa0"))


def _format_codes(roots: list[Element]) -> dict[str, str]:
    styles = {attribute(style, "name"): style for root in roots for style in every(root, *_NUMBER_STYLES)}
    codes = {}
    for name, style in styles.items():
        sections = [
            f"[{attribute(case, 'condition').removeprefix('value()').replace('!=', '<>')}]{_section(other)}"
            for case in every(style, "map")
            if (other := styles.get(attribute(case, "apply-style-name"))) is not None
        ]
        codes[name] = ";".join([*sections, _section(style)])
    return codes


def _section(style: Element) -> str:
    if name_of(style) == "date-style":
        return "".join(name_of(part)[0] for part in every(style, "year", "month", "day")) or "d"
    parts = []
    for part in style:
        match name_of(part):
            case "currency-symbol":
                parts.append(f'"{part.text or _LOCAL_CURRENCY}"')
            case "text":
                is_percentage = name_of(style) == "percentage-style"
                parts += [c if c == "%" and is_percentage else f"\\{c}" for c in part.text or ""]
            case "number":
                parts.append(_digits(part))
            case "scientific-number":
                parts.append("0E+00")
            case "fraction" | "text-content" | "boolean":
                parts.append("General")
    return "".join(parts)


def _digits(number: Element) -> str:
    places = ["0"] * int(attribute(number, "min-integer-digits", "1")) or ["#"]  # from the right
    for text in sorted(number, key=lambda text: -int(attribute(text, "position", "0"))):
        position = int(attribute(text, "position", "0"))
        places += ["#"] * min(position + 1 - len(places), 30)
        places.insert(position, "".join(f"\\{letter}" for letter in text.text or ""))
    decimals = int(attribute(number, "min-decimal-places", attribute(number, "decimal-places", "0")))
    thousands = attribute(number, "display-factor").partition(".")[0].count("000")
    return "".join(reversed(places)) + ("." + "0" * decimals if decimals else "") + "," * thousands
