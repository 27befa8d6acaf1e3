"""Fit the weights `ANSWERS` in retrieval/scoring.py.

Usage: python benchmarks/calibrate.py LIBRARY FOLDER...

Each folder is a data set for `bookwheel eval`, and becomes a store in LIBRARY. There are three kinds of
questions without an answer: the set's own, its answered ones with their documents filtered out, and those
of the set before it. Only the later half of each list is used, so that the first is left for measuring.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bookwheel import Library
from bookwheel.eval import datasets
from bookwheel.eval.questions import Question, answerable
from bookwheel.eval.subject import with_names
from bookwheel.filters import Filter, Not, OneOf
from bookwheel.records import RELEVANT
from bookwheel.retrieval.pipeline import Request
from bookwheel.retrieval.scoring import Evidence, evidence
from bookwheel.retrieval.search import Searcher

MOST, MOST_MADE = 150, 25  # questions of one kind from one set: its own, and those made unanswerable
KEPT = 0.92  # the share of answered questions that is to score 0.3 or more
STRANGERS_FLAGGED = 0.9  # if both cannot be had, this share of questions on another subject comes first
STEEPNESS = 2  # so that clear cases score near 0 and 1


class Case(NamedTuple):
    store: str
    question: Question
    has_answer: bool
    weight: float
    where: Filter | None = None
    is_stranger: bool = False


def later_half(questions: list[Question], most: int) -> list[Question]:
    half = questions[len(questions) // 2 :]
    return half[:: max(1, len(half) // most)][:most]


def cases(library: Library, folders: list[Path]) -> Iterator[Case]:
    """Each set weighs the same. Its own unanswerable questions, which people labelled, weigh most."""
    strangers: list[Question] = []
    for folder in folders:
        data, store = datasets.load(folder), library.store(folder.name)
        store.ingest(data.folder) if data.folder else store.add(data.documents)
        answered = answerable(with_names(answerable(data.questions), store.documents())[0])
        own = later_half([question for question in data.questions if not question.has_answer], MOST)
        asked, made = later_half(answered, MOST if own else 2 * MOST_MADE), later_half(answered, MOST_MADE)
        yield from (Case(folder.name, question, True, (2 if own else 1) / len(asked)) for question in asked)
        yield from (Case(folder.name, question, False, 2 / len(own)) for question in own)
        yield from (
            Case(folder.name, question, False, 0.1 / len(strangers), None, True) for question in strangers
        )
        for question in [] if own else made:
            others = Not(OneOf(None, tuple(label.document for label in question.labels)))
            yield Case(folder.name, question, False, 0.5 / len(made), others)
        strangers = made[:5]


def first_hit(library: Library, case: Case, mode: str, rerank: bool) -> Evidence | None:
    request = Request(case.question.text, 1, mode, rerank, case.where, history=case.question.history)
    searcher = Searcher(library._storage, library.models, [library.store(case.store).record()])
    search = searcher.run(request, request.queries[0])
    return evidence(search.ranked[0], search) if search.ranked and search.mode == mode else None


def fit(found: list[tuple[Case, Evidence]]) -> Evidence:
    """Logistic regression by Newton's method. The constants are then moved to keep enough answered ones."""
    rows = np.array([each for _, each in found], float)
    labels = np.array([case.has_answer for case, _ in found])
    shares = np.array([case.weight for case, _ in found]) * 50
    weights, ridge = np.zeros(rows.shape[1]), np.diag([0.001] + [0.3] * (rows.shape[1] - 1))
    for _ in range(30):
        predicted = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * shares * predicted * (1 - predicted)) @ rows + ridge
        weights -= np.linalg.solve(curvature, rows.T @ (shares * (predicted - labels)) + ridge @ weights)
    weights *= STEEPNESS
    every_word = Evidence._fields.index("every_word")
    weights[every_word] = max(0, weights[every_word])  # having a word must never cost
    whole = Evidence._fields.index("whole")
    for column, among in ((0, labels & (rows[:, whole] == 0)), (whole, labels & (rows[:, whole] == 1))):
        if among.any():
            edge = np.quantile(rows[among] @ weights, 1 - KEPT, weights=shares[among], method="inverted_cdf")
            weights[column] += np.log(RELEVANT / (1 - RELEVANT)) - edge
    strangers = np.array([case.is_stranger for case, _ in found])
    excess = np.quantile(rows[strangers] @ weights, STRANGERS_FLAGGED) - np.log(RELEVANT / (1 - RELEVANT))
    weights[0] -= max(0, excess)
    return Evidence(*(round(float(weight), 1) for weight in weights))


if __name__ == "__main__":
    with Library(sys.argv[1]) as opened:
        every = list(cases(opened, [Path(folder) for folder in sys.argv[2:]]))
        for mode, rerank in product(("hybrid", "keyword", "vector"), (True, False)):
            hits = [(case, hit) for case in every if (hit := first_hit(opened, case, mode, rerank))]
            print(f"({mode!r}, {rerank}): Evidence{tuple(fit(hits))},", flush=True)
