"""From a grid of cells to a table: which rows are its title, which its header, and how it is written."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from bookwheel.readers.values import is_figure, is_nil, is_year

Row = list[str]


class _Covered(str):
    """An empty cell that can be told from others by `is`."""


# Stands in a grid where a merged cell reaches over from the left.
COVERED = _Covered()

# Warnings of readers, about what a table's text no longer shows. The tool query_table looks for them.
HAS_SEMICOLONS = "It has semicolons, so in doubt a sum takes 1.234 for 1234, and 1,234 for a fraction."
HAS_MERGED_NUMBERS = "A number is merged over several rows, and stands in each of them."

CAPTION = re.compile(
    r"(?:Tab(?:le|elle|leau|la|ela|ella|el|\.)|Exhibit|Таблица|表)\s*[A-Z]?[\dIVX]+(?![a-z])", re.IGNORECASE
)
_NO_VALUE = re.compile(
    r"\W*|#.*|n\W?[adm]\W?|tb[acd]|none|nil|free|pending|unknown|closed|missing", re.IGNORECASE
)
_UNIT = re.compile(r"\(.{1,20}\)|\[.{1,20}\]|[$€£%]")
_NOTE_MARK = re.compile(r"\s*\(\w\)$|\*+$")
_DIGITS = re.compile(r"\d+")
_SAMPLE = 50  # rows that are looked at to tell what the body is like
_MOST_TITLE_ROWS = 8
_MOST_HEADER_ROWS = 3
_LONGEST_TITLE = 300
_LONGEST_GROUP_NAME = 50
_LONGEST_REPEATED = 200  # characters of a merged cell that is written under each of its headers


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


def merge(grid: list[Row], rows: range, columns: range) -> None:
    """Merge cells in place. The first cell is repeated in each row, so that every row makes sense alone."""
    text = grid[rows[0]][columns[0]]
    for n in rows if text else ():
        grid[n][columns.start : columns.stop] = [text, *[COVERED] * (len(columns) - 1)]


def tables_in(grid: Iterable[Sequence[str]]) -> Iterator[Table]:
    """A sheet may hold several tables, below one another or side by side."""
    rows = [[cell and " ".join(cell.split()) for cell in row] for row in grid]
    width = max(map(len, rows), default=0)
    for row in rows:
        row += [""] * (width - len(row))
    for stacked in _below_one_another(rows):
        sides = _side_by_side(stacked)
        for part in sides if len(sides) == 1 else (p for side in sides for p in _below_one_another(side)):
            yield to_table(_without_empty_columns([row for row in part if any(row)]))


def to_table(rows: list[Row]) -> Table:
    """Split rows into caption, header and body. They must be of equal length, and none of them empty."""
    titles = _count_titles(rows)
    caption, rows = [" ".join(filter(None, row)) for row in rows[:titles]], rows[titles:]
    height = _count_header_rows(rows)
    return Table(caption, _joined_header(rows, height), [with_spans(row) for row in rows[height:]])


def figures(row: Row) -> set[int]:
    """The columns that hold a figure."""
    return {n for n, cell in enumerate(row) if is_figure(cell)}


def _line(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _used(row: Row) -> list[bool]:
    return list(map(bool, row))


def _below_one_another(rows: list[Row]) -> Iterator[list[Row]]:
    part: list[Row] = []
    full: list[Row] = []  # those of its rows that have several cells
    has_figures = False
    for n, row in enumerate(rows):
        if full and any(row):
            is_after_gap, ahead = not any(rows[n - 1]), rows[n : n + _MOST_TITLE_ROWS]
            opens = _opens_table if has_figures else _opens_table_of_words
            if (is_after_gap and opens(ahead, full)) or (has_figures and _has_other_years(row, full[0])):
                yield part
                part, full, has_figures = [], [], False
        if part or any(row):
            part.append(row)
        if _filled(row) > 1:
            full.append(row)
            has_figures = has_figures or bool(figures(row))
    if part:
        yield part


def _opens_table(rows: list[Row], above: list[Row]) -> bool:
    """Whether `rows` start with a new header, and not with a data row that has a word for a figure."""
    full, last = [row for row in rows if _filled(row) > 1], above[-1]
    if len(full) < 2 or (figures(full[0]) and not _counts_up(full[0])):
        return False
    if any(is_nil(full[0][n]) for n in figures(last)):
        return False
    if figures(full[0]):  # dates or ordinals, which head columns only if the first table's did
        return _counts_up(above[0])
    if full[0] is not rows[0] or _filled(full[0]) != _filled(last) or len(figures(last)) > 1:
        return True
    # With one column of figures, only the word over them can tell.
    words = [(full[0][n], above[0][n]) for n in figures(last) & figures(full[1])]
    return any(not _NO_VALUE.fullmatch(new) and new[0].isupper() == old[:1].isupper() for new, old in words)


def _opens_table_of_words(rows: list[Row], above: list[Row]) -> bool:
    """The same, under a table without figures: the new one has figures, or fills other columns."""
    full = [row for row in rows if _filled(row) > 1]
    if len(full) < 2 or len(above) < 3 or figures(full[0]):
        return False
    is_even = all(_used(row) == _used(part[0]) for part in (above, full[:3]) for row in part[:_SAMPLE])
    return is_even and (bool(figures(full[1])) or (len(full) > 2 and _used(full[0]) != _used(above[0])))


def _has_other_years(row: Row, header: Row) -> bool:
    """Whether `row` is the header again but for its years, which starts a new table even with no gap."""
    if row[0] != header[0] or row == header or figures(row):
        return False
    return all(_DIGITS.sub("0", a) == _DIGITS.sub("0", b) for a, b in zip(row, header, strict=True))


def _side_by_side(rows: list[Row]) -> list[list[Row]]:
    """Split at each empty column that stands between two tables, and is not just spacing within one."""
    used = [any(row[n] for row in rows) for n in range(len(rows[0]))]
    starts = [n for n, is_used in enumerate(used) if is_used and (n == 0 or not used[n - 1])]
    if len(starts) < 2:
        return [rows]
    sides = [[row[: starts[1]] for row in rows]]
    for start, end in pairwise([*starts[1:], len(used)]):
        block = [row[start:end] for row in rows]
        if _are_two_tables(sides[-1], block):
            sides.append(block)
        else:
            for row, more in zip(sides[-1], block, strict=True):
                row += more
    return sides


def _are_two_tables(left: list[Row], right: list[Row]) -> bool:
    """A table that goes on after a spacing column has no row labels there, and no rows of its own."""
    ours, theirs = ([n for n, row in enumerate(side) if _filled(row) > 1] for side in (left, right))
    if len(ours) < 2 or len(theirs) < 2:
        return False
    first = min(_used(left[n]).index(True) for n in ours)
    if left[ours[0]][first] and left[ours[0]][first] == right[theirs[0]][0]:
        return not is_year(right[theirs[0]][0])  # the header starts over
    if theirs[-1] > ours[-1] and not any(left[theirs[-1]]):
        return True
    labels = [right[n][0] for n in theirs[1:]]
    if figures(labels) or any(map(_NO_VALUE.fullmatch, labels)) or len(set(labels)) < len(labels):
        return False
    return ours[-1] != theirs[-1] or bool(figures(left[ours[-1]]) and figures(right[theirs[-1]]))


def with_spans(row: Row) -> Row:
    """A merged cell stands under each of its headers. A row's label, or a long remark, stands once."""
    for n in range(2, len(row)) if "" in row else ():
        if row[n] is COVERED and len(row[n - 1]) <= _LONGEST_REPEATED:
            row[n] = row[n - 1]
    return row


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
        # A merged cell over the columns of figures, such as "Year ended 31 March", is part of the header.
        is_group = _has_span(row) and not row[0] and len("".join(row)) <= _LONGEST_GROUP_NAME
        is_group = is_group and _filled(below) > 1 and not figures(below)
        return widest > (1 if row[0] else 2) and not is_group
    is_group = below[0] in ("", row[0]) and not row[-1]  # "Region | Sales | |" over " | Q1 | Q2 | Q3"
    is_group = is_group or (_has_span(row[2:]) and _filled(below) > 2 and not figures(below))
    return _filled(row) == 2 and widest >= 4 and bool(row[0]) and not is_group


