"""What is measured: a plain baseline, and Bookwheel's search with one stage more in each row."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from bookwheel.eval.judging import Found
from bookwheel.eval.questions import Question
from bookwheel.library import Library
from bookwheel.records import Hit, Mode

System = Callable[[Question, int], list[Found]]
ROWS = ("bm25", "keyword", "vector", "hybrid", "reranked")
DIALOGUE_ROWS = ("bm25", "hybrid", "reranked")  # recall has no modes
_MODES: dict[str, Mode] = {"keyword": "keyword", "vector": "vector"}


def found(hits: Sequence[Hit]) -> list[Found]:
    return [Found(hit.name, hit.text, hit.page, hit.start, hit.end, hit.score) for hit in hits]


def of_store(library: Library, name: str, row: str) -> System:
    store, mode = library.store(name), _MODES.get(row, "hybrid")
    if row != "bm25":
        return lambda question, k: found(
            store.search(question.text, k, mode, rerank=row == "reranked", history=question.history)
        )
    reader = store.reader()
    baseline = _Baseline(
        [
            (document.title, Found(document.name, passage.text, passage.page, passage.start, passage.end))
            for document in store.documents()
            for passage in reader.passages(document.id, 0, document.passages)
        ]
    )
    return lambda question, k: baseline.search(question.text, k)


def of_dialogues(library: Library, row: str, namespaces: Sequence[str]) -> System:
    def recall(question: Question, k: int) -> list[Found]:
        memories = library.memory(question.namespace).recall(question.text, k, rerank=row == "reranked")
        return [Found(memory.ref or memory.id, memory.text) for memory in memories]

    if row != "bm25":
        return recall
    turns = {name: library.memory(name).turns() for name in namespaces}
    baselines = {
        name: _Baseline([(turn.speaker or "", Found(turn.ref or turn.id, turn.text)) for turn in own])
        for name, own in turns.items()
    }
    return lambda question, k: baselines[question.namespace].search(question.text, k)


class _Baseline:
    """rank-bm25 as a tutorial would use it: words in lower case, with no stemming and no stop words."""

    def __init__(self, titled: Sequence[tuple[str, Found]]) -> None:
        from rank_bm25 import BM25Okapi

        self._passages = [passage for _, passage in titled]
        words = [_words(f"{title} {passage.text}") for title, passage in titled]
        self._index = BM25Okapi(words) if any(words) else None

    def search(self, query: str, k: int) -> list[Found]:
        scores = self._index.get_scores(_words(query)) if self._index else np.zeros(0)
        best = np.argsort(-scores, kind="stable")[:k]
        return [self._passages[n] for n in best if scores[n]]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
