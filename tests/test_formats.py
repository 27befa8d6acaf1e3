"""What every earlier version stored opens whole."""

import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from bookwheel import StorageError
from bookwheel.storage.embedded import schema
from faults import open_library
from helpers import MODES, day, names, notes, system_file, texts

STORED = Path(__file__).parent / "stored"


def unpacked(version, home):
    shutil.unpack_archive(STORED / f"library-{version}.zip", home)
    return home


def loaded(version, cluster, folder):
    """The URL of a new database with that dump, and the secret of its key."""
    shutil.unpack_archive(STORED / f"postgres-{version}.zip", folder)
    url, psql = cluster.database(), system_file("psql", "postgresql")
    subprocess.run([psql, "--quiet", "--set=ON_ERROR_STOP=1", "--file", folder / "dump.sql", url], check=True)
    return url, (folder / "key.txt").read_text()


def versions(kind):
    return sorted(file.stem.removeprefix(f"{kind}-") for file in STORED.glob(f"{kind}-*.zip"))


def assert_whole(library, key):
    store, memory = library.store("notes"), library.memory("user/ines")
    assert vars(library.check()) == {"problems": [], "repaired": []}
    assert [names(store.search("herons nest", 1, mode)) for mode in MODES] == [["docs/heron.md"]] * 3
    assert names(store.search("herons otters", where={"year": 2026, "wild": True})) == ["otter"]
    assert texts(library.store("uploads").search("voles", mode="keyword", where={"n": 1})) == [
        "Voles dig in the bank."
    ]
    assert [each.evidence for each in store.feedback()] == ["Otters eat shellfish."]
    assert texts(memory.history(memory.facts()[0].id)) == ["Stand-up is at 09:00.", "Stand-up is at 10:30."]
    assert [(turn.ref, turn.at, turn.thread) for turn in memory.recall("cat", 1)] == [("m1", day(2), "chat")]
    assert library.keys().identify(key).stores("read") == [library.stores()[0].id]
    assert store.add(notes(otter="Otters swim.")).updated == 1
    assert memory.remember("Stand-up is at 11:00.", key="standup").supersedes


@pytest.mark.parametrize("version", versions("library"))
def test_a_library_and_a_backup_of_each_format_open(version, home, tmp_path):
    key = (unpacked(version, home) / "key.txt").read_text()
    with open_library(home) as library, open_library(tmp_path / "restored") as restored:
        restored.restore(STORED / f"backup-{version}.zip")
        assert_whole(library, key)
        assert_whole(restored, key)


@pytest.mark.parametrize("version", versions("postgres"))
def test_a_postgresql_library_of_each_format_opens(version, cluster, tmp_path):
    url, key = loaded(version, cluster, tmp_path)
    with open_library(url) as library:
        assert_whole(library, key)


def test_the_present_formats_tables_have_not_changed_without_a_migration(home, tmp_path):
    def tables(folder):
        open_library(folder).close()
        with closing(sqlite3.connect(folder / "catalogue.db")) as db:
            return {
                name: (sql or "").split() for name, sql in db.execute("SELECT name, sql FROM sqlite_master")
            }

    assert tables(unpacked(1, home)) == tables(tmp_path / "new")


def test_a_migration_is_whole_or_leaves_the_old_format(home, monkeypatch):
    def add_step(*statements):
        monkeypatch.setattr(schema, "_MIGRATIONS", [*steps, lambda db: [db.execute(s) for s in statements]])
        monkeypatch.setattr(schema, "FORMAT", len(steps) + 1)

    steps, key = schema._MIGRATIONS, (unpacked(1, home) / "key.txt").read_text()
    add_step("ALTER TABLE stores ADD colour", "DELETE FROM passages", "not SQL")
    with pytest.raises(StorageError):
        open_library(home)
    add_step("ALTER TABLE stores ADD colour")
    with open_library(home) as library:
        assert_whole(library, key)
    monkeypatch.undo()
    with pytest.raises(StorageError, match="Upgrade Bookwheel"):
        open_library(home)


@pytest.mark.parametrize("kept_as", ["folder", "backup", "postgres"])
def test_format_1_gets_its_closed_facts_back_and_its_responses_follow_deletions(kept_as, tmp_path, request):
    location = unpacked("1b", tmp_path / "old") if kept_as == "folder" else tmp_path / "new"
    if kept_as == "postgres":
        location, _ = loaded(1, request.getfixturevalue("cluster"), tmp_path)

    def responses():
        library.export(copy := Path(tempfile.mkdtemp(dir=tmp_path)) / "copy")
        return [
            line for line in (copy / "library.jsonl").read_text().splitlines() if '"type": "response"' in line
        ]

    with open_library(location) as library:
        if kept_as == "backup":
            library.restore(STORED / "backup-1b.zip")
        memory = library.memory("user/tomas")
        assert texts(memory.facts()) == texts(memory.recall("Tomas lives")) == ["Tomas lives in Lima."]
        assert ["dig in the bank" in each for each in responses()] == [True, True]
        library.store("uploads").remove("voles.txt")
        assert [("Where do voles" in each, "dig in" in each) for each in responses()] == [(True, False)] * 2
