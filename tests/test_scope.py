"""A library with a filter in its scope, as the tools and the server get one."""

import json

import pytest

from bookwheel import BookwheelError, Document, Library, NotFoundError, Tools
from bookwheel.library import document_filter
from helpers import names


@pytest.fixture
def support(library, store):
    store.add(
        [
            Document("refunds", "Refunds take five days.", attributes={"team": "support"}),
            Document("salaries", "Salaries take five bands.", attributes={"team": "people"}),
        ]
    )
    return library.scoped(where=document_filter({"team": "support"}))


def test_every_read_keeps_to_the_filter(support, store):
    own = support.store("test")
    for found in (own.search("five"), support.search("five"), own.documents()):
        assert names(found) == ["refunds"]
    assert own.search("five", where={"team": "people"}) == []
    for document in ("salaries", store.documents()[1].id):
        with pytest.raises(NotFoundError):
            own.text(document)
        assert "error" in json.loads(Tools(support).call("read_document", {"document": document}))
    assert "salaries" not in Tools(support).call("list_sources")


def test_counts_keep_to_the_filter(library, support, store):
    library.leave_jobs_to_workers()
    store.add([Document("leave", "Leave is six weeks.", attributes={"team": "people"})], wait=False)
    counts = [
        (info.documents, info.passages, info.pending) for each in (support, library) for info in each.stores()
    ]
    assert counts == [(1, 1, 0), (3, 3, 1)]


def test_a_word_that_only_other_documents_have_is_still_mended(support, store):
    store.add([Document("typo", "Refudns.", attributes={"team": "people"})])
    assert names(support.search("Refudns", mode="keyword")) == ["refunds"]


def test_a_second_filter_cannot_widen_the_first(support):
    assert support.scoped(where=document_filter({"team": "people"})).search("five") == []


def test_it_adds_only_what_passes(support, store):
    own = support.store("test")
    with pytest.raises(BookwheelError, match="pass its filter"):
        own.add([Document("refunds", "Relabelled.", attributes={"team": "people"})])
    assert own.add([Document("salaries", "Ask us.", attributes={"team": "support"})]).added == 1
    assert [store.text(each.id) for each in store.documents()] == [
        "Refunds take five days.",
        "Salaries take five bands.",
        "Ask us.",
    ]


def test_a_change_of_attributes_counts_at_once_whoever_makes_it(support, store, home, embedder):
    file = store.documents()[0].id
    with Library(home, embedder=embedder) as other:
        for writer in (store, other.store("test")):
            for team, found in (("people", []), ("support", ["refunds"])):
                support.search("five")
                writer.files("write").set_attributes(file, {"team": team})
                assert names(support.search("five")) == found


def test_it_changes_no_store_and_copies_nothing(support, store, tmp_path):
    own = support.store("test")
    for action in (
        own.delete,
        own.feedback,
        support.keys,
        lambda: own.reindex(chunk_tokens=64),
        lambda: own.remove("refunds"),
        lambda: support.backup(tmp_path / "a"),
    ):
        with pytest.raises(BookwheelError, match="needs a key"):
            action()
    assert len(store.documents()) == 2
