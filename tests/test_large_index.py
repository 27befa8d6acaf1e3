"""Stores whose vectors are partitioned on disk, with the thresholds lowered to a few hundred passages."""

import json
import random
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from bookwheel import Document, Library, StorageError, Turn
from bookwheel.ingest import writer
from bookwheel.library import document_filter
from bookwheel.storage import background
from bookwheel.storage.catalogue.rows import first_vectors, stored_passages
from bookwheel.storage.embedded import base_file, change_log, partitioning, partitions
from helpers import WordEmbedder, names, notes, python
from servers import until

SIZE = 300


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    """Nothing is built in the background, unless a test says so."""
    monkeypatch.setattr(base_file, "LARGE", 100)
    monkeypatch.setattr(writer, "BULK", 100)
    monkeypatch.setattr(partitioning, "_PASSAGES_AT_ONCE", 64)
    monkeypatch.setattr(background, "_SECONDS_BEFORE", 3600)


def documents(count, first=0):
    """Each has words of one of ten subjects, and one of its own."""
    made = []
    for n in range(first, first + count):
        words = [f"s{n % 10}w{word}" for word in random.Random(n).choices(range(12), k=8)]
        made.append(Document(str(n), " ".join([*words, f"own{n}"]), attributes={"subject": n % 10, "n": n}))
    return made


@pytest.fixture
def large(store):
    assert store.add(documents(SIZE)).added == SIZE
    return store


@pytest.fixture
def unbuilt(store):
    """Large, but by small writes, none of which waits for a base."""
    for first in range(0, SIZE, 75):
        store.add(documents(75, first))
    return store


def files(home):
    return sorted(home.glob("indexes/*/vectors.*"))


def indexes(library):
    return library._storage.indexes(library.store("test").record().id)


def view_of(library, where=None):
    return indexes(library).view(library.store("test").record(), document_filter(where))


def nearest(library, text, k=5, where=None):
    """Names with cosines, as the index gives them."""
    vector = WordEmbedder().embed_query(text)
    with view_of(library, where) as view:
        scores = view.vector((vector / np.linalg.norm(vector)).astype(np.float32), k)
        stored = stored_passages(view, [key for key, _ in scores])
    return [(stored[key].document.name, round(cosine, 4)) for key, cosine in scores]


def everything(store):
    return sorted(names(store.search("s1w1", k=500, mode="vector", rerank=False)))


def listed(store):
    return sorted(names(store.documents()))


@contextmanager
def reopened(home):
    embedder = WordEmbedder()
    with Library(home, embedder=embedder) as library:
        yield library
    assert not any("own" in text for text in embedder.seen)


def midway(monkeypatch, action):
    """Do this once, when the builder has chosen the partitions but not yet written them."""
    write = partitioning.Partitioning._write_vectors

    def interrupted(*arguments):
        monkeypatch.setattr(partitioning.Partitioning, "_write_vectors", write)
        action()
        write(*arguments)

    monkeypatch.setattr(partitioning.Partitioning, "_write_vectors", interrupted)


def test_only_a_large_store_of_documents_has_a_base(home, library, store, memory):
    store.add(documents(99))
    memory.record([Turn("Ines", document.text) for document in documents(120)])
    assert store.search("s1w1") and memory.recall("s1w1")
    library.compact()
    assert files(home) == []
    store.add(documents(100, 99))
    assert [file.name for file in files(home)] == ["vectors.base"]


def test_opening_reads_only_the_vectors_that_came_after_the_base(home, large, monkeypatch):
    large.add(notes(late="kettle"))
    read, original = [], change_log.decode_vectors
    monkeypatch.setattr(
        change_log,
        "decode_vectors",
        lambda data, rows: read.append(rows) or original(data, rows),
    )
    with reopened(home) as library:
        assert everything(library.store("test")) == listed(large)
    assert read == [1]


def test_a_part_of_the_base_gives_nearly_all_hits_and_a_narrow_filter_all(library, unbuilt, monkeypatch):
    queries = [document.text for document in documents(20, 1000)]
    narrow = [{"subject": 3}, {"n": 7}, {"subject": 77}]
    exact = [nearest(library, query) for query in queries]
    filtered = [[cosine for _, cosine in nearest(library, queries[0], where=where)] for where in narrow]
    indexes(library).settle()
    monkeypatch.setattr(partitions, "_LEAST_SCANNED", 0)  # which leaves a third
    found = [nearest(library, query) for query in queries]
    assert sum(hit[1] >= true[-1][1] for hits, true in zip(found, exact, strict=True) for hit in hits) >= 97
    assert [[cosine for _, cosine in nearest(library, queries[0], where=w)] for w in narrow] == filtered


