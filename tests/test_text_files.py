import json
import zlib
from base64 import b64encode
from urllib.parse import quote

import pytest

from helpers import best, read, read_all, texts, write

GERMAN = "Stadt;Preis\nKöln;12,50 €\n"
RUSSIAN = "Поезд в воскресенье не ходит. Билеты можно купить в кассе вокзала или на сайте перевозчика.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding", "guessed"),
    [
        *[
            (GERMAN, name, False)
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ],
        (GERMAN, "cp1252", True),
        (RUSSIAN, "cp1251", True),
        (RUSSIAN, "utf-16-le", False),
        ("Wir können später über die Größe reden.\n", "latin-1", True),
        ("können\näöüß\n", "latin-1", True),
        ("The naïve approach costs £5 and fails.\n", "cp1252", True),
        ("Le café est prêt, à côté de l’hôtel.\n", "mac_roman", True),
        ("Pociąg nie jeździ w niedzielę, ale są autobusy do Łodzi.\n", "cp1250", True),
        ("Bu akşam çok güzel bir yağmur var ve hava ılık.\n", "cp1254", True),
        ("会議室の予約は前日までにお願いします。変更がある場合は総務部へ連絡してください。\n", "cp932", True),
        ("仓库每周五盘点库存，请各部门在周四之前提交这个月的出库记录。\n", "gbk", True),
    ],
)
def test_encodings_and_line_ends(store, tmp_path, text, encoding, guessed, line_end):
    report = store.ingest(write(tmp_path / "a.txt", text.replace("\n", line_end).encode(encoding)))
    assert store.text("a.txt") == text
    assert bool(report.warnings) == guessed


