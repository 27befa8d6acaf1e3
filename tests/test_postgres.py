"""What only the PostgreSQL backend does. `pytest --postgres` runs the other tests on it."""

import io
import json
import multiprocessing
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from bookwheel import BookwheelError, Document, InputError, Library, StorageError, Turn
from bookwheel.library import document_filter
from bookwheel.storage.catalogue.rows import keyword_text
from bookwheel.storage.catalogue.writes import log_change
from bookwheel.text import analysis
from helpers import WordEmbedder, WordReranker, day, names, notes, write
from servers import until


def opened(location, embedder=None):
    return Library(location, embedder=embedder or WordEmbedder(), reranker=WordReranker())


@pytest.fixture
def url(cluster):
    return cluster.database()


@pytest.fixture
def library(url, embedder):
    with opened(url, embedder) as library:
        yield library


def random_notes(count, seed=0):
    """Short enough for tantivy to keep their lengths exactly."""
    draw, words = random.Random(seed), [f"w{a}{b}" for a in "abcdefghij" for b in "klmnopqrtu"]
    texts = (draw.choices(words, [1 / n for n in range(1, 101)], k=draw.randint(3, 25)) for _ in range(count))
    return [Document(f"{seed}-{n}", " ".join(text), attributes={"n": n}) for n, text in enumerate(texts)]


def scores(store, query, mode, k=1000, **options):
    hits = store.search(query, k=k, mode=mode, rerank=False, explain=True, **options)
    return {hit.name: getattr(hit.explanation, mode) for hit in hits}


def test_bm25_is_the_embedded_backends_through_updates_and_languages(library, tmp_path, monkeypatch):
    last = [Document(d.name, "wak wbl " + d.text, attributes=d.attributes) for d in random_notes(150)]
    last += notes(de="Die Häuser und die Gärten sind für alle da.", en="Houses running hauser wak")
    with opened(tmp_path / "folder") as embedded:
        stores = library.store(), embedded.store()
        stores[0].add(random_notes(180))
        for n in range(150, 180):
            stores[0].remove(f"0-{n}")
        for store in stores:
            store.add(last)
        below = {"type": "lt", "key": "n", "value": 40}
        for few, looked_up in ((5000, 2000), (5000, 0), (0, 0)):  # each way to apply a filter
            monkeypatch.setattr("bookwheel.storage.postgres.restriction._FEW", few)
            monkeypatch.setattr("bookwheel.storage.postgres.view._LOOKED_UP", looked_up)
            ours, theirs = (scores(store, "wal wam", "keyword", where=below) for store in stores)
            assert 10 < len(ours) <= 40 and ours == pytest.approx(theirs, rel=1e-4)
        for query in ("wak", "wal wjq wbl", "Häuser wam", "running houses unknown"):
            ours, theirs = (scores(store, query, "keyword") for store in stores)
            assert ours and ours == pytest.approx(theirs, rel=1e-4)


def exhaustive_bm25(counts, terms):
    """Every passage's score, best first, from the counts of each one's terms."""
    average, found = sum(own.total() for own in counts.values()) / len(counts), Counter()
    for term in terms:
        frequency = max(sum(spelling in own for own in counts.values()) for spelling in term)
        for key, own in counts.items():
            if count := max(own[spelling] for spelling in term):
                share = 2.2 * count / (count + 1.2 * (0.25 + 0.75 * own.total() / average))
                found[key] += analysis.idf(frequency, len(counts)) * share
    rounded = [(key, float(np.float32(score))) for key, score in found.items()]
    return sorted(rounded, key=lambda hit: (-hit[1], hit[0]))


