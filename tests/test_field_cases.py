"""Faults that users of similar products report again and again. The numbers are stable labels.

Case 14 is in test_scans_and_speech.py, and cases 26 and 27 are in test_pdf.py.
"""

import subprocess
import threading

import pytest

from bookwheel import Document, Library, ModelError
from bookwheel.models.local import LocalEmbedder
from bookwheel.settings import Settings
from helpers import MODES, SMALL_MODEL, WordEmbedder, WordReranker, names, notes, python, write

both_modes = pytest.mark.parametrize("mode", ["keyword", "hybrid"])


def test_01_old_text_does_not_survive_another_ingest(real_store, tmp_path):
    real_store.ingest(write(tmp_path / "gate.txt", "The gate code is 4471."))
    assert "4471" in real_store.search("gate code")[0].text
    report = real_store.ingest(write(tmp_path / "gate.txt", "The gate code is 9038."))
    assert (report.added, report.updated, len(real_store.documents())) == (0, 1, 1)
    for mode in MODES:
        assert [hit.text for hit in real_store.search("gate code 4471", mode=mode)] == [
            "The gate code is 9038."
        ]


def test_02_the_vector_follows_the_text(real_store):
    real_store.add(notes(A="How to prune apple trees.", B="Caring for an orchard."))
    real_store.search("fruit tree care")
    real_store.add(notes(A="How to renew a passport."))
    assert names(real_store.search("fruit tree care", mode="vector", rerank=False)) == ["B", "A"]
    assert names(real_store.search("travel documents", mode="vector", rerank=False)) == ["A", "B"]


def test_03_an_emptied_file_loses_its_content(store, tmp_path):
    store.ingest(write(tmp_path / "a.md", "Herons nest by the weir."))
    assert store.search("herons")
    report = store.ingest(write(tmp_path / "a.md", ""))
    assert report.updated == 1
    assert report.warnings == [("a.md", "It has no text.")]
    assert [store.search("herons", mode=mode) for mode in MODES] == [[], [], []]


def test_04_a_removed_file_neither_answers_nor_blocks(home, store, tmp_path):
    file = write(tmp_path / "times.txt", "The ferry leaves at 06:40.")
    store.ingest(file)
    assert store.search("ferry")
    store.remove("times.txt")
    assert [store.search("ferry", mode=mode) for mode in MODES] == [[], [], []]
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker()) as restarted:
        assert restarted.store("test").search("ferry") == []
        assert restarted.store("test").ingest(file).added == 1
        assert names(restarted.store("test").search("ferry")) == ["times.txt"]


@pytest.mark.parametrize(("removed", "kept"), [("x.txt", "y.txt"), ("y.txt", "x.txt")])
def test_05_twins_have_their_own_identities(store, tmp_path, removed, kept):
    for name in ("x.txt", "y.txt"):
        store.ingest(write(tmp_path / name, "Returns are accepted for 45 days."))
    store.remove(removed)
    assert [names(store.search("returns", mode=mode)) for mode in MODES] == [[kept]] * 3


@both_modes
def test_06_punctuation_is_not_syntax(real_store, mode):
    real_store.add(
        notes(note="Note: don't run --dry-run on the read-only replica.", other="Lunch is at noon.")
    )
    for query in ["don't", '"--dry-run"', "read-only", "note: replica", '"replica', "replica AND"]:
        assert names(real_store.search(query, mode=mode))[0] == "note", query
    for query in ["(", "*"]:
        assert len(real_store.search(query, mode=mode)) == (0 if mode == "keyword" else 2)


@both_modes
@pytest.mark.parametrize("rerank", [True, False])
def test_07_identifiers_are_found_whole(real_store, mode, rerank):
    real_store.add(
        notes(
            B="ERR_4021 is raised in net/pool.py since v3.2.10.",
            A="ERR_4012 is raised in net/retry.py since v3.10.2.",
            plus="Written in C++.",
            sharp="Written in C#.",
            plain="Written in C.",
        )
    )
    firsts = {"ERR_4012": "A", "net/retry.py": "A", "v3.10.2": "A", "3.10.2": "A", "v3.2.10": "B"}
    for query, first in (firsts | {"C++": "plus", "C#": "sharp", "C": "plain"}).items():
        assert names(real_store.search(query, mode=mode, rerank=rerank))[0] == first, query


