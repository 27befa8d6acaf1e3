import json
from pathlib import Path

import pytest

from bookwheel import InputError, Library, ModelError, NotFoundError
from helpers import MODES, ROOT, names, notes

QUESTIONS = [json.loads(line) for line in (ROOT / "data/questions.jsonl").read_text("utf-8").splitlines()]
ANSWERED = [
    "How many days of annual leave do staff get?",
    "What caused the connection pool exhaustion?",
    "Do children under five travel free?",
]
UNANSWERED = [
    "Who painted the Sistine Chapel?",
    "how to make mushroom risotto",
    "symptoms of iron deficiency",
]


def test_the_sample_questions_find_their_passages(samples):
    def answers(hit, question):
        words = " ".join(hit.text.replace("|", " ").split())
        quoted = any(" ".join(span["text"].replace("|", " ").split()) in words for span in question["spans"])
        return quoted and Path(hit.name).name == question["doc"] and hit.page in question.get("pages", [None])

    missed = [
        q["text"] for q in QUESTIONS if not any(answers(hit, q) for hit in samples.search(q["text"], k=3))
    ]
    assert len(missed) <= len(QUESTIONS) // 5, missed


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rerank", [True, False])
def test_a_score_means_the_same_on_every_query(samples, mode, rerank):
    for query in ANSWERED + UNANSWERED:
        scores = [hit.score for hit in samples.search(query, k=40, mode=mode, rerank=rerank)] or [0]
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
        assert scores[0] > (0.5 if rerank else 0.4) if query in ANSWERED else scores[0] < 0.3, query


def test_the_top_of_the_list_does_not_depend_on_k(samples):
    assert samples.search(ANSWERED[0], k=3) == samples.search(ANSWERED[0], k=50)[:3]


def test_a_rare_word_outranks_vectors_that_are_merely_nearest(samples):
    for word in ("Kittiwake", "ERR_4012"):
        assert word in samples.search(word, rerank=False)[0].text


def test_english_models_do_not_vouch_for_a_script_that_they_cannot_read(real_store):
    real_store.add(notes("仓库每周五盘点库存。", "会议室的预约请提前一天。"))
    assert real_store.search("什么时候盘点库存")[0].name == "0"
    assert real_store.search("熊猫吃竹子吗", min_score=0.3) == []


def test_copies_move_down_but_stay_above_clearly_worse_hits(real_store):
    policy = "Refunds are paid within ten working days to the card used to book, in the same currency."
    real_store.add(
        notes(
            policy,
            policy,
            policy.replace("same currency.", "same money."),
            other="It can take ten working days until a refund is paid to your card.",
            worse="The terminal has a card machine and a cafe.",
        )
    )
    hits = real_store.search("when are refunds paid to the card", explain=True)
    assert "other" in names(hits[:2])
    assert [hit.explanation.near_duplicate for hit in hits] == [False, False, True, True, False]
    assert hits[-1].name == "worse"


def test_the_reranker_is_blended_and_does_not_replace_the_order(home, embedder):
    class Contrary:
        def score(self, query, texts):
            return [-9 if "kettle" in text and "lid" not in text else 9 for text in texts]

    with Library(home, embedder=embedder, reranker=Contrary()) as library:
        library.store().add(notes(best="red kettle", close="red kettle lid", poor="red barn owl nest box"))
        assert names(library.store().search("red kettle", rerank=False)) == ["best", "close", "poor"]
        assert names(library.store().search("red kettle")) == ["close", "best", "poor"]


def test_several_queries_are_each_answered_once(samples):
    hits = samples.search([*ANSWERED, ANSWERED[0].lower()], k=12, explain=True)
    assert {samples.search(query, k=1)[0].text for query in ANSWERED} <= {hit.text for hit in hits}
    assert len({(hit.name, hit.start) for hit in hits}) == 12


@pytest.mark.parametrize("mode", MODES)
def test_a_weak_match_in_one_store_does_not_tie_with_an_answer_in_another(real_library, samples, mode):
    real_library.store("small").add(notes("The annual bake sale is in the hall.", "Parking is free."))
    hits = real_library.search(ANSWERED[0], mode=mode, stores=["small", "samples", "samples"], k=30)
    assert hits[0].text == samples.search(ANSWERED[0], mode=mode)[0].text
    assert len({(hit.document_id, hit.start) for hit in hits}) == len(hits)
    assert real_library.search("bake sale", mode=mode, stores=["samples", "small"])[0].name == "0"


def test_explain_gives_each_stage(samples):
    explanation = samples.search(ANSWERED[0], explain=True)[0].explanation
    assert explanation.keyword > 0 < explanation.rerank
    assert 0.5 < explanation.vector <= 1 >= explanation.fused > 0.5
    assert explanation.milliseconds.keys() >= {"embed", "keyword", "vector", "fuse", "rerank"}
    assert (
        samples.search(ANSWERED[0], mode="keyword", rerank=False, explain=True)[0].explanation.vector is None
    )
    assert samples.search(ANSWERED[0])[0].explanation is None


def test_the_end_of_a_long_query_counts(real_store):
    real_store.add(notes("Otters eat shellfish.", "Tax returns are due in April."))
    for ending, first in [("otters and clams ", "0"), ("income tax deadline ", "1")]:
        assert real_store.search("and so on " * 200 + ending * 60, mode="vector")[0].name == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": None}, "must be a string"),
        ({"query": "x" * 20_000}, "limit of 16,000"),
        ({"query": ["x"] * 33}, "at most 32"),
        ({"k": 0}, "from 1 to 1,000"),
        ({"k": "3"}, "whole number"),
        ({"mode": "fuzzy"}, "hybrid, keyword, vector"),
        ({"min_score": 50}, "from 0 to 1"),
    ],
)
def test_bad_arguments_are_explained(store, arguments, message):
    with pytest.raises(InputError, match=message):
        store.search(**{"query": "x"} | arguments)


def test_unknown_stores_and_presets_are_explained(library, store):
    store.add(notes("note"))
    with pytest.raises(NotFoundError, match="The library has: 'test'"):
        library.search("note", stores=["tset"])
    with pytest.raises(InputError, match="fast, accurate, multilingual"):
        library.store("new", preset="best")
    with pytest.raises(ModelError, match="preset fast, not accurate"):
        library.store("test", preset="accurate").search("note")
