"""Text first, and vectors later."""

import random
import threading
from contextlib import contextmanager

import pytest

from bookwheel import Document, Library, ModelError
from helpers import WordEmbedder, WordReranker, names, notes, write
from servers import Server, until

WORDS = [
    "ferry",
    "ticket",
    "harbour",
    "bicycle",
    "timetable",
    "refund",
    "cabin",
    "engine",
    "winter",
    "luggage",
]


def pending(library):
    return sum(store.pending for store in library.stores())


def random_notes(count, seed=0):
    draw = random.Random(seed)
    return [Document(f"note {n}", f"topic{n} " + " ".join(draw.choices(WORDS, k=8))) for n in range(count)]


def ranking(store, query, **options):
    return [(hit.name, round(hit.score, 4)) for hit in store.search(query, **options)]


@pytest.fixture
def paused(library, monkeypatch):
    """Nothing is embedded in the background, and no search waits for that."""
    monkeypatch.setattr("bookwheel.ingest.pending._PATIENCE", 0)
    library.leave_jobs_to_workers()
    return library


@contextmanager
def reopened(home):
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker()) as library:
        yield library


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "vector"])
def test_text_is_found_before_it_is_embedded(paused, store, embedder, mode):
    report = store.add(notes(fares="A bicycle costs four pounds.", pets="Dogs travel free."), wait=False)
    assert (report.added, pending(paused)) == (2, 2)
    assert not any("bicycle" in text for text in embedder.seen)
    best = store.search("bicycle costs", mode=mode)[0]
    assert best.name == "fares"
    assert best.score > 0.5


@pytest.mark.slow
def test_a_search_does_not_wait_for_a_slow_embedder(library, store, embedder):
    store.add(notes("The first note."))
    has_begun, may_go_on = threading.Event(), threading.Event()
    embedder.before_embedding = lambda texts: (has_begun.set(), may_go_on.wait(60))
    store.add(notes(fares="A bicycle costs four pounds."), wait=False)
    assert has_begun.wait(60)
    assert (names(store.search("bicycle"))[0], pending(library)) == ("fares", 1)
    may_go_on.set()
    until(lambda: not pending(library))


def test_the_results_afterwards_are_those_of_a_store_that_waited(paused):
    early, usual = paused.store("early"), paused.store("usual")
    documents = [*random_notes(150), Document("long", "\n\n".join(note.text for note in random_notes(400)))]
    usual.add(documents)
    early.add(documents, wait=False)
    early.wait(progress=lambda *_: early.search("ferry cabin"))  # the indexes follow batch by batch
    for query in ("ferry cabin", "topic7 winter refund", "luggage"):
        for mode in ("hybrid", "keyword", "vector"):
            assert ranking(early, query, mode=mode) == ranking(usual, query, mode=mode)
    assert early.state().usage == usual.state().usage
    assert vars(paused.check(repair=False)) == {"problems": [], "repaired": []}


@pytest.mark.parametrize("is_pending", ["better", "worse"])
def test_a_pending_passage_is_neither_buried_nor_favoured(paused, store, is_pending):
    texts = {"better": "The kayak hire price is nine pounds.", "worse": "A kayak must be carried on deck."}
    store.add(random_notes(120))
    for name, text in texts.items():
        store.add([Document(name, text)], wait=name != is_pending)
    for rerank in (True, False):
        assert names(store.search("kayak hire price", k=2, rerank=rerank)) == ["better", "worse"]


def test_what_was_searched_for_is_embedded_first(library, store, embedder):
    store.add(notes("The first note."))
    embedder.seen.clear()
    store.add(random_notes(300), wait=False)
    assert store.search("topic270", explain=True)[0].explanation.vector is not None
    until(lambda: not pending(library))
    assert next(n for n, text in enumerate(embedder.seen) if "topic270" in text) < 40


@pytest.mark.slow
def test_the_next_process_goes_on_once_it_searches(paused, store, home):
    store.add(random_notes(50), wait=False)
    with reopened(home) as library:
        library.store("test").search("ferry")
        until(lambda: not pending(library))


def test_an_ingest_that_waits_finishes_what_an_earlier_one_left(paused, store, tmp_path):
    folder = write(tmp_path / "docs" / "fares.md", "A bicycle costs four pounds.").parent
    store.ingest(folder, wait=False)
    assert (pending(paused), store.state().status) == (1, "in_progress")
    assert store.ingest(folder).unchanged == 1
    assert (pending(paused), store.state().status) == (0, "completed")


