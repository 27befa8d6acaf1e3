"""Summaries condense turns, go when those do, and are in every copy."""

import json
from datetime import timedelta

import pytest

from bookwheel import Library, ModelError, Turn
from databases import homes
from helpers import WordEmbedder, WordReranker, day, texts

SUMMARY = "They chose slate."
TALK = [f"The roof came up again, and we weighed option {n} at some length." for n in range(8)]


class Summariser:
    def __init__(self):
        self.asked, self.reply = [], {"facts": [], "summary": SUMMARY}

    def complete(self, messages, **options):
        self.asked.append([turn["text"] for turn in json.loads(messages[-1]["content"])["turns"]])
        self.meanwhile()
        return {"role": "assistant", "content": json.dumps(self.reply)}

    def meanwhile(self):
        pass


@pytest.fixture
def model():
    return Summariser()


@pytest.fixture
def library(home, model):
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker(), chat=model) as library:
        library.memory("user/ines").record([Turn("Ines", t, day(n)) for n, t in enumerate(TALK, 1)], "roof")
        yield library


@pytest.fixture
def summary(memory):
    return memory.reflect("roof", summary=True)[0]


def test_a_summary_is_dated_links_to_its_turns_and_erases_nothing(memory, summary):
    assert (summary.kind, summary.text, summary.at, summary.thread) == ("summary", SUMMARY, day(8), "roof")
    assert summary.turns == tuple(turn.id for turn in memory.turns()) and texts(memory.turns()) == TALK
    assert (memory.summaries(), memory.summaries("other"), memory.facts()) == ([summary], [], [])
    assert memory.recall("slate")[0].id == summary.id and SUMMARY in memory.context()


def test_old_turns_of_every_thread_are_condensed_once(memory, model):
    memory.record([Turn("Ines", "The van.", day(2))], "van")
    for before in (day(4), day(4), None):
        memory.reflect(None, before=before, summary=True)
    assert model.asked == [TALK[:3], ["The van."], TALK[3:]]


def test_a_tight_budget_prefers_the_summary_to_all_but_the_best_turn(memory, summary):
    roomy, tight = (memory.context("roof option 5", budget, min_score=0.3) for budget in (1000, 90))
    assert all(text in roomy for text in TALK) and SUMMARY not in roomy
    assert SUMMARY in tight and [text for text in TALK if text in tight] == [TALK[5]]


@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize("how", ["forget", "hide", "clear"])
def test_a_summary_goes_with_any_of_its_turns_and_no_export_brings_it_back(memory, summary, how, is_hidden):
    export = memory.export("jsonl")
    if is_hidden:
        memory.hide(summary.id)
    getattr(memory, how)("roof" if how == "clear" else summary.turns[3])
    assert SUMMARY not in str([memory.export("jsonl"), memory.recall("slate")])
    memory.import_(export if how != "clear" else export.splitlines()[-1], "jsonl")
    assert SUMMARY not in memory.export("jsonl")


def test_a_summary_expires_with_its_first_turn_to_do_so(memory):
    (brief,) = memory.record([Turn("Ines", "A code.")], "roof", expires=timedelta(1))
    assert memory.reflect("roof", summary=True)[0].expires == brief.expires


def test_no_summary_is_kept_of_a_turn_forgotten_while_the_model_wrote(memory, model):
    model.meanwhile = lambda: memory.forget(memory.turns()[0].id)
    assert memory.reflect("roof", summary=True) == memory.summaries() == []


def test_a_summary_can_be_hidden_or_forgotten_alone(memory, summary, model):
    memory.hide(summary.id), memory.unhide(summary.id)
    assert memory.summaries() == [summary] and memory.forget(summary.id) == 1
    model.reply["facts"] = [{"action": "add", "known": None, "text": "A fact.", "topic": "a", "turns": [1]}]
    assert texts(memory.reflect("roof", summary=True)) == ["A fact."] and texts(memory.turns()) == TALK


def test_a_reply_with_no_summary_changes_nothing(memory, model):
    model.reply = {"facts": [{"action": "add", "known": None, "text": "A fact.", "topic": "a", "turns": [1]}]}
    with pytest.raises(ModelError, match="summary"):
        memory.reflect("roof", summary=True)
    assert memory.facts() == []


def test_a_summary_and_its_links_survive_export_backup_and_reindexing(library, memory, summary, tmp_path):
    library.backup(tmp_path / "copy.zip")
    with Library(homes.of(tmp_path / "other"), embedder=WordEmbedder(seed=1, name="other")) as other:
        other.restore(tmp_path / "copy.zip")
        assert other.memory(memory.name).reindex()
        reports = [other.memory("imported").import_(memory.export("jsonl"), "jsonl") for _ in range(2)]
        assert [report.added for report in reports] == [9, 0]
        for copy in map(other.memory, (memory.name, "imported")):
            assert copy.export("jsonl") == memory.export("jsonl") and len(copy.turns("roof")) == 8
            assert copy.forget(summary.turns[0]) == 2 and copy.summaries() == []
