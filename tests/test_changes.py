"""Facts that change with no key: which comes first, and which is shown as possibly outdated."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookwheel import Tools
from bookwheel.memory.statements import Comparison, Wording, is_said_of_another
from helpers import day, texts

HOMES = ["Ines lives in Oslo.", "Ines has moved to Lima.", "Ines now lives in Perth."]


def written(memory, facts, **options):
    """A week apart, from 1 January."""
    return [memory.remember(text, at=day(1 + 7 * n), **options) for n, text in enumerate(facts)]


@pytest.mark.parametrize("rerank", [True, False])
@pytest.mark.parametrize(
    ("question", "old", "new"),
    [
        ("What is the late fee?", "The late fee is 15 euros.", "We raised the fee to 20 euros."),
        ("Which van do I drive?", "I drive a Ford Transit.", "I sold the Transit and drive a Sprinter."),
        ("When is rehearsal?", "Rehearsal is on Monday.", "The conductor shifted rehearsal to Thursday."),
    ],
)
def test_a_change_comes_first_and_marks_the_old_fact(real_memory, question, old, new, rerank):
    _, change, _ = written(real_memory, [old, new, "The kettle was descaled."])
    first, second, third = real_memory.recall(question, rerank=rerank)
    assert texts([first, second]) == [new, old] and first.score >= second.score
    assert (second.at, second.outdated_by, second.outdated_since) == (day(1), change.id, day(8))
    assert first.outdated_by is third.outdated_by is None
    assert len(real_memory.facts()) == 3 and "outdated" not in real_memory.export("jsonl")


@pytest.mark.parametrize(
    ("question", "right", "later"),
    [
        ("Where is server 11?", "Server 11 is in rack A.", "Server 12 was moved to rack B."),
        ("Where does Ines live?", "Ines lives in Oslo.", "Tomas now lives in Oslo."),
        ("where does ines live", "Ines lives in Oslo.", "Tomas has moved to Lima."),
        ("Where do I live?", "I live in Oslo.", "Tomas has moved to Lima."),
        ("Where does Ines live?", "Ines lives in Oslo.", "Ines's aunt now lives in Lima."),
        ("Where does Ines live?", "Ines lives in Oslo.", "Ines visited Lima last week."),
        (
            "When is the north gate locked?",
            "The north gate is locked at 8.",
            "The west gate is now locked at 9.",
        ),
        ("Where was Ines born?", "Ines was born in Oslo.", "Ines has moved to Lima."),
        ("Is Ines allergic to nuts?", "Ines is allergic to nuts.", "Ines bought a laptop."),
    ],
)
def test_a_later_fact_about_something_else_displaces_nothing(real_memory, question, right, later):
    written(real_memory, [right, later])
    found = real_memory.recall(question)
    assert found[0].text == right and not any(fact.outdated_by for fact in found)


@pytest.mark.parametrize("question", ["What is Ines allergic to?", "Can I cook satay for Ines?", "Ines"])
def test_a_further_fact_outdates_nothing(real_memory, question):
    written(real_memory, ["Ines is allergic to nuts.", "Ines is also allergic to eggs.", "Ines has a cat."])
    assert not any(fact.outdated_by for fact in real_memory.recall(question))


def test_the_mark_reaches_a_prompt_and_a_tool_also_for_a_pinned_fact(real_library, real_memory):
    real_memory.remember(HOMES[0], at="2026-03-01T12:00", pinned=True)
    real_memory.remember(HOMES[2], at="2026-04-01T12:00")
    question = "Where does Ines live?"
    assert f"[2026-03-01, possibly outdated since 2026-04-01] {HOMES[0]}" in real_memory.context(question)
    told = json.loads(Tools(real_library, [], real_memory.name).call("recall", {"query": question}))
    assert [each.get("possibly_outdated_since") for each in told["memories"]] == [None, "2026-04-01"]


@pytest.mark.parametrize("key", ["home", None])
def test_a_question_about_an_earlier_time_gets_the_version_of_that_time(real_memory, key):
    written(real_memory, [f"Ines lives in {city}." for city in ("Oslo", "Lima", "Perth")], key=key)
    for question, city in {
        "Where does Ines live?": "Perth",
        "Where did Ines live before Perth?": "Lima",
        "Where did Ines live before Lima?": "Oslo",
        "Where did Ines use to live?": "Lima",
        "Where did Ines live on 11 January 2026?": "Lima",
        "Where should Ines live before she retires?": "Perth",
    }.items():
        assert city in real_memory.recall(question)[0].text, question


def test_a_corrected_fact_is_given_only_for_its_time_and_with_its_end(memory):
    memory.remember(HOMES[0], key="home", at="2026-03-01T12:00")
    memory.remember(HOMES[2], key="home", at="2026-04-01T12:00")
    assert f"[2026-03-01, until 2026-04-01] {HOMES[0]}" in memory.context("Where did Ines live before Perth?")
    for question in ("Where does Ines live?", "Where did Ines live in May 2026?"):
        assert texts(memory.recall(question)) == [HOMES[2]]
    assert texts(memory.recall("Where did Ines live before?", as_of="2026-03-20")) == [HOMES[0]]


def test_a_change_that_the_filter_hides_is_not_used(real_memory):
    real_memory.remember(HOMES[0], at=day(1), topic="open")
    real_memory.remember(HOMES[2], at=day(8), topic="private")
    (found,) = real_memory.recall("Where does Ines live?", where={"topic": "open"})
    assert (found.text, found.outdated_by) == (HOMES[0], None)


def test_tomorrow_finds_the_fact_that_names_the_day(real_memory):
    written(
        real_memory, [f"The {what} is on {n} June." for what, n in (("exam", 3), ("fair", 9), ("race", 20))]
    )
    assert "fair" in real_memory.recall("Which event is tomorrow?", as_of="2026-06-08")[0].text


@given(st.lists(st.text("aI 1'’s.?-Dé北", max_size=12), min_size=3, max_size=3))
def test_any_texts_can_be_compared_and_none_is_about_another_than_itself(given_texts):
    question, fact, other = map(Wording, given_texts)
    compared = Comparison(question, fact, other)
    assert all(compared.predicates() + compared.answers())
    assert {compared.may_be_a_change(), compared.has_a_like_value(), is_said_of_another(question, fact)} <= {
        0,
        1,
    }
    assert not Comparison(question, fact, fact).is_about_another()
