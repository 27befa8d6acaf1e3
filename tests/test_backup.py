"""check, backups and exports."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from bookwheel import InputError, Library, StorageError, Turn
from databases import homes
from helpers import WordEmbedder, WordReranker, day, names, notes, python, write, write_pdf
from servers import Server


@pytest.fixture
def filled(library, store, memory, tmp_path):
    (tmp_path / "docs").mkdir()
    write_pdf(tmp_path / "docs/a.pdf", ["Herons nest by the weir."], ["Otters eat shellfish."])
    store.ingest(tmp_path / "docs", attributes={"year": 2026, "open": True})
    store.add(notes(owl="Käuzchen jagen nachts.\u2028夜"))
    store.mark("herons", store.search("herons")[0])
    store.reindex(chunk_tokens=90)
    memory.remember("Stand-up is at 09:00.", key="standup", at=day(1), topic="work", pinned=True)
    memory.remember("Stand-up is at 10:30.", key="standup", at=day(5))
    memory.record([Turn("Ines", "I adopted a cat.", day(2), "m1")])
    return library


def seen_in(library):
    store, memory = library.store("test"), library.memory("user/ines")
    found = [
        store.search("otters eat", where={"open": True}),
        memory.recall("stand-up", where={"topic": "work"}),
    ]
    return library.stores(), store.documents(), store.feedback(), memory.export("jsonl"), found


def empty(folder, embedder=None):
    return Library(folder, embedder=embedder or WordEmbedder(), reranker=WordReranker())


@pytest.mark.parametrize("way", ["backup", "export"])
def test_a_copy_restores_everything_without_embedding(filled, tmp_path, way):
    getattr(filled, way)(tmp_path / "copy")
    embedder = WordEmbedder()
    with empty(homes.of(tmp_path / "restored"), embedder) as restored:
        restored.restore(tmp_path / "copy")
        assert embedder.seen == [] and seen_in(restored) == seen_in(filled)
        assert restored.store("test").ingest(tmp_path / "docs").unchanged == 1
        assert restored.check().problems == [] and (tmp_path / "copy").stat().st_mode & 0o077 == 0
        with pytest.raises(InputError, match="not empty"):
            restored.restore(tmp_path / "copy")


def test_a_backup_replaces_only_a_backup(filled, tmp_path):
    filled.backup(tmp_path / "copy")
    filled.backup(tmp_path / "copy")
    for way, target in ((filled.backup, tmp_path / "docs/a.pdf"), (filled.export, tmp_path / "docs")):
        with pytest.raises(InputError, match="exists"):
            way(target)
    for name in ("nowhere/copy", "long" * 80):
        with pytest.raises(StorageError, match="its folder exists"):
            filled.backup(tmp_path / name)


def without(kind):
    return lambda lines: [line for line in lines if json.loads(line)["type"] != kind]


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda lines: lines[:-1], "end is missing"),
        (lambda lines: [*lines[:-2], lines[-1]], "cannot be used"),
        (lambda lines: [*lines[:-2], lines[-2][:50]], "not a whole"),
        (without("store"), "record 2"),
        (lambda lines: [line.replace("vs_", "../") for line in lines], "no id"),
        (lambda lines: [line.replace('"end": 24', '"end": 2') for line in lines], "do not match"),
        (lambda lines: [lines[0].replace("2", "3"), *lines[1:]], "Upgrade Bookwheel"),
    ],
)
def test_a_spoilt_export_loads_nothing(filled, tmp_path, spoil, named):
    filled.export(tmp_path / "copy")
    file = tmp_path / "copy/library.jsonl"
    file.write_text("\n".join(spoil(file.read_text().splitlines())))
    with empty(homes.of(tmp_path / "restored")) as restored:
        with pytest.raises((InputError, StorageError), match=named):
            restored.restore(tmp_path / "copy")
        assert (restored.stores(), restored.namespaces()) == ([], [])


def test_a_spoilt_backup_loads_nothing(filled, tmp_path):
    filled.backup(tmp_path / "copy")
    whole = (tmp_path / "copy").read_bytes()
    with empty(tmp_path / "restored") as restored:
        for spoilt in (b"", whole[:-30], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]):
            with pytest.raises(InputError):
                restored.restore(write(tmp_path / "spoilt", spoilt))
        assert restored.stores() == []


@pytest.mark.slow
def test_a_served_library_moves_with_its_uploads_keys_batches_and_responses(tmp_path, endpoint):
    first, second = (write(tmp_path / name / "server.log", "").parent for name in "ab")
    with Server(first, **endpoint.settings) as server:
        api, store = server.admin, server.admin.store(name="birds", metadata={"a": "b"})
        files = [api.upload("a.txt", "Herons nest by the weir."), api.upload("b.bin", b"\0\1\2")]
        batch = api.call("POST", f"{store}/file_batches", {"file_ids": files, "attributes": {"n": 1}})["id"]
        assert [api.settled(store, file)["status"] for file in files] == ["completed", "failed"]
        key = server.command("keys", "create", "reader", "--read", "birds")["key"]
        response = server.client(key).call("POST", "/responses", {"input": "Hello"})["id"]
        server.command("reindex", "-s", "birds", "--chunk-tokens", 100)
        paths = [f"{store}/files/{files[1]}", f"{store}/file_batches/{batch}", f"/responses/{response}"]
        before = [server.client(key).call("GET", path) for path in paths], api.search(store, "herons")
        endpoint.decide = lambda texts: "hang" if "Otters" in str(texts) else 200
        waiting = api.attach(store, "c.txt", "Otters eat shellfish.")
        server.command("backup", tmp_path / "copy.zip")
    endpoint.decide, moved = lambda texts: 200, Server(second, **endpoint.settings)
    with Library(moved.home) as library:
        library.restore(tmp_path / "copy.zip")
    with moved:
        reader = moved.client(key)
        assert [reader.call("GET", path) for path in paths] == before[0]
        assert reader.get(f"/v1/files/{files[0]}/content").text == before[1][0]["content"][0]["text"]
        assert (
            reader.settled(store, waiting)["status"] == "completed"
            and moved.command("check")["problems"] == []
        )
    if homes.cluster:
        homes.cluster.sql(moved.home, "UPDATE pieces SET data = 'Other bytes.' WHERE data LIKE 'Herons%'")
    else:
        next((moved.home / "uploads").iterdir()).write_text("Other bytes.")
    with Library(moved.home) as library:
        assert ["have changed" in problem for problem in library.check().problems] == [True]
    assert len(zipfile.ZipFile(tmp_path / "copy.zip").namelist()) == 4


@pytest.fixture
def upload(filled, home):
    """The file with an upload's bytes."""
    filled.files().add(io.BytesIO(b"Voles dig."), "voles.txt", "assistants", None)
    return next((home / "uploads").iterdir())