def write_at_random(library, store, draw):
    """Adds, updates, removes and renames. Gives each passage's terms, and its document's attribute."""
    store.add(
        [replace(d, text=d.text + " wak" * draw.randrange(2)) for d in draw.sample(random_notes(150), 70)]
    )
    long = ". ".join(d.text for d in random_notes(40, draw.random()))
    store.add([Document("long", long, attributes={"n": 7})])
    store.add([Document("?", "?!" * draw.randint(1, 9), attributes={"n": 8})])  # no terms at all
    for document in draw.sample(store.documents(), 8):
        store.remove(document.id)
    query = """SELECT p.key, attributes, name, title, headings, text FROM passages p
        JOIN documents d ON d.key = p.key >> 24 ORDER BY 1"""
    with library._storage.stores._database.writing() as db:
        for row in draw.sample(db.execute("SELECT store, key FROM documents ORDER BY key").fetchall(), 10):
            log_change(db, *row, 0)  # as a rename does, which indexes an old key again
        rows = db.execute(query).fetchall()
    counts = {row[0]: Counter(analysis.terms(keyword_text(*row[2:]), "en")) for row in rows}
    return counts, {row[0]: json.loads(row[1])["n"] for row in rows}


@pytest.mark.parametrize("seed", range(2))
def test_skipping_postings_changes_no_result_through_any_writes(library, store, monkeypatch, seed):
    from bookwheel.storage.postgres import bm25, postings, restriction, view

    def read(lists, terms, among, original=postings.Lists.read):
        found = original(lists, terms, among)
        skipped.extend(term for term in terms if len(found[term]) < lists.sizes([term])[0].postings)
        return found

    draw, skipped, searches_that_skipped = random.Random(seed), [], 0
    monkeypatch.setattr(postings, "BLOCK", 3)
    monkeypatch.setattr(postings.Lists, "read", read)
    for _ in range(4):
        (counts, numbers), record = write_at_random(library, store, draw), store.record()
        for _ in range(40):
            words = [word for d in random_notes(2, draw.random()) for word in analysis.terms(d.text, "en")]
            terms = [tuple(draw.sample(words, draw.choice([1, 1, 2]))) for _ in range(draw.randint(1, 8))]
            below, limit = draw.choice([None, None, 0, 10, 100]), draw.choice([1, 1, 3, 10, 1000])
            where = None if below is None else document_filter({"type": "lt", "key": "n", "value": below})
            monkeypatch.setattr(bm25, "_FIRST_ROUND", draw.choice([1, 1, 30, 10_000]))
            monkeypatch.setattr(restriction, "_FEW", draw.choice([0, 5000]))
            monkeypatch.setattr(view, "_LOOKED_UP", draw.choice([0, 2000]))
            best, some = exhaustive_bm25(counts, terms), draw.sample(list(counts), draw.choice([0, 2, 30]))
            passing = [hit for hit in best if below is None or numbers[hit[0]] < below]
            with library._storage.indexes(record.id).view(record, where) as index:
                assert index.keyword_among(terms, some) == [hit for hit in best if hit[0] in some]
                skipped.clear()
                assert index.keyword(terms, limit)[0] == passing[:limit]
                searches_that_skipped += bool(skipped) and where is None
    assert searches_that_skipped > 3 and library.check(repair=False).problems == []


@pytest.mark.parametrize("damage", ["size = size + 1", "first = first + 1", "data = substr(data, 1, 9)"])
def test_check_finds_a_damaged_block_of_postings(library, store, cluster, url, damage):
    store.add(notes(a="apple", b="apple banana"))
    cluster.sql(url, f"UPDATE postings SET {damage}")
    assert library.check(repair=False).problems and library.check().repaired
    assert library.check().repaired == [] and len(store.search("apple", mode="keyword")) == 2


