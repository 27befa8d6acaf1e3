"""Facts: repeats, corrections, time, and forgetting."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookwheel import InputError, ModelError, NotFoundError, Turn
from helpers import day, python, texts


def timeline(memory, fact):
    return [(f.text, f.at.day, f.until and f.until.day) for f in memory.history(fact.id)]


def test_a_repeated_fact_stays_one(memory):
    """Field case 16."""
    first = memory.remember("Ines is allergic to walnuts.")
    with ThreadPoolExecutor(2) as pool:
        again = list(
            pool.map(memory.remember, ["Ines is allergic to walnuts.", " ines is  allergic to walnuts"])
        )
    (fact,) = memory.recall("walnuts")
    assert {fact.id} == {first.id, *(each.id for each in again)}
    assert (fact.text, len(fact.confirmations), again[0].related) == (first.text, 3, ())


def test_processes_that_write_at_once_leave_one_fact_and_one_chain(library, home):
    code = """import sys, helpers, bookwheel
memory = bookwheel.Library(sys.argv[1], embedder=helpers.WordEmbedder()).memory()
for n in range(15):
    memory.remember("The same."), memory.remember(f"Build {sys.argv[2]}{n}.", key="build")"""
    assert [writer.wait() for writer in [python(code, home, name) for name in "abc"]] == [0] * 3
    same, build = sorted(library.memory().facts(), key=lambda fact: fact.key or "")
    chain = library.memory().history(build.id)
    assert (len(same.confirmations), len(chain)) == (45, 45)
    assert [fact.supersedes for fact in chain[1:]] == [fact.id for fact in chain[:-1]]


@pytest.mark.parametrize("by", ["key", "supersedes"])
def test_a_correction_closes_the_old_fact(memory, by):
    """Field case 17."""
    old = memory.remember(
        "Stand-up is at 09:00.", key="s", at=day(1), topic="Team", attributes={"n": 1}, pinned=True
    )
    new = memory.remember("Stand-up is at 10:30.", at=day(5), **{by: old.id if by == "supersedes" else "s"})
    assert texts(memory.recall("stand-up")) == texts(memory.recall("stand-up", as_of=day(5))) == [new.text]
    assert texts(memory.recall("stand-up", as_of=day(4))) == texts(memory.facts(day(4))) == [old.text]
    assert memory.recall("stand-up", as_of="2025-12-01") == []
    assert timeline(memory, old) == timeline(memory, new) == [(old.text, 1, 5), (new.text, 5, None)]
    assert (new.supersedes, new.key, new.topic, new.attributes, new.pinned) == (
        old.id,
        "s",
        "Team",
        {"n": 1},
        True,
    )


def test_a_correction_between_two_confirmations_lands_there(memory):
    first, _ = (memory.remember("In Oslo.", at=day(n)) for n in (1, 9))
    memory.remember("In Lima.", supersedes=first.id, at=day(5))
    assert timeline(memory, first) == [("In Oslo.", 1, 5), ("In Lima.", 5, 9), ("In Oslo.", 9, None)]
    assert [texts(memory.recall("in", as_of=day(n))) for n in (2, 6, 10)] == [
        ["In Oslo."],
        ["In Lima."],
        ["In Oslo."],
    ]


@given(
    st.lists(
        st.tuples(st.integers(1, 28), st.sampled_from("abc")),
        min_size=1,
        max_size=9,
        unique_by=lambda w: w[0],
    )
)
def test_the_order_of_writes_does_not_matter(library, writes):
    memory = library.memory(uuid.uuid4().hex)
    returned = [memory.remember(f"It is {text}.", key="it", at=day(n)) for n, text in writes]
    runs = [
        (f"It is {text}.", [n for n, _ in run]) for text, run in groupby(sorted(writes), key=lambda w: w[1])
    ]
    history = memory.history(returned[0].id)
    assert [(fact.text, [each.at.day for each in fact.confirmations]) for fact in history] == runs
    assert [fact.until for fact in history] == [*(fact.at for fact in history[1:]), None]
    assert [fact.supersedes for fact in history] == [None, *(fact.id for fact in history[:-1])]
    assert {fact.id for fact in returned} <= {fact.id for fact in history} and memory.facts() == history[-1:]


def test_of_writes_with_one_date_the_last_holds(memory):
    for text in ("Red.", "Blue.", "Red.", "Red."):
        fact = memory.remember(text, key="colour", at=date(2026, 1, 5))
    assert texts(memory.history(fact.id)) == ["Red.", "Blue.", "Red."] and memory.facts() == [fact]
    assert len(fact.confirmations) == 1


def test_a_conflict_is_settled_by_writing_the_new_fact_again(real_memory):
    old = real_memory.remember("Ines lives in Oslo.")
    real_memory.remember("The boiler is serviced in March.")
    new = real_memory.remember("Ines lives in Lima.")
    assert texts(new.related) == [old.text] and len(real_memory.facts()) == 3
    settled = real_memory.remember(new.text, supersedes=old.id)
    assert (settled.id, settled.supersedes) == (new.id, old.id) and len(real_memory.facts()) == 2
    assert texts(real_memory.remember("Ines lives in Quito.").related) == [new.text]


def test_one_fact_corrects_two_that_held_side_by_side(library, memory):
    tea, coffee = memory.remember("Likes tea.", at=day(1)), memory.remember("Likes coffee.", at=day(5))
    for old in (tea, coffee):
        water = memory.remember("Drinks only water.", supersedes=old.id, at=day(10))
    copy = library.memory("copy")
    copy.import_(memory.export("jsonl"), "jsonl")
    for each in (memory, copy):
        assert timeline(each, water) == [(tea.text, 1, 10), (coffee.text, 5, 10), (water.text, 10, None)]
        assert len(each.recall("likes", as_of=day(6))) == 2 and each.forget(water.id) == 3


def test_keys_never_close_each_others_facts(memory):
    for text in ("Oslo", "Lima"):
        home, _ = memory.remember(text, key="home"), memory.remember(text, key="work")
    memory.remember("Oslo")
    with pytest.raises(InputError, match="'home'"):
        memory.remember("Paris", key="work", supersedes=home.id)
    assert [(f.key, f.text) for f in memory.facts()] == [("home", "Lima"), ("work", "Lima"), (None, "Oslo")]


def test_a_key_takes_in_the_same_fact_written_without_one(memory):
    (
        memory.remember("Standup 9"),
        memory.remember("standup 9.", key="s"),
        memory.remember("Standup 10", key="s"),
    )
    assert texts(memory.facts()) == ["Standup 10"]


def test_a_dated_correction_outranks_an_undated_fact_that_it_names(memory):
    memory.remember("In Lima.", supersedes=memory.remember("In Oslo.").id, at=day(5))
    assert texts(memory.facts()) == ["In Lima."]


def test_a_fact_dated_ahead_waits_for_its_day(memory):
    now = memory.remember("Rent is 900.", key="rent")
    memory.remember("Rent is 950.", key="rent", at=now.at + timedelta(30))
    assert texts(memory.recall("rent")) == texts(memory.facts()) == ["Rent is 900."]


def test_similar_facts_all_stay(real_memory):
    """Field case 18."""
    written = ["Tomas speaks Czech.", "Tomas speaks Spanish.", "Tomas teaches a Czech cooking class."]
    for text in written:
        real_memory.remember(text)
    assert sorted(texts(real_memory.recall("Tomas"))) == written


def test_one_text_under_two_keys_is_two_facts(memory):
    memory.remember("Lisbon", key="ines.city"), memory.remember("Lisbon", key="tomas.city")
    memory.remember("LISBON", key="tomas.city")
    assert [(fact.key, fact.text) for fact in memory.facts()] == [
        ("ines.city", "Lisbon"),
        ("tomas.city", "LISBON"),
    ]


def test_scopes_apply_before_the_best_are_chosen(library):
    """Field cases 11 to 13."""
    a, b = library.memory("a"), library.memory("b")
    a.import_("\n".join(f"- Coffee order number {n}" for n in range(258)))
    a.remember("Tea is fine too.", attributes={"tag": "rare", "on": "2026-01-01"}, topic="Tea", at=day(1))
    a.record([Turn("Ines", "Project Wren is based in Oslo.")])
    b.remember("I like espresso.")
    secret = b.record([Turn("Tomas", "Project Wren is based in Lima.")])[0]
    assert "I like espresso." in texts(b.recall("coffee order", k=3))
    scopes = [{"where": {"tag": "rare"}}, {"where": {"topic": "Tea"}}, {"as_of": day(2)}]
    for scope in [*scopes, {"where": {"type": "lt", "key": "on", "value": "2026-02-01"}}]:
        assert texts(a.recall("coffee order", k=3, **scope)) == ["Tea is fine too."]

    query = "Where is Project Wren based? Lima?"
    assert "Lima" not in str(
        [a.recall(query, k=999), a.context(query), a.facts(), a.turns(), a.export("jsonl")]
    )
    for call in (a.history, a.forget, lambda memory: a.remember("New.", supersedes=memory)):
        with pytest.raises(NotFoundError):
            call(secret.id)
    assert {m.namespace for m in library.memory("a", also=["b"]).recall(query, k=2)} == {"a", "b"}
    assert library.stores() == library.search(query) == []

    assert a.clear() == 260
    assert (a.recall("coffee"), len(b.recall("coffee")), library.namespaces()) == ([], 2, ["b"])


def test_expiry_takes_a_facts_history_but_not_its_correction(memory):
    memory.remember("Desk 1.", key="desk")
    brief = memory.remember("Desk 2.", key="desk", expires=timedelta(seconds=1))
    memory.remember("In Paris.", key="city", expires=brief.expires)
    kept = memory.remember("In Rome.", key="city")
    memory.record([Turn("Ines", "Desk talk.")], expires=brief.expires)
    time.sleep(max(0, brief.expires.timestamp() - time.time()))
    assert texts(memory.recall("desk")) == texts(memory.history(kept.id)) == ["In Rome."]
    assert memory.clear() == 1


def test_clearing_while_others_write_and_recall_raises_nothing(memory):
    with ThreadPoolExecutor(3) as pool:
        calls = [lambda: memory.remember("A fact."), lambda: memory.recall("fact"), memory.clear] * 20
        list(pool.map(lambda call: call(), calls))
    assert texts(memory.recall("fact")) in ([], ["A fact."])


def test_a_write_outlasts_any_number_of_clears(memory, embedder):
    memory.remember("An old fact.")
    clears = [memory.clear] * 30
    embedder.before_embedding = lambda texts: clears and clears.pop()()
    memory.remember("A fact.")
    assert (clears, texts(memory.facts())) == ([], ["A fact."])


def test_a_failed_correction_leaves_the_old_fact(memory, embedder):
    memory.remember("Bins go out on Monday.", key="bins")
    embedder.before_embedding = lambda texts: 1 / 0
    with pytest.raises(ModelError):
        memory.remember("Bins go out on Friday.", key="bins")
    assert texts(memory.facts()) == ["Bins go out on Monday."]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda m: m.remember("  "), "blank"),
        (lambda m: m.remember("x" * 8001), "8,000"),
        (lambda m: m.remember("a", at="last week"), "at must be"),
        (lambda m: m.remember("a", expires=5), "expires must be"),
        (lambda m: m.remember("a", attributes={"a": [[1]]}), "'a'"),
        (lambda m: m.remember("a", expires=day(1)), "future"),
        (lambda m: m.record(["hello"]), "Turn"),
        (lambda m: m.record([Turn("Ines", "fine"), Turn("", "text")]), "speaker of turn 2"),
        (lambda m: m.recall("a", kind="note"), "kind"),
        (lambda m: m.context("a", budget=-1), "budget"),
        (lambda m: m.reflect(), "BOOKWHEEL_CHAT_URL"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(library, memory, call, named):
    with pytest.raises(InputError, match=named):
        call(memory)
    assert library.namespaces() == []


def test_as_of_a_day_is_the_end_of_that_day(memory):
    for text, at in (("Desk 1.", "2026-03-01"), ("Desk 2.", "2026-03-14T12:00")):
        memory.remember(text, key="desk", at=at)
    for when, text in (
        ("2026-03-14", "Desk 2."),
        (date(2026, 3, 14), "Desk 2."),
        ("2026-03-14T00:00", "Desk 1."),
    ):
        assert texts(memory.recall("desk", as_of=when)) == texts(memory.facts(when)) == [text]
