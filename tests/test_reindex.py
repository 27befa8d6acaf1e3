"""Changing a store's embedder or size of passages, in place."""

import io

import pytest

from bookwheel import Document, InputError, Library, ModelError, Turn
from bookwheel.ingest import indexer, plan
from bookwheel.readers import markdown
from bookwheel.readers.reading import Reading
from bookwheel.upload_records import Attachment
from helpers import WordEmbedder, WordReranker, day, names, notes, texts, write

LONG = " ".join(f"Sentence {n} is about the weir." for n in range(100))


@pytest.fixture
def newer():
    return WordEmbedder(dimensions=32, seed=1, name="newer")


@pytest.fixture
def other(home, newer):
    """The same library, with another embedder."""
    with Library(home, embedder=newer, reranker=WordReranker()) as library:
        yield library


def by_vector(store, query):
    return names(store.search(query, k=1, mode="vector", rerank=False))


def test_it_keeps_ids_attributes_folders_and_feedback_and_reads_no_file(library, store, other, tmp_path):
    file = write(tmp_path / "docs/heron.md", "Herons nest by the weir.")
    store.ingest(file.parent, attributes={"kind": "bird"})
    store.add(notes(otter="Otters eat shellfish."))
    store.mark("herons", store.search("herons")[0])
    before, moved = (store.documents(), store.feedback(), library.stores()[0].id), other.store("test")
    file.parent.rename(tmp_path / "away")
    assert moved.reindex() and not moved.reindex()
    assert (moved.documents(), moved.feedback(), *(each.id for each in other.stores())) == before
    assert names(moved.search("otters herons", where={"kind": "bird"})) == ["docs/heron.md"]
    assert by_vector(moved, "otters eat") == ["otter"] and other.stores()[0].embedder == "newer"
    (tmp_path / "away").rename(file.parent)
    assert moved.ingest(file.parent).unchanged == 1 and vars(other.check()) == {
        "problems": [],
        "repaired": [],
    }
    with pytest.raises(ModelError, match="indexed with newer"):
        store.search("otters")


def test_the_old_index_serves_until_the_switch_and_changes_meanwhile_are_kept(store, other, newer, tmp_path):
    store.add(notes(kept="Herons nest.", changed="Old text.", removed="Voles dig."))
    store.ingest(write(tmp_path / "docs/before.md", "Badgers sleep.").parent)

    def meanwhile(done, total, name):
        assert by_vector(store, "herons nest") == ["kept"]
        if done == 4 and "removed" in names(store.documents()):
            store.add(notes(changed="Otters swim.", added="Owls hunt."))
            store.remove("removed")
            (tmp_path / "docs/before.md").rename(tmp_path / "docs/after.md")
            store.ingest(tmp_path / "docs")

    moved = other.store("test")
    moved.reindex(progress=meanwhile)
    assert sorted(texts(moved.search("any", mode="vector"))) == [
        "Badgers sleep.",
        "Herons nest.",
        "Otters swim.",
        "Owls hunt.",
    ]
    assert names(moved.search("after", mode="keyword")) == ["docs/after.md"] and other.check().problems == []


def upload(library, store, name, text):
    file = library.files().add(io.BytesIO(text.encode()), name, "assistants", None)
    store.files("write").attach([Attachment(file.id, {"year": 2026})])
    jobs = library.indexer()
    jobs.run_next()
    jobs.publish()


def test_what_an_older_reader_prepared_is_read_again(library, store, embedder, tmp_path, monkeypatch, caplog):
    text = "# Herons\n\nThey nest.\n\n# Fares\n\nPay ~~sixty~~ ten."
    with monkeypatch.context() as older:
        older.setattr(markdown, "read_markdown", lambda text: Reading(text, markdown.markdown_blocks(text)))
        for module in (plan, indexer):
            older.setattr(module, "VERSION", 1)
        store.ingest(write(tmp_path / "synced.md", text))
        upload(library, store, "upload.md", text)
        upload(library, store, "gone.md", "Voles dig.")
    before = [(each.id, each.attributes) for each in store.documents()]
    embedder.seen.clear()
    with monkeypatch.context() as newer:
        newer.setattr(markdown, "read_front_matter", lambda text: ({}, []) if "Herons" in text else 1 / 0)
        assert store.ingest(tmp_path / "synced.md").updated == 1
        assert store.reindex() and not store.reindex()
    assert [sum(words in text for text in embedder.seen) for words in ("struck out", "nest")] == [2, 0]
    assert [(each.id, each.attributes) for each in store.documents()] == before
    assert names(store.search("struck", mode="keyword", where={"year": 2026})) == ["upload.md"]
    assert "gone.md keeps the text" in caplog.text and store.text("gone.md") == "Voles dig."
    assert library.check().problems == []


def interrupt_at(count):
    def progress(done, total, name):
        if done >= count:
            raise KeyboardInterrupt

    return progress


def test_it_goes_on_where_it_was_interrupted(store, other, newer):
    store.add(notes(*(f"note {n}" for n in range(300))))
    with pytest.raises(KeyboardInterrupt):
        other.store("test").reindex(progress=interrupt_at(1))
    assert [each.embedder for each in other.stores()] == ["words"] and other.namespaces() == []
    other.store("test").reindex()
    assert sorted(text for text in newer.seen if text.startswith("note")) == sorted(
        f"note {n}" for n in range(300)
    )


