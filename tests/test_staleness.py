"""Nothing stale answers: folders that move, links that are re-pointed, and files that cannot be read."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bookwheel import Document, ModelError, Tools
from bookwheel.cli.commands import app
from bookwheel.ingest import plan
from helpers import best, counts, names, texts, write
from servers import Server


def fill(folder, count=5, **more):
    for name, text in ({f"n{n}": f"Locker {n} is in the hall." for n in range(count)} | more).items():
        write(folder / f"{name}.md", text)
    return folder


def ids(store):
    return {Path(document.name).name: document.id for document in store.documents()}


@pytest.mark.parametrize("new_place", ["rules", "archive/policies", "archive/2026/rules"])
@pytest.mark.parametrize("ingested", ["itself", "its top folder"])
def test_a_moved_folder_keeps_its_documents_and_options(store, tmp_path, new_place, ingested):
    old = fill(tmp_path / "policies", leave="Notice is four weeks.", gone="Fax us.", draft="A draft.")
    store.ingest(old, attributes={"team": "hr"}, exclude="draft.md")
    before, new = ids(store), tmp_path / new_place
    new.parent.mkdir(parents=True, exist_ok=True)
    fill(old.rename(new), leave="Notice is eight weeks.", added="New.")
    (new / "gone.md").unlink()
    root = new if ingested == "itself" else tmp_path / Path(new_place).parts[0]
    preview, report = store.ingest(root, dry_run=True), store.ingest(root)
    assert sorted(preview.changes) == sorted(report.changes) and (report.added, report.removed) == (1, 1)
    assert ids(store).items() - before.items() == {("added.md", ids(store)["added.md"])}
    assert texts(store.search("notice", mode="keyword", where={"team": "hr"})) == ["Notice is eight weeks."]
    assert best(store, "notice").name == f"{new.relative_to(root.parent)}/leave.md"
    assert counts(store.ingest(root)) == (0, 0, 7, 0, 0)


def test_one_untouched_file_shows_that_a_folder_was_renamed(store, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_CLOCK_TICK_NS", 0)  # as if the files were not written just now
    store.ingest(old := fill(tmp_path / "old", 1, a="One.", b="Two."))
    store.ingest(fill(old.rename(tmp_path / "new"), 0, a="Three.", b="Four."))
    assert names(store.documents()) == ["new/a.md", "new/b.md", "new/n0.md"]


def test_second_copies_go_once_their_folder_has(store, tmp_path):
    store.ingest(old := fill(tmp_path / "old"))
    store.ingest(new := shutil.copytree(old, tmp_path / "new"))
    assert len(store.documents()) == 10
    shutil.rmtree(old)
    assert counts(store.ingest(new)) == (0, 0, 5, 5, 0)


@pytest.mark.parametrize("differs_in", ["content", "attributes"])
def test_a_temporary_folder_is_not_taken_for_the_last_one(store, tmp_path, differs_in):
    for client in ("acme", "brill"):
        contract = f"The contract of {client}, and its terms." if differs_in == "content" else "The contract."
        folder = fill(tmp_path / client, 0, licence="MIT", readme="Hi.", contract=contract)
        report = store.ingest(folder, attributes={"client": client} if differs_in == "attributes" else None)
        shutil.rmtree(folder)
    assert len(store.documents()) == 6
    assert [name for name, _ in report.warnings] == (["acme"] if differs_in == "content" else [])


def test_a_file_ingested_alone_is_followed_too(store, tmp_path):
    store.ingest(old := write(tmp_path / "scan.md", "The rent is due monthly."))
    (before,) = store.documents()
    assert store.ingest(old.rename(tmp_path / "lease.md")).changes == [("lease.md", "renamed")]
    assert [(each.id, each.name) for each in store.documents()] == [(before.id, "lease.md")]


@pytest.mark.parametrize("inside", ["", "help", "help/refunds.md"])
@pytest.mark.parametrize("way", ["ingest", "watch"])
def test_a_link_that_is_pointed_at_a_new_revision_keeps_its_documents(store, tmp_path, embedder, inside, way):
    link, seen, watching = tmp_path / "current", [], None
    for revision, days in (("a1", 60), ("b2", 30), ("a1", 60)):
        fill(tmp_path / revision / "help", 2, refunds=f"Refunds take {days} days.")
        link.unlink(missing_ok=True)
        link.symlink_to(tmp_path / revision)
        embedder.seen.clear()
        watching = watching or store.watch(link / inside)
        next(watching) if way == "watch" else store.ingest(link / inside)
        assert texts(store.search("refunds", mode="keyword", within=link)) == [f"Refunds take {days} days."]
        seen.append([(each.id, each.name) for each in store.documents()])
    assert seen[0] == seen[1] == seen[2] and len(embedder.seen) == 1 and "a1" not in str(seen[0][0][1])


def test_a_revision_that_was_also_ingested_by_its_own_path_stays(store, tmp_path):
    (link := tmp_path / "current").symlink_to(first := fill(tmp_path / "v1", 1))
    store.ingest(first), store.ingest(link)
    link.unlink()
    link.symlink_to(fill(tmp_path / "v2", 1))
    store.ingest(link)
    assert names(store.documents()) == ["current/n0.md", "v1/n0.md"]


def test_a_rename_that_was_interrupted_is_embedded_at_the_next_ingest(store, tmp_path, embedder):
    store.ingest(docs := fill(tmp_path / "docs", 0, scan="The rent is due."))
    (docs / "scan.md").rename(docs / "lease.md")
    embedder.before_embedding = lambda texts: 1 / 0
    assert store.ingest(docs).failed
    embedder.before_embedding = lambda texts: None
    assert store.ingest(docs).changes == [("docs/lease.md", "renamed")]
    assert embedder.seen[-1] == "docs lease\nThe rent is due."


@pytest.mark.parametrize("stub", [".n0.md.icloud", "n0.md.nextcloud", "n0.md.cloud"])
def test_a_file_that_a_cloud_drive_took_off_the_disk_is_reported_and_stays(store, tmp_path, stub):
    store.ingest(docs := fill(tmp_path / "docs", 1))
    (docs / "n0.md").unlink()
    write(docs / stub, "")
    write(docs / "Dockerfile.cloud", "FROM python")
    ((name, reason),) = store.ingest(docs).failed
    assert name == "docs/n0.md" and "only in the cloud" in reason
    assert names(store.documents()) == ["docs/Dockerfile.cloud", "docs/n0.md"]


def test_editors_backups_are_left_out_and_named(store, tmp_path):
    backups = ["#a.md#", "a.md.bak", "a.md.old", "a.md.orig", "a.md~"]
    for name in ["a.md", "testament.old", *backups]:
        write(tmp_path / "docs" / name, "Notice.")
    assert [name[5:] for name, _ in store.ingest(tmp_path / "docs").warnings] == backups
    assert names(store.documents()) == ["docs/a.md", "docs/testament.old"]
    assert store.ingest(tmp_path / "docs/a.md.bak").added == 1


GOOD, BROKEN = r"{\rtf1\ansi The notice is four weeks.\par}", b"PK\x03\x04 cut off"


def test_a_hit_is_stale_until_its_file_can_be_read_again(library, store, tmp_path):
    def marks():
        (passage,) = json.loads(Tools(library).call("file_search", {"query": "notice"}))["passages"]
        (citation,) = Tools(library, namespace=None).ask("notice").citations
        return {best(store, "notice").stale, store.documents()[0].stale, "stale" in passage, citation.stale}

    for content, is_stale in ((GOOD, False), (BROKEN, True), (GOOD, False), (b"", True), (GOOD + " ", False)):
        store.ingest(write(tmp_path / "docs/leave.rtf", content).parent)
        assert marks() == {is_stale}


def test_a_hit_is_stale_when_the_embedder_was_down_for_its_new_version(store, tmp_path, embedder):
    store.ingest(docs := fill(tmp_path / "docs", 4))
    fill(docs, 0, **{f"n{n}": "Changed." for n in range(4)})
    embedder.embed_query = lambda text: 1 / 0
    with pytest.raises(ModelError):
        store.ingest(docs)
    assert [each.stale for each in store.documents()] == [True] * 4


@pytest.mark.slow
def test_the_server_and_the_command_line_say_that_a_hit_is_stale(tmp_path, endpoint, monkeypatch):
    with Server(tmp_path, **endpoint.settings) as server:
        server.command("ingest", file := write(tmp_path / "leave.rtf", GOOD))
        for name, value in endpoint.settings.items():
            monkeypatch.setenv(f"BOOKWHEEL_{name.upper()}", value)
        output = CliRunner().invoke(app, ["search", "notice", str(write(file, BROKEN)), "--no-rerank"]).stdout
        assert "may be out of date" in " ".join(output.split())
        assert [hit["stale"] for hit in server.admin.search("/vector_stores/default", "notice")] == [True]


def test_a_search_within_a_document_given_by_id_keeps_to_it(library, store, tmp_path):
    for client, days in (("acme", 30), ("brill", 90)):
        store.ingest(write(tmp_path / client / "terms.md", f"Payment is due in {days} days."))
    for document in store.documents():
        found = json.loads(
            Tools(library).call("file_search", {"query": "payment due", "document": document.id})
        )
        assert [each["document"] for each in found["passages"]] == [document.id]


def test_a_date_is_only_ever_the_documents_own(library, store):
    store.add(
        [Document("old", "Notice is four."), Document("new", "Notice is six.", attributes={"date": "2024"})]
    )
    for tool, arguments, field in (
        ("file_search", {"query": "notice"}, "passages"),
        ("list_sources", {}, "documents"),
    ):
        found = json.loads(Tools(library).call(tool, arguments))[field]
        assert {each["source"]: each.get("date") for each in found} == {"old": None, "new": "2024"}


def test_searching_a_mistyped_store_is_not_silent(library, store, caplog):
    store.add([Document("leave", "Notice is six weeks.")])
    assert library.store("tset").search("notice") == []
    assert "no store 'tset'. The library has: 'test'" in caplog.text


def test_a_moved_folder_is_followed_when_an_empty_one_takes_its_place(store, tmp_path):
    old = write(tmp_path / "docs/a.md", "Herons.").parent
    store.ingest(old)
    new = old.rename(tmp_path / "archive")
    old.mkdir()
    assert store.ingest(new).added == 0
    assert names(store.documents()) == ["archive/a.md"]
