import json

import pytest

from helpers import best, read, write

TABLE = '| city | price | note |\n| Köln | 12,50 | say "hi" |\n| Bonn |  | a \\| b; c |'


@pytest.mark.parametrize(
    "content",
    [
        'city,price,note\nKöln,"12,50","say ""hi"""\nBonn,,a | b; c\n',
        'city;price;note;\r\nKöln;12,50;"say ""hi""";\r\n;;;\r\nBonn;;"a | b; c";\r\n',
        'sep=;\ncity;price;note\nKöln;12,50;say "hi"\nBonn;;"a | b;\nc"',
        '\n\ncity\tprice\tnote\nKöln\t12,50\tsay "hi"\nBonn\t\ta | b; c',
        '"city", "price", "note"\n"Köln", "12,50", "say ""hi"""\n"Bonn", "", "a | b; c"',
    ],
)
def test_csv_as_people_save_it(store, tmp_path, content):
    assert read(store, tmp_path / "A.CSV", content) == TABLE


def test_an_unclear_separator_is_named_in_the_report(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.csv", "ash;elm\nfir|yew\n"))
    assert "a comma was assumed" in report.warnings[0][1]


def test_a_stray_quotation_mark_swallows_no_rows(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.csv", 'part,size\n"pipe,3\nvalve,4\n'))
    assert store.text("a.csv").endswith("| valve | 4 |")
    assert "Line 2" in report.warnings[0][1]


def test_every_passage_has_the_title_and_header_and_whole_rows(store, tmp_path):
    rows = [f"flange-{n},{'word ' * (400 if n == 9 else 3)}end,5" for n in range(300)]
    read(store, tmp_path / "a.csv", "\n".join(["Stock list,,", "", "part,note,reorder_at", *rows]))
    hits = store.search("flange", k=500, mode="keyword")
    assert all(hit.text.startswith("Stock list\n| part | note | reorder_at |\n") for hit in hits)
    lines = [line for hit in hits for line in hit.text.splitlines()[2:]]
    assert len(lines) == 300 > len(hits) > 10
    assert all(line.startswith("| flange-") and line.endswith("end | 5 |") for line in lines)


def test_a_markdown_table_carries_its_caption(store, tmp_path):
    rows = "".join(f"| flange-{n} | 3 |\n" for n in range(200))
    read(
        store, tmp_path / "a.md", f"Some prose.\n\nTable 2: Stock in May.\n\n| part | stock |\n|-|-|\n{rows}"
    )
    assert best(store, "flange-150").text.startswith("Table 2: Stock in May.\n\n| part | stock |")


def test_headers_of_two_rows_and_tables_below_one_another(store, tmp_path):
    content = "Region,Sales,,Costs,\n,2025,2026,2025,2026\nNorth,1,2,3,4\n"
    content += ",,,,\nStaff,,,,\nName,Age,,,\nInes,41,,,\n"
    assert read(store, tmp_path / "a.csv", content).splitlines() == [
        "| Region | Sales 2025 | Sales 2026 | Costs 2025 | Costs 2026 |",
        "| North | 1 | 2 | 3 | 4 |",
        "",
        "Staff",
        "| Name | Age |",
        "| Ines | 41 |",
    ]


def test_a_group_name_goes_to_its_own_columns(store, tmp_path):
    cases = [
        (",,2025,,2026", "A,B,A,B", "2025 A | 2025 B | 2026 A | 2026 B"),
        (",,2025,,,2026,", "A,B,C,A,B,C", "2025 A | 2025 B | 2025 C | 2026 A | 2026 B | 2026 C"),
        (",2025,,2026,,", "A,B,A,B,Total", "2025 A | 2025 B | 2026 A | 2026 B | Total"),
        (",Sales,,,Costs,", "A,B,C,D,E", "Sales A | Sales B | Sales C | Costs D | Costs E"),
        # Which columns these names stand over cannot be told, so each keeps to its own.
        (",,Sales,,,Costs,", "A,B,C,D,E,F", "A | Sales B | C | D | Costs E | F"),
        (",Unit,,Total", "price,count,cost", "Unit price | count | Total cost"),
    ]
    for n, (groups, names, header) in enumerate(cases):
        body = ",7" * len(names.split(","))
        text = read(store, tmp_path / f"{n}.csv", f"{groups}\nZone,{names}\nNorth{body}\nSouth{body}\n")
        assert text.partition("\n")[0] == f"| Zone | {header} |"


def test_neighbouring_tables_keep_their_own_headers(store, tmp_path):
    cases = [
        ("Room,Seats,,Van,Miles\nAttic,8,,Blue,412\nLoft,9,,Red,889\n", ["Room | Seats", "Van | Miles"]),
        ("Room,Key,,Van,Driver\nAttic,Al,,Blue,Bo\nLoft,Cy,,,\n", ["Room | Key", "Van | Driver"]),
        ("Zone,Sales,,Costs,Tax\nNorth,8,,5,1\nSouth,9,,,\nWest,7,,6,2\n", ["Zone | Sales | Costs | Tax"]),
        ("Room,Seats\nAttic,8\nLoft,9\n\nVan,Miles\nBlue,412\n", ["Room | Seats", "Van | Miles"]),
        ("Room,Key\nAttic,Al\nLoft,Cy\n\nVan,Miles\nBlue,412\n", ["Room | Key", "Van | Miles"]),
        (
            "Zone,2025,2026\nNorth,1,2\nZone,2023,2024\nNorth,3,4\n",
            ["Zone | 2025 | 2026", "Zone | 2023 | 2024"],
        ),
        (",Old,,,New,\n,A,B,,A,B\nNorth,1,2,,3,4\n", ["Old A | Old B | New A | New B"]),
    ]
    for n, (content, headers) in enumerate(cases):
        tables = read(store, tmp_path / f"{n}.csv", content).split("\n\n")
        assert [table.partition("\n")[0].strip("| ") for table in tables] == headers


def test_one_column_of_decimal_commas_is_not_split(store, tmp_path):
    assert read(store, tmp_path / "a.csv", "Preis\n1,50\n2\n3,10\n") == "| Preis |\n| 1,50 |\n| 2 |\n| 3,10 |"


@pytest.mark.parametrize(
    "start",
    [
        "Date,Payee,Amount\n,Opening balance,-\n",
        "Region,1Q,2Q\n",
        "Name,Phone,,\nAnn,555,,\nBob,556,moved,call first\n",
        "Item,Who,Cost\nGlue,Al,3\n\nVarnish,Cy,tbd\n",
        "Item,Count,Cost\nGlue,2,3\n\nPaints,,\nVarnish,some,n/a\n",
        "Task,,Hours\nPaint,late,\n",
    ],
)
def test_the_header_is_the_first_row_and_only_that(store, tmp_path, start):
    read(store, tmp_path / "a.csv", start + "".join(f"flange-{n},{n},4.50\n" for n in range(200)))
    header = best(store, "flange-150").text.partition("\n")[0]
    assert header == "| " + " | ".join(start.partition("\n")[0].split(",")) + " |"


def test_a_first_row_of_data_is_not_repeated_as_a_header(store, tmp_path):
    read(store, tmp_path / "a.csv", "".join(f"flange-{n},{n}.5\n" for n in range(300)))
    assert "flange-0 " not in best(store, "flange-250").text


@pytest.mark.parametrize("form", ["array", "lines", "wrapped"])
def test_json_records_stay_whole(store, tmp_path, form):
    records = [
        f'{{"name": "part{n}", "price": 1.10, "size": {{"cm": [1, 2]}}, "sold": null}}' for n in range(100)
    ]
    array = f"[{', '.join(records)}]"
    read(
        store,
        tmp_path / "a.json",
        {"array": array, "lines": "\n".join(records), "wrapped": f'{{"items": {array}}}'}[form],
    )
    assert "name: part77; price: 1.10; size: (cm: 1, 2); sold: null" in best(store, "part77").text


def test_broken_json_is_kept_and_deep_json_is_refused(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.jsonl", '{"a": "heron"}\n{"a": "coot\n{"a": "swan"}'))
    assert store.text("a.jsonl") == 'a: heron\n{"a": "coot\na: swan'
    assert "is not valid JSON" in report.warnings[0][1]
    assert (
        "nested deeper"
        in store.ingest(write(tmp_path / "b.json", "[" * 100_000 + "]" * 100_000)).failed[0][1]
    )


def test_a_notebook(store, tmp_path):
    frame = "<table><tr><th>bird</th><th>n</th></tr><tr><td>coot</td><td>3</td></tr></table>"
    outputs = [
        {"text": ["\x1b[31mdone\x1b[0m\n"]},
        {"data": {"text/html": frame}},
        {"data": {"image/png": "AAAA"}},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Birds\n", f"![](data:image/png;base64,{'A' * 400})"]},
        {"cell_type": "code", "source": "count()", "outputs": outputs},
    ]
    text = read(store, tmp_path / "a.ipynb", json.dumps({"nbformat": 4, "cells": cells}))
    assert text == "# Birds\n\n![](data:image/png;base64,…)\n\ncount()\n\ndone\n\n| bird | n |\n| coot | 3 |"
    assert best(store, "coot").headings == ("Birds",)