def test_letters_after_a_long_run_of_ascii_decide_the_encoding(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.txt", b"plain line\n" * 3000 + RUSSIAN.encode("cp1251")))
    assert store.text("a.txt").endswith(RUSSIAN)
    assert "read as cp1251" in report.warnings[0][1]


def test_one_damaged_byte_does_not_change_the_encoding(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.txt", b"plain line\n" * 7000 + RUSSIAN.encode() + b"it\x92s"))
    assert store.text("a.txt").endswith(RUSSIAN + "it’s")
    assert "UTF-8 but for 1" in report.warnings[0][1]


@pytest.mark.parametrize(
    "front",
    [
        "---\ntitle: Birds\nyear: 2026\nv: 1.10\nok: true\ncountry: NO\nday: 2026-01-31\n"
        "tags: [a, b]\nby:\n  name: Ines\n---",
        '+++\ntitle = "Birds"\nyear = 2026\nv = "1.10"\nok = true\ncountry = "NO"\nday = 2026-01-31\n'
        'tags = ["a", "b"]\nby.name = "Ines"\n+++',
    ],
)
def test_front_matter_gives_attributes(store, tmp_path, front):
    read(store, tmp_path / "a.md", f"{front}\nHerons nest by the weir.", attributes={"year": 1999})
    hit = best(store, "herons")
    assert (hit.title, hit.headings, hit.text) == ("Birds", (), "Herons nest by the weir.")
    plain = {"title": "Birds", "year": 1999, "v": "1.10", "ok": True, "country": "NO", "day": "2026-01-31"}
    assert hit.attributes == plain | {"tags": ["a", "b"], "by.name": "Ines"}


def test_broken_front_matter_costs_only_the_attributes(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.md", "---\ntitle: a: b: [\n---\nHerons."))
    assert "front matter" in report.warnings[0][1]
    assert best(store, "herons").attributes == {}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        (
            "a.py",
            "import os\n\nclass Cart:\n    @cached\n    def total(self):\n        return walrus\n"
            "\ndef other():\n    pass",
        ),
        (
            "a.ts",
            "export class Cart {\n  // Sum.\n  total(): number {\n    if (x) {\n      return walrus;\n"
            "    }\n  }\n}\nconst other = () => 1;",
        ),
        (
            "a.cs",
            "public class Cart\n{\n    public int total(int a)\n    {\n        return walrus;\n"
            "    }\n}\nclass other\n{\n}",
        ),
        ("a.rs", "impl Cart {\n    pub fn total(&self) -> u32 {\n        walrus\n    }\n}\nfn other() {}"),
    ],
)
def test_source_code_is_cut_at_definitions(store, tmp_path, name, code):
    code = code.replace("walrus", "walrus" + " + x" * 98)  # too long to share a passage with `other`
    assert read(store, tmp_path / name, code) == code
    hit = best(store, "walrus")
    assert ", ".join(hit.headings) == "Cart, total"
    assert "total" in hit.text
    assert "other" not in hit.text


def test_small_definitions_share_a_passage_and_none_is_parted_from_its_comment(store, tmp_path):
    methods = [
        f"    # Gives part{n}.\n    def get{n}(self):\n        return {'x + ' * 20}1\n" for n in range(12)
    ]
    read(store, tmp_path / "a.py", "class Cart:\n" + "\n".join(methods))
    assert store.documents()[0].passages == 3
    assert all(method.strip() in best(store, f"part{n}").text for n, method in enumerate(methods))
    assert best(store, "part5").headings == ("Cart", "get4, get5, get6, get7")


PICTURE = "data:image/png;base64,"
MARKDOWN = {
    "Pay ~~six\nor~~ <del>ten</del> now": "Pay [struck out: six]\n[struck out: or] [struck out: ten] now",
    "10<sup>5</sup> <!-- check -->": "10^5 [comment: check]",
    "`~~a~~`\n\n```\n<!-- b -->\n```\n\n    ~~c~~\n\n~5 or ~~ 6": None,
    "1. a\n   1. b\n   1. c\n1. d\n\nSo:\n\n1. e\n5. f": "1. a\n   1. b\n   2. c\n2. d\n\nSo:\n\n1. e\n5. f",
    f"![Map]({PICTURE}{'A' * 900})": f"![Map]({PICTURE}…)",
    'Pump\n```compressed-json\nN4Ig\n```\n<svg>\n<path d="M0"/><text>Weir</text></svg>': "Pump\n\n\n\nWeir\n",
    "<table>\n<tr><th colspan=2>Fare<th rowspan=2>To\n<tr><th>Day<th>Week\n<tr><td>3<td>9<td>x\n</table>\n": (
        "| Fare Day | Fare Week | To |\n| --- | --- | --- |\n| 3 | 9 | x |\n\n\n"
    ),
}


def test_markdown_changes_only_where_its_source_misleads_and_keeps_its_lines(store, tmp_path):
    texts = read_all(store, tmp_path, {f"{n}.md": source for n, source in enumerate(MARKDOWN)})
    assert texts == [shown or source for source, shown in MARKDOWN.items()]
    assert [text.count("\n") for text in texts] == [source.count("\n") for source in MARKDOWN]


def test_a_large_embedded_picture_is_named_in_the_report(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.md", f"Map:\n\n[map]: <{PICTURE}{'A' * 20_000}>"))
    assert "Pictures embedded" in report.warnings[0][1] and store.documents()[0].passages == 1


def test_an_empty_note_of_a_folder_is_found_by_its_present_name(store, tmp_path):
    write(tmp_path / "vault/__init__.py", "")
    note = write(tmp_path / "vault/Tide tables.md", "\n")
    store.ingest(note.parent)
    assert texts(store.search("tide init", mode="keyword")) == ["Tide tables"]
    note = note.rename(note.with_name("Moon.md"))
    assert store.ingest(note.parent).changes == [("vault/Moon.md", "renamed")]
    assert texts(store.search("tide moon", mode="keyword")) == ["Moon"]
    store.ingest(write(note, "It is full.").parent)
    assert texts(store.search("moon", mode="keyword")) == ["It is full."]


RST = (
    """=====
Pumps
=====

Draining
--------

Drain 10\\ :sup:`5` litres before the frost.

.. Ask Ines.

.. note:: Wear gloves.

.. code:: text

   Not a
   -----

Storing
-------

====  =====
Part  Shelf
====  =====
"""
    + "hose  top\n" * 150
    + "plug  low\n====  =====\n"
)
ASCIIDOC = (
    """= Pumps
:season: frost

== Draining

Drain before the {season}, [.line-through]#daily#.
// Ask Ines.

----
== Not a
----

== Storing

|===
|Part |Shelf

"""
    + "|hose |top\n" * 150
    + "|plug |low\n|===\n"
)


def test_restructuredtext_and_asciidoc_are_cited_by_heading(store, tmp_path):
    asciidoc, rst = read_all(store, tmp_path, {"a.adoc": ASCIIDOC, "b.rst": RST})
    assert "before the frost, [struck out: daily].\n[comment: Ask Ines.]" in asciidoc
    assert "10^5 litres before the frost.\n\n[comment: Ask Ines.]\n\n.. note:: Wear" in rst
    assert [hit.headings for hit in store.search("drain", mode="keyword")] == [("Pumps", "Draining")] * 2
    rows = store.search("plug", mode="keyword")
    assert [(hit.headings, "Shelf" in hit.text) for hit in rows] == [(("Pumps", "Storing"), True)] * 2


def test_a_drawing_is_read_by_its_words(store, tmp_path):
    page = quote('<mxGraphModel><mxCell value="&lt;b&gt;Pump&lt;/b&gt; house"/></mxGraphModel>').encode()
    packed = b64encode(zlib.compress(page, wbits=-15)).decode()
    elements = [{"type": "line", "x": 1}, {"text": "Old", "isDeleted": True}, {"text": "Pump house"}]
    files = {
        "a.drawio": f"<mxfile><diagram>{packed}</diagram></mxfile>",
        "b.excalidraw": json.dumps({"type": "excalidraw", "elements": elements}),
        "c.svg": '<svg><style/><path d="M0 0"/><text>Pump<tspan x="0">house</tspan></text></svg>',
    }
    assert read_all(store, tmp_path, files) == ["Pump house"] * 3


@pytest.mark.parametrize("name", ["noextension", "wrong.txt", "WRONG.XLS", "wrong.pdf"])
@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<!DOCTYPE html><p>Herons &amp; weirs</p>", "Herons & weirs"),
        ('[{"bird": "heron"}]', "bird: heron"),
        (
            "bird\tcount\nheron\t2\ncoot\t3\nswan\t4\n",
            "| bird | count |\n| heron | 2 |\n| coot | 3 |\n| swan | 4 |",
        ),
        ("{\\rtf1\\ansi Herons nest.\\par}", "Herons nest."),
        (
            "First, we row, then we rest.\nNext, we eat, then we sleep.\nLast, we go, and wave.\nThe end.",
            None,
        ),
    ],
)
def test_content_counts_for_more_than_the_name(store, tmp_path, name, content, text):
    assert read(store, tmp_path / name, content) == (text or content)


def test_a_private_key_is_refused(store, tmp_path):
    [(_, reason)] = store.ingest(
        write(tmp_path / "id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\nabc")
    ).failed
    assert "private key" in reason