@pytest.mark.parametrize("dimensions", [256, 300])
def test_sketches_spare_most_rows_and_lose_few_hits(tmp_path, monkeypatch, dimensions):
    chance = np.random.default_rng(0)
    subjects = chance.normal(size=(60, dimensions)) + 1  # they lean one way, as a model's do
    vectors = subjects[np.arange(620) % 60] + chance.normal(size=(620, dimensions))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    embedder = WordEmbedder(dimensions)
    vector_of = {f"own{n}": vector for n, vector in enumerate(vectors)}
    embedder.embed_documents = lambda texts: [vector_of.get(text.split()[-1], vectors[0]) for text in texts]
    with Library(tmp_path / "sketched", embedder=embedder) as library:
        library.store("test").add([Document(str(n), f"own{n}") for n in range(600)])
        with view_of(library) as view:
            exact = [view.vector(query, 1) for query in vectors[600:]]
            for name, value in {"_LEAST_SCANNED": 0, "_SHARE_SCANNED": 1, "_LEAST_SCORED": 0}.items():
                monkeypatch.setattr(partitions, name, value)
            scored, best = [], partitions.Partitions._best
            monkeypatch.setattr(
                partitions.Partitions, "_best", lambda *given: scored.append(len(given[2])) or best(*given)
            )
            assert [view.vector(query, 1) for query in vectors[600:]] == exact
    assert 0 < max(scored) < 100


def test_a_filter_that_passes_only_far_partitions_still_fills_the_list(library, large, monkeypatch):
    monkeypatch.setattr(partitions, "_LEAST_SCANNED", 0)
    hits = nearest(library, documents(1)[0].text, where={"type": "ne", "key": "subject", "value": 0})
    assert len(hits) == 5 and all(int(name) % 10 for name, _ in hits)


def test_a_passage_of_many_windows_takes_one_place(tmp_path):
    with Library(tmp_path / "windows", embedder=WordEmbedder(max_tokens=16)) as library:
        library.store("test").add(notes(*(f"kettle own{n} " * 40 for n in range(100))))
        assert files(tmp_path / "windows")
        assert len(set(nearest(library, "kettle", k=30))) == 30


def test_handles_agree_with_a_plain_model_while_the_base_is_replaced(home, library, large):
    chance, expected, bases = random.Random(0), set(listed(large)), set()
    with Library(home, embedder=WordEmbedder()) as other:
        for step in range(12):
            acting = chance.choice([library, other])
            new = documents(10, chance.randrange(2 * SIZE))
            acting.store("test").add([Document(each.name, f"{each.text} step{step}") for each in new])
            expected |= set(names(new))
            for name in chance.sample(sorted(expected), 3):
                acting.store("test").remove(name)
                expected.remove(name)
            if step % 4 == 3:
                indexes(acting).settle()
            bases.add(files(home)[0].stat().st_mtime_ns)
            for each in (library, other):
                assert sorted(name for name, _ in nearest(each, "s1w1", k=1000)) == sorted(expected)
    assert len(bases) == 4
    assert indexes(library).verify(repair=False) == []


def test_a_search_has_the_base_built_in_the_background(home, unbuilt, monkeypatch):
    monkeypatch.setattr(background, "_SECONDS_BEFORE", 0)
    reached, go_on = threading.Event(), threading.Event()
    midway(monkeypatch, lambda: (reached.set(), go_on.wait(60)))
    with Library(home, embedder=WordEmbedder()) as library:
        store = library.store("test")
        assert everything(store) == listed(store)
        assert reached.wait(60)
        store.remove("7")
        store.add(notes(late="kettle"))
        assert everything(store) == listed(store)
        go_on.set()
        until(lambda: list(home.glob("indexes/*/vectors.base")))
        assert everything(store) == listed(store)
        assert indexes(library).verify(repair=False) == []


@pytest.mark.parametrize("action", ["delete", "discard", "close"])
def test_a_builder_that_is_overtaken_leaves_nothing(home, library, unbuilt, monkeypatch, action):
    stop = threading.Event()
    midway(
        monkeypatch, {"delete": unbuilt.delete, "discard": indexes(library).delete, "close": stop.set}[action]
    )
    indexes(library)._base.build_if_due(stop)
    assert files(home) == []
    assert bool(list(home.glob("indexes/*/"))) == (action == "close")


def test_compact_leaves_no_vector_of_a_removed_document(home, library, large):
    def stored():
        return b"".join(file.read_bytes() for file in files(home))

    with view_of(library, {"n": 7}) as view:
        [(key, _)] = view.vector(np.ones(64, np.float32) / 8, 1)
        secret = first_vectors(view, [key])[key].astype("<f2").tobytes()
    large.remove("7")
    assert secret in stored()
    library.compact()
    assert stored() and secret not in stored()