@both_modes
@pytest.mark.parametrize("query", ["refund invoice", "refundLateInvoice", "refundlateinvoice"])
def test_08_camel_case_is_found_in_parts(real_store, mode, query):
    real_store.add(notes(other="Lunch is at noon.", code="def refundLateInvoice(): pass"))
    assert names(real_store.search(query, mode=mode))[0] == "code"


@both_modes
def test_09_no_query_word_is_required(real_store, mode):
    real_store.add(notes(other="Lunch is at noon.", note="Boiler service is due in March."))
    assert (
        names(real_store.search("could you remind me when the boiler needs servicing", mode=mode))[0]
        == "note"
    )


@both_modes
def test_10_cjk_words_are_found(real_store, mode):
    real_store.add(notes("仓库每周五盘点库存。", "会議室の予約は前日までです。", "환불은 일주일 걸립니다."))
    assert [names(real_store.search(query, mode=mode))[0] for query in ("库存", "予約", "환불")] == [
        "0",
        "1",
        "2",
    ]


@pytest.mark.parametrize(
    "where",
    [
        {"user": "b"},
        {"type": "in", "key": "tag", "value": ["taste"]},
        {"type": "gte", "key": "date", "value": "2026-06-01"},
    ],
)
def test_11_filters_apply_before_top_k(store, where):
    theirs = {"user": "a", "tag": "order", "date": "2026-01-05"}
    mine = {"user": "b", "tag": "taste", "date": "2026-07-01"}
    store.add([Document(f"{n}", f"Coffee order number {n}", attributes=theirs) for n in range(500)])
    store.add([Document("mine", "I like espresso.", attributes=mine)])
    for mode in ("hybrid", "vector"):
        assert names(store.search("coffee order", k=3, mode=mode, where=where)) == ["mine"]
    assert names(store.search("coffee order espresso number", k=3, mode="keyword", where=where)) == ["mine"]


@pytest.mark.parametrize("as_files", [False, True])
def test_15_the_embedder_sees_the_end_of_each_passage(home, tmp_path, as_files):
    model, lengths = LocalEmbedder(SMALL_MODEL, Settings.from_environment()), []
    embed = model.embed_documents
    model.embed_documents = lambda texts: lengths.extend(map(model.count_tokens, texts)) or embed(texts)
    codes = " ".join(f"q{n % 10}x-{n + 20}k-z1" for n in range(70))
    documents = notes(codes, f"{codes} The spare key is under the blue flowerpot.")
    with Library(home, embedder=model) as library:
        store = library.store()
        for document in documents:
            store.ingest(write(tmp_path / document.name, document.text)) if as_files else store.add(
                [document]
            )
        best = store.search("where is the extra key hidden", mode="vector", rerank=False)[0]
    assert best.name == "1"
    assert "flowerpot" in best.text
    assert model.count_tokens(codes) > 256 > max(lengths) + 1


@pytest.mark.parametrize(
    "other",
    [
        WordEmbedder(16, name="Q"),
        WordEmbedder(8, seed=1, name="R"),
        WordEmbedder(16),
        WordEmbedder(8, seed=1),
    ],
)
def test_19_vectors_of_two_models_never_meet(home, other):
    documents = notes("red kettle", "green ladder", "blue door")
    with Library(home, embedder=WordEmbedder(8)) as library:
        library.store().add(documents)
    with Library(home, embedder=other) as library:
        with pytest.raises(ModelError, match="was indexed with words"):
            library.store().search("kettle")
        with pytest.raises(ModelError, match="bookwheel reindex"):
            library.store().add(documents)
    with Library(home, embedder=WordEmbedder(8)) as library:
        assert names(library.store().search("red kettle", rerank=False))[0] == "0"


def test_20_rows_keep_their_header(store, tmp_path):
    rows = [f"| flange-{n} | {17 if n == 280 else 3} | 5 |" for n in range(1, 301)]
    store.ingest(write(tmp_path / "parts.md", "\n".join(["| part | stock | reorder_at |", "|-|-|-|", *rows])))
    best = store.search("flange-280", mode="keyword")[0]
    assert best.text.startswith("| part | stock | reorder_at |")
    assert "| flange-280 | 17 | 5 |" in best.text
    assert len(best.text) < 1000


def test_21_the_splitter_finishes(store, embedder, tmp_path):
    store.ingest(write(tmp_path / "run.txt", "xy" * 50_000 + " " * 3000 + "tail marker"))
    assert store.search("tail marker", mode="keyword")[0].text.endswith("tail marker")
    assert all(embedder.count_tokens(hit.text) <= 200 for hit in store.search("xy", k=500, mode="vector"))


