"""check, backups and exports."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from bookwheel import InputError, Library, StorageError, Turn
from helpers import WordEmbedder, WordReranker, day, names, notes, write, write_pdf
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
    with empty(tmp_path / "restored", embedder) as restored:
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
    with pytest.raises(StorageError, match="its folder exists"):
        filled.backup(tmp_path / "nowhere/copy")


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
        (lambda lines: [lines[0].replace("1", "2"), *lines[1:]], "Upgrade Bookwheel"),
    ],
)
def test_a_spoilt_export_loads_nothing(filled, tmp_path, spoil, named):
    filled.export(tmp_path / "copy")
    file = tmp_path / "copy/library.jsonl"
    file.write_text("\n".join(spoil(file.read_text().splitlines())))
    with empty(tmp_path / "restored") as restored:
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
    next((moved.home / "uploads").iterdir()).write_text("Other bytes.")
    with Library(moved.home) as library:
        assert ["have changed" in problem for problem in library.check().problems] == [True]
    assert len(zipfile.ZipFile(tmp_path / "copy.zip").namelist()) == 4


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            "DELETE FROM vectors WHERE passage = (SELECT min(passage) FROM vectors)",
            "'docs/a.pdf' in 'test' has lost vectors",
        ),
        ("DELETE FROM passages WHERE text LIKE 'Otters%'", "has lost passages"),
        ("UPDATE texts SET text = replace(text, 'Herons', 'Egrets')", "do not match its text"),
        ("DELETE FROM memories", "has lost its record"),
        ("DELETE FROM files", "points at nothing"),
    ],
)
def test_check_names_what_is_wrong_in_the_catalogue(filled, home, damage, named):
    assert vars(filled.check()) == {"problems": [], "repaired": []}
    with closing(sqlite3.connect(home / "catalogue.db")) as db, db:
        db.execute(damage)
    assert named in filled.check().problems[0]


def test_check_finds_and_repairs_an_index_that_is_silently_wrong(filled, home):
    file = max((home / "indexes" / filled.stores()[0].id).glob("*.idx"), key=lambda file: file.stat().st_size)
    content = file.read_bytes()
    file.unlink()
    file.write_bytes(content[:10] + bytes([content[10] ^ 1]) + content[11:])
    with empty(home) as library:
        assert library.check(repair=False).problems
        assert library.check().repaired and vars(library.check()) == {"problems": [], "repaired": []}
        assert names(library.search("otters", mode="keyword")) == ["docs/a.pdf"]
