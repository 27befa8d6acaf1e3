import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from bookwheel import InputError, Library
from helpers import WordEmbedder, best, counts, names, write, write_pdf


def fill(folder, *files):
    for file in files:
        write(folder / file, f"Text of {file}.")
    return folder


def listed(store):
    return [name.partition("/")[2] for name in names(store.documents())]


def test_gitignore_files_above_and_below(store, tmp_path):
    docs = fill(
        tmp_path / "repo/docs",
        "a.md",
        "a.log",
        "keep.log",
        "build/b.md",
        "build/b.log",
        "sub/c.md",
        "sub/d.md",
        "d.md",
    )
    fill(docs, "~$lock.docx", "Thumbs.db")
    (tmp_path / "repo/.git").mkdir()
    write(tmp_path / "repo/.gitignore", "*.log\n")
    write(docs / ".gitignore", "\ufeffbuild/\r\n!keep.log\r\n!\r\n")
    write(docs / "sub/.gitignore", "/d.md")
    assert store.ingest(docs).failed == []
    assert listed(store) == ["a.md", "d.md", "keep.log", "sub/c.md"]
    write(docs / ".gitignore", "build/\nsub/")
    assert store.ingest(docs).changes == [("docs/keep.log", "removed"), ("docs/sub/c.md", "removed")]
    assert store.ingest(docs / "build").added == 1  # asked for by name, but the other rules hold
    assert counts(store.ingest(docs)) == (0, 0, 3, 0, 0)


def test_patterns_and_attributes_stay_with_the_folder(store, tmp_path):
    docs = fill(tmp_path / "docs", "a.md", "B.MD", "c.txt", "drafts/d.md")
    store.ingest(docs, include="*.md", exclude=["drafts/"], attributes={"team": "ops"})
    store.ingest(fill(docs, "e.md"))
    assert listed(store) == ["B.MD", "a.md", "e.md"]
    assert len(store.documents({"team": "ops"})) == 3
    assert store.ingest(docs, include=[], exclude=[]).added == 2


def test_a_folders_options_hold_whichever_way_it_is_reached(store, tmp_path):
    docs = fill(tmp_path / "docs", "a.md", "hr/b.md", "hr/c.tmp", "hr/d.txt")
    store.ingest(docs, exclude="*.tmp", attributes={"acl": "public"})
    store.ingest(docs / "hr", exclude="*.txt", attributes={"acl": "hr"})
    (docs / "a.md").rename(docs / "hr/a.md")
    store.ingest(docs)
    assert [(d.name, d.attributes["acl"]) for d in store.documents()] == [
        ("docs/hr/a.md", "hr"),
        ("docs/hr/b.md", "hr"),
    ]
    with pytest.raises(InputError, match="No file in docs matches"):
        store.ingest(docs, include="*.{md,txt}")
    assert counts(store.ingest(docs)) == (0, 0, 2, 0, 0)


def test_a_rename_keeps_the_id_and_is_embedded_under_the_new_name(store, embedder, tmp_path):
    docs = fill(tmp_path / "docs", "old/heron.md", "b.md")
    store.ingest(docs)
    before = best(store, "heron")
    embedder.seen.clear()
    (docs / "old/heron.md").rename(docs / "walrus.md")
    assert store.ingest(docs).changes == [("docs/walrus.md", "renamed")]
    after = best(store, "walrus")
    assert (after.document_id, after.source, embedder.seen) == (
        before.document_id,
        str(docs / "walrus.md"),
        ["docs walrus\nText of old/heron.md."],
    )
    assert len(store.search("text", mode="vector")) == 2
    assert counts(store.ingest(docs)) == (0, 0, 2, 0, 0)


def test_a_dry_run_tells_what_the_real_one_does_and_changes_nothing(library, store, tmp_path):
    docs = fill(tmp_path / "docs", "a.md", "b.md", "c.md", "d.md")
    assert store.ingest(docs, dry_run=True).added == 4
    assert library.stores() == []
    store.ingest(docs)
    (docs / "a.md").unlink()
    (docs / "b.md").rename(docs / "e.md")
    write(fill(docs, "f.md") / "c.md", "Changed.")
    write(docs / "g.bin", bytes(range(256)))
    preview = store.ingest(docs, dry_run=True)
    assert listed(store) == ["a.md", "b.md", "c.md", "d.md"]
    real = store.ingest(docs)
    assert counts(preview) == counts(real) == (1, 2, 1, 1, 1)
    assert sorted(preview.changes) == sorted(real.changes)


def test_an_unreadable_folder_keeps_its_documents(store, tmp_path, monkeypatch):
    docs = fill(tmp_path / "docs", "a.md", "sub/b.md")
    store.ingest(docs)

    def refuse(real):  # by a patch, because permissions do not bind root
        def call(path, **options):
            if "/docs/sub" in str(path):
                raise PermissionError(13, "Permission denied", path)
            return real(path, **options)

        return call

    for function in ("scandir", "lstat"):
        monkeypatch.setattr(os, function, refuse(getattr(os, function)))
    report = store.ingest(docs)
    assert (report.failed[0][0], report.removed, listed(store)) == ("docs/sub", 0, ["a.md", "sub/b.md"])


