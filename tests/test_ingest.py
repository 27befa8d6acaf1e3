import os
import shutil

import pytest

from bookwheel import Document, InputError, ModelError, NotFoundError
from bookwheel.ingest import plan
from helpers import counts, names, notes, write


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "docs/a.txt", "Apples ripen in autumn.")
    write(tmp_path / "docs/2026/b.MD", "# Bees\n\nBees swarm in May.\n\n# Wasps\n\nWasps do not.")
    return tmp_path / "docs"


def test_a_folder_is_followed(store, embedder, folder):
    assert counts(store.ingest(folder)) == (2, 0, 0, 0, 0)
    assert names(store.documents()) == ["docs/2026/b.MD", "docs/a.txt"]
    embedder.seen.clear()
    assert counts(store.ingest(f"{folder}/2026/..")) == (0, 0, 2, 0, 0)
    assert counts(store.ingest(folder / "2026")) == (0, 0, 1, 0, 0)
    write(folder / "2026/b.MD", "# Bees\n\nBees swarm in June.\n\n# Wasps\n\nWasps do not.")
    (folder / "a.txt").unlink()
    assert counts(store.ingest(folder)) == (0, 1, 0, 1, 0)
    assert [text.splitlines()[-1] for text in embedder.seen] == ["Bees swarm in June."]


def test_an_edit_is_seen_even_if_size_and_date_are_kept(store, folder, monkeypatch):
    monkeypatch.setattr(plan, "_CLOCK_TICK_NS", 0)
    store.ingest(folder)
    before = (folder / "a.txt").stat()
    os.utime(write(folder / "a.txt", "Apples ripen in summer."), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(store.ingest(folder)) == (0, 1, 1, 0, 0)


def test_a_missing_folder_never_empties_the_store(store, folder):
    store.ingest(folder)
    shutil.rmtree(folder)
    with pytest.raises(NotFoundError, match="no file or folder"):
        store.ingest(folder)
    assert len(store.documents()) == 2


def test_the_same_name_from_two_places_is_two_documents(store, tmp_path):
    for place in ("one", "two"):
        store.ingest(write(tmp_path / place / "docs/README.md", f"About {place}.").parent)
    first, second = store.documents()
    with pytest.raises(InputError, match=f"{first.id}.*{second.id}"):
        store.remove("docs/README.md")
    assert "ingested from a file" in store.add(notes(**{"docs/README.md": "Other."})).failed[0][1]
    assert {store.text(first.id), store.text(second.id)} == {"About one.", "About two."}


def test_bad_files_are_reported_and_the_rest_go_on(store, folder):
    write(folder / "0.pdf", b"%PDF-1.7 and then nothing")
    write(folder / "1.txt", bytes(range(256)) * 8)
    write(folder / "2.exe", b"MZ\0\0\0\x01\x02\x03" * 9)
    os.mkfifo(folder / "4.txt")
    with (folder / "5.txt").open("wb") as sparse:
        sparse.truncate(600 * 2**20)
    report = store.ingest(folder)
    assert report.added == 2
    causes = ["damaged", "binary", "cannot read this kind", "pipe", "limit of 512 MB"]
    for (_, reason), cause in zip(sorted(report.failed), causes, strict=True):
        assert cause in reason


def test_a_file_that_turns_bad_keeps_its_last_version(store, folder):
    store.ingest(folder)
    write(folder / "a.txt", bytes(range(256)) * 8)
    assert counts(store.ingest(folder)) == (0, 0, 1, 0, 1)
    assert store.text("docs/a.txt") == "Apples ripen in autumn."


def test_hidden_files_link_loops_and_the_library_itself_are_left_out(store, folder, tmp_path):
    write(folder / ".env", "SECRET=1")
    write(folder / ".git/config", "secret")
    (folder / "loop").symlink_to(folder)
    assert counts(store.ingest(tmp_path)) == (2, 0, 0, 0, 0)


def test_a_file_name_that_is_not_utf8(store, folder):
    write(folder / os.fsdecode(b"caf\xe9.txt"), "Coffee.")
    assert counts(store.ingest(folder)) == (3, 0, 0, 0, 0)
    assert counts(store.ingest(folder)) == (0, 0, 3, 0, 0)


def test_attributes_and_language_stay_until_given_again(store, folder):
    store.ingest(folder, attributes={"team": "farm"}, language="de")
    write(folder / "a.txt", "Pears.")
    assert counts(store.ingest(folder)) == (0, 1, 1, 0, 0)
    assert [(d.attributes, d.language) for d in store.documents()] == [({"team": "farm"}, "de")] * 2
    store.ingest(folder, attributes={})
    assert [(d.attributes, d.language) for d in store.documents()] == [({}, "de")] * 2


def test_an_interrupt_keeps_what_is_finished(store, embedder, tmp_path):
    for n in range(20):
        write(tmp_path / f"docs/{n:02}.txt", f"note{n}")

    def interrupt(texts):
        if any("note12" in text for text in texts):
            raise KeyboardInterrupt

    embedder.before_embedding = interrupt
    with pytest.raises(KeyboardInterrupt):
        store.ingest(tmp_path / "docs")
    kept = len(store.documents())
    assert 6 <= kept <= 12
    embedder.before_embedding = lambda texts: None
    assert counts(store.ingest(tmp_path / "docs")) == (20 - kept, 0, kept, 0, 0)


def test_a_text_that_breaks_the_embedder_fails_alone(store, embedder):
    embedder.before_embedding = lambda texts: 1 / all("poison" not in text for text in texts)
    report = store.add(notes(*(f"poison {n}" if 8 <= n < 15 else f"note {n}" for n in range(30))))
    assert [name for name, _ in report.failed] == [str(n) for n in range(8, 15)]
    assert report.added == 23


def test_an_embedder_that_is_down_stops_the_batch(store, embedder):
    store.add(notes(first="note"))
    embedder.before_embedding = lambda texts: 1 / 0
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        store.add(notes(*map(str, range(100))))


def test_progress_rises_to_the_total(store, folder):
    calls = []
    store.ingest(folder, progress=lambda done, total, name: calls.append((done, total)))
    assert calls == sorted(calls)
    assert calls[-1] == (2, 2)


def test_bad_documents_are_reported_and_bad_arguments_raise(store):
    bad = [Document("", "text"), Document("a", None), Document("b", "text", attributes={"tags": [["x"]]})]
    assert counts(store.add([*bad, Document("c", "", title="Only a title")])) == (1, 0, 0, 0, 3)
    assert store.search("title")[0].text == "Only a title"
    for wrong in (["text"], Document("a", "text")):
        with pytest.raises(InputError, match="a list of documents"):
            store.add(wrong)
