"""Deleted means gone: from the files, from stored responses, and from what is imported or synced again."""

import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from bookwheel import Library, NotFoundError, Tools, Turn
from bookwheel.memory import forgetting
from databases import homes
from faults import open_library
from helpers import WordEmbedder, counts, day, names, notes, texts, write
from servers import Endpoint, Server, until


def traces(home, pattern):
    """In another process, since closing a database's file here would drop this one's locks on it."""
    code = """import pathlib, re, sys
for file in pathlib.Path(sys.argv[1]).rglob("*"):
    try: print(*(word.decode() for word in re.findall(sys.argv[2].encode(), file.read_bytes())))
    except OSError: pass"""
    return set(subprocess.check_output([sys.executable, "-c", code, home, pattern], text=True).split())


@pytest.mark.embedded
def test_erased_text_is_at_once_in_no_file_of_an_open_library(library, memory, store, home):
    old = memory.remember("The code is quokka.", key="code", source="wombat")
    memory.remember("The code is numbat.", key="code")
    turn = memory.record([Turn("Ines", "A bilby! " * 500), Turn("Ines", "Stays.")])[0]
    library.memory("user/galah").remember("A potoroo.")
    store.add(notes(gone="An echidna.", edited="A dingo.", kept="A platypus."))
    memory.recall("code"), library.memory("user/galah").recall("potoroo"), store.search("echidna")
    words = "quokka|wombat|numbat|bilby|galah|potoroo|echidna|dingo"
    with Library(home, embedder=WordEmbedder()) as other:
        assert other.store("test").search("echidna", rerank=False) and len(traces(home, words)) == 8
        memory.forget(old.id), memory.forget(turn.id), library.memory("user/galah").clear()
        store.remove("gone"), store.add(notes(edited="Nothing."))
        assert traces(home, words) == set()
        assert texts(other.store("test").search("platypus", 1, rerank=False)) == ["A platypus."]


@pytest.mark.embedded
def test_the_keyword_index_holds_no_word(store, home):
    import tantivy

    store.add(notes("An echidna."))
    assert store.search("echidna", mode="keyword")
    (folder,) = home.glob("indexes/*/")
    terms = [term for term, _ in tantivy.Index.open(str(folder)).searcher().terms_with_prefix("terms", "")]
    assert terms and all(re.fullmatch("-?[0-9a-f]{9,}", term) for term in terms)


@pytest.mark.embedded
@pytest.mark.slow
def test_copies_that_sqlite_leaves_when_it_moves_rows_go_too(store, home):
    choose = random.Random(0)
    store.add(notes(*(f"mark{n}x " * choose.randint(3, 80) for n in range(1500))))
    gone = choose.sample(range(1500), 1200)
    for n in gone:
        store.remove(str(n))
    until(lambda: traces(home, r"mark\d+x") == {f"mark{n}x" for n in set(range(1500)) - set(gone)})


