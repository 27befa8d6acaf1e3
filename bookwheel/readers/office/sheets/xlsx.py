"""Excel's current format, after ECMA-376. Rows are streamed, since a sheet may have a million."""

import re
from collections.abc import Iterator
from functools import cache

from bookwheel.readers.marks import linked
from bookwheel.readers.office import drawings, marks, numbers
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import (
    Element,
    Package,
    attribute,
    child,
    every,
    is_on,
    link_id,
    name_of,
)
from bookwheel.readers.office.sheets.sheet import Sheet, margin

_TRUE = ("1", "true")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_HYPERLINK = re.compile(r'HYPERLINK\("(\w+:[^"]+)"\s*[,;]', re.IGNORECASE)
_LAST_COLUMN = 16_384


def sheets(package: Package) -> Iterator[Sheet]:
    main = package.main_part("xl/workbook.xml")
    book, links = _Book(package, main), package.links(main)
    for entry in every(package.xml(main), "sheet"):
        sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        if link := links.get(link_id(entry)):
            book.fill(sheet, link.target)
            _add_comments(sheet, package, link.target)
            _add_drawings(sheet, package, link.target)
        yield sheet


class _Book:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        is_1904 = attribute(child(package.xml(main), "workbookPr"), "date1904") in _TRUE
        self._epoch = numbers.EPOCH_1904 if is_1904 else numbers.EPOCH
        self._styles = _styles(package.xml(self._part(main, "styles")))
        name = self._part(main, "sharedStrings")
        self._strings = (
            [_runs(item) for item in package.stream(name, "si")] if name.lower() in package.names else []
        )

    def _part(self, main: str, kind: str) -> str:
        return next(iter(self._package.linked(main, kind)), f"xl/{kind}.xml")

    def fill(self, sheet: Sheet, part: str) -> None:
        links, row = self._package.links(part), -1
        for element in self._package.stream(part, "row", "col", "mergeCell", "hyperlink", "headerFooter"):
            match name_of(element):
                case "row" if "spreadsheetml" in str(element.tag):  # a control's anchor has rows too
                    row = int(element.get("r", row + 2)) - 1
                    self._add_row(sheet, row, element)
                case "col" if element.get("hidden") in _TRUE:
                    last = min(int(element.get("max", 0)), _LAST_COLUMN)
                    sheet.hidden_columns.update(range(int(element.get("min", 1)) - 1, last))
                case "mergeCell":
                    sheet.merged.append(_area(element.get("ref", "A1")))
                case "hyperlink" if link := links.get(link_id(element)):
                    rows, columns = _area(element.get("ref", "A1"))
                    sheet.link(rows.start, columns.start, link.target)
                case "headerFooter":
                    for line in element:
                        sheet.margins += margin(line.text or "", is_header=name_of(line).endswith("Header"))

    def _add_row(self, sheet: Sheet, row: int, element: Element) -> None:
        if element.get("hidden") in _TRUE:
            sheet.hidden_rows.add(row)
        cells, column = sheet.cells[row], -1
        for cell in element:
            reference = cell.get("r")
            column = _column(reference.rstrip("0123456789")) if reference else column + 1
            if len(cell) and (text := self._cell(sheet, cell)).strip():
                cells[column] = text

    def _cell(self, sheet: Sheet, cell: Element) -> str:
        code, found = self._styles.get(cell.get("s", "0"), ("General", set()))
        kind, stored, formula = cell.get("t", "n"), "", None
        for part in cell:
            if (name := name_of(part)) == "is":
                return _joined(_runs(part), found)
            if name == "v":
                stored = part.text or ""
            elif name == "f":
                formula = part.text or ""
        if not stored.strip():
            sheet.has_uncalculated_formulas |= formula is not None and kind != "str"
            return ""
        if kind == "s":
            return _joined(self._strings[int(stored)], found)
        text = marks.wrap(self._value(stored, kind, code), found)
        return linked(text, address[1]) if formula and (address := _HYPERLINK.match(formula)) else text

    def _value(self, stored: str, kind: str, code: str) -> str:
        if kind == "n":
            return numbers.shown(stored, code, self._epoch)
        if kind == "b":
            return "TRUE" if stored in _TRUE else "FALSE"
        return stored.replace("T", " ").removesuffix(" 00:00:00") if kind == "d" else _unescaped(stored)


