"""From a grid of cells to a table: which rows are its title, which its header, and how it is written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median_high

Row = list[str]

CAPTION = re.compile(
    r"(?:Tab(?:le|elle|leau|la|ela|ella|el|\.)|Exhibit|Таблица|表)\s*[A-Z]?[\dIVX]+(?![a-z])", re.IGNORECASE
)
_FIGURE = re.compile(r"[^\w]*\d[\d\W]*(?:T[\d\W]+Z?|[a-zA-Z]{1,3})?")  # a number, amount, date or time
_YEARS = re.compile(r"(?:19|20)\d\d(?:\s?[-–/]\s?(?:\d\d){1,2})?\W{0,3}")
_UNIT = re.compile(r"\(.{1,20}\)|\[.{1,20}\]|[$€£%]")
_SAMPLE = 50  # rows that are looked at to tell what the body is like
_MOST_TITLE_ROWS = 8
_MOST_HEADER_ROWS = 3
_LONGEST_TITLE = 300


@dataclass
class Table:
    caption: list[str]
    header: Row  # empty if it has none
    rows: list[Row]

    def label(self) -> str:
        """The lines that every passage of the table starts with."""
        lines = [*self.caption, _line(self.header)] if self.header else self.caption
        return "".join(f"{line}\n" for line in lines)

    def without_empty_columns(self) -> "Table":
        header, *rows = _without_empty_columns([self.header, *self.rows])
        return Table(self.caption, header if self.header else [], rows)

    def text(self) -> str:
        return (self.label() + "\n".join(map(_line, self.rows))).rstrip("\n")


def tables_in(grid: Iterable[Sequence[str]]) -> Iterator[Table]:
    """A sheet may hold several tables, one below another with empty rows between."""
    rows = [[" ".join(cell.split()) for cell in row] for row in grid]
    part: list[Row] = []
    has_figures = False
    for n, row in enumerate(rows):
        if not any(row):
            continue
        if has_figures and not any(rows[n - 1]) and _opens_table(rows[n : n + _MOST_TITLE_ROWS], part[-1]):
            yield to_table(_without_empty_columns(part))
            part, has_figures = [], False
        part.append(row)
        has_figures = has_figures or (_filled(row) > 1 and bool(figures(row)))
    if part:
        yield to_table(_without_empty_columns(part))


def to_table(rows: list[Row]) -> Table:
    """Split rows into caption, header and body. They must be of equal length, and none of them empty."""
    titles = _count_titles(rows)
    caption, rows = [" ".join(filter(None, row)) for row in rows[:titles]], rows[titles:]
    height = _count_header_rows(rows)
    return Table(caption, _joined_header(rows[:height]), rows[height:])


def figures(row: Row) -> set[int]:
    """The columns that hold a figure. Years do not count, because they head columns."""
    return {n for n, cell in enumerate(row) if _FIGURE.fullmatch(cell) and not _YEARS.fullmatch(cell)}


def _line(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _opens_table(rows: list[Row], last: Row) -> bool:
    """Whether `rows` start with a new header, and not with a data row that has a word for a figure."""
    full = [row for row in rows if _filled(row) > 1]
    if len(full) < 2 or figures(full[0]):
        return False
    return full[0] is not rows[0] or _filled(full[0]) != _filled(last) or len(figures(last)) > 1


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({n for row in rows for n, cell in enumerate(row) if cell})
    return [[row[n] if n < len(row) else "" for n in used] for row in rows]


def _count_titles(rows: list[Row]) -> int:
    """Rows at the top that are far emptier than those below."""
    widest = max(map(_filled, rows[:_SAMPLE]))
    top = rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]
    count = next((n for n, row in enumerate(top) if not _is_title(row, rows[n + 1], widest)), len(top))
    if figures(rows[count]):  # no header follows, so a row of two cells above may be it
        return next((n for n in range(count) if _filled(rows[n]) > 1), count)
    return count


def _is_title(row: Row, below: Row, widest: int) -> bool:
    if len("".join(row)) > _LONGEST_TITLE:
        return False
    if _filled(row) == 1:
        return widest > (1 if row[0] else 2)
    is_group = not below[0] and not row[-1]  # "Region | Sales | |" over " | Q1 | Q2 | Q3"
    return _filled(row) == 2 and widest >= 4 and bool(row[0]) and not is_group


def _count_header_rows(rows: list[Row]) -> int:
    if len(rows) < 2 or len(rows[0]) < 2:
        return int(len(rows) > 1)
    usual = median_high([len(figures(row)) for row in rows[1:_SAMPLE]])
    is_like_the_rest = len(figures(rows[0])) >= usual and _with_units(rows[0]) <= _with_units(rows[1])
    if usual and is_like_the_rest and rows[0][0] and not _counts_up(rows[0]):
        return 0
    most = min(_MOST_HEADER_ROWS, len(rows) - 1) if usual else 1
    return next((n for n in range(1, most) if not _adds_to_header(rows[n - 1], rows[n])), most)


def _adds_to_header(above: Row, row: Row) -> bool:
    """Whether `row` names the columns under a group's name, or gives their years or units."""
    fills_gaps = any(cell and not over for cell, over in zip(row[1:], above[1:], strict=True))
    qualifies = all(_YEARS.fullmatch(cell) or _UNIT.fullmatch(cell) for cell in row[1:] if cell)
    return not figures(row) and any(row[1:]) and (fills_gaps or (qualifies and not row[0]))


def _with_units(row: Row) -> int:
    """How many figures have a unit, like "1Q" and "10 kg", which may head columns of plain figures."""
    return sum(row[n][-1].isalpha() for n in figures(row))


def _counts_up(row: Row) -> bool:
    """Columns headed 1, 2, 3, or by dates in order."""
    cells = [row[n] for n in sorted(figures(row))]
    are_dates = all(re.fullmatch(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d", cell) for cell in cells)
    are_numbered = cells == [str(n + 1) for n in range(len(cells))]
    return len(cells) > 2 and (are_numbered or (are_dates and len(cells) >= len(row) - 1))


def _joined_header(rows: list[Row]) -> Row:
    """One name for each column. A name over a group of columns goes to each of them."""
    names: list[list[str]] = [[] for _ in rows[0]] if rows else []
    for depth, row in enumerate(rows):
        group = ""
        for n, cell in enumerate(row):
            is_over_others = depth + 1 < len(rows) and n > 0 and rows[depth + 1][n]
            group = (cell or group) if is_over_others else ""
            names[n].append(cell or group)
    return [" ".join(dict.fromkeys(filter(None, parts))) for parts in names]
