"""How much of a figure is chance. Resampling is seeded, so the same input gives the same output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

LEVEL = 0.05
_BOOTSTRAPS, _PERMUTATIONS, _AT_ONCE = 2000, 10_000, 100


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    before: float
    after: float
    change: Estimate
    p: float
    better: int  # questions
    worse: int

    @property
    def verdict(self) -> str:
        if self.p >= LEVEL:
            return "may be chance"
        return "better" if self.change.value > 0 else "worse"


def estimate(values: Sequence[float], summary: Callable[..., Any] = np.mean) -> Estimate:
    """With its 95% interval, by the percentile bootstrap over questions."""
    given, random = np.asarray(values), np.random.default_rng(0)
    resampled = [
        summary(random.choice(given, (_AT_ONCE, len(given))), axis=1) for _ in range(_BOOTSTRAPS // _AT_ONCE)
    ]
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2])
    return Estimate(float(summary(given)), float(low), float(high))


def paired(before: Sequence[float], after: Sequence[float]) -> Difference:
    """A two-sided randomisation test: if the two were alike, any change could have either sign."""
    changes, random = np.subtract(after, before), np.random.default_rng(0)
    moved = changes[np.abs(changes) > 1e-12]
    seen = abs(moved.sum()) - 1e-9
    signs = (random.choice((-1, 1), (_AT_ONCE, len(moved))) for _ in range(_PERMUTATIONS // _AT_ONCE))
    as_large = sum((abs(some @ moved) >= seen).sum() for some in signs)
    return Difference(
        before=float(np.mean(before)),
        after=float(np.mean(after)),
        change=estimate(changes.tolist()),
        p=float((as_large + 1) / (_PERMUTATIONS + 1)),
        better=int((moved > 0).sum()),
        worse=int((moved < 0).sum()),
    )