def test_a_graph_fills_k_under_any_filter_and_sees_new_passages(library, store, cluster, url, monkeypatch):
    from bookwheel.storage.postgres import graph, restriction, view

    def graphs():
        return cluster.sql(url, "SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%hnsw%'")[0][0]

    filters = [{"type": "lt", "key": "n", "value": n} for n in (3, 30, 300, 1500)]
    filters.append({"type": "nin", "key": "n", "value": list(range(25, 1500))})
    store.add(random_notes(1500))
    exact = [scores(store, "wak wcm wjt", "vector", 20, where=where) for where in filters]
    for module, name, value in ((graph, "LARGE", 1000), (restriction, "_FEW", 10), (view, "_SCANNED", 0)):
        monkeypatch.setattr(module, name, value)
    library._storage.indexes(library.stores()[0].id).settle()
    assert graphs() == 1
    for where, wanted in zip(filters, exact, strict=True):
        found = scores(store, "wak wcm wjt", "vector", 20, where=where)
        assert len(found) == len(wanted) and len(found.keys() & wanted.keys()) >= 0.9 * len(wanted)
    store.add(notes(new="kettle ladder"))
    assert names(store.search("kettle ladder", 1, "vector")) == ["new"]
    until(lambda: not cluster.sql(url, "SELECT 1 FROM windows WHERE waiting"))
    assert names(store.search("kettle ladder", 1, "vector")) == ["new"]
    store.delete()
    assert graphs() == 0 and not cluster.sql(url, "SELECT 1 FROM windows UNION SELECT 1 FROM postings")


def test_a_library_moves_in_and_out_again_with_no_embedding(url, tmp_path):
    content, embedder = random.Random(0).randbytes(2_500_000), WordEmbedder()
    with opened(tmp_path / "first") as first:
        first.store().ingest(write(tmp_path / "docs/a.md", "# Herons\n\nThey nest by the weir.").parent)
        first.store().mark("herons", first.search("herons")[0])
        for n in (1, 2):
            first.memory().remember(f"The desk is on floor {n}.", key="desk", at=day(n), pinned=True)
        first.memory().record([Turn("Ines", "I adopted a cat.", day(2))])
        file = first.files().add(io.BytesIO(content), "a.bin", "assistants", None)
        first.export(tmp_path / "out")
    with opened(url, embedder) as middle, opened(tmp_path / "last", embedder) as last:
        middle.restore(tmp_path / "out")
        middle.backup(tmp_path / "back.zip")
        last.restore(tmp_path / "back.zip")
        last.export(tmp_path / "again")
        assert embedder.seen == []
        assert names(middle.search("herons")) == ["docs/a.md"] and middle.check().problems == []
        assert middle.files().open(file.id).read() == content
    assert (tmp_path / "again/library.jsonl").read_text() == (tmp_path / "out/library.jsonl").read_text()


def test_long_and_odd_text_is_kept_and_found(library):
    long = "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=4000)))
    odd = ['a"b\\', "{x,y}", "NULL", "'; --", "?1 :a %s", long + "a", long + "b"]
    store = library.store(long)
    store.add([Document(text, "note\0", attributes={long[:256]: text}) for text in odd])
    for text in odd:
        assert names(store.search("note", where={long[:256]: text})) == [text] and store.text(text)
    after = {"type": "gt", "key": long[:256], "value": long + "a"}
    assert names(store.documents(after)) == [long + "b"]


def test_a_search_of_many_stores_and_many_threads_fit_in_the_pool(library):
    def use(n):
        library.store(f"s{n}").add(notes(f"note {n}"))
        return len(library.search("note", k=50, rerank=False))

    with ThreadPoolExecutor(24) as pool:
        assert max(pool.map(use, range(24))) == 24


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_connections_of_its_own(library, store):
    store.add(notes(a="apple"))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: store.add(notes(b="apple")), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0 and len(store.search("apple")) == 2


def test_a_restore_reads_no_more_for_each_document_as_it_grows(cluster, tmp_path):
    def rows_read(count):
        with opened(tmp_path / str(count)) as source, opened(url := cluster.database()) as target:
            source.store().add(random_notes(count))
            source.backup(tmp_path / "copy")
            target.restore(tmp_path / "copy")
        until(
            lambda: (
                cluster.sql(url, "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()")
                == [(1,)]
            )
        )
        return (
            cluster.sql(url, "SELECT sum(seq_tup_read + idx_tup_fetch)::INT FROM pg_stat_user_tables")[0][0]
            / count
        )

    assert rows_read(1200) < 1.2 * rows_read(400)


