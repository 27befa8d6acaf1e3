"""The tool query_table."""

import json
from datetime import date

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bookwheel import Document, Tools
from bookwheel.agent import sandbox, tables
from bookwheel.agent.cells import typed
from helpers import notes, write

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def query(library, sql, document="*", **options):
    return json.loads(Tools(library, **options).call("query_table", {"document": document, "sql": sql}))


@pytest.fixture
def orders(library, store, tmp_path):
    rows = ["north;1.234,50;3.1.2026", "south;(493);28.2.2026", "north;2.000;1.12.2025", "Total;2.741,50;"]
    store.ingest(write(tmp_path / "orders.csv", "\n".join(["Region;Net amount;Day", *rows])))
    return library


def test_a_sheet_is_summed_as_people_wrote_it(orders):
    result = query(orders, 'SELECT region, sum("Net amount"), min(day) FROM t1 WHERE rowid < 4 GROUP BY 1')
    assert result["rows"] == [["north", 3234.5, "2025-12-01"], ["south", -493, "2026-02-28"]]
    assert result["columns"][0] == "Region" and "seem to be totals: 4" in result["note"]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["1,234", "$ (1,084)", "12 %", "—", "", "−3", "4-"], [1234, -1084, 12, None, None, -3, -4]),
        (["1.234", "0,5", "1 000,25 €", "EUR 7"], [1234, 0.5, 1000.25, 7]),
        (["1.234", "0.125", ".5", "1E+3"], [1.234, 0.125, 0.5, 1000]),
        (["CHF 1'250.50", "₹12,34,567", "5 kg"], [1250.5, 1234567, 5]),
        (["[hidden: 3]", "4^a", "**5**", "6 [comment: 7]", "soon"], [3, 4, 5, 6, "soon"]),
        (["01234", "98765"], ["01234", "98765"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["10.20.30.400", "3rd", "ISO 9001"], ["10.20.30.400", "3rd", "ISO 9001"]),
        (["03/04/2026", "13/04/2026 9:05", "n/a"], ["2026-04-03", "2026-04-13 09:05", None]),
        (["03/04/2026", "04/13/2026"], ["2026-03-04", "2026-04-13"]),
        (["03/04/2026", "05/06/2026"], ["03/04/2026", "05/06/2026"]),
        (["3 May 2026", "July 29, 2023", "2026-01-02"], ["2026-05-03", "2023-07-29", "2026-01-02"]),
    ],
)
def test_a_column_is_typed_by_all_of_its_cells(cells, wanted):
    assert typed(cells, ".").values == wanted


@settings(max_examples=50)
@given(st.lists(st.integers(-(10**13), 10**13), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amounts_are_read_back_in_any_style(cents, marks):
    written = [f"{abs(n) / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    written = [f"({text})" if n < 0 else text for n, text in zip(cents, written, strict=True)]
    assert typed(written, ".").values == [n / 100 for n in cents]


def test_what_could_make_a_sum_wrong_is_said(library, store):
    store.add(notes("| cost | day |\n|-|-|\n| $5 | 03/04/2026 |\n| €6 | 05/06/2026 |\n| ask us | |"))
    note = query(library, "SELECT sum(cost), max(day) FROM t1")["note"]
    assert all(words in note for words in ("units ($, €)", "'ask us'", "day or month"))
    assert "mixed units" in typed(["1.2M", "900"], ".").warning and not typed(["$5", "6"], ".").warning


def test_the_language_decides_what_the_cells_leave_open(library, store):
    store.add(Document(code, "| n |\n|-|\n| 1.200 |", language=code) for code in ("de", "en"))
    assert [query(library, "SELECT n FROM t1", code)["rows"] for code in ("de", "en")] == [[[1200]], [[1.2]]]


def test_a_workbooks_sheets_are_joined_whatever_their_columns_are_called(library, store, tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Part", '`a`|"b"', "part", "Sold"],
        ["bolt", 2, "x|y", date(2026, 1, 2)],
        ["nut", 3, "z", None],
    ):
        book.active.append(row)
    prices = book.create_sheet("Prices")
    for row in (["Part", "Price"], ["bolt", 0.1], ["nut", 0.2]):
        prices.append(row)
    book.save(tmp_path / "parts.xlsx")
    store.ingest(tmp_path / "parts.xlsx")
    first = json.loads(Tools(library).call("outline", {"document": "parts.xlsx"}))["tables"][0]
    count = first["columns"][1].replace('"', '""')
    sql = f'SELECT sum("{count}" * price), min(part_2), max(sold) FROM t1 JOIN t2 USING (part)'
    assert query(library, sql)["rows"] == [[0.8, "x|y", "2026-01-02"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "Stock:\n\npart | n\n-|--:\nbolt | 2\nnut | 3\n"),
        ("a.adoc", "|===\n|part |n\n\n|bolt |2\n\n|nut\n|3\n|===\n"),
        ("a.rst", "+----+-+\n|part|n|\n+====+=+\n|bolt|2|\n+----+-+\n|nut |3|\n+----+-+\n"),
    ],
)
def test_a_table_of_any_markup_has_only_its_rows(library, store, tmp_path, name, text):
    store.ingest(write(tmp_path / name, text))
    assert query(library, "SELECT part, n FROM t1")["rows"] == [["bolt", 2], ["nut", 3]]


def test_it_only_reads_and_reaches_no_file(orders, tmp_path):
    file = tmp_path / "other.db"
    for sql in (
        "DELETE FROM t1",
        f"ATTACH '{file}' AS other",
        f"VACUUM INTO '{file}'",
        "PRAGMA hard_heap_limit = 0",
        "SELECT * FROM pragma_database_list",
        f"SELECT load_extension('{file}')",
        "SELECT 1; SELECT 2",
        "SELECT * FROM documents",
    ):
        assert "The query failed" in query(orders, sql)["error"], sql
    assert not file.exists()


def test_a_misspelled_column_is_an_error_that_names_the_right_ones(orders):
    error = query(orders, """SELECT sum("Amount"), 'say "hi"' FROM t1""")["error"]
    assert "no such column: Amount" in error and "Net amount" in error


def test_rows_time_and_memory_are_limited(orders, monkeypatch):
    result = query(orders, f"{ENDLESS} SELECT i FROM n", budget=500)
    assert 10 < len(result["rows"]) < 200 and "more rows" in result["note"]
    assert "too big" in query(orders, "SELECT zeroblob(1e8)")["error"]
    monkeypatch.setattr(tables, "_MEGABYTES", 4)
    distinct = f"{ENDLESS} SELECT count(DISTINCT zeroblob(1e5 + i)) FROM (SELECT i FROM n LIMIT {{}})"
    assert query(orders, distinct.format(5))["rows"] == [[5]]
    assert "memory" in query(orders, distinct.format(100))["error"]
    monkeypatch.setattr(sandbox, "SECONDS", 0.3)
    assert "takes more than" in query(orders, f"{ENDLESS} SELECT count(*) FROM n")["error"]
