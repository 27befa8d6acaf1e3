"""Conversations as programs really record them: messages, long texts, repeats, pages and single threads."""

import json
import uuid
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage
from typer.testing import CliRunner

from bookwheel import InputError, NotFoundError, Tools, Turn
from bookwheel.cli.commands import app
from helpers import day, texts

FILLER = (
    "The nightly build is slow again, and nobody has looked at the cache. Two of the runners are full. " * 8
)
ASIDE = "Oh, and my brother gets married in June, so he has asked for a canoe."


def chat(*said):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]


def test_only_what_was_said_is_kept_of_any_apis_messages(memory):
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    recorded = memory.record(
        [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "name": "Ines", "content": [{"type": "text", "text": "One."}, picture]},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "a"}]},
            {"role": "tool", "content": "A result."},
            ChatCompletionMessage(role="assistant", content="Two."),
            {"type": "function_call_output", "output": "A result."},
            {"role": "user", "content": [{"type": "tool_result", "content": "A result."}]},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, "Three."]},
            {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Four."}]},
            SimpleNamespace(type="human", content="Five."),
            Turn("Ola", "Six."),
        ]
    )
    assert texts(recorded) == ["One.", "Two.", "Three.", "Four.", "Five.", "Six."]
    assert [turn.speaker for turn in recorded] == ["Ines", *["assistant"] * 3, "user", "Ola"]


@pytest.mark.parametrize(
    "bad",
    ["Hello.", {"role": "user"}, [{"content": "a"}], [{"role": "user", "content": 5}], [{"role": ["a"]}]],
)
def test_what_is_no_message_is_refused(library, memory, bad):
    with pytest.raises(InputError, match=r"(?i)turn"):
        memory.record(bad)
    assert library.namespaces() == []


def test_a_history_that_is_sent_again_adds_only_what_is_new(memory, embedder):
    said = ["Start.", "Ready?", "Yes.", "Sure?", "Yes.", "Done."]
    for end in (1, 2, 4, 4, 6):
        embedder.seen.clear()
        assert memory.record(chat(*said[:end])) == memory.turns()
    assert len(embedder.seen) == 2
    memory.record(chat(*said[:5], "Done anew."))
    memory.record(chat(*said[:5], "Done anew.", "Thanks."))
    memory.record(chat("Yes.", "Yes to what?"))
    assert texts(memory.turns()) == [*said, "Done anew.", "Thanks.", "Yes.", "Yes to what?"]


def test_a_history_with_a_forgotten_turn_neither_doubles_nor_brings_it_back(memory):
    memory.forget(memory.record(chat("Hello.", "My card?", "It ends in 4417.", "Noted."))[2].id)
    memory.record(chat("Hello.", "My card?", "It ends in 4417.", "Noted.", "Bye."))
    assert texts(memory.turns()) == ["Hello.", "My card?", "Noted.", "Bye."]


def test_a_huge_message_keeps_both_ends_and_its_conversation(library, memory, caplog):
    first, huge = memory.record([Turn("user", "Draw it."), Turn("bot", f"Here.{' ' * 350_000}Like that?")])
    assert first.text == "Draw it." and len(huge.text) <= 200_000
    assert huge.text.split() == ["Here.", "[…]", "Like", "that?"] and "Turn 2 is longer" in caplog.text
    assert "Like that?" in Tools(library, [], memory.name).call("recall", {"query": "Like that?"})


@pytest.mark.parametrize(
    "form", ["{0}\n\n{1}", "{1}\n\n{0}", "{0}\n{1}", "Known: {0}\n\n{1}", "<m>\n{0}\n</m>{1}"]
)
def test_context_that_is_recorded_again_does_not_multiply(memory, form):
    memory.remember("Answer briefly.", pinned=True), memory.remember("The key is under the pot.")
    for question in ("Where is the key?", "Is the key there?", "Who has the key?"):
        (turn,) = memory.record([Turn("user", form.format(memory.context(question), question))])
        assert question in turn.text and "[" not in turn.text
    assert memory.context("Where is the key?").count("under the pot") == 1


def test_words_on_the_contexts_last_line_are_not_lost(memory):
    memory.remember("The key is under the pot.")
    (turn,) = memory.record([Turn("user", f"{memory.context('key')} Who has it?")])
    assert turn.text.endswith("Who has it?")


