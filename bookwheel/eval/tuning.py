"""Fitting a store's ranking to its labelled questions."""

import random
import shlex
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from statistics import mean
from typing import Any

from bookwheel.errors import InputError
from bookwheel.eval import judging, systems
from bookwheel.eval.judging import measures
from bookwheel.eval.runs import HITS_A_UNIT
from bookwheel.eval.significance import LEVEL, Difference, paired
from bookwheel.eval.subject import Subject
from bookwheel.library import Library
from bookwheel.models.cache import ModelCache
from bookwheel.models.interfaces import CheckedEmbedder, CheckedReranker
from bookwheel.records import Progress, StoreRecord, Tuning, Vectors
from bookwheel.retrieval.pipeline import Request

LEAST_QUESTIONS, FOLDS, K = 20, 5, 10
LEAST_GAIN = 0.005  # of nDCG: less is not worth leaving the defaults for
_LEAST_STEP = 0.001
_ROUNDS = 2
_CHOICES: dict[str, tuple[Any, ...]] = {
    "vector_weight": (0.15, 0.3, 0.45, 0.6, 0.75, 0.9),
    "feedback_weight": (0, 0.4, 0.75, 1.5),
    "rerank_weight": (0.05, 0.15, 0.25, 0.4, 0.6, 0.8),
    "rerank_depth": (10, 20, 40),
}


@dataclass(frozen=True)
class Verdict:
    questions: int
    before: Tuning
    best: Tuning
    held_out: Difference
    wins: bool
    applied: bool

    def explained(self, store: str) -> str:
        if not self.wins:
            return f"Nothing was changed: no tuning wins clearly on these {self.questions:,} questions."
        change = f"from {spelled(self.before)} to {spelled(self.best)}"
        return (
            f"Tuned {change}. `bookwheel tune --undo --store {shlex.quote(store)}` goes back."
            if self.applied
            else f"It would be tuned {change}."
        )


class _Trials:
    """Each question's nDCG under a tuning. It is the real search, with its models' results cached."""

    def __init__(self, subject: Subject, progress: Progress | None) -> None:
        self._questions, self._progress = subject.questions, progress
        self.store = subject.library.store(subject.store or "").record()
        self._library = _caching(subject.library, self.store)
        self._scores: dict[Tuning, list[float]] = {}

    def __call__(self, tuning: Tuning) -> list[float]:
        if tuning not in self._scores:
            self._scores[tuning] = [self._score(n, tuning) for n in range(len(self._questions))]
        return self._scores[tuning]

    def _score(self, number: int, tuning: Tuning) -> float:
        if self._progress:
            self._progress(number, len(self._questions), f"trial {len(self._scores) + 1}")
        question = self._questions[number]
        request = Request(question.text, HITS_A_UNIT * K, history=question.history, tuning=tuning)
        hits = systems.found(self._library.find(request, [self.store.id]).hits)
        return measures(judging.ranking(question, hits), judging.grades(question), K)["ndcg"]


def tune(subject: Subject, progress: Progress | None, apply: bool) -> Verdict:
    """Each question is judged under the tuning that was fitted without it, by cross-validation."""
    require_enough(count := len(subject.questions))
    trials = _Trials(subject, progress)
    present, order = trials.store.tuning, random.Random(0).sample(range(count), count)
    held_out = [0.0] * count
    for fold in (set(order[first::FOLDS]) for first in range(FOLDS)):
        scores = trials(_fitted(trials, present, [n for n in order if n not in fold]))
        for n in fold:
            held_out[n] = scores[n]
    difference, best = paired(trials(present), held_out), _fitted(trials, present, order)
    wins = best != present and difference.p < LEVEL and difference.change.value >= LEAST_GAIN
    if wins and apply:
        subject.library.store(trials.store.id).tune(best)
    return Verdict(count, present, best, difference, wins, wins and apply)


def require_enough(questions: int) -> None:
    if questions < LEAST_QUESTIONS:
        raise InputError(
            f"Tuning needs at least {LEAST_QUESTIONS} questions, and there are {questions}. Label more."
        )


def undo(library: Library, name: str) -> Tuning:
    """Gives the tuning that the store has again."""
    store = library.store(name)
    if not store.tune(None):
        raise InputError(f"The store {name!r} has not been tuned, so there is nothing to undo.")
    return store.record().tuning


def spelled(tuning: Tuning) -> str:
    numbers = ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in vars(tuning).items())
    return f"the defaults ({numbers})" if tuning == Tuning() else numbers


def _fitted(trials: _Trials, start: Tuning, among: Sequence[int]) -> Tuning:
    """One number at a time, with the others held."""

    def score(tuning: Tuning) -> float:
        scores = trials(tuning)
        return mean(scores[n] for n in among)

    best = start
    for name, values in [*_CHOICES.items()] * _ROUNDS:
        rival = max((replace(best, **{name: value}) for value in values), key=score)
        best = rival if score(rival) >= score(best) + _LEAST_STEP else best
    return best


def _caching(library: Library, store: StoreRecord) -> Library:
    """With the results of the store's models kept, so that asking a question again runs neither."""
    cached, reranker = copy(library), library.models.reranker(store.preset)
    embedder = _Embedder(library.models.embedder(store))
    cached.models = ModelCache(library.settings, embedder, reranker and _Reranker(reranker), None)
    return cached


class _Embedder:
    def __init__(self, model: CheckedEmbedder) -> None:
        self.name, self.revision, self.max_tokens = model.name, model.revision, model.max_tokens
        self.count_tokens, self._model = cache(model.count_tokens), model
        self._vectors: dict[str, Vectors] = {}

    def embed_documents(self, texts: list[str]) -> Vectors:
        return self._model.embed_documents(texts)

    def embed_query(self, text: str) -> Vectors:
        if text not in self._vectors:
            self._vectors[text] = self._model.embed_queries([text])[0]
        return self._vectors[text]


class _Reranker:
    def __init__(self, model: CheckedReranker) -> None:
        self._model = model
        self._logits: dict[tuple[str, str], float] = {}

    def score(self, query: str, texts: list[str]) -> list[float]:
        if new := [text for text in texts if (query, text) not in self._logits]:
            self._logits |= zip(((query, text) for text in new), self._model.score(query, new), strict=True)
        return [self._logits[query, text] for text in texts]
