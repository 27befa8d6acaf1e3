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
        (["1 200,50 zł", "2 000,00 zł"], [1200.5, 2000]),
        (["Rs. 1,200.50", "Rs. 2,000"], [1200.5, 2000]),
        (["1,200 hours", "3 hours"], [1200, 3]),
        (["1,200.50", "00", "05"], [1200.5, 0, 5]),
        (["100.00 CR", "40.00 DR"], ["100.00 CR", "40.00 DR"]),
        (["1/20/2026 12:05 AM", "1/5/26 1:30 pm"], ["2026-01-20 00:05", "2026-01-05 13:30"]),
        (["05-Jan-26", "3 Dec 85"], ["2026-01-05", "1985-12-03"]),
        (
            ["2026-01-05T10:00:00Z", "2026-01-05T13:00:00.5"],
            ["2026-01-05 10:00:00Z", "2026-01-05 13:00:00.5"],
        ),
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


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["$1.2 million", "$3 million"], "unit '$million'"),
        (["100.00 CR", "40.00 DR"], "is text, such as '100.00 CR'"),
        (["100.00", "40.00 DR", "10.00"], "also has text, such as '40.00 DR'"),
        (["1:30", "26:45"], "is text"),
        (["1,200", "007"], "is text"),
        (["1,200", "950"], "'1,200' was read as 1200"),
        (["3.9", "3.10"], "'3.10' as the number 3.1"),
        (["2026-01-05", "2026-01-06", "soon"], "'soon'"),
        (["2026-01-05T10:00+02:00", "2026-01-05T09:00Z"], "time zones"),
        (["1,200", "0.5"], ""),
        (["12%", "5%"], ""),
        (["2026-01-05", "2026-01-06 10:00"], ""),
        (["Room 12", "Hall"], ""),
    ],
)
def test_a_column_in_doubt_has_a_warning_and_no_other_has(cells, words):
    warning = typed(cells, ".").warning
    assert words in warning and bool(words) == bool(warning)


def test_only_what_the_query_read_is_warned_of(library, store):
    store.add(notes("| n | count |\n|-|-|\n| 1 | 1:30 |\n\nNext.\n\n| a | b |\n|-|-|\n| Total | 1 |"))
    note = query(library, "SELECT count(n), 't2' FROM t1")["note"]
    assert "1:30" not in note and "totals" not in note
    assert "1:30" in query(library, "SELECT * FROM T1")["note"]
    for sql in ("SELECT count(*) FROM T2", "SELECT count(*) FROM t2 a JOIN t2 b USING (a)"):
        assert "totals: 1." in query(library, sql)["note"]


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("a,x,10 b,y,25 ,Total,30", "3"),
        ("a,x,10 East_Total,,10 b,y,5 Gesamtsumme,,15", "2, 4"),
        ("a,x,0.1 b,y,0.2 ,,0.3 c,x,4 d,y,5 ,,9 ,,9.3", "3, 6, 7"),
        ("a,x,10 b,y,20 c,z,5 Yhteensä,,35", "4"),
        ("a,x,1 Summer,y,2 Totally,z,3", ""),
    ],
)
def test_totals_are_known_by_label_or_by_value(library, store, tmp_path, rows, totals):
    store.ingest(
        write(tmp_path / "a.csv", "\n".join(["Region,Name,Amount", *rows.split()]).replace("_", " "))
    )
    note = query(library, "SELECT sum(amount) FROM t1")["note"]
    assert note.partition("totals: ")[2].rstrip(".") == totals


def test_semicolons_suggest_a_decimal_comma_and_the_guess_is_said(library, store, tmp_path):
    store.ingest(write(tmp_path / "a.csv", "Item;Sales;Price\na;1.234;1,659\nb;2.000;1,789\nc;950;2"))
    result = query(library, "SELECT sum(sales), sum(price) FROM t1")
    assert result["rows"] == [[4184, 5.448]]
    assert "'1.234' was read as 1234." in result["note"] and "'1,659' was read as 1.659." in result["note"]


def test_other_cells_settle_the_decimal_mark_only_if_the_language_agrees(library, store):
    text = "| a | b |\n|-|-|\n| 1.2 | 1,500 |\n\nNext.\n\n| b |\n|-|\n| 1,500 |"
    store.add(Document(code, text, language=code) for code in ("de", "en"))
    for sql in ("SELECT b FROM t1", "SELECT b FROM t2"):
        assert ["read as" in query(library, sql, code)["note"] for code in ("de", "en")] == [True, False]


def test_versions_stay_apart(library, store):
    store.add(notes("| Name | Version |\n|-|-|\n| a | 3.10 |\n| b | 3.1 |"))
    assert query(library, "SELECT name FROM t1 WHERE version = '3.10'")["rows"] == [["a"]]


def test_a_merged_amount_and_a_missing_result_are_said(library, store, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Item", "Amount", "Count"], ["x", 100, 1], ["y", None, 2], ["z", 5, "=C2*2"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    store.ingest(tmp_path / "a.xlsx")
    assert "'Amount' may repeat a cell that is merged" in query(library, "SELECT sum(amount) FROM t1")["note"]
    note = query(library, "SELECT sum(count) FROM t1")["note"]
    assert "merged" not in note and "no saved result" in note
    for tool in ("outline", "read_document"):
        assert "no saved result" in Tools(library).call(tool, {"document": "a.xlsx"})
    assert 'Parts of "a.xlsx"' in json.loads(Tools(library).call("grep", {"pattern": "absent"}))["note"]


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
