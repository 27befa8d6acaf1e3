"""The adapters give back exactly what their frameworks gave them. Those frameworks' own are the reference."""

import asyncio
import json
import shlex
import sys
import uuid
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bookwheel import InputError, Library, Turn
from bookwheel.adapters.openai_agents import BookwheelSession
from bookwheel.cli.commands import app
from helpers import ROOT, optional, texts, write

ODD = "  tab\there\r\n\x00 \ud83d é 😀\n\n"
ITEMS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Is the ferry late?"},
    {"type": "reasoning", "id": "r", "summary": []},
    {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": f"zebra {ODD}"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Yes."}]},
    {"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]},
]


def copy_of(library, memory):
    copy = library.memory(uuid.uuid4().hex)
    copy.import_(memory.export("jsonl").encode().decode(), "jsonl")
    return copy


@settings(max_examples=15)
@given(st.lists(st.none() | st.lists(st.sampled_from(ITEMS), max_size=5), max_size=6), st.integers(-1, 6))
def test_a_session_is_a_list(library, steps, limit):
    memory, expected = library.memory(uuid.uuid4().hex), []
    for added in steps:
        session = BookwheelSession(memory, "chat")
        if added is None:
            assert asyncio.run(session.pop_item()) == (expected.pop() if expected else None)
        else:
            asyncio.run(session.add_items(added))
            expected += added
    session = BookwheelSession(copy_of(library, memory), "chat")
    assert asyncio.run(session.get_items()) == expected
    assert asyncio.run(session.get_items(limit)) == (expected[-limit:] if limit > 0 else [])


def test_a_sessions_messages_are_recalled_and_take_their_tool_calls_when_forgotten(library, memory):
    memory.record([Turn("Ines", "Hello.")], "chat")
    session = BookwheelSession(memory, "chat")
    others = [BookwheelSession(memory, "other"), BookwheelSession(library.memory("other"), "chat")]
    asyncio.run(session.add_items(ITEMS[1:6]))
    assert sorted(texts(memory.recall("zebra"))) == ["Hello.", "Is the ferry late?", "Yes."]
    for other in others:
        assert asyncio.run(other.get_items()) == [] and asyncio.run(other.pop_item()) is None
        asyncio.run(other.clear_session())
    memory.forget(memory.turns()[1].id)
    asyncio.run(session.add_items(ITEMS[1:2]))
    assert asyncio.run(session.get_items()) == [{"role": "user", "content": "Hello."}, ITEMS[5], ITEMS[1]]
    asyncio.run(session.clear_session())
    assert memory.turns() == []


@pytest.mark.parametrize("name", ["langgraph", "anthropic"])
def test_a_missing_framework_names_its_extra(name, monkeypatch):
    for module in [name, *(each for each in sys.modules if each.startswith(f"{name}."))]:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"bookwheel.adapters.{name}", raising=False)
    with pytest.raises(InputError, match="frameworks"):
        import_module(f"bookwheel.adapters.{name}")


@pytest.fixture
def store_of():
    optional("langgraph", "frameworks")
    return import_module("bookwheel.adapters.langgraph").BookwheelStore


LABELS = st.lists(st.sampled_from(["a", "ab", "a/b", "é"]), min_size=1, max_size=3).map(tuple)
VALUES = st.fixed_dictionaries(
    {"n": st.integers(0, 2), "more": st.sampled_from([None, ODD, ODD.strip(), [1, True], {"x": 1.5}])}
)
FILTERS = [None, {"n": 1}, {"n": {"$gte": 1, "$ne": 2}}, {"more": {"x": 1.5}}, {"more": [1, True]}]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(LABELS, st.sampled_from(["k", ".k..", ""]), st.none() | VALUES), max_size=12), LABELS
)
def test_a_store_answers_as_langgraphs_own(library, store_of, writes, labels):
    from langgraph.store.memory import InMemoryStore

    def plain(items):
        return sorted(json.dumps([item.namespace, item.key, item.value]) for item in items)

    memory, reference, without_deleted = library.memory(uuid.uuid4().hex), InMemoryStore(), InMemoryStore()
    for store in (store_of(memory), reference):
        for namespace, key, value in writes:
            store.put(namespace, key, value) if value else store.delete(namespace, key)
    ours = store_of(copy_of(library, memory))
    for item in reference.search((), limit=99):
        assert plain([asyncio.run(ours.aget(item.namespace, item.key))]) == plain([item])
        without_deleted.put(item.namespace, item.key, item.value)  # it goes on listing an emptied namespace
    for prefix, where in ((p, where) for p in ((), labels[:1], labels) for where in FILTERS):
        expected = plain(reference.search(prefix, filter=where, limit=99))
        assert plain(ours.search(prefix, filter=where, limit=99)) == expected
        assert plain(ours.search(prefix, query="more", filter=where, limit=99)) == expected
    for options in (
        {},
        {"prefix": ("*", *labels[:1])},
        {"suffix": labels[:2]},
        {"max_depth": 1, "offset": 1},
    ):
        assert ours.list_namespaces(**options) == without_deleted.list_namespaces(**options)