BUILD_AND_END = """
import os, sys, threading, bookwheel, helpers
from bookwheel.storage import background
from bookwheel.storage.embedded import base_file, partitioning
base_file.LARGE, background._SECONDS_BEFORE, partitioning._ROUNDS = 100, 0, 10**9
reached, grouped = threading.Event(), partitioning._grouped
partitioning._grouped = lambda partitions: reached.set() or grouped(partitions)
bookwheel.Library(embedder=helpers.WordEmbedder()).store("test").search("s1w1", rerank=False)
reached.wait()
{"exit": sys.exit, "kill": os._exit}[sys.argv[1]](0)
"""


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_process_may_end_in_the_middle_of_a_build(home, library, unbuilt, end):
    process = python(BUILD_AND_END, end, stderr=subprocess.PIPE)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert indexes(library).verify(repair=False) == []
    indexes(library).settle()
    assert [file.name for file in files(home)] == ["vectors.base"]


def test_a_full_disk_is_explained_and_leaves_no_draft(home, library, unbuilt, monkeypatch):
    def fail():
        raise OSError(28, "No space left on device")

    midway(monkeypatch, fail)
    with pytest.raises(StorageError, match="the disk has room"):
        indexes(library).settle()
    assert files(home) == []
    assert everything(unbuilt) == listed(unbuilt)


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "vectors": lambda content: b"\xff" * 1000 + content[1000:],
    "sketches": lambda content: content[: SIZE * 128] + b"\xff" * 80 + content[SIZE * 128 + 80 :],
    "keys": lambda content: content[:-1500] + bytes(200) + content[-1300:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_base_that_is_damaged_in_use_is_named_and_heals(home, library, large, embedder, damage):
    before, [file] = nearest(library, "s1w1 s1w2"), files(home)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    embedder.seen.clear()
    unnoticed = 8 if damage == "vectors" else 0  # rows that were overwritten, which opening does not read
    assert len(everything(large)) == SIZE - unnoticed
    [fault] = indexes(library).verify(repair=False)
    assert fault.startswith("The vector index")
    if damage == "cut short":
        assert indexes(library).verify(repair=True) == [fault]
    else:
        indexes(library).settle()
    assert indexes(library).verify(repair=False) == embedder.seen == []
    assert everything(large) == listed(large)
    assert files(home) and nearest(library, "s1w1 s1w2") == before


def test_a_reindexed_store_has_the_base_of_its_new_model(home, library, large):
    before = nearest(library, "s1w1")
    with Library(home, embedder=WordEmbedder(32, name="narrow")) as other:
        assert other.store("test").reindex()
        assert len(files(home)) == 1
        assert everything(other.store("test")) == listed(large)
    with view_of(library) as view:
        assert len(view.vector(np.ones(32, np.float32) / 8, len(before))) == len(before)
    assert library.check(repair=False).problems == []


def test_the_base_of_another_history_is_not_trusted(home, library, large, tmp_path):
    with Library(tmp_path / "other", embedder=WordEmbedder()) as other:
        other.store("test").add(documents(SIZE - 50, 1000))
    files(tmp_path / "other")[0].replace(files(home)[0])
    assert everything(large) == listed(large)


def test_a_rebuild_of_the_keyword_index_spares_the_base(home, large):
    before = files(home)[0].stat().st_mtime_ns
    next(home.glob("indexes/*/meta.json")).unlink()
    with reopened(home) as library:
        assert names(library.store("test").search("own7", k=1, mode="keyword", rerank=False)) == ["7"]
    assert files(home)[0].stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("pattern", "damage", "fault"),
    [
        ("*.idx", lambda content: bytes([content[0] ^ 1]) + content[1:], "does not match its checksum"),
        ("*.del", lambda content: content[:5], "is cut short"),
        ("meta.json", lambda content: content[:5], "cannot be read"),
        (
            "meta.json",
            lambda content: json.dumps(json.loads(content) | {"segments": []}).encode(),
            "passages",
        ),
    ],
)
def test_damage_to_the_keyword_index_is_named_and_repaired(home, library, store, pattern, damage, fault):
    store.add(documents(70))
    store.remove("3")
    assert store.search("own7")
    store.add(notes(late="kettle"))
    assert indexes(library).verify(repair=False) == []
    [file] = home.glob(f"indexes/*/{pattern}")
    content = damage(file.read_bytes())
    file.unlink()
    file.write_bytes(content)
    [found] = indexes(library).verify(repair=True)
    assert fault in found
    assert indexes(library).verify(repair=False) == []
    assert names(store.search("own7", k=1, mode="keyword", rerank=False)) == ["7"]


def test_a_base_that_is_built_while_passages_are_pending_loses_none(library, large, home):
    library.leave_jobs_to_workers()
    long = Document("long", "\n\n".join(f"# Part {n}\n\nlate{n} words" for n in range(80)))
    large.add([long, *documents(100, SIZE)], wait=False)
    assert library.indexer().run_next()  # a part of the long one
    library.compact()
    assert files(home)
    assert library.check(repair=False).problems == []
    large.wait()
    assert len(large.search("words", k=1000, mode="vector", rerank=False)) == SIZE + 180
    assert library.check(repair=False).problems == []
