"""Knowing the user: the briefing, pinned facts, and a team's memory beside the user's."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from bookwheel import Tools
from helpers import texts


def ago(days):
    return datetime.now(UTC) - timedelta(days)


def use(tools, name, **arguments):
    return json.loads(tools.call(name, arguments))


@pytest.fixture
def tools(library):
    return Tools(library, [], "user/ines", also=["team"])


def test_a_briefing_has_pinned_facts_then_the_recent_and_often_confirmed(memory):
    memory.remember("Pinned.", at=ago(900), pinned=True)
    for text, days in {"Old.": [300], "Habit.": [40, 30, 20, 10], "Lately.": [15], "Today.": [0]}.items():
        for each in days:
            memory.remember(text, at=ago(each))
    memory.remember("Wrong.", key="k", at=ago(500)), memory.remember("Right.", key="k", at=ago(400))
    memory.remember("Ahead.", at=ago(-5))
    said = [line.split()[-1] for line in memory.context().splitlines() if line.startswith("-")]
    assert said == ["Pinned.", "Today.", "Habit.", "Lately.", "Old.", "Right."]
    assert "Today." in memory.context(budget=70) and "Old." not in memory.context(budget=70)


@pytest.mark.parametrize(
    ("query", "is_briefed"),
    [
        ("What do you know about me?", True),
        ("Who am I?", True),
        ("Tell me everything about the user", True),
        ("Tell me about ferries", False),
        ("Do that then", False),
    ],
)
def test_a_question_about_the_user_alone_gets_the_briefing(memory, tools, query, is_briefed):
    memory.remember("Works on billing.")
    assert ("billing" in memory.context(query)) == is_briefed
    assert ("billing" in tools.call("recall", {"query": query})) == is_briefed
    assert "billing" in tools.call("recall")


def test_pinned_facts_come_once_with_every_recall_however_much_else_is_found(library, memory):
    tools = Tools(library, [], memory.name, budget=500)
    use(tools, "remember", text="Allergic to walnuts.", pinned=True)
    memory.import_("\n".join(f"- Ferry number {n} {'sails daily ' * 20}" for n in range(10)))
    for query in ("ferry", "walnuts", "zebra", None):
        found = use(tools, "recall", query=query)["memories"]
        assert [each["text"] for each in found if each.get("pinned")] == ["Allergic to walnuts."]
    assert "Ferry" in use(tools, "recall", query="ferry")["memories"][0]["text"]
    assert use(tools, "recall", query="walnuts", as_of="2020-01-01")["memories"] == []


def test_an_agent_sets_an_expiry_but_cannot_erase_with_one(memory, tools):
    soon, later = (str(ago(-days).date()) for days in (2, 9))
    lasting = memory.remember("Refunds need two signatures.")
    for attempt in ({"text": "refunds need two signatures"}, {"text": "None.", "supersedes": lasting.id}):
        assert "would also erase" in use(tools, "remember", expires=soon, **attempt)["error"]
    for expires, is_refused in ((soon, False), (later, False), (soon, True), ("next week", True)):
        assert ("error" in use(tools, "remember", text="On leave.", expires=expires)) == is_refused
    assert [f.expires and str(f.expires.astimezone().date()) for f in memory.facts()] == [None, later]


def test_an_agent_reads_its_teams_memory_and_writes_only_its_users(library, memory, tools):
    shared = library.memory("team").remember("Refunds need approval.")
    library.memory("other").remember("Refunds are secret.")
    use(tools, "remember", text="Refunds bore Ines.")
    found = {
        each["text"]: each.get("namespace") for each in use(tools, "recall", query="refunds")["memories"]
    }
    assert found == {"Refunds need approval.": "team", "Refunds bore Ines.": None}
    assert "error" in use(tools, "forget", id=shared.id)
    assert "error" in use(tools, "remember", text="No approval.", supersedes=shared.id)
    assert (library.memory("team").facts(), texts(memory.facts())) == ([shared], ["Refunds bore Ines."])
