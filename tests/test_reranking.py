"""What the reranker is given to read."""

import random

import pytest

from bookwheel import Document, Library
from helpers import WordEmbedder, WordReranker, notes

FILLER = "The harbour office opens early and closes late on most days of the week. "


class Watched(WordReranker):
    def score(self, query, texts):
        self.read = texts
        return super().score(query, texts)


@pytest.fixture
def watched(home):
    with Library(home, embedder=WordEmbedder(), reranker=(reranker := Watched())) as library:
        yield library.store(), reranker


def test_it_reads_the_sentence_that_matters_wherever_that_stands(watched):
    store, reranker = watched
    draw, answer = random.Random(0), "A kayak costs nine pounds to carry."
    for _ in range(8):
        before = draw.randrange(30)
        text = f"{FILLER * before}{answer} {FILLER * (30 - before)}".strip()
        store.add([Document("fares", text, title="Fares")])
        assert store.search("kayak costs")[0].text == text
        (read,) = reranker.read
        assert answer in read
        assert "Fares" in read
        assert len(read) < 0.6 * len(text)


@pytest.mark.parametrize("text", ["库存" * 400, "x" * 2000, "a\n" * 1000, "| a | b |\n" * 200])
def test_a_passage_with_no_sentences_is_still_read_in_part(watched, text):
    store, reranker = watched
    store.add([Document("1", text)])
    store.search("anything", mode="vector")
    assert 300 < len(reranker.read[0]) < len(text)


def test_it_reads_only_those_that_could_overtake_the_best(watched):
    store, reranker = watched
    store.add(
        notes(*(f"The {n} ferry leaves at noon." for n in range(20)), fares="A kayak costs nine pounds.")
    )
    store.search("A kayak costs how many pounds?")
    assert len(reranker.read) == 3
    store.search("When does the ferry leave?")
    assert len(reranker.read) == 10