@pytest.mark.parametrize("ending", ["cancel", "remove", "delete"])
@pytest.mark.embedded
def test_an_unfinished_copy_keeps_no_deleted_text(home, library, store, ending):
    store.add(notes(secret="The code is zephyr."))
    with pytest.raises(ZeroDivisionError):
        store.reindex(chunk_tokens=50, progress=lambda done, *_: 1 / (1 - done))
    if ending == "cancel":
        assert store.reindex(cancel=True) and not store.reindex(cancel=True)
    store.delete() if ending == "delete" else store.remove("secret")
    library.compact()
    assert not any(b"zephyr" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_a_size_of_passages_holds_for_later_documents_and_reuses_vectors(library, store, embedder):
    store.add(notes(long=LONG, short="Herons nest."))
    before = store.documents()[0].passages
    assert store.reindex(chunk_tokens=50) and library.stores()[0].chunk_tokens == 50
    store.add(notes(later=LONG))
    later, long, _ = store.documents()
    assert later.passages == long.passages > 3 * before
    assert sum("Herons nest" in text for text in embedder.seen) == 1
    with pytest.raises(InputError, match="32 to 4,096"):
        store.reindex(chunk_tokens=5)


def test_vectors_of_two_models_never_meet_in_a_write_or_a_search_that_is_overtaken(store, embedder, other):
    store.add(notes("Herons nest."))
    embedder.before_embedding = lambda texts: "Otters" in texts[0] and other.store("test").reindex()
    with pytest.raises(ModelError, match="indexed with newer"):
        store.add(notes(otter="Otters swim."))
    assert len(store.documents()) == 1 and other.check().problems == []


def test_a_write_and_a_search_that_are_overtaken_begin_again(library, store, embedder, monkeypatch):
    store.add(notes("Herons nest."))
    sizes, embed_query = [60, 50], embedder.embed_query

    def overtake(text):
        if text in ("weir", "long\nSentence 0") and sizes:
            store.reindex(chunk_tokens=sizes.pop())
        return embed_query(text)

    embedder.before_embedding = lambda texts: len(sizes) == 2 and overtake("weir")
    store.add([Document("long", LONG)])
    assert store.documents()[1].passages > 10
    monkeypatch.setattr(embedder, "embed_query", overtake)
    assert names(store.search("weir", k=1)) == ["long"] and sizes == []


def test_a_namespace_changes_its_embedder_with_its_history(memory, other):
    memory.remember("Stand-up is at 09:00.", key="standup", at=day(1), topic="work")
    fact = memory.remember("Stand-up is at 10:30.", key="standup", at=day(5))
    memory.record([Turn("Ines", "I adopted a cat.", day(2)), Turn("Ola", "What is its name?", day(2))])
    before, moved = memory.export("jsonl"), other.memory("user/ines")
    assert moved.reindex() and moved.export("jsonl") == before and len(moved.history(fact.id)) == 2
    assert texts(moved.recall("stand-up", 1, day(3), where={"topic": "work"})) == ["Stand-up is at 09:00."]
    assert moved.remember("Stand-up is at 11:00.", key="standup").supersedes == fact.id
    assert other.namespaces() == ["user/ines"] and other.check().problems == []


def test_a_namespace_that_is_interrupted_among_its_turns_keeps_one_embedder(memory, other):
    memory.remember("Stand-up is at 09:00.")
    memory.record([Turn("Ines", "I adopted a cat.")])
    with pytest.raises(KeyboardInterrupt):
        other.memory("user/ines").reindex(progress=interrupt_at(2))
    assert len(memory.recall("stand-up cat")) == 2
    assert other.memory("user/ines").reindex() and len(other.memory("user/ines").recall("stand-up cat")) == 2


def test_a_namespaces_first_turns_may_come_while_it_is_reindexed(memory, other):
    memory.remember("Stand-up is at 09:00.")
    waiting = [Turn("Ines", "I adopted a cat.")]
    other.memory("user/ines").reindex(progress=lambda *_: waiting and memory.record([waiting.pop()]))
    assert len(other.memory("user/ines").recall("stand-up cat")) == 2


def test_it_begins_again_if_the_model_behind_a_name_has_changed(home, store, other):
    store.add(notes(otter="Otters eat shellfish.", heron="Herons nest."))
    with pytest.raises(KeyboardInterrupt):
        other.store("test").reindex(progress=interrupt_at(1))
    with Library(home, embedder=WordEmbedder(dimensions=32, seed=2, name="newer")) as library:
        assert library.store("test").reindex() and by_vector(library.store("test"), "otters eat") == ["otter"]


def test_compacting_beside_an_unfinished_copy_keeps_its_indexes_right(library, store):
    store.add(notes(*(f"note {n}" for n in range(6))))
    with pytest.raises(ZeroDivisionError):
        store.reindex(chunk_tokens=50, progress=lambda done, *_: 1 / (6 - done))
    for name in "012":
        store.remove(name)
    library.compact()
    assert store.reindex(chunk_tokens=50) and library.check(repair=False).problems == []
    assert sorted(hit.name for hit in store.search("note")) == ["3", "4", "5"]
