"""Fit the weights in retrieval/scoring.py, and show how the weights now there do on other questions.

Usage: python benchmarks/calibrate.py LIBRARY FOLDER...

Each folder is a BEIR data set, or has docs/ and questions.jsonl with spans, as data/ has. It becomes a store
in LIBRARY. Its questions are asked of that store, and of the next folder's, which should be on another
subject. Even questions are for fitting, and odd ones for the report.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

import beir
from bookwheel import Library
from bookwheel.retrieval import scoring
from bookwheel.retrieval.candidates import Candidate
from bookwheel.retrieval.pipeline import Search
from bookwheel.retrieval.request import Request
from bookwheel.retrieval.stopwatch import Stopwatch

QUESTIONS = 120  # from each folder
Question = tuple[str, Callable[[Candidate], bool]]


def load(library: Library, folder: Path) -> Iterator[Question]:
    """Index a folder, and give each question with a test of whether a passage answers it."""
    if (folder / "docs").is_dir():
        library.store(folder.name).ingest(folder / "docs")
        for row in beir.rows(folder / "questions.jsonl"):
            quotes = [span["text"].strip()[:60] for span in row["spans"]]
            yield (
                row["text"],
                lambda c, quotes=quotes: any(quote in c.stored.passage.text for quote in quotes),
            )
    else:
        library.store(folder.name).add(beir.documents(folder))
        split = next(name for name in ("dev", "train", "test") if (folder / f"qrels/{name}.tsv").exists())
        for query, grades in beir.judged_queries(folder, split):
            yield query, lambda c, grades=grades: grades.get(c.stored.document.name, 0) > 0


def top(library: Library, store: str, query: str, mode: str, rerank: bool) -> list[Candidate]:
    request = Request((query,), 10, mode, rerank, None, 0.0, False)
    search = Search(library._storage, library._shelf, library._storage.find_stores(store), request)
    return search.rank(query, Stopwatch())[:1]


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
    questions = [list(load(library, folder)) for folder in folders]
    questions = [asked[:: max(1, len(asked) // QUESTIONS)][:QUESTIONS] for asked in questions]
    for mode, rerank in product(("hybrid", "keyword", "vector"), (True, False)):
        answers: tuple[list[Candidate], ...] = ([], [])
        firsts: tuple[list[Candidate], ...] = ([], [])
        strangers: tuple[list[Candidate], ...] = ([], [])
        for own, other, asked in zip(folders, [*folders[1:], folders[0]], questions, strict=True):
            for n, (query, is_answer) in enumerate(asked):
                first = top(library, own.name, query, mode, rerank)
                firsts[n % 2].extend(first)
                answers[n % 2].extend(filter(is_answer, first))
                strangers[n % 2].extend(top(library, other.name, query, mode, rerank))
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
