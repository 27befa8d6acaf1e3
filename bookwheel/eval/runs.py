"""A run: every question asked of every row, and the figures from that."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bookwheel.errors import InputError
from bookwheel.eval import judging, systems
from bookwheel.eval.judging import TITLES, Found, measures
from bookwheel.eval.questions import Question
from bookwheel.eval.significance import Estimate, estimate
from bookwheel.eval.subject import Subject
from bookwheel.eval.systems import System
from bookwheel.records import RELEVANT, Progress
from bookwheel.settings import require_choice

FORMAT = 1  # of the JSON
HITS_A_UNIT = 3  # passages are fetched for each of the k places, since several may be of one document
_SHOWN_HITS = 5


@dataclass(frozen=True)
class Outcome:
    question: Question
    ranking: list[str]
    scores: dict[str, float]
    milliseconds: float
    best: list[Found]


@dataclass(frozen=True)
class Flags:
    """How many questions the search says it has no answer to: its best hit scores under 0.3."""

    rightly: int
    unanswerable: int
    wrongly: int
    answerable: int


@dataclass(frozen=True)
class Measured:
    outcomes: list[Outcome]
    metrics: dict[str, Estimate]
    median_ms: Estimate
    p95_ms: float
    flagged: Flags | None


@dataclass(frozen=True)
class Run:
    name: str
    k: int
    budget: int
    rows: dict[str, Measured]
    notes: list[str]

    @property
    def last(self) -> Measured:
        return list(self.rows.values())[-1]

    def title(self, metric: str) -> str:
        return TITLES[metric] + ("" if metric == "evidence" else f"@{self.k}")

    def as_json(self) -> dict[str, Any]:
        about = {"format": FORMAT, "name": self.name, "k": self.k, "budget": self.budget, "notes": self.notes}
        return about | {"rows": {name: _row_as_json(row) for name, row in self.rows.items()}}


def evaluate(subject: Subject, rows: Sequence[str], k: int, budget: int, progress: Progress | None) -> Run:
    possible = systems.ROWS if subject.store else systems.DIALOGUE_ROWS
    check_rows(rows, possible)
    measured = {}
    for row in (row for row in possible if row in rows or not rows):
        system = _system(subject, row)
        outcomes: list[Outcome] = []
        system(subject.questions[0], 1)  # loading the models is no part of a query's time
        for question in subject.questions:
            if progress:
                progress(len(outcomes), len(subject.questions), row)
            outcomes.append(_ask(system, question, k, budget))
        has_scores = subject.store and row != "bm25"
        measured[row] = _summed_up(outcomes, _flags(system, subject, outcomes) if has_scores else None)
    return Run(subject.name, k, budget, measured, subject.notes)


def check_rows(rows: Sequence[str], possible: tuple[str, ...] = systems.ROWS) -> None:
    for row in rows:
        require_choice("A row", row, possible)


def parse_floors(floors: Sequence[str]) -> dict[str, float]:
    """Each is METRIC=VALUE, or a value for nDCG. Up to 1 it is a fraction, or it could hardly fail."""
    parsed: dict[str, float] = {}
    for floor in floors:
        metric, _, text = floor.lower().rpartition("=")
        require_choice("The metric of --fail-under", metric or "ndcg", tuple(TITLES))
        if not (text.replace(".", "", 1).isdecimal() and float(text) <= 100):
            raise InputError(
                f"--fail-under takes a figure from 0 to 100, such as 70 or recall=85, not {floor!r}."
            )
        share = float(text) / (1 if float(text) <= 1 else 100)
        parsed[metric or "ndcg"] = max(share, parsed.get(metric or "ndcg", 0))
    return parsed


def _system(subject: Subject, row: str) -> System:
    if subject.store:
        return systems.of_store(subject.library, subject.store, row)
    return systems.of_dialogues(subject.library, row, sorted({q.namespace for q in subject.questions}))


def _ask(system: System, question: Question, k: int, budget: int) -> Outcome:
    start = time.perf_counter()
    hits = system(question, max(HITS_A_UNIT * k, budget // 50))
    milliseconds = 1000 * (time.perf_counter() - start)
    ranking = judging.ranking(question, hits[: HITS_A_UNIT * k])[:k]
    scores = measures(ranking, judging.grades(question), k)
    scores["evidence"] = judging.evidence_within(question, hits, budget)
    return Outcome(question, ranking, scores, milliseconds, hits[:_SHOWN_HITS])


def _flags(system: System, subject: Subject, outcomes: list[Outcome]) -> Flags:
    def is_flagged(hits: list[Found]) -> bool:
        return not hits or (hits[0].score or 0) < RELEVANT

    rightly = sum(is_flagged(system(question, 1)) for question in subject.unanswerable)
    wrongly = sum(is_flagged(outcome.best) for outcome in outcomes)
    return Flags(rightly, len(subject.unanswerable), wrongly, len(outcomes))


def _summed_up(outcomes: list[Outcome], flagged: Flags | None) -> Measured:
    times = [outcome.milliseconds for outcome in outcomes]
    metrics = {metric: estimate([outcome.scores[metric] for outcome in outcomes]) for metric in TITLES}
    return Measured(outcomes, metrics, estimate(times, np.median), float(np.quantile(times, 0.95)), flagged)


def _digest(question: Question) -> str:
    labels = sorted(repr(label._replace(spans=())[:4]) for label in question.labels)
    return hashlib.blake2b(repr(labels).encode(), digest_size=8).hexdigest()


def _row_as_json(row: Measured) -> dict[str, Any]:
    questions = [
        {
            "id": o.question.id,
            "text": o.question.text,
            "labels": _digest(o.question),
            **o.scores,
            "ms": o.milliseconds,
            "ranking": o.ranking,
        }
        for o in row.outcomes
    ]
    times = {"median_ms": row.median_ms, "p95_ms": row.p95_ms}
    return {**row.metrics, **times, "flagged": row.flagged, "questions": questions}