def test_a_store_filters_before_it_ranks_and_keeps_to_its_namespace(library, store_of):
    library.memory("team").remember("Tea, from a plain fact."), library.memory("a").remember("Tea too.")
    store_of(library.memory("team")).put(("u",), "theirs", {"text": "tea"})
    store = store_of(library.memory("a", also=["team"]))
    for n in range(40):
        store.put(("u",), str(n), {"text": "tea", "n": n})
    store.put(("u",), "rare", {"text": "green tea with mint", "n": "none"})
    store.put(("v",), "unindexed", {"text": "tea"}, index=False)
    store.put(("v",), "partly", {"text": "milk", "note": "tea"}, index=["text"])
    assert [item.key for item in store.search(("u",), query="tea", filter={"n": "none"}, limit=1)] == ["rare"]
    assert [item.key for item in store.search(("u",), filter={"n": {"$gt": 36}}, offset=1)] == ["38", "39"]
    partly, unindexed = store.search(("v",), query="tea")
    assert (partly.score < 0.3, unindexed.score, store.get(("u",), "theirs")) == (True, None, None)


def test_a_value_keeps_its_first_date_and_its_history_until_it_is_deleted(memory, store_of):
    store = store_of(memory)
    store.put(("u",), "home", {"city": "Oslo"})
    first = store.get(("u",), "home")
    store.put(("u",), "home", {"city": "Lima"})
    for key, value in (("home", {"city": {1}}), ("k" * 300, {}), ("\x00", {})):
        with pytest.raises(InputError):
            store.put(("u",), key, value)
    second = store.get(("u",), "home")
    assert second.created_at == first.created_at and second.updated_at > first.updated_at
    memory.import_(memory.export(), forget_missing=True)
    assert texts(memory.history(memory.facts()[0].id)) == ["city: Oslo", "city: Lima"]
    store.delete(("u",), "home")
    assert memory.export("jsonl") == ""


@pytest.fixture
def tool_of():
    optional("anthropic", "frameworks")
    return import_module("bookwheel.adapters.anthropic").BookwheelMemoryTool


def attempt(tool, command):
    from anthropic.lib.tools import ToolError

    try:
        return tool.call(command)
    except ToolError:
        return None


PATHS = st.sampled_from([f"/memories{end}" for end in ("/a", "/ab", "/a/x.md", "/b/x.md")])
PIECES = st.sampled_from(["", "one\n", "One", " one  two\r\n", "\n\ntwo"])
EDITS = st.sampled_from(["ONE", " one ", "a\nb"])  # Anthropic's `insert` would drop a blank last line
COMMANDS = st.one_of(
    st.fixed_dictionaries({"command": st.just(name), **arguments})
    for name, arguments in {
        "create": {"path": PATHS, "file_text": PIECES},
        "str_replace": {"path": PATHS, "old_str": st.sampled_from(["one", "two", "\n"]), "new_str": EDITS},
        "insert": {"path": PATHS, "insert_line": st.integers(-1, 3), "insert_text": st.just("new\n")},
    }.items()
)


@settings(max_examples=25)
@given(st.lists(COMMANDS, min_size=6, max_size=20))
def test_files_are_edited_as_by_anthropics_own_tool(library, tool_of, tmp_path, commands):
    from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

    memory = library.memory(uuid.uuid4().hex)
    reference = BetaLocalFilesystemMemoryTool(str(tmp_path / memory.name))
    for command in commands:
        assert bool(attempt(tool_of(memory), command)) == bool(attempt(reference, command))
    tools = tool_of(copy_of(library, memory)), reference
    for file in (each for each in reference.memory_root.rglob("*") if each.is_file()):
        for lines in (None, [2, -1], [1, 2]):
            view = {
                "command": "view",
                "path": f"/{file.relative_to(reference.base_path)}",
                "view_range": lines,
            }
            ours, theirs = (tool.call(view).partition("\n")[2] for tool in tools)
            assert ours == theirs


def test_folders_move_with_their_history_and_a_deletion_can_be_undone(library, memory, tool_of):
    def run(command, **arguments):
        return attempt(tool_of(memory), {"command": command, **arguments})

    memory.remember("A plain fact.")
    long = "Nothing here. " * 1000 + "The zephyr is due."
    (
        run("create", path="/memories/a/b/c.md", file_text="Old."),
        run("create", path="/memories/ab", file_text=long),
    )
    run("str_replace", path="/memories/a/b/c.md", old_str="Old", new_str="New")
    assert "zephyr is due" in copy_of(library, memory).context("zephyr", 200)
    for bad in ("/memories/ab", "/memories/ab/x", "/memories/a/b/x", "/memories/../x", "/memoriesx", "x"):
        assert not run("rename", old_path="/memories/a", new_path=bad)
    assert not (run("delete", path="/memories/") or run("create", path="/memories/x") or run("format"))
    assert run("rename", old_path="/memories/a/", new_path="/memories/z")
    listed = [row.split("\t")[1] for row in run("view", path="/memories").splitlines()[1:]]
    assert listed == ["/memories", "/memories/ab", "/memories/z/", "/memories/z/b/"]
    assert run("delete", path="/memories/z") and not run("view", path="/memories/z/b/c.md")
    assert texts(memory.unhide(memory.hidden()[0].id)) == ["Old.", "New."]
    assert run("view", path="/memories/z/b/c.md").endswith("1\tNew.")
    assert "/memories/" not in tool_of(library.memory("other")).call({"command": "view", "path": "/memories"})
    tool_of(memory).clear_all_memory()
    assert texts(memory.facts()) == ["A plain fact."]