def test_an_unmounted_disk_keeps_its_documents_but_an_emptied_folder_does_not(store, tmp_path, monkeypatch):
    docs = fill(tmp_path / "docs", "a.md")
    store.ingest(docs)
    (docs / "a.md").unlink()
    with monkeypatch.context() as unmounted:
        stat = os.stat
        unmounted.setattr(
            os, "stat", lambda *a, **k: os.stat_result((*stat(*a, **k)[:2], 999, *stat(*a, **k)[3:]))
        )
        assert "not mounted" in store.ingest(docs).failed[0][1]
    assert store.ingest(docs).removed == 1


def test_links_are_named_and_not_followed(store, tmp_path):
    docs, private = fill(tmp_path / "docs", "a.md"), fill(tmp_path / "private", "secret.md")
    (docs / "file.md").symlink_to(private / "secret.md")
    (docs / "folder").symlink_to(private)
    (docs / "loop.md").symlink_to("loop.md")
    (docs / "secrets.txt").symlink_to(write(docs / ".env", "KEY=1"))
    (docs / "same.md").symlink_to("a.md")
    report = store.ingest(docs)
    assert [name for name, _ in report.warnings] == [
        "docs/file.md",
        "docs/folder",
        "docs/loop.md",
        "docs/secrets.txt",
    ]
    assert listed(store) == ["a.md"]


def test_a_hidden_file_given_by_name_is_kept_up_to_date(store, tmp_path):
    store.ingest(write(tmp_path / "docs/.notes.md", "Old."))
    store.ingest(write(tmp_path / "docs/.notes.md", "New.").parent)
    assert store.text(".notes.md") == "New."


def test_watch_follows_changes_and_outlasts_a_folder_that_goes_away(store, tmp_path):
    docs, stop = fill(tmp_path / "docs", "a.md"), threading.Event()
    reports = store.watch(docs, stop=stop)
    assert next(reports).added == 1
    write(docs / "a.md", "Changed.")
    assert next(reports).changes == [("docs/a.md", "updated")]
    shutil.move(docs, tmp_path / "away")
    assert "no file or folder" in next(reports).failed[0][1]
    shutil.move(fill(tmp_path / "away", "b.md"), docs)
    assert next(reports).changes == [("docs/b.md", "added")]
    stop.set()
    assert list(reports) == []


def signal_next_reader(number):
    """Signal the next process that this one starts, by its id."""

    def children():
        return {
            pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
        }

    def wait_and_signal(before):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            with suppress(OSError):
                for pid in children() - before:
                    if b"readers.process" in Path(f"/proc/{pid}/cmdline").read_bytes():
                        return os.kill(int(pid), number)
        return None

    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("needs Linux's /proc")
    threading.Thread(target=wait_and_signal, args=[children()]).start()


@pytest.mark.parametrize(
    ("number", "reason"), [(signal.SIGSTOP, "no progress for 5 s"), (signal.SIGKILL, "crashed")]
)
def test_a_reader_that_hangs_or_crashes_fails_one_file(home, tmp_path, monkeypatch, number, reason):
    monkeypatch.setenv("BOOKWHEEL_READ_SECONDS", "5")
    docs = fill(tmp_path / "docs", "a.md")
    for name in "bcd":
        write_pdf(docs / f"{name}.pdf", ["Some text."])
    signal_next_reader(number)
    with Library(home, embedder=WordEmbedder()) as library:
        report = library.store().ingest(docs)
        assert counts(report) == (3, 0, 0, 0, 1)
        assert reason in report.failed[0][1]
        assert counts(library.store().ingest(docs)) == (1, 0, 3, 0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_file_that_needs_too_much_memory_fails_alone(home, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOKWHEEL_READ_MEGABYTES", "300")
    write(tmp_path / "docs/a.json", "[" + "{}," * 8_000_000 + "{}]")
    write(tmp_path / "docs/b.json", '{"bird": "heron"}')
    with Library(home, embedder=WordEmbedder()) as library:
        report = library.store().ingest(tmp_path / "docs")
    assert counts(report) == (1, 0, 0, 0, 1)
    assert "limit of 300 MB" in report.failed[0][1]


def test_a_very_long_path_fails_alone(store, tmp_path):
    write(tmp_path.joinpath("docs", *["folder" * 40] * 12, "deep.txt"), "Deep.")
    report = store.ingest(write(tmp_path / "docs/near.txt", "Near.").parent)
    assert report.added == 1 and "path is longer" in report.failed[0][1]


def test_generated_files_are_left_out_with_a_line_in_the_report(store, tmp_path):
    generated = ["app.min.js", "site.min.css", "app.js.map", "package-lock.json", "uv.lock", "go.sum"]
    for name in [*generated, "admin.js", "door-lock.json"]:
        write(tmp_path / "site" / name, '{"words": "some"}')
    report = store.ingest(tmp_path / "site")
    assert names(store.documents()) == ["site/admin.js", "site/door-lock.json"]
    assert sorted(name for name, _ in report.warnings) == sorted(f"site/{name}" for name in generated)
    assert store.ingest(tmp_path / "site" / "uv.lock").added == 1