def _has_span(row: Row) -> bool:
    return any(cell is COVERED for cell in row)


def _count_header_rows(rows: list[Row]) -> int:
    if len(rows) < 2 or len(rows[0]) < 2:
        return int(len(rows) > 1)
    usual = median_high([len(figures(row)) for row in rows[1:_SAMPLE]])
    is_like_the_rest = len(figures(rows[0])) >= usual and _with_units(rows[0]) <= _with_units(rows[1])
    if usual and is_like_the_rest and rows[0][0] and not _counts_up(rows[0]):
        return 0
    most = min(_MOST_HEADER_ROWS, len(rows) - 1)
    has_figures = usual or _is_sparse(rows[1:_SAMPLE])
    for n, (above, row) in enumerate(pairwise(rows[:most]), 1):
        if not (_is_under_spans(above, row, rows[0]) or (has_figures and _adds_to_header(above, row))):
            return n
    return most


def _is_sparse(rows: list[Row]) -> bool:
    """Whether these are rows of figures, though most have only dashes."""
    with_figures = sum(bool(figures(row)) for row in rows)
    with_dashes = sum(any(map(is_nil, row)) for row in rows)
    return with_figures > 0 and with_figures + with_dashes >= len(rows) / 2


def _is_under_spans(above: Row, row: Row, top: Row) -> bool:
    """Whether `row` names the columns of merged cells. A row of data would have a label of its own."""
    is_split = any(over is COVERED and cell for over, cell in zip(above, row, strict=True))
    is_second = above is top and not above[0] and not figures(row)  # its first cell may name the labels
    return is_split and (row[0] in ("", above[0]) or is_second)


