"""Two saved runs, question by question."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bookwheel.errors import InputError
from bookwheel.eval.judging import TITLES
from bookwheel.eval.runs import FORMAT
from bookwheel.eval.significance import Difference, paired
from bookwheel.text.decoding import read_text


@dataclass(frozen=True)
class Comparison:
    rows: tuple[str, str]
    questions: int
    left_out: int  # that only one of the runs has
    metrics: dict[str, Difference]


@dataclass(frozen=True)
class _Saved:
    row: str
    cuts: tuple[int, int]  # k and the budget
    scores: dict[tuple[str, int], dict[str, float]]


def compare(before: Path, after: Path, rows: tuple[str | None, str | None]) -> Comparison:
    """Questions are paired by their text and labels, since ids may shift when a file is edited."""
    old, new = _load(before, rows[0]), _load(after, rows[1])
    if old.cuts != new.cuts:
        raise InputError("The runs differ in -k or --budget, so their figures do not compare. Run one again.")
    if not (shared := [question for question in old.scores if question in new.scores]):
        raise InputError("The runs have no question in common that has the same labels.")
    metrics = {
        m: paired([old.scores[q][m] for q in shared], [new.scores[q][m] for q in shared]) for m in TITLES
    }
    return Comparison((old.row, new.row), len(shared), len(old.scores.keys() ^ new.scores.keys()), metrics)


def _load(file: Path, row: str | None) -> _Saved:
    text = read_text(file)
    try:
        run = json.loads(text)
        names = list(run["rows"]) if run["format"] == FORMAT else []
        row = row or names[-1]
        if row in names:
            return _Saved(row, (run["k"], run["budget"]), _by_text(run["rows"][row]["questions"]))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is not a run. Save one with `bookwheel eval --json > FILE`.") from error
    raise InputError(f"{file} has no row {row!r}. Its rows are: {', '.join(names)}.")


def _by_text(questions: list[dict[str, str]]) -> dict[tuple[str, int], dict[str, float]]:
    seen: Counter[str] = Counter()
    scores = {}
    for question in questions:
        same = f"{question['labels']} {question['text']}"
        seen[same] += 1
        scores[same, seen[same]] = {metric: float(question[metric]) for metric in TITLES}
    return scores
