"""A score that means the same on every query.

Fusion knows only which candidate is better, so its best one always gets 1. The score comes from measures
that do not depend on the other candidates, and is then fitted to the order that ranking chose.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

from bookwheel.records import Mode
from bookwheel.retrieval.candidates import Candidate

_POOLED = 10  # no list is cut shorter than this, whatever k is

# By mode and whether it was reranked: the weights of `evidence`. benchmarks/calibrate.py fits them.
WEIGHTS: dict[tuple[Mode, bool], tuple[float, float, float, float]] = {
    ("hybrid", True): (-3.2, 1.9, 4.7, 3.0),
    ("hybrid", False): (-7.3, 4.6, 5.8, 0.0),
    ("keyword", True): (1.6, 0.9, 0.0, 5.2),
    ("keyword", False): (-6.3, 8.5, 0.0, 0.0),
    ("vector", True): (-2.4, 0.0, 5.4, 3.6),
    ("vector", False): (-6.2, 0.0, 8.2, 0.0),
}


def evidence(candidate: Candidate) -> tuple[float, float, float, float]:
    """A constant, keyword coverage, vector similarity and the cross-encoder's logit, each of size about 1."""
    probe = candidate.probe
    similarity = 0.0 if candidate.cosine is None else probe.similarity(candidate.cosine)
    return 1.0, math.sqrt(probe.coverage(candidate.bm25 or 0.0)), similarity, (candidate.logit or 0.0) / 10


def calibrate(ranked: Sequence[Candidate], mode: Mode) -> None:
    """Give scores that never rise down the list. Those at the top do not depend on how long it is."""
    own = [_relevance(candidate, mode) for candidate in ranked]
    for candidate, score in zip(
        ranked, accumulate(_never_rising(own[:_POOLED]) + own[_POOLED:], min), strict=True
    ):
        candidate.score = score


def _relevance(candidate: Candidate, mode: Mode) -> float:
    weights = WEIGHTS[mode, candidate.logit is not None]
    log_odds = sum(weight * value for weight, value in zip(weights, evidence(candidate), strict=True))
    return 1 / (1 + math.exp(-max(-30.0, log_odds)))


def _never_rising(scores: Sequence[float]) -> list[float]:
    """The nearest such list: neighbours that are out of order share their mean (pool adjacent violators)."""
    pools: list[tuple[float, int]] = []
    for score in scores:
        mean, size = score, 1
        while pools and pools[-1][0] < mean:
            above, count = pools.pop()
            mean, size = (above * count + mean * size) / (count + size), count + size
        pools.append((mean, size))
    return [mean for mean, size in pools for _ in range(size)]
