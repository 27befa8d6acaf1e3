"""A fact never vanishes: which version holds, after any writes and corrections."""

import json
import sqlite3
import uuid
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bookwheel import InputError, Tools, Turn
from faults import open_library
from helpers import day, texts

DATES = {
    "undated": lambda: None,
    "today": date.today,
    "just now": datetime.now,
    **{f"day {n}": lambda n=n: day(n) for n in (3, 5, 9)},
    "noon on day 5": lambda: day(5) + timedelta(hours=12),
    "next week": lambda: date.today() + timedelta(7),
}
WRITES = st.tuples(st.sampled_from("abc"), st.sampled_from(list(DATES)), st.none() | st.integers(0, 9))


@settings(max_examples=60)
@given(st.lists(WRITES, min_size=2, max_size=9))
def test_one_version_holds_from_the_earliest_date_on(library, writes):
    """A write names its key, or else the id of one of the versions so far."""
    memory, history = library.memory(uuid.uuid4().hex), []
    for text, dated, target in writes:
        named = history[target % len(history)] if history and target is not None else None
        how = {"supersedes": named.id} if named else {"key": "it"}
        fact = memory.remember(f"It is {text}.", at=DATES[dated](), **how)
        history = memory.history(fact.id)
        assert [each.until for each in history] == [*(each.at for each in history[1:]), None]
        assert [each.supersedes for each in history] == [None, *(each.id for each in history[:-1])]
        assert all(first.text != second.text for first, second in pairwise(history))
        if dated in ("today", "just now") or (dated == "undated" and not named):
            assert texts(memory.facts()) == [fact.text]
    assert [len(memory.facts(each.at)) for each in history] == [1] * len(history)
    copy = library.memory(uuid.uuid4().hex)
    copy.import_(memory.export("jsonl"), "jsonl")
    assert copy.export("jsonl") == memory.export("jsonl")


@pytest.mark.parametrize("first_dated", [None, day(9)])
@pytest.mark.parametrize("city", ["Lima", "Rome"])
def test_a_backdated_correction_does_not_revive_what_its_target_corrected(memory, first_dated, city):
    second = memory.remember("In Lima.", supersedes=memory.remember("In Oslo.", at=first_dated).id)
    last = memory.remember(f"In {city}.", supersedes=second.id, at=day(3))
    assert texts(memory.facts()) == texts(memory.facts(day(4))) == [last.text] and last.until is None


def test_a_dated_correction_outranks_the_undated_repeats_of_its_target(memory):
    oslo = memory.remember("In Oslo.", at=day(1))
    memory.remember("In Oslo.")
    memory.remember("In Lima.", supersedes=oslo.id, at=day(5))
    assert texts(memory.history(oslo.id)) == ["In Oslo.", "In Lima."]


def test_a_correction_for_today_replaces_a_target_that_is_dated_ahead(memory):
    planned = memory.remember("Rent is 950.", at=date.today() + timedelta(30))
    memory.remember("Rent is 900.", supersedes=planned.id, at=date.today())
    assert texts(memory.facts()) == texts(memory.facts(planned.at)) == ["Rent is 900."]


def test_an_agent_is_told_when_its_correction_is_only_history(library):
    later = library.memory().remember("In Oslo.", at=day(9))
    result = Tools(library).call("remember", {"text": "In Lima.", "supersedes": later.id, "at": "2026-01-03"})
    assert "a later date still holds" in result


def test_an_expired_version_leaves_a_gap_that_later_writes_keep(memory):
    for text, n in (("Code 1.", 1), ("Code 2.", 5), ("Code 1.", 9)):
        fact = memory.remember(text, key="code", at=day(n))
    lines = [json.loads(line) for line in memory.export("jsonl").splitlines()]
    lines[1]["expires"] = day(20).isoformat()
    memory.clear()
    memory.import_("\n".join(map(json.dumps, lines)), "jsonl")
    memory.remember("Code 3.", supersedes=fact.id)
    memory.remember("Code 1.", key="code", at=day(2))
    assert [texts(memory.facts(day(n))) for n in (3, 6, 10)] == [["Code 1."], [], ["Code 1."]]


def test_a_repeat_keeps_the_expiry_unless_it_gives_one(memory):
    first = memory.remember("The door code is 4417.", expires=timedelta(7))
    assert memory.remember("the door code is 4417").expires == first.expires
    assert memory.remember(first.text, at=day(1)).expires == first.expires
    assert memory.remember(first.text, expires=timedelta(30)).expires > first.expires
    assert memory.remember("The door code is 1200.", supersedes=first.id).expires is None
    with pytest.raises(InputError, match="never hold"):
        memory.remember("Later.", at=datetime.now(UTC) + timedelta(9), expires=timedelta(1))


def test_confirmations_are_thinned_but_keep_their_ends_and_sources(memory):
    for n in range(120):
        source = "mail" if n == 7 else None
        fact = memory.remember("Prefers tea.", at=day(1) + timedelta(hours=n), source=source)
    times = [each.at for each in fact.confirmations]
    assert (len(times), times[0], times[-1]) == (50, day(1), day(1) + timedelta(hours=119))
    assert fact.source == "mail" and max(b - a for a, b in pairwise(times)) < timedelta(hours=6)


def typed(count, texts=None, backwards=False):
    dated = [(n, day(1) + timedelta(n)) for n in range(count)][:: -1 if backwards else 1]
    return "\n".join(
        json.dumps({"text": f"Is {n % (texts or count)}", "key": "k", "at": str(at)}) for n, at in dated
    )


WORKLOADS = {
    "oldest first": lambda memory, n: memory.import_(typed(n), "jsonl"),
    "newest first": lambda memory, n: memory.import_(typed(n, backwards=True), "jsonl"),
    "two values, twice": lambda memory, n: [memory.import_(typed(n, texts=2), "jsonl") for _ in range(2)],
    "one thread": lambda memory, n: (
        memory.record([Turn("Ines", f"word{m % 9}") for m in range(8 * n)]),
        memory.recall("word1"),
    ),
}


@pytest.mark.embedded
@pytest.mark.parametrize("name", WORKLOADS)
def test_four_times_the_memories_is_about_four_times_the_work(home, monkeypatch, name):
    """It counts the rows that are read, which is the same on any machine."""
    rows, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.row_factory = lambda cursor, row: rows.append(1) or row
        return connection

    def cost(count):
        rows.clear()
        WORKLOADS[name](library.memory(str(count)), count)
        return len(rows)

    monkeypatch.setattr(sqlite3, "connect", counting)
    with open_library(home) as library:
        assert cost(160) < 5 * cost(40)


def test_a_keyed_repeat_that_differs_by_a_stop_keeps_the_expiry(memory):
    first = memory.remember("Dana is on leave", key="leave", expires=timedelta(days=3))
    assert memory.remember("Dana is on leave.", key="leave").expires == first.expires


def test_a_fact_of_format_1_whose_closing_write_was_merged_away_holds_again(memory):
    def line(n, text, written, until):
        writes = [{"at": "2026-01-01T00:00Z", "written_at": f"2026-01-04T10:00:0{written}Z"}]
        return {
            "id": f"mem_{n:024}",
            "chain": f"mem_{0:024}",
            "text": text,
            "until": until,
            "confirmations": writes,
        }

    lines = [line(0, "In B", 0, "2026-01-01T00:00Z"), line(1, "In A", 5, "2026-01-04T10:00:04Z")]
    lines[0]["at"] = lines[1]["at"] = "2026-01-01T00:00Z"
    memory.import_("\n".join(map(json.dumps, lines)), "jsonl")
    assert texts(memory.facts()) == ["In A"]
