"""How often recall puts the fact that holds first, in natural wording. It also fits the weights for that.

Usage: python benchmarks/changes.py [--fit] [FILE...]

Each line of a file has an `old` and a `new` fact, a `question`, and as `answer` which of the two holds. The
cases of one `namespace` share a memory, and those of one `part` are reported together. With no file, it reads
data/changes.jsonl. `--fit` prints the WEIGHTS for bookwheel/memory/changes.py, from the part "choose".
"""

import statistics
import sys
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bookwheel import Library
from bookwheel.eval.tables import rows
from bookwheel.memory.changes import Evidence, Versions
from bookwheel.memory.statements import Comparison

Case = dict[str, Any]
CASES = Path(__file__).parent.parent / "data" / "changes.jsonl"
PENALTY = 0.1  # on the square of each weight


def remember(library: Library, cases: list[Case]) -> None:
    """First all the old facts and then all the new ones, a day apart and with no keys."""
    for day, (age, case) in enumerate((age, case) for age in ("old", "new") for case in cases):
        at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(day)
        library.memory(case["namespace"]).remember(case[age], at=at, attributes={"text": case[age]})


def first(library: Library, case: Case, without: str = "") -> str:
    where = {"type": "ne", "key": "text", "value": without}
    return library.memory(case["namespace"]).recall(case["question"], k=3, where=where)[0].text


def report(library: Library, part: str, cases: list[Case]) -> None:
    """The last figure asks without the case's own new fact, so that any other can only mislead."""
    right = defaultdict(list)
    for case in cases:
        is_right = first(library, case) == case[case["answer"]]
        right["all"].append(is_right)
        right["changed" if case["answer"] == "new" else "look-alike"].append(is_right)
        right["no change yet"].append(first(library, case, without=case["new"]) == case["old"])
    print(
        f"{part}: " + ", ".join(f"{n} {statistics.mean(own):.1%} of {len(own)}" for n, own in right.items())
    )


def fit(library: Library, cases: list[Case]) -> Evidence:
    """Logistic regression, by Newton's method, on the pairs of facts that recall weighs."""
    weighed, labels, weigh = list[Evidence](), list[bool](), Versions._with_likeness

    def noting(versions: Versions, evidence: Evidence, compared: Comparison) -> Evidence:
        weighed.append(weigh(versions, evidence, compared))
        labels.append((compared.fact.text, compared.other.text) == change)
        return weighed[-1]

    with patch.object(Versions, "_with_likeness", noting):
        for case in cases:
            change = (case["old"], case["new"]) if case["answer"] == "new" else None
            first(library, case)
    values, weights = np.array(weighed, float), np.zeros(len(Evidence._fields))
    penalty = np.diag([0.0] + [PENALTY] * (len(weights) - 1))
    for _ in range(25):
        chance = 1 / (1 + np.exp(-values @ weights))
        curvature = (values.T * chance * (1 - chance)) @ values + penalty
        weights -= np.linalg.solve(curvature, values.T @ (chance - np.array(labels)) + penalty @ weights)
    return Evidence(*weights.round(1).tolist())


def main(library: Library, files: list[Path], fitting: bool) -> None:
    cases = [
        {"part": str(f), "namespace": f"file-{n}"} | row.fields
        for n, f in enumerate(files)
        for row in rows(f)
    ]
    remember(library, cases)
    if fitting:
        print(fit(library, [case for case in cases if case["part"] == "choose"]))
        return
    for part in dict.fromkeys(case["part"] for case in cases):
        report(library, part, [case for case in cases if case["part"] == part])


if __name__ == "__main__":
    given = [Path(argument) for argument in sys.argv[1:] if argument != "--fit"]
    with tempfile.TemporaryDirectory() as scratch, Library(scratch) as opened:
        main(opened, given or [CASES], "--fit" in sys.argv)