def _styles(root: Element) -> dict[str, tuple[str, set[Mark]]]:
    """Each cell style's number format and marks, by its number as cells spell it."""
    codes = {str(number): code for number, code in numbers.BUILT_IN.items()}
    codes |= {e.get("numFmtId", ""): e.get("formatCode", "") for e in root.iterfind("{*}numFmts/{*}numFmt")}
    fonts = {str(n): _font_marks(font) for n, font in enumerate(root.iterfind("{*}fonts/*"))}
    return {
        str(n): (codes.get(style.get("numFmtId", ""), "General"), fonts.get(style.get("fontId", ""), set()))
        for n, style in enumerate(root.iterfind("{*}cellXfs/*"))
    }


def _font_marks(font: Element) -> set[Mark]:
    found = marks.of_alignment(attribute(child(font, "vertAlign"), "val"))
    found |= {Mark.STRUCK} if is_on(child(font, "strike")) else set()
    return found | marks.of_font(
        attribute(child(font, "name"), "val") or attribute(child(font, "rFont"), "val")
    )


def _runs(item: Element) -> list[tuple[str, set[Mark] | None]]:
    """A string's parts, each with its marks, or with None if it takes its cell's."""
    runs: list[tuple[str, set[Mark] | None]] = []
    for part in item:
        if (name := name_of(part)) == "t":
            runs.append((_unescaped(part.text or ""), None))
        elif name == "r":
            font = child(part, "rPr")
            runs.append(
                (_unescaped(part.findtext("{*}t") or ""), None if font is None else _font_marks(font))
            )
    return runs


def _joined(runs: list[tuple[str, set[Mark] | None]], of_cell: set[Mark]) -> str:
    return "".join(
        [marks.wrap(text, of_cell if own is None else own) if text.strip() else text for text, own in runs]
    )


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _add_comments(sheet: Sheet, package: Package, part: str) -> None:
    """A thread of comments is also stored as one old-style note, for older programs."""
    thread = every(package.linked_xml(part, "threadedComment"), "threadedComment")
    threaded = {comment.get("ref") for comment in thread}
    notes = [
        note
        for note in every(package.linked_xml(part, "comments"), "comment")
        if note.get("ref") not in threaded
    ]
    for comment in thread + notes:
        rows, columns = _area(comment.get("ref", "A1"))
        for text in comment.iterfind("{*}text"):
            sheet.comment(rows.start, columns.start, _joined(_runs(text), set()) or text.text or "")


def _add_drawings(sheet: Sheet, package: Package, part: str) -> None:
    for name in package.linked(part, "drawing"):
        drawings.mark_runs(root := package.xml(name))
        for copy in every(root, "Fallback"):  # what older programs show in place of a slicer or a new chart
            copy.clear()
        sheet.boxes += filter(None, map(drawings.text_of, every(root, "txBody")))
        for chart in package.linked(name, "chart"):  # its values are in the cells
            sheet.boxes += filter(None, map(drawings.text_of, every(package.xml(chart), "title")))
        sheet.pictures += map(package.read, package.linked(name, "image"))


def _area(reference: str) -> tuple[range, range]:
    """The rows and columns of a reference such as B2:D3."""
    corners = re.findall(r"([A-Za-z]+)\$?(\d+)", reference) or [("A", "1")]
    (left, top), (right, bottom) = corners[0], corners[-1]
    return range(int(top) - 1, int(bottom)), range(_column(left), _column(right) + 1)


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(letters.upper()))) - 1