def test_the_large_tables_can_be_partitioned_by_store(library, cluster, url):
    from bookwheel.storage.postgres.schema import BY_STORE

    assert {"passages", "postings", "windows"} < set(BY_STORE)
    for table in BY_STORE:
        cluster.sql(url, f"CREATE TABLE {table}_parts (LIKE {table} INCLUDING ALL) PARTITION BY LIST (store)")


def test_damaged_indexes_and_those_of_another_analysis_are_rebuilt(library, store, cluster, url, monkeypatch):
    store.add(notes(a="apple", b="banana"))
    for table in ("postings", "windows"):
        cluster.sql(url, f"DELETE FROM {table}")
        assert library.check(repair=False).problems and library.check().repaired
        assert [names(store.search("apple", 1, mode)) for mode in ("keyword", "vector")] == [["a"]] * 2
    monkeypatch.setattr(analysis, "VERSION", "later")
    monkeypatch.setattr(analysis, "terms", lambda text, language: ["cherri"])
    with opened(url) as later:
        assert len(later.search("cherry", mode="keyword")) == 2


def test_compact_leaves_no_erased_text_in_the_tables(library, store, cluster, url):
    def is_in_files():
        cluster.sql(url, "CHECKPOINT")
        ((folder,),) = cluster.sql(url, "SELECT oid FROM pg_database WHERE datname = current_database()")
        return any(
            b"quokka" in file.read_bytes() for file in (cluster.folder / f"data/base/{folder}").iterdir()
        )

    store.add(notes(quokka="The code is quokka.", kept="A platypus."))
    store.remove("quokka")
    assert is_in_files()
    library.compact()
    assert not is_in_files() and names(store.search("platypus")) == ["kept"]


def test_a_newer_format_and_unfit_databases_are_refused(library, cluster, url):
    cluster.sql(url, "UPDATE format SET version = 99")
    latin = cluster.database("TEMPLATE template0 ENCODING 'LATIN1'")
    cluster.sql(taken := cluster.database(), "CREATE SCHEMA bookwheel; CREATE TABLE bookwheel.theirs (x INT)")
    for location, named in ((url, "format 99.*Upgrade"), (latin, "UTF8"), (taken, "other tables")):
        with pytest.raises(StorageError, match=named):
            opened(location)


def test_an_owner_who_is_no_superuser_needs_only_the_extension(cluster):
    cluster.sql(cluster.url("postgres"), "CREATE ROLE plain LOGIN PASSWORD 'plain'")
    url = cluster.database("OWNER plain")
    own = f"postgresql://plain:plain@{url.partition('@')[2]}"
    with pytest.raises(StorageError, match="CREATE EXTENSION vector"):
        opened(own)
    cluster.sql(
        url, "CREATE SCHEMA more; GRANT USAGE ON SCHEMA more TO plain; CREATE EXTENSION vector SCHEMA more"
    )
    with opened(own) as library:
        library.store().add(notes(a="apple"))
        library.compact()
        assert names(library.search("apple")) == ["a"]


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2%zz", "a@hunter2", "hunter2/x", "12/hunter2", "hunter2 ["]
)
def test_a_wrong_url_is_explained_without_its_password(cluster, password):
    with pytest.raises(BookwheelError, match="URL") as raised:
        opened(f"postgresql://owner:{password}@127.0.0.1:{cluster.port}/postgres")
    assert "hunter2" not in str(raised.value)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "bookwheel.storage.postgres.engine", None)
    with pytest.raises(InputError, match=r"pip install '.\[postgres\]'"):
        opened("postgresql://127.0.0.1/none")
