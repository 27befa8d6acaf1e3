"""The tool grep, against a plain scan."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bookwheel import Tools
from bookwheel.agent import grep as grepping
from bookwheel.agent import sandbox
from bookwheel.storage.catalogue import word_index
from helpers import notes, write, write_pdf

# Parts of words, stems, function words, letters whose case is irregular, and scripts without spaces.
PIECES = [
    "scan",
    "String",
    "running",
    "the",
    "of",
    "ß",
    "SS",
    "İ",
    "ı",
    "I",
    "ΟΣ",
    "ς",
    "é",
    "e\u0301",
    "ﬁ",
    "库存",
]
PIECES += ["盘点", "ไทย", "1,5", "_", ".", "(", "*", "%", "\\", " ", " ", "\n", "\n\n", "\u2028"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=25).map("".join)


def grep(tools, pattern, **arguments):
    return json.loads(tools.call("grep", {"pattern": pattern, **arguments}))


def every_match(tools, pattern, **arguments):
    position, found = 0, []
    while position is not None:
        result = grep(tools, pattern, position=position, **arguments)
        found, position = found + result["matches"], result.get("next")
    assert result["total"] == len(found)
    return [(match["source"], match["line"], match["text"]) for match in found]


@pytest.fixture
def indexed(monkeypatch):
    """A store of a few documents gets the index of a large one."""
    monkeypatch.setattr(word_index, "_SMALL_STORE", 0)


@pytest.mark.parametrize(
    "limits", [{}, {"_MOST_DOCUMENTS": 3}, {"_MOST_WORDS": 20}, {"_SECONDS": 0}], ids=str
)
def test_it_finds_what_a_plain_scan_finds_while_documents_change(
    library, store, indexed, monkeypatch, limits
):
    for name, value in limits.items():
        monkeypatch.setattr(word_index, name, value)
    tools, stored = Tools(library, budget=500), {}

    @settings(max_examples=20)
    @given(st.dictionaries(st.sampled_from("abcdefgh"), TEXTS, min_size=1, max_size=3), st.randoms())
    def check(changed, random):
        store.add(notes(**changed))
        stored.update(changed)
        lines = [(name, *each) for name, text in stored.items() for each in enumerate(text.split("\n"), 1)]
        for _, _, line in random.choices(lines, k=5):
            start, flags = random.randint(0, len(line)), random.choice([0, re.IGNORECASE])
            pattern = random.choice([str, str, str.upper, str.lower])(line[start:][: random.randint(1, 9)])
            if pattern.strip():
                expected = [each for each in lines if re.search(re.escape(pattern), each[2], flags)]
                assert sorted(every_match(tools, pattern, ignore_case=bool(flags))) == sorted(expected)

    check()


def test_the_index_folds_alike_all_letters_that_match_in_another_case():
    letters = "".join(
        c for c in map(chr, range(0x20000)) if c.lower() != c or c.upper() != c or c.casefold() != c
    )
    for letter in letters:
        equal = re.findall(re.escape(letter), letters, re.IGNORECASE)
        assert len({tuple(word_index.words_of(each)) for each in equal}) == 1, equal


def test_a_rare_word_is_found_without_reading_the_rest(library, store, indexed):
    store.add(notes("We call py_ScanStrings.", "Nothing here.", "A string."))
    assert [each.name for batch in store.reader().texts("anStrin") for each in batch] == ["0"]
    store.remove("0")
    assert grep(Tools(library), "anStrin")["total"] == 0
    store.add(notes(again="ScanString"))
    store.reindex(chunk_tokens=64)
    assert every_match(Tools(library), "anStrin") == [("again", 1, "ScanString")]


def test_it_pages_across_stores_with_an_exact_total(library):
    for name in "ab":
        library.store(name).add(notes(**{name: "".join(f"ferry {n} and ferry\n" for n in range(40))}))
    found = every_match(Tools(library, budget=500), "ferry")
    assert found == [(name, n + 1, f"ferry {n} and ferry") for name in "ab" for n in range(40)]
    assert grep(Tools(library), "ferry", store="b")["total"] == 40


def test_a_match_has_its_page_and_a_long_line_is_cut_around_it(library, store, tmp_path):
    store.ingest(write_pdf(tmp_path / "a.pdf", ["Herons nest here."], ["Otters swim."]))
    store.add(notes(long="word " * 500 + "Otters " + "word " * 500))
    paged, long = grep(Tools(library), "Otters")["matches"]
    assert (paged["page"], paged["text"]) == (2, "Otters swim.")
    assert long["is_cut"] and "Otters" in long["text"] and len(long["text"]) < 300


def call(library, tool, **arguments):
    return json.loads(Tools(library).call(tool, arguments))


@pytest.mark.parametrize("name", ["a.html", "a.j2"])
def test_extracted_text_is_said_to_be_and_has_positions_for_lines(library, store, tmp_path, name):
    store.ingest(write(tmp_path / name, "<html>\n\n\n\n<h1>Birds</h1>\n<p>Herons nest.</p></html>\n"))
    store.ingest(write(tmp_path / "b.txt", "Birds\n\nHerons"))
    result = call(library, "grep", pattern="Herons")
    extracted, plain = result["matches"]
    assert f'extracted text was searched in "{name}",' in result["note"]
    assert "line" not in extracted and plain["line"] == 3
    read = call(library, "read_document", document=name, position=extracted["position"])
    assert read["passages"][0]["text"] == "Herons nest."
    assert "line" not in call(library, "outline", document=name)["sections"][0]
    assert "extracted" not in call(library, "grep", pattern="Herons", document="b.txt")["note"]


def test_no_match_comes_with_the_reasons_why_the_file_may_have_one(library, store, tmp_path, monkeypatch):
    path = write_pdf(tmp_path / "a.pdf", ["Herons nest here."])
    store.ingest(path)
    store.ingest(write(path, b"%PDF-1.7 Otters, and then it breaks off"))
    note = call(library, "grep", pattern="Otters")["note"]
    assert 'searched in "a.pdf"' in note and 'Stale: "a.pdf"' in note
    monkeypatch.setattr(grepping, "_MOST_CHECKED", 0)
    result = call(library, "grep", pattern="Herons")
    assert "Give `document`" in result["note"] and result["matches"][0]["stale"]


def test_a_page_that_is_skipped_is_said_to_be(library, store, tmp_path):
    store.ingest(write_pdf(tmp_path / "a.pdf", ["Herons nest here."], [], ["Otters swim."]))
    assert "starts at page 3" in call(library, "read_document", document="a.pdf", page=2)["note"]
    assert "starts at" not in call(library, "read_document", document="a.pdf", page=3)["note"]


def test_code_in_a_python_string_is_no_definition(library, store, tmp_path):
    code = (
        """mark = '\"\"\"'  # or '''\ndef a():\n    \"\"\"\n    def example():\n    \"\"\"\ndef b(): pass\n"""
    )
    store.ingest(write(tmp_path / "a.py", code))
    sections = call(library, "outline", document="a.py")["sections"]
    assert [(each["title"], each["line"]) for each in sections] == [("a", 2), ("b", 6)]


def test_a_pattern_is_literal_unless_asked_and_cannot_hang(library, store, monkeypatch):
    store.add(notes(code="a.c\nabc\nABC\n" + "x" * 60))
    tools = Tools(library)
    assert every_match(tools, "a.c") == [("code", 1, "a.c")]
    assert [line for _, line, _ in every_match(tools, "^a.c$", regex=True, ignore_case=True)] == [1, 2, 3]
    assert "unterminated" in grep(tools, "(", regex=True)["error"]
    assert "one line" in grep(tools, "a\nb")["error"]
    monkeypatch.setattr(sandbox, "SECONDS", 0.3)
    assert "takes more than" in grep(tools, "(x+x+)+y", regex=True)["error"]