def test_a_pending_document_can_be_replaced_or_removed(paused, store, embedder):
    store.add(notes(a="Old secret words.", b="Gone secret words."), wait=False)
    store.add(notes(a="New words."), wait=False)
    store.remove("b")
    store.wait()
    assert not any("secret" in text for text in embedder.seen)
    assert [hit.text for hit in store.search("words", mode="vector")] == ["New words."]


def test_a_deleted_store_leaves_no_job(paused, store):
    store.add(notes("Some words."), wait=False)
    store.delete()
    assert not paused.indexer().run_next()
    assert paused.check().problems == []


def test_a_backup_keeps_what_is_pending(paused, store, tmp_path):
    store.add(notes(whole="Dogs travel free."))
    store.add(notes(fares="A bicycle costs four pounds."), wait=False)
    assert paused.check().problems == []
    paused.backup(tmp_path / "backup.zip")
    with reopened(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "backup.zip")
        assert pending(restored) == 1
        restored.store("test").wait()
        assert restored.store("test").search("bicycle", explain=True)[0].explanation.vector > 0.3


def test_reindexing_embeds_what_is_pending(paused, store):
    store.add(random_notes(40), wait=False)
    assert store.reindex(chunk_tokens=64)
    assert pending(paused) == 0
    while paused.indexer().run_next():
        pass
    assert len(store.search("ferry", k=100, mode="vector")) == 40


def test_an_embedder_that_is_down_loses_nothing(paused, store, embedder):
    store.add(random_notes(40), wait=False)
    embedder.before_embedding = lambda texts: 1 / 0
    with pytest.raises(ModelError):
        store.wait()
    assert pending(paused) == 40
    embedder.before_embedding = lambda texts: None
    store.wait()
    assert pending(paused) == 0


def test_passages_that_the_embedder_refuses_are_named_and_hold_up_no_other(paused, store, embedder):
    bad = Document("bad", "\n\n".join(f"# Part {n}\n\npoison" for n in range(70)))
    store.add([bad, *random_notes(70)], wait=False)
    embedder.before_embedding = lambda texts: 1 / all("poison" not in text for text in texts)
    with pytest.raises(ModelError, match=r"^bad: "):
        store.wait()
    assert pending(paused) == 70
    assert names(store.search("poison"))[0] == "bad"
    report = store.add([bad, *random_notes(70)])
    assert (report.unchanged, [name for name, _ in report.failed]) == (70, ["bad"])


def test_an_add_that_waits_embeds_its_own_documents_and_no_others(paused, store):
    store.add(notes(own="Dogs travel free.", other="Cats pay half."), wait=False)
    assert store.add(notes(own="Dogs travel free.")).updated == 1
    assert pending(paused) == 1


@pytest.mark.parametrize("wait", [True, False])
def test_a_store_embeds_the_same_text_once(paused, store, embedder, wait):
    for name in "123":  # a name with no word in it is not a part of what is embedded
        store.add([Document(name, "Dogs travel free."), Document(name * 2, "Dogs travel free.")], wait=wait)
        store.wait()
    assert embedder.seen.count("Dogs travel free.") == 1
    assert len(store.search("dogs", mode="vector")) == 6


@pytest.mark.slow
def test_a_server_embeds_its_folder_and_its_texts_afterwards(tmp_path):
    folder = write(tmp_path / "docs" / "fares.md", "A bicycle costs four pounds.").parent
    with Server(tmp_path / "server", folder) as server:
        (store,) = server.admin.call("GET", "/vector_stores")["data"]
        route = f"/vector_stores/{store['id']}"
        server.admin.call(
            "POST", f"{route}/texts", {"name": "pets", "text": "Dogs travel free.", "wait": False}
        )
        assert server.admin.search(route, "dogs")[0]["filename"] == "pets"

        def is_whole():
            now = server.admin.call("GET", route)
            return (now["file_counts"]["total"], now["pending"], now["status"]) == (2, 0, "completed")

        until(is_whole)


def test_a_write_that_lands_during_a_search_is_seen_to_be_pending(paused, store, monkeypatch):
    store.add(random_notes(150))
    store.add(notes(late="ferry cabin ferry cabin"), wait=False)
    monkeypatch.setattr("bookwheel.storage.VectorTable.has_pending", lambda table: False)  # a moment before
    assert "late" in names(store.search("ferry cabin"))