@pytest.mark.embedded
def test_a_changed_upload_is_left_out_of_a_backup_that_still_restores(filled, upload, tmp_path, caplog):
    upload.write_text("Other bytes.")
    filled.backup(tmp_path / "copy")
    assert "'voles.txt' were lost" in caplog.text
    with empty(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "copy")
        assert seen_in(restored) == seen_in(filled) and "voles.txt" in restored.check().problems[0]


@pytest.mark.embedded
def test_a_copy_without_its_upload_loads_nothing(filled, upload, tmp_path):
    filled.export(tmp_path / "copy")
    (tmp_path / "copy/uploads" / upload.name).unlink()
    with empty(tmp_path / "restored") as restored, pytest.raises(InputError, match="not a whole"):
        restored.restore(tmp_path / "copy")


@pytest.mark.embedded
def test_uploads_outlast_a_lost_catalogue(filled, upload, home):
    filled.close()
    (home / "catalogue.db").write_bytes(b"")
    with pytest.raises(StorageError, match="missing or empty"):
        empty(home)
    assert upload.exists()


@pytest.mark.embedded
def test_check_deletes_no_upload_of_a_damaged_catalogue(filled, upload, home):
    damage_with("DELETE FROM files", home)
    assert filled.check().problems and upload.exists()


@pytest.mark.embedded
def test_a_good_backup_outlasts_an_empty_or_damaged_library(filled, home, tmp_path):
    filled.backup(tmp_path / "copy")
    good = (tmp_path / "copy").read_bytes()
    with empty(tmp_path / "mistyped") as other, pytest.raises(InputError, match="is empty"):
        other.backup(tmp_path / "copy")
    damage_with("UPDATE texts SET text = replace(text, 'Herons', 'Egrets')", home)
    with pytest.raises(StorageError, match=r"docs/a\.pdf"):
        filled.backup(tmp_path / "copy")
    with pytest.raises(StorageError, match="was written"):
        filled.backup(tmp_path / "copy")
    assert (tmp_path / "copy-before-damage").read_bytes() == good
    with empty(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "copy")
        wanted = [name for name in names(filled.store("test").documents()) if name != "docs/a.pdf"]
        assert wanted and names(restored.store("test").documents()) == wanted
        assert restored.check().problems == [] and restored.namespaces() == filled.namespaces()


