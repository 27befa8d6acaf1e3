"""A run and its labels, as trec_eval reads them."""

import re
from urllib.parse import quote

from bookwheel.eval.judging import grades
from bookwheel.eval.runs import Run


def run_file(run: Run) -> str:
    """Of the last row. The scores only keep the order: trec_eval would break ties by name."""
    tag = f"bookwheel-{list(run.rows)[-1]}"
    return "".join(
        f"{_one_word(outcome.question.id)} Q0 {_one_word(unit)} {rank} {run.k + 1 - rank} {tag}\n"
        for outcome in run.last.outcomes
        for rank, unit in enumerate(outcome.ranking, 1)
    )


def qrels_file(run: Run) -> str:
    return "".join(
        f"{_one_word(outcome.question.id)} 0 {_one_word(unit)} {grade}\n"
        for outcome in run.last.outcomes
        for unit, grade in grades(outcome.question).items()
    )


def _one_word(name: str) -> str:
    return re.sub(r"[\s%]", lambda found: quote(found[0]), name)
