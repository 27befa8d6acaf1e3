import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from bookwheel import Document, InputError, Library, NotFoundError, StorageError
from bookwheel.storage.embedded import keyword_index
from databases import homes
from helpers import MODES, WordEmbedder, names, notes, python, write


def reopen(home, embedder=None):
    return Library(home, embedder=embedder or WordEmbedder())


def everything(store, mode):
    return sorted((hit.name, hit.text) for hit in store.search("note", k=500, mode=mode, rerank=False))


@pytest.mark.parametrize(
    "pattern", ["*.idx", "*.term", "*.fast", "*.pos", "meta.json", "bookwheel.json", "*"]
)
@pytest.mark.parametrize("damage", ["delete", "truncate", "zero"])
@pytest.mark.embedded
def test_a_damaged_index_heals_without_embedding(home, store, pattern, damage):
    store.add(notes(*(f"note {n}" for n in range(30))))
    before = everything(store, "keyword")
    for file in list(home.glob(f"indexes/*/{pattern}")):
        content = file.read_bytes()
        file.unlink()
        half = len(content) // 2
        if damage != "delete":
            file.write_bytes(content[:half] if damage == "truncate" else bytes(half) + content[half:])
    embedder = WordEmbedder()
    with reopen(home, embedder) as library:
        assert (
            everything(library.store("test"), "keyword")
            == everything(library.store("test"), "vector")
            == before
        )
    assert not any("note" in text for text in embedder.seen)


def test_an_updated_index_scores_like_a_new_one(store, tmp_path):
    def scores(store):
        hits = store.search("kettle ladder", k=50, mode="keyword", rerank=False, explain=True)
        return {hit.name: hit.explanation.keyword for hit in hits}

    store.add(notes(*["red kettle"] * 10, *["green ladder"] * 15, *["blue door"] * 15))
    for n in range(6):
        store.add([Document(str(m), "red kettle", attributes={"round": n}) for m in range(n, 10)])
        updated = scores(store)
    with reopen(homes.of(tmp_path / "new")) as library:
        library.store("test").add(notes(*["red kettle"] * 10, *["green ladder"] * 15, *["blue door"] * 15))
        assert updated == pytest.approx(scores(library.store("test")), rel=1e-4)


def test_a_slow_ingest_does_not_overwrite_a_later_one(home, store, embedder, tmp_path):
    def overtake(texts):
        with reopen(home) as other:
            other.store("test").ingest(write(tmp_path / "gate.txt", "The code is 9038."))

    store.add(notes("note"))
    embedder.before_embedding = overtake
    assert store.ingest(write(tmp_path / "gate.txt", "The code is 4471.")).unchanged == 1
    assert store.text("gate.txt") == "The code is 9038."


@pytest.mark.embedded
def test_an_index_from_another_history_is_not_trusted(home, tmp_path):
    with reopen(home) as library:
        library.store().add(notes(a="apple"))
    shutil.copy(home / "catalogue.db", tmp_path / "backup")
    with reopen(home) as library:
        library.store().add(notes(b="banana"))
        assert library.store().search("banana", mode="keyword", rerank=False)
    shutil.copy(tmp_path / "backup", home / "catalogue.db")
    with reopen(home) as library:
        library.store().add(notes(c="cherry"))
        assert library.store().search("banana", mode="keyword", rerank=False) == []
        assert names(library.store().search("cherry", mode="keyword", rerank=False)) == ["c"]


@pytest.mark.embedded
def test_a_change_of_text_analysis_rebuilds_the_keyword_index(home, store, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(keyword_index, "_VERSION", "earlier")
        earlier.setattr(keyword_index.analysis, "terms", lambda text, language: text.upper().split())
        store.add(notes("apple"))
        assert store.search("apple", mode="keyword") == []
    with reopen(home) as library:
        assert library.store("test").search("apple", mode="keyword", rerank=False)


def test_a_search_always_finds_exactly_one_version_while_others_write(home, store):
    store.add(notes(a="note 0"))

    def rewrite(target):
        for n in range(40):
            target.add(notes(a=f"note {n} {id(target)}"))

    with reopen(home) as other, ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(rewrite, target) for target in (store, other.store("test"))]
        readers = [
            pool.submit(lambda m: {len(everything(store, m)) for _ in range(60)}, mode) for mode in MODES
        ]
        assert [future.result() for future in writers + readers] == [None, None, {1}, {1}, {1}]


