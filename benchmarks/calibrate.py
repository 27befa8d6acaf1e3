"""Fit the weights in retrieval/scoring.py, and show how the weights now there do on other questions.

Usage: python benchmarks/calibrate.py LIBRARY FOLDER...

Each folder is a BEIR data set, or has docs/ and questions.jsonl with spans, as data/ has. It becomes a store
in LIBRARY. Its questions are asked of that store, and of the next folder's, which should be on another
subject. Even questions are for fitting, and odd ones for the report.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from bookwheel import Library
from bookwheel.eval import datasets
from bookwheel.eval.judging import Found, finds
from bookwheel.eval.questions import Question, answerable
from bookwheel.eval.subject import with_names
from bookwheel.retrieval import scoring
from bookwheel.retrieval.pipeline import Candidate, Request
from bookwheel.retrieval.search import Searcher

QUESTIONS = 120  # from each folder


def load(library: Library, folder: Path) -> list[Question]:
    """Index a folder, and give its questions."""
    splits = (name for name in ("dev", "train") if (folder / f"qrels/{name}.tsv").exists())
    data, store = datasets.load(folder, next(splits, "test")), library.store(folder.name)
    store.ingest(data.folder) if data.folder else store.add(data.documents)
    return answerable(with_names(data.questions, store.documents())[0])


def top(library: Library, store: str, query: str, mode: str, rerank: bool) -> list[Candidate]:
    request = Request(query, 10, mode, rerank)
    searcher = Searcher(library._storage, library.models, [library.store(store).record()])
    return searcher.run(request, request.queries[0]).ranked[:1]


def is_answer(candidate: Candidate, question: Question) -> bool:
    passage = candidate.stored.passage
    hit = Found(candidate.stored.document.name, passage.text, passage.page)
    return any(finds(hit, label) for label in question.labels)


def fit(answers: list[Candidate], strangers: list[Candidate]) -> tuple[float, ...]:
    """Logistic regression by Newton's method, with both classes weighing the same."""
    evidence = np.array([scoring.evidence(candidate) for candidate in answers + strangers])
    labels = np.array([1.0] * len(answers) + [0.0] * len(strangers))
    balance = np.where(labels, len(strangers) / len(answers), 1.0)
    weights, ridge = np.zeros(evidence.shape[1]), np.diag([0.01, 1.0, 1.0, 1.0])
    for _ in range(30):
        predicted = 1 / (1 + np.exp(-evidence @ weights))
        curvature = (evidence.T * balance * predicted * (1 - predicted)) @ evidence + ridge
        weights -= np.linalg.solve(curvature, evidence.T @ (balance * (predicted - labels)) + ridge @ weights)
    return tuple(round(float(weight), 1) for weight in weights)


def main(library: Library, folders: list[Path]) -> None:
    questions = [load(library, folder) for folder in folders]
    questions = [asked[:: max(1, len(asked) // QUESTIONS)][:QUESTIONS] for asked in questions]
    for mode, rerank in product(("hybrid", "keyword", "vector"), (True, False)):
        answers: tuple[list[Candidate], ...] = ([], [])
        firsts: tuple[list[Candidate], ...] = ([], [])
        strangers: tuple[list[Candidate], ...] = ([], [])
        for own, other, asked in zip(folders, [*folders[1:], folders[0]], questions, strict=True):
            for n, question in enumerate(asked):
                first = top(library, own.name, question.text, mode, rerank)
                firsts[n % 2].extend(first)
                answers[n % 2].extend(each for each in first if is_answer(each, question))
                strangers[n % 2].extend(top(library, other.name, question.text, mode, rerank))
        above = np.mean([candidate.score > 0.5 for candidate in answers[1]])
        kept = np.mean([candidate.score > 0.3 for candidate in answers[1]])
        found = np.mean([candidate.score > 0.3 for candidate in firsts[1]])
        below = np.mean([candidate.score < 0.3 for candidate in strangers[1]])
        print(
            f"({mode!r}, {rerank}): {fit(answers[0], strangers[0])}  {len(answers[1])} right first hits: "
            f"{above:.0%} above 0.5, {kept:.0%} above 0.3; all {len(firsts[1])} in the right store: "
            f"{found:.0%} above 0.3; {len(strangers[1])} in the wrong store: {below:.0%} below 0.3"
        )


if __name__ == "__main__":
    with Library(sys.argv[1]) as opened:
        main(opened, [Path(folder) for folder in sys.argv[2:]])