def test_22_a_failed_update_keeps_the_good_version(store, embedder):
    store.add(notes(bins="Bins go out on Monday."))
    embedder.before_embedding = lambda texts: 1 / 0
    report = store.add(notes(bins="Bins go out on Friday."))
    assert report.updated == 0
    assert report.failed == [("bins", "The embedder words failed (ZeroDivisionError: division by zero).")]
    assert [hit.text for hit in store.search("bins")] == ["Bins go out on Monday."]
    embedder.before_embedding = lambda texts: None
    assert store.add(notes(bins="Bins go out on Friday.")).updated == 1
    assert [hit.text for hit in store.search("bins")] == ["Bins go out on Friday."]


WRITE_AND_SEARCH = """
import sys
from bookwheel import Document, Library
from helpers import WordEmbedder
store = Library(embedder=WordEmbedder()).store("test")
for n in range(50):
    name = f"{sys.argv[1]}{n}"
    assert store.add([Document(name, f"note {name}")]).added == 1
    assert store.search(name, mode="keyword", rerank=False)[0].name == name
"""


@pytest.mark.slow
def test_24_a_slow_embedder_blocks_no_other_process(store, embedder):
    store.add(notes(first="An earlier note."))
    embedding, others_done = threading.Event(), threading.Event()
    # It sleeps until the others have finished, so they would never finish if they had to wait for it.
    embedder.before_embedding = lambda texts: (embedding.set(), others_done.wait())
    slow = threading.Thread(target=store.add, args=[notes(slow="A slow note.")])
    slow.start()
    others = []
    try:
        assert embedding.wait(60)
        others = [python(WRITE_AND_SEARCH, name, stderr=subprocess.PIPE) for name in "ab"]
        assert [(other.communicate(timeout=100)[1], other.returncode) for other in others] == [("", 0)] * 2
    finally:
        others_done.set()
        slow.join()
        for other in others:
            other.kill()
    assert [len(store.search("note", k=200, mode=mode)) for mode in MODES] == [102] * 3


@pytest.mark.parametrize("suffix", [".txt", ".csv"])
def test_25_legacy_encodings_in_one_batch(store, tmp_path, suffix):
    for encoding in ("cp1252", "utf-16", "utf-8-sig"):
        write(tmp_path / f"docs/{encoding}{suffix}", "Stadt;Preis\r\nKöln;12,50 €\r\n".encode(encoding))
    assert store.ingest(tmp_path / "docs").added == 3
    assert ["12,50 €" in hit.text for hit in store.search("Köln", mode="keyword")] == [True] * 3


@pytest.mark.parametrize("mode", ["hybrid", "vector"])
@pytest.mark.parametrize("rerank", [True, False])
def test_28_a_threshold_removes_the_worst_first(real_store, mode, rerank):
    real_store.add(notes(tax="Tax returns are due in April.", otter="Otters eat shellfish."))
    query = "Otters eat shellfish."
    steps = [names(real_store.search(query, mode=mode, rerank=rerank, min_score=n / 10)) for n in range(11)]
    assert steps[0] == ["otter", "tax"]
    assert steps[3:9] == [["otter"]] * 6
    assert steps[10] == []


@pytest.mark.parametrize("texts", [["red kettle", "green ladder"], ["red kettle"]])
def test_29_a_match_in_a_tiny_store_scores_above_zero(real_store, texts):
    real_store.add(notes(*texts))
    [hit] = real_store.search("kettle", mode="keyword", rerank=False, explain=True)
    assert hit.text == "red kettle"
    assert hit.explanation.keyword > 0
    assert hit.score > 0.5


@pytest.mark.slow
def test_30_a_file_of_40_000_passages(library, store, tmp_path):
    sections = [f"# Part {n}\nText {n}.\n" for n in range(39_999)]
    assert store.ingest(write(tmp_path / "huge.md", "".join(sections) + "# End\nzephyr")).added == 1
    assert library.stores()[0].passages == 40_000
    assert store.search("zephyr", mode="keyword")[0].text == "# End\nzephyr"
    store.remove("huge.md")
    assert [store.search("zephyr text", mode=mode) for mode in MODES] == [[], [], []]
    assert (library.stores()[0].documents, library.stores()[0].passages) == (0, 0)