def test_processes_that_start_at_once_share_one_new_store(home):
    code = "import bookwheel as b, helpers as h; "
    code += "b.Library(embedder=h.WordEmbedder()).store().add(h.notes('note'))"
    processes = [python(code, stderr=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate(timeout=60)[1] for process in processes] == [""] * 4
    with reopen(home) as library:
        assert [(store.name, store.documents) for store in library.stores()] == [("default", 1)]


def test_stores_are_separate_and_go_by_name_or_id(library, home):
    assert library.store("../a").search("note") == library.stores() == []
    library.store("../a").add(notes(same="note in Oslo"))
    library.store("b").add(notes(same="note in Lima"))
    first = library.stores()[0]
    assert [hit.text for hit in library.store(first.id).search("note Lima")] == ["note in Oslo"]
    with pytest.raises(NotFoundError):
        library.store("b").text(library.store("../a").documents()[0].id)
    library.store("../a").delete()
    with pytest.raises(NotFoundError):
        library.store(first.id).add(notes("note"))
    assert names(library.stores()) == ["b"]
    assert not Path(home, "indexes", first.id).exists()
    assert [hit.text for hit in library.search("note")] == ["note in Lima"]


def test_a_document_keeps_its_id_when_replaced(store):
    store.add(notes(a="one"))
    [before] = store.documents()
    assert store.add(notes(a="two") + notes(a="three")).updated == 2
    assert store.text(before.id) == "three"


@pytest.mark.embedded
def test_a_newer_format_is_refused_and_left_untouched(home):
    reopen(home).close()
    with closing(sqlite3.connect(home / "catalogue.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (home / "catalogue.db").read_bytes()
    with pytest.raises(StorageError, match=r"format 99.*Upgrade Bookwheel"):
        reopen(home)
    assert (home / "catalogue.db").read_bytes() == before


def test_unusable_locations_are_explained(tmp_path):
    with pytest.raises(StorageError, match="a folder which you can write to"):
        reopen(write(tmp_path / "file", "text"))
    with pytest.raises(StorageError, match="damaged"):
        reopen(write(tmp_path / "broken" / "catalogue.db", "not a database" * 100).parent)
    with closing(sqlite3.connect(tmp_path / "catalogue.db")) as db:
        db.execute("CREATE TABLE theirs (x)")
    with pytest.raises(StorageError, match="another program"):
        reopen(tmp_path)
    with pytest.raises(InputError, match="postgresql://"):
        reopen("mysql://localhost/db")


def test_a_library_is_private_and_refuses_use_once_closed(library, home):
    assert isinstance(home, str) or home.stat().st_mode & 0o077 == 0
    library.close()
    with pytest.raises(StorageError, match="closed"):
        library.stores()


@pytest.mark.embedded
def test_work_on_one_document_does_not_read_the_whole_store(home, monkeypatch):
    """It counts SQLite's instructions, which are the same on any machine."""
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(threading.get_ident()), 10)
        return connection

    def cost(store):
        store.search("kettle", rerank=False)
        steps.clear()
        store.add(notes(new="kettle"))
        store.add(notes(new="a hot kettle"))
        store.search("kettle", rerank=False)
        store.remove("new")
        return steps.count(threading.get_ident())  # not those of the scrubbing that a removal sets off

    monkeypatch.setattr(sqlite3, "connect", counting)
    with Library(home, embedder=WordEmbedder()) as library:
        store = library.store()
        store.add([Document(f"first {n}", f"own{n}") for n in range(200)])
        small = cost(store)
        store.add([Document(f"second {n}", f"own{n}") for n in range(1500)])
        assert cost(store) < 1.2 * small
