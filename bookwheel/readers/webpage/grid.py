"""An HTML table, with each cell under its whole header."""

from dataclasses import dataclass
from itertools import takewhile

from selectolax.lexbor import LexborNode

from bookwheel.readers.builder import Builder
from bookwheel.readers.tables import COVERED, Row, Table, with_spans
from bookwheel.readers.webpage.nodes import flat_text, whole_number

_MOST_COLUMNS = 1000  # that one cell may span


@dataclass(frozen=True)
class _Cell:
    text: str = ""
    is_header: bool = False
    column: int = -1  # the first that it spans
    last_row: int = 0


_Row = list[_Cell]  # a cell stands in each column that it spans


def add_table(table: LexborNode, builder: Builder) -> bool:
    """False for a table that only lays out a page."""
    holds_blocks = table.css_first("td table, td h1, td h2, td h3, td pre")
    if holds_blocks or table.attributes.get("role") == "presentation":
        return False
    sections = sorted(table.css("thead, tbody, tfoot"), key=lambda section: section.tag == "tfoot")
    rows = [row for section in sections for row in _rows(section)]
    width = max(map(len, rows), default=0)
    if len(rows) < 2 or width < 2:
        return False
    rows = [row + [_Cell()] * (width - len(row)) for row in rows]
    caption = [" ".join(flat_text(node).split()) for node in table.css("caption")]
    if found := _as_marked_up(caption, [row for row in rows if any(cell.text for cell in row)]):
        builder.table(found.without_empty_columns())
    else:
        builder.grid([*([line] for line in caption), *map(_texts, rows)])
    return True


def _rows(section: LexborNode) -> list[_Row]:
    """A cell spans no rows beyond its section, and `rowspan="0"` spans all that are left."""
    lines = [child for child in section.iter() if child.tag == "tr"]
    rows: list[_Row] = []
    cells: dict[int, _Cell] = {}
    for n, line in enumerate(lines):
        cells, column = {place: cell for place, cell in cells.items() if cell.last_row >= n}, 0
        for node in (child for child in line.iter() if child.tag in ("td", "th")):
            while column in cells:
                column += 1
            text, height = " ".join(flat_text(node).split()), whole_number(node, "rowspan", 1) or len(lines)
            cell = _Cell(text, node.tag == "th" or section.tag == "thead", column, n + height - 1)
            width = min(max(whole_number(node, "colspan", 1), 1), _MOST_COLUMNS)
            cells |= dict.fromkeys(range(column, column + width), cell)
        rows.append([cells.get(place, _Cell()) for place in range(max(cells, default=-1) + 1)])
    return rows


def _as_marked_up(caption: list[str], rows: list[_Row]) -> Table | None:
    """None if its tags do not say where the header is, so that this has to be guessed."""
    titles = [row[0].text for row in takewhile(lambda row: row[0] is row[-1], rows[:-1])]
    rows = rows[len(titles) :]
    header = list(takewhile(_is_header, rows))
    has_only_row_headers = bool(rows) and rows[0][0].is_header and len(rows[0]) == 2
    if len(header) == len(rows) or not (header or has_only_row_headers):
        return None
    columns = zip(*header, strict=True)
    names = [" ".join(dict.fromkeys(cell.text for cell in column if cell.text)) for column in columns]
    body = [with_spans(_texts(row)) for row in rows[len(header) :]]
    return Table([*filter(None, caption), *titles], names, body)


def _is_header(row: _Row) -> bool:
    """The corner may be a plain cell. One cell across the table heads a group of rows, and no column."""
    filled = [cell for cell in row[1:] if cell.text]
    return bool(filled) and row[0] is not row[-1] and all(cell.is_header for cell in filled)


def _texts(row: _Row) -> Row:
    """With merged cells as `tables.merge` leaves them."""
    return [COVERED if cell.text and cell.column != n else cell.text for n, cell in enumerate(row)]
