import pytest

from helpers import best, read, write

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
    assert (hit.title, hit.headings) == ("Birds", ())
    plain = {"title": "Birds", "year": 1999, "v": "1.10", "ok": True, "country": "NO", "day": "2026-01-31"}
    assert hit.attributes == plain | {"tags": "a, b", "by.name": "Ines"}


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
    assert read(store, tmp_path / name, code) == code
    hit = best(store, "walrus")
    assert hit.headings == ("Cart", "total")
    assert "total" in hit.text
    assert "other" not in hit.text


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
