"""A deleted store vanishes at once, and its rows go in small transactions that any process can finish."""

import io
import json
import time
from contextlib import contextmanager

import pytest

from bookwheel import Library, NotFoundError
from bookwheel.storage.catalogue import deleting
from bookwheel.upload_records import Attachment, Paging
from helpers import WordEmbedder, names, notes
from test_deleting import traces


class CrashError(Exception):
    pass


@pytest.fixture
def between_transactions(monkeypatch):
    """Sets what is called at each pause of a deletion, which here takes two passages at a time."""

    class Clock:
        time, monotonic = staticmethod(lambda: time.time()), time.monotonic

    monkeypatch.setattr(deleting, "_AT_ONCE", 2)
    monkeypatch.setattr(deleting, "time", Clock)

    @contextmanager
    def calling(action):
        Clock.sleep = lambda seconds: action()
        yield
        Clock.sleep = lambda seconds: None

    return calling


@pytest.fixture
def uploads(library, store):
    """The store has texts, an upload of its own, one that it shares, and work that waits."""
    store.add(notes(*(f"A quokka {n}." for n in range(7))))
    library.store("kept").add(notes(kept="A platypus."))
    texts = {"own": b"A wombat.", "shared": b"A numbat.", "waiting": b"A bilby."}
    files = {n: library.files().add(io.BytesIO(texts[n]), f"{n}.txt", "assistants", None).id for n in texts}
    store.files("write").attach_batch([Attachment(files["own"]), Attachment(files["shared"])])
    library.store("kept").files("write").attach([Attachment(files["shared"])])
    indexer = library.indexer()
    while indexer.run_next():
        indexer.publish()
    store.files("write").attach([Attachment(files["waiting"])])
    store.mark("quokka", store.search("quokka")[0])
    library.leave_jobs_to_workers()
    store.add(notes(**{"6": "A quokka with no vector."}), wait=False)
    return files


def rows(library, table):
    with library._storage.stores._database.reading() as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def file_names(library):
    return {file.name for file in library.files().page(Paging(100), None).items}


def crash():
    raise CrashError


@pytest.mark.parametrize("keep_uploads", [False, True])
def test_nothing_shows_while_a_store_is_deleted_and_others_write(
    library, store, uploads, between_transactions, keep_uploads, tmp_path
):
    old, left = store.record().id, []
    files = {"kept", "shared.txt"} | ({"own.txt", "waiting.txt"} if keep_uploads else set())

    def look():
        left.append(rows(library, "documents"))
        library.store("kept").add(notes(kept=f"A platypus {len(left)}."))
        assert [each.name for each in library.stores()] == ["kept"] and file_names(library) == files
        assert not library.search("quokka wombat", mode="keyword") and not library.indexer().run_next()
        assert library.check(repair=False).problems == []
        with pytest.raises(NotFoundError):
            library.store(old).record()
        library.export(copy := tmp_path / str(len(left)))
        records = list(map(json.loads, (copy / "library.jsonl").read_text().splitlines()))
        assert {each["name"] for each in records if each["type"] == "file"} == files
        with Library(tmp_path / f"restored-{len(left)}", embedder=WordEmbedder()) as restored:
            restored.restore(copy)
            assert "quokka" not in str(records) and restored.check().problems == []

    with between_transactions(look):
        store.delete(keep_uploads=keep_uploads)
    assert (
        left == [9, 7, 5, 3, 2, 2] and rows(library, "stores") == 1 and rows(library, "files") == len(files)
    )
    assert library.files().open(uploads["shared"]).read() == b"A numbat."


@pytest.mark.parametrize("finisher", ["check", "compact", "expire", "delete"])
def test_an_interrupted_deletion_is_finished_later(
    library, store, uploads, between_transactions, finisher, home, monkeypatch
):
    with pytest.raises(CrashError), between_transactions(crash):
        store.delete()
    with between_transactions(lambda: None):
        library.store("test").add(notes(new="A new store of that name."))
        library.store("small").ensure()
        library.store("small").delete(), library.expire()
        assert rows(library, "stores") == 3  # its own process may still be at work
        if finisher in ("expire", "delete"):
            monkeypatch.setattr(deleting, "ABANDONED", 0)
        library.store("small").ensure()
        getattr(library.store("small") if finisher == "delete" else library, finisher)()
    assert rows(library, "stores") == len(library.stores())
    assert rows(library, "documents") == rows(library, "files") == 3
    assert names(library.store("test").documents()) == ["new"] and library.check().problems == []
    if library._storage.folder:
        assert traces(home, "quokka|wombat|bilby|numbat") == {"numbat"}
    else:
        assert [rows(library, table) for table in ("uploads", "wordings", "windows")] == [1, 3, 3]


def test_an_upload_can_be_deleted_before_its_deleted_store_has_let_it_go(
    library, store, uploads, between_transactions
):
    with pytest.raises(CrashError), between_transactions(crash):
        store.delete(keep_uploads=True)
    library.files().delete(uploads["own"])
    library.store("kept").remove("shared.txt")
    assert file_names(library) == {"kept", "waiting.txt"} and library.check(repair=False).problems == []