def test_one_sentence_of_a_long_message_reaches_a_small_context_and_the_tool(real_library, real_memory):
    real_memory.record([Turn("user", f"{FILLER * 2}{ASIDE} {FILLER}")])
    question, tools = (
        "What present does my brother want?",
        Tools(real_library, [], real_memory.name, budget=500),
    )
    assert ASIDE in real_memory.context(question, 80)
    assert ASIDE in tools.call("recall", {"query": question})
    assert real_memory.context("How are volcanoes formed?") == ""


def test_the_conversation_in_progress_can_be_left_out(memory):
    memory.remember("The ferry is red.")
    memory.record(chat("The ferry is late."), "old"), memory.record(chat("The ferry is full."), "new")
    text = memory.context("ferry", except_thread="new")
    assert "red" in text and "late" in text and "full" not in text


def test_pages_have_every_turn_once(memory):
    for n in range(12):
        memory.record([Turn("Ines", f"Turn {n}.", day(1 + n * 7 % 3))], "ab"[n % 2])

    @settings(max_examples=20)
    @given(st.sampled_from([None, "a"]), st.integers(1, 13), st.booleans())
    def check(thread, limit, newest_first):
        seen, options = [], {"limit": limit, "newest_first": newest_first}
        while page := memory.turns(thread, after=seen[-1].id if seen else None, **options):
            assert len(page) <= limit
            seen += page
        assert seen == memory.turns(thread)[:: -1 if newest_first else 1] and len(seen) in (6, 12)

    check()
    with pytest.raises(NotFoundError):
        memory.turns(after="mem_gone")
    with pytest.raises(InputError, match="limit"):
        memory.turns(limit=0)


def test_one_thread_is_cleared_and_can_begin_again(memory):
    memory.remember("A fact."), memory.record(chat("Stays."), "a")
    memory.hide(memory.record(chat("Hello.", "Hidden."), "b")[1].id)
    with pytest.raises(InputError):
        memory.clear("")
    assert (memory.clear("b"), memory.clear("b"), memory.hidden()) == (2, 0, [])
    assert sorted(texts(memory.recall("hello"))) == ["A fact.", "Stays."]
    assert texts(memory.record(chat("Hello."), "b")) == ["Hello."]


@pytest.mark.slow
def test_the_commands_take_messages_and_page_and_clear():
    def run(*words, stdin=None):
        result = CliRunner().invoke(app, ["memory", *words, "--json"], stdin, catch_exceptions=False)
        return json.loads(result.stdout)

    run("record", "-", "--thread", "a", stdin=json.dumps(chat("One.", "Two."), indent=1))
    run("record", "-", stdin='{"role": "user", "content": "Three."}\n{"speaker": "Ola", "text": "Four."}')
    (last,) = run("turns", "--limit", "1", "--newest-first")
    assert [turn["text"] for turn in run("turns", "--newest-first", "--after", last["id"])] == [
        "Three.",
        "Two.",
        "One.",
    ]
    assert run("clear", "--thread", "a", "--yes") == {"erased": 2}
    assert (run("context"), run("summaries")) == ({"text": ""}, [])


@pytest.mark.slow
def test_the_routes_take_messages_and_page_and_clear_and_share(server):
    name = uuid.uuid4().hex

    def post(route, **body):
        return server.client(server.key).post(f"/v1/memories{route}", json={"namespace": name, **body}).json()

    post("", text="Likes tea."), post("/record", turns=[*chat("One."), {"speaker": "Ola", "text": "Two."}])
    (first,) = post("/turns", limit=1)["data"]
    assert [turn["text"] for turn in post("/turns", after=first["id"])["data"]] == ["Two."]
    assert "speaker" in post("/record", turns=[{"text": "Whose?"}])["error"]["message"]
    assert (post("/clear", thread="default"), post("/summaries")["data"]) == ({"erased": 2}, [])
    assert "Likes tea." in post("/context")["text"]
    recall = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "recall"}}
    key, url = server.scoped("--write-memory", "own"), f"/mcp?also=own&also={name}"
    assert "Likes tea." in server.client(server.key).post(url, json=recall).text
    assert key.post(url, json=recall).status_code == 404