@pytest.mark.embedded
def test_the_next_backup_deletes_what_a_killed_one_left(filled, home, tmp_path):
    code = """import os, sys, bookwheel.storage.archive as archive
archive._line = lambda record: os._exit(9)
bookwheel.Library(sys.argv[1]).backup(sys.argv[2])"""
    assert python(f"import bookwheel; {code}", home, tmp_path / "copy").wait() == 9
    assert list(tmp_path.glob(".bookwheel-*/draft"))
    filled.backup(tmp_path / "copy")
    assert list(tmp_path.glob(".bookwheel-*")) == []


def test_a_backup_follows_a_link(filled, tmp_path):
    (tmp_path / "latest").symlink_to(tmp_path / "real")
    filled.backup(tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink() and zipfile.is_zipfile(tmp_path / "real")


def test_a_files_own_attributes_on_top_of_the_most_that_can_be_given_are_restored(library, store, tmp_path):
    file = write(tmp_path / "a.md", "---\nteam: legal\n---\nHerons nest.")
    store.ingest(file, attributes={f"key{n}": n for n in range(256)})
    library.backup(tmp_path / "copy")
    with empty(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "copy")
        assert len(restored.store("test").documents()[0].attributes) == 257


def damage_with(statement, home):
    with closing(sqlite3.connect(home / "catalogue.db")) as db, db:
        db.execute(statement)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM passages WHERE text LIKE 'Otters%'",
        "UPDATE documents SET attributes = '{' WHERE name = 'docs/a.pdf'",
        "UPDATE documents SET origin = replace(origin, 'size', 'sizf') WHERE name = 'docs/a.pdf'",
        "UPDATE passages SET headings = '[' WHERE text LIKE 'Otters%'",
        "UPDATE texts SET text = CAST(x'ff' AS TEXT) WHERE text LIKE 'Herons%'",
    ],
)
@pytest.mark.embedded
def test_a_damaged_document_is_named_and_cured_by_removing_it(filled, store, home, tmp_path, damage):
    damage_with(damage, home)
    assert "'docs/a.pdf' in 'test'" in filled.check().problems[0]
    store.remove("docs/a.pdf")
    store.ingest(tmp_path / "docs")
    assert filled.check().problems == [] and names(store.search("otters", k=1)) == ["docs/a.pdf"]


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            "DELETE FROM vectors WHERE passage = (SELECT min(passage) FROM vectors)",
            "'docs/a.pdf' in 'test' has lost vectors",
        ),
        ("UPDATE embedders SET identity = replace(identity, 'loadable', 'loadabld')", "cannot be read"),
        ("UPDATE memories SET record = '{}'", "in 'user/ines' cannot be read"),
        ("UPDATE stores SET passages = 99", "wrong count"),
        ("UPDATE texts SET text = replace(text, 'Herons', 'Egrets')", "do not match its text"),
        ("DELETE FROM memories", "has lost its record"),
        ("DELETE FROM files", "points at nothing"),
    ],
)
@pytest.mark.embedded
def test_check_names_what_is_wrong_in_the_catalogue(filled, home, damage, named):
    assert vars(filled.check()) == {"problems": [], "repaired": []}
    damage_with(damage, home)
    assert named in filled.check().problems[0]


@pytest.mark.embedded
def test_check_finds_and_repairs_an_index_that_is_silently_wrong(filled, home):
    file = max((home / "indexes" / filled.stores()[0].id).glob("*.idx"), key=lambda file: file.stat().st_size)
    content = file.read_bytes()
    file.unlink()
    file.write_bytes(content[:10] + bytes([content[10] ^ 1]) + content[11:])
    with empty(home) as library:
        assert library.check(repair=False).problems
        assert library.check().repaired and vars(library.check()) == {"problems": [], "repaired": []}
        assert names(library.search("otters", mode="keyword")) == ["docs/a.pdf"]