@pytest.mark.embedded
def test_text_that_a_long_reader_kept_goes_when_it_has_finished(store, home):
    store.add(notes(gone="An echidna.", kept="A platypus."))
    with closing(sqlite3.connect(home / "catalogue.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM texts").fetchall()
        store.remove("gone")
        assert traces(home, "echidna")
    until(lambda: not traces(home, "echidna"))


@pytest.mark.embedded
def test_an_unfinished_reindexing_keeps_no_copy(store, home):
    def interrupt(done, total, name):
        if done:
            raise KeyboardInterrupt

    store.add(notes(gone="An echidna.", kept="A platypus."))
    with pytest.raises(KeyboardInterrupt):
        store.reindex(chunk_tokens=64, progress=interrupt)
    store.remove("gone")
    assert not traces(home, "echidna")
    assert store.reindex(chunk_tokens=64) and names(store.documents()) == ["kept"]


@pytest.mark.parametrize("how", ["forget", "hide"])
@pytest.mark.parametrize("form", ["jsonl", "markdown", "typed lines", "typed page"])
def test_an_old_export_brings_back_nothing(memory, how, form):
    memory.remember("Stand-up is at nine.")
    memory.remember("Ines lives in Oslo.", key="home")
    fact = memory.remember("Ines lives at 4 Mill Lane.", key="home")
    typed = {"typed lines": json.dumps({"text": fact.text, "key": "home"}), "typed page": f"- {fact.text}"}
    format = "jsonl" if form in ("jsonl", "typed lines") else "markdown"
    export = typed.get(form) or memory.export(format)
    getattr(memory, how)(fact.id)
    assert "left out" in memory.import_(export, format).warnings[0][1]
    assert texts(memory.facts()) == ["Stand-up is at nine."]
    memory.clear()
    memory.import_(export, format)
    assert "Mill Lane" not in memory.export("jsonl")


def test_a_forgotten_fact_can_be_stated_anew(library, memory):
    memory.forget(memory.remember("Likes tea.").id)
    memory.remember("Likes tea.")
    export = memory.export("jsonl")
    memory.clear()
    assert "It was cleared on" in memory.import_(export, "jsonl").warnings[0][1]
    assert texts(memory.facts()) == ["Likes tea."]


@pytest.mark.parametrize("first", [{}, {"ref": "m2"}, {"at": day(2)}])
@pytest.mark.parametrize("again", ["the same", "bare", "dated"])
def test_a_transcript_recorded_again_brings_back_no_turn(memory, caplog, first, again):
    secret = "My card ends in 4417."
    memory.forget(memory.record([Turn("Ines", secret, **first)], "chat")[0].id)
    second = {"the same": first, "bare": {}, "dated": {"at": day(2)}}[again]
    assert texts(memory.record([Turn("Ines", "Hello."), Turn("Ines", secret, **second)], "chat")) == [
        "Hello."
    ]
    assert "not recorded again: 1" in caplog.text and "4417" not in caplog.text
    assert texts(memory.record([Turn("Ines", secret, ref="said anew")], "chat")) == [secret]


def test_an_agent_only_hides_and_a_person_can_undo_it(library, memory, tmp_path):
    memory.remember("Refunds need one signature.", key="refunds", at=day(1))
    fact = memory.remember("Refunds need two signatures.", key="refunds", at=day(5), pinned=True)
    turn = memory.record([Turn("Ines", "Refunds are slow.", day(2))])[0]
    before, tools = memory.export("jsonl"), Tools(library, namespace="user/ines")
    for each in (fact, turn, fact):  # a second call must not finish the job
        tools.call("forget", {"id": each.id})
    assert (memory.facts(), memory.turns(), memory.recall("refunds"), memory.context("refunds")) == (
        [],
        [],
        [],
        "",
    )
    library.compact()
    library.backup(tmp_path / "copy.zip")
    with open_library(homes.of(tmp_path / "other")) as other:
        other.restore(tmp_path / "copy.zip")
        other.memory("imported").import_(memory.export("jsonl"), "jsonl")
        assert other.memory("user/ines").import_(before, "jsonl").added == 0
        for each in (memory, other.memory("user/ines"), other.memory("imported")):
            assert len(each.hidden()) == 3 and each.facts() == []
            assert [len(each.unhide(own.id)) for own in (fact, turn)] == [2, 1]
            assert each.export("jsonl") == before and each.hidden() == []
    assert texts(memory.recall("two signatures", 1)) == [fact.text]


def test_an_undo_keeps_what_was_written_meanwhile(memory):
    old = memory.remember("Desk 1.", key="desk")
    memory.hide(old.id)
    memory.remember("Desk 2.", key="desk")
    memory.unhide(old.id)
    assert texts(memory.history(old.id)) == ["Desk 1.", "Desk 2."] and texts(memory.facts()) == ["Desk 2."]


def test_what_is_hidden_is_erased_after_a_week_or_on_request(library, memory, monkeypatch):
    first, second = memory.remember("One."), memory.remember("Two.")
    (hidden,) = memory.hide(first.id)
    assert timedelta(7) < hidden.hidden_until - first.at < timedelta(7, 60)
    assert memory.forget(first.id) == 1
    monkeypatch.setattr(forgetting, "UNDO_PERIOD", timedelta(0))
    memory.hide(second.id)
    assert (memory.hidden(), memory.export("jsonl"), library.namespaces()) == ([], "", [])
    with pytest.raises(NotFoundError, match="a week"):
        memory.unhide(second.id)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server that watches a folder, and that folder."""
    folder = tmp_path_factory.mktemp("served")
    docs = write(folder / "docs/first.md", "The first.").parent
    with Endpoint() as endpoint, Server(folder, docs, **endpoint.settings) as server:
        yield server, docs


@pytest.mark.parametrize("how", ["delete", "detach", "edit", "delete the store"])
def test_a_stored_response_serves_no_deleted_text_and_can_still_be_continued(served, how):
    api, include = served[0].admin, {"include[]": "file_search_call.results"}
    store, text = api.store(), "Tom's illness is sarcoidosis."
    file = api.call("POST", f"{store}/texts", {"name": "note", "text": text})["id"]
    tools = [{"type": "file_search", "vector_store_ids": [store.rpartition("/")[2]]}]
    first = api.call("POST", "/responses", {"input": "What is Tom's illness?", "tools": tools})["id"]
    second = api.call("POST", "/responses", {"input": "Thanks.", "previous_response_id": first})["id"]

    def stored():
        pages = (
            api.call("GET", f"/responses/{first}", params=include),
            api.call("GET", f"/responses/{second}/input_items"),
        )
        return ["sarcoidosis" in json.dumps(page) for page in pages]

    api.call("POST", f"{store}/texts", {"name": "note", "text": f"{text}\n\nHe is back at work."})
    assert stored() == [True, True]
    if how == "edit":
        api.call("POST", f"{store}/texts", {"name": "note", "text": "Tom is well."})
    else:
        api.call("DELETE", {"delete": f"/files/{file}", "detach": f"{store}/files/{file}"}.get(how, store))
    assert stored() == [False, False]
    assert api.call("POST", "/responses", {"input": "Bye.", "previous_response_id": second})["output"]


@pytest.mark.parametrize("route", ["/files", "/vector_stores/default/files"])
@pytest.mark.slow
def test_a_watched_file_that_a_client_deleted_stays_out_until_it_is_named(served, route):
    (server, docs), name = served, f"wages{len(route)}"

    def files():
        return {each["filename"]: each["id"] for each in server.admin.call("GET", "/files")["data"]}

    file = write(docs / f"{name}.md", f"Ines earns {len(route)},000.")
    server.admin.call("DELETE", f"{route}/{until(lambda: files().get(f'docs/{name}.md'))}")
    file.rename(copy := docs / f"{name} copy.md")
    write(docs / f"after {name}.md", "Later.")
    until(lambda: f"docs/after {name}.md" in files())
    copy.rename(file)
    write(file, "Ines earns more.")
    assert [f"docs/{name}.md", "It was deleted"] in [
        [n, why[:14]] for n, why in server.command("ingest", docs)["warnings"]
    ]
    assert not any(each.startswith(f"docs/{name}") for each in files())
    assert server.command("ingest", file)["added"] == 1


def test_a_removed_file_comes_back_with_an_ingest_but_not_by_watching(store, tmp_path):
    docs = write(tmp_path / "docs/a.md", "Herons.").parent
    store.ingest(docs)
    store.remove("docs/a.md")
    assert counts(next(store.watch(docs))) == (0, 0, 0, 0, 0)
    assert store.ingest(docs).added == 1


@pytest.mark.slow
def test_removing_an_upload_deletes_its_bytes_unless_another_store_has_it(served):
    server, api = served[0], served[0].admin
    one, two = api.store(name="one"), api.store(name="two")
    file = api.index(one, "voles.txt", "Voles dig.")["id"]
    api.call("POST", f"{two}/files", {"file_id": file})
    api.settled(two, file)
    server.command("remove", "voles.txt", "--store", "one")
    assert api.get(f"/v1/files/{file}/content").text == "Voles dig."
    server.command("delete-store", "two", "--yes")
    assert api.get(f"/v1/files/{file}").status_code == 404


def test_a_removed_file_stays_out_through_edits_and_renames_until_it_is_named(store, tmp_path):
    file = write(tmp_path / "docs/a.md", "Herons.")
    store.ingest(file.parent)
    store.remove("docs/a.md")
    for n in range(2):
        write(file, f"Herons, {n}.")
        assert next(store.watch(file.parent)).added == 0
        file = file.rename(file.with_stem(f"a{n}"))
        assert next(store.watch(file.parent)).added == 0
    assert store.ingest(file).added == 1


def test_forgetting_a_fact_erases_its_hidden_copy(memory):
    memory.hide(memory.remember("The door code is 4711.").id)
    other = memory.hide(memory.remember("The gate is green.").id)
    assert memory.forget(memory.remember("The door code is 4711.").id) == 2
    assert memory.hidden() == other