def _adds_to_header(above: Row, row: Row) -> bool:
    """Whether `row` names the columns under a group's name, or gives their years or units."""
    fills_gaps = any(cell and not over for cell, over in zip(row[1:], above[1:], strict=True))
    if above[0] and row[0] not in ("", above[0]) and not all(row):
        return False  # it has a label of its own and lacks a value, so it is a row of data
    qualifies = all(is_year(cell) or _UNIT.fullmatch(cell) for cell in row[1:] if cell)
    return not figures(row) and any(row[1:]) and (fills_gaps or (qualifies and row[0] in ("", above[0])))


def _with_units(row: Row) -> int:
    """How many figures have a unit, like "1Q" and "10 kg", which may head columns of plain figures."""
    return sum(row[n][-1].isalpha() for n in figures(row))


def _counts_up(row: Row) -> bool:
    """Columns headed 1, 2, 3, or by dates in order."""
    cells = [row[n] for n in sorted(figures(row))]
    are_dates = all(re.fullmatch(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d", cell) for cell in cells)
    are_numbered = cells == [str(n + 1) for n in range(len(cells))]
    return len(cells) > 2 and (are_numbered or (are_dates and len(cells) >= len(row) - 1))


def _joined_header(rows: list[Row], height: int) -> Row:
    """One name for each column. A name over a group of columns goes to each of them."""
    if not height:
        return []
    first_figure = min((n for row in rows[height:_SAMPLE] for n in figures(row)), default=0)
    names: list[list[str]] = [[] for _ in rows[0]]
    for row in reversed(rows[:height]):
        spread = _spread(row, [" ".join(parts) for parts in names], first_figure)
        names = [[cell, *parts] if cell else parts for cell, parts in zip(spread, names, strict=True)]
    return [" ".join(dict.fromkeys(parts)) for parts in names]


def _spread(row: Row, below: Row, first_figure: int) -> Row:
    """A header row with each name written over all its columns. In doubt, a name keeps to its own."""
    spread = list(row)
    if _has_span(row):
        for n in range(1, len(row)):
            spread[n] = spread[n - 1] if row[n] is COVERED else row[n]
    else:
        for group in _repeated_groups(row, below) or _groups_from_the_left(row, below, first_figure):
            spread[group.start : group.stop] = ["".join(row[group.start : group.stop])] * len(group)
    return spread


def _repeated_groups(row: Row, below: Row) -> list[range]:
    """Names that repeat below, as in "Q1 Q2 Q1 Q2", show the groups, wherever in its group a name stands."""
    names = [_NOTE_MARK.sub("", name) for name in below]
    counts = Counter(names)
    opener = next((name for name in names if name and counts[name] > 1), None)
    starts = [n for n, name in enumerate(names) if name == opener]
    if not starts:
        return []
    size = starts[1] - starts[0]
    groups = [range(start, start + size) for start in starts]
    are_alike = all(names[group.start : group.stop] == names[starts[0] : starts[1]] for group in groups)
    return groups if are_alike and all(_filled(row[g.start : g.stop]) == 1 for g in groups) else []


def _groups_from_the_left(row: Row, below: Row, first_figure: int) -> list[range]:
    """Each name goes to the columns on its right, as when merged cells are saved as CSV."""
    groups: list[range] = []
    for n in range(1, len(row)):
        if below[n] and row[n]:
            groups.append(range(n, n + 1))
        elif below[n] and groups and groups[-1].stop == n:
            groups[-1] = range(groups[-1].start, n + 1)
    if not groups:
        return []
    skips_columns = any(below[n] and not row[n] for n in range(max(1, first_figure), groups[0].start))
    is_centred = skips_columns and len(groups) > 1
    return [] if is_centred or len(groups[-1]) == 1 else groups