def test_an_edit_does_not_overwrite_one_made_meanwhile(memory, embedder, tool_of):
    tool, insert = tool_of(memory), {"command": "insert", "path": "/memories/a", "insert_line": 0}
    tool.call({"command": "create", "path": "/memories/a", "file_text": ""})
    others = [insert | {"insert_text": "Theirs."}]
    embedder.before_embedding = lambda texts: others and tool.call(others.pop())
    assert not attempt(tool, insert | {"insert_text": "Ours."}) and texts(memory.facts()) == ["Theirs."]


def hook(name, **event):
    """Run the command that the example's settings give."""
    hooks = json.loads((ROOT / "examples/hooks_for_claude_code.json").read_text())["hooks"]
    words = shlex.split(hooks.get(name, hooks["Stop"])[0]["hooks"][0]["command"])[1:]
    sent = json.dumps({"hook_event_name": name, "session_id": "s1", **event})
    return json.loads(CliRunner().invoke(app, words, sent, catch_exceptions=False).stdout)


def claude_line(second, role, content, **more):
    message, at = {"role": role, "content": content}, f"2026-01-05T10:00:0{second}.000Z"
    return json.dumps({"type": role, "message": message, "timestamp": at, **more})


@pytest.mark.slow
def test_hooks_record_a_growing_transcript_once_and_give_it_to_the_next_session(home, tmp_path):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    lines = [
        '{"type": "file-history-snapshot"}',
        claude_line(1, "user", "A caveat.", isMeta=True),
        claude_line(1, "user", "<command-name>/model</command-name>\n  <command-args></command-args>"),
        claude_line(2, "user", f"Why does the checkout test fail? Use {token}"),
        claude_line(3, "assistant", [{"type": "text", "text": "Let me look."}, {"type": "tool_use"}]),
        claude_line(4, "user", [{"type": "tool_result", "content": "A log."}]),
        claude_line(5, "assistant", "The clock is not frozen."),
        claude_line(6, "user", "Thanks."),
        '{"type": "assistant", "mess',
    ]
    for end, last in ((6, "The clock is not frozen."), (7, "The clock is not frozen."), (9, "Welcome.")):
        file = write(tmp_path / "s1.jsonl", "\n".join(lines[:end]))
        assert hook("Stop", transcript_path=str(file), last_assistant_message=last) == {}
    with Library(home) as library:
        first, *rest = library.memory("project/shop").turns("s1")
        library.memory("project/shop").remember("Deploys are on Tuesdays.")
    assert (first.text.split()[-1], first.at.year) == ("[masked]", 2026)
    assert texts(rest) == ["The clock is not frozen.", "Thanks.", "Welcome."]
    given = hook("UserPromptSubmit", prompt="The checkout test fails again", session_id="s2")
    assert given["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit" and "checkout" in str(given)
    assert hook("UserPromptSubmit", prompt="The checkout test fails again") == {}
    assert "Tuesdays" in hook("SessionStart")["hookSpecificOutput"]["additionalContext"]


@pytest.mark.slow
def test_hooks_record_what_codex_and_gemini_send(home, tmp_path):
    said = [
        "# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>",
        "Fix:\n<my-tag>1</my-tag>",
    ]
    parts = [{"type": "input_text", "text": text} for text in said]
    line = {"type": "response_item", "payload": {"type": "message", "role": "user", "content": parts}}
    file = write(tmp_path / "rollout.jsonl", json.dumps(line))
    hook("Stop", transcript_path=str(file), last_assistant_message="Two.")
    hook("AfterAgent", prompt="Three?", prompt_response="Four.")
    assert hook("SessionEnd", transcript_path=str(tmp_path / "none")) == hook("PreToolUse") == {}
    with Library(home) as library:
        assert texts(library.memory("project/shop").turns()) == [said[1], "Two.", "Three?", "Four."]


@pytest.mark.parametrize("sent", ["", "[]", '{"hook_event_name": "Stop", "transcript_path": "/"}'])
def test_a_hook_that_fails_does_not_block_the_prompt(sent):
    result = CliRunner().invoke(app, ["memory", "hook"], sent, catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "") and "Error" in result.stderr
