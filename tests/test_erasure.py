"""One call erases a person's data wherever it is, and nothing else."""

import io
import json
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bookwheel import Document, Erasure, InputError, Library, NotFoundError, Turn
from bookwheel.access import Grant, Scope
from bookwheel.api.responses.answering import respond
from bookwheel.api.responses.body import NewResponse
from bookwheel.cli.commands import app
from bookwheel.text.occurrence import comparable, occurs
from databases import homes
from helpers import WordEmbedder, WordReranker, day, names, notes, texts
from test_deleting import traces


class Summariser:
    def complete(self, messages, **options):
        return {"role": "assistant", "content": json.dumps({"facts": [], "summary": "They talked."})}


def answered(library, question, **fields):
    tools = [{"type": "file_search", "vector_store_ids": ["test"]}]
    *_, last = respond(library, NewResponse(input=question, tools=tools, **fields), str, str)
    return last["response"]["id"]


def ask_in_every_way(library, question):
    library.store("test").mark(question, library.store("test").search(question)[0])
    return answered(library, question)


@pytest.fixture
def store(library, store):
    store.add(notes(bins="Bins go out on Monday."))
    library.log_queries(1)
    return store


def test_a_text_is_erased_wherever_it_is_and_in_whatever_form(library, store, memory, home, request):
    name, decomposed = "Zoë Quokka", unicodedata.normalize("NFD", "ZOË\nQUOKKA")
    memory.remember(f"The landlord is {name}.", key="landlord")
    memory.remember("The landlord is Ben.", key="landlord")
    memory.remember("Rent is due.", source=f"a call from {decomposed}")
    memory.remember("Tea, not coffee.", attributes={"ｚｏë quokka": True})
    memory.hide(memory.remember(f"{name} has a key.").id)
    memory.record([Turn(name, "Hello.", day(1)), Turn("Ines", "Good day.", day(2))], "talk")
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker(), chat=Summariser()) as other:
        assert other.memory(memory.name).reflect("talk", summary=True)
    call = {"type": "function_call", "arguments": json.dumps({"to": name})}
    memory.item_log("agent").extend([{"role": "user", "content": "Write to her."}, call])
    library.memory(f"user/{name}").remember("Likes rain.")
    memory.remember("Zoë Smith is someone else.")
    gone = [
        ask_in_every_way(library, f"bins of {decomposed}"),
        answered(library, "bins", metadata={"by": name}),
    ]
    kept = ask_in_every_way(library, "bins")

    expected = Erasure(memories={f"user/{name}": 1, memory.name: 8}, responses=2, marks=1, queries=2)
    assert library.erase(name, dry_run=True) == expected
    assert library.erase(name) == expected
    assert library.erase(name) == Erasure()

    assert texts(memory.facts() + memory.turns()) == ["Zoë Smith is someone else.", "Good day."]
    assert (memory.hidden(), memory.summaries(), library.namespaces()) == ([], [], [memory.name])
    assert [mark.question for mark in store.feedback()] == [q.query for q in library.queries()] == ["bins"]
    assert library.responses().get(kept) and library.check().problems == []
    for response in gone:
        with pytest.raises(NotFoundError):
            library.responses().get(response)
    assert memory.record([Turn(name, "Hello.", day(1))], "talk") == []
    if not request.config.option.postgres:
        assert traces(home, "(?i)quokka") == set()


@pytest.mark.embedded
def test_a_mark_or_a_query_alone_is_at_once_in_no_file(library, store, home):
    store.mark("bins for wombat", store.search("bins for numbat")[0])
    for word in ("wombat", "numbat"):
        library.queries()
        assert traces(home, word)
        library.erase(word)
        assert not traces(home, word)


def test_documents_are_listed_and_never_erased(library, store):
    store.add([Document("a", "Call DANA."), Document("b", "Call.", "Dana"), Document("dana.md", "Call.")])
    store.add([Document("c", "Call.", attributes={"by": "dana"})])
    library.files().add(io.BytesIO(b"Hi."), "dana.txt", "assistants", None)
    listed = [row[:2] for row in library.erase("Dana").documents]
    assert listed == [("", "dana.txt"), *(("test", name) for name in ("a", "b", "c", "dana.md"))]
    assert len(store.documents()) == 5


def test_ids_times_and_the_names_of_fields_are_nobodys_text(library, store, memory):
    fact, response = memory.remember("Tea.", at=day(1)), answered(library, "bins")
    for text in (fact.id[-6:], response[-6:], "2026", "fact", "written_at", "annotations", "completed"):
        assert replace(library.erase(text), documents=[]) == Erasure(), text


def test_a_keys_data_goes_also_after_a_move_and_a_namespace_goes_whole(library, store, memory, tmp_path):
    key, _ = library.keys().create("dana", [Grant("store", "write", "test")])
    dana = library.scoped(Scope(key.id, key.grants))
    ask_in_every_way(dana, "when do bins go"), ask_in_every_way(library, "bins")
    upload = dana.files().add(io.BytesIO(b"Hi."), "cv.txt", "assistants", None)
    library.keys().revoke("dana")
    library.backup(tmp_path / "copy.zip")
    expected = Erasure(responses=1, marks=1, queries=2, documents=[("", "cv.txt", upload.id)])
    assert library.erase(key="dana", dry_run=True) == library.erase(key=key.id) == expected
    assert [mark.question for mark in store.feedback()] == [q.query for q in library.queries()] == ["bins"]
    with Library(homes.of(tmp_path / "moved"), embedder=WordEmbedder()) as moved:
        moved.restore(tmp_path / "copy.zip")
        assert moved.erase(key="dana") == replace(expected, queries=0)

    (
        memory.hide(memory.remember("Tea.").id),
        memory.remember("Rain."),
        library.memory("user/i").remember("Sun."),
    )
    assert library.erase(namespace=memory.name) == Erasure(memories={memory.name: 2})
    assert library.namespaces() == ["user/i"] and names(store.documents()) == ["bins"]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        *({"containing": text} for text in ("", "   ", "ab", "\u00ad" * 4, 7)),
        {"containing": "Tea", "namespace": "x"},
    ],
)
def test_what_could_erase_too_much_is_refused(library, memory, arguments):
    memory.remember("Tea, and a tab.")
    with pytest.raises(InputError):
        library.erase(**arguments)
    assert memory.facts()


def test_the_command_says_what_it_will_erase_and_asks(memory, store):
    memory.remember("Bins are Dana's job.")
    declined = CliRunner().invoke(app, ["erase", "--containing", "bins"], input="n\n")
    assert declined.exit_code == 1 and "1 in user/ines" in declined.stderr and memory.facts()
    agreed = CliRunner().invoke(app, ["erase", "--containing", "bins"], input="y\n")
    assert agreed.exit_code == 0 and store.documents()[0].id in agreed.stdout and not memory.facts()


@settings(max_examples=150)
@given(
    st.text('aZéßİıΣς李𠮷😀ﬁ"\\/nu0 \n', min_size=1),
    st.sampled_from([str, str.upper, str.lower]),
    st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]),
    st.lists(st.booleans(), max_size=3),
)
def test_a_text_is_found_in_any_case_form_and_escaping(text, case, form, layers):
    held = unicodedata.normalize(form, case(f"({text})"))
    for in_ascii in layers:
        held = json.dumps({"value": held}, ensure_ascii=in_ascii)
    assert occurs(comparable(text), held) and not occurs(comparable(text + "q"), held)
