"""A score that means the same on every query.

Fusion knows only which candidate is better, so its best one always gets 1. The score comes from measures
that do not depend on the other candidates, and is then fitted to the order that ranking chose.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

from bookwheel.records import Mode
from bookwheel.retrieval.pipeline import Candidate, Search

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
_KEPT_SHARE = 0.85  # of a near-duplicate's score, so that it never falls below a clearly worse hit
_LEAST_OVERLAP = 0.75  # the share of their pairs of neighbouring words that two passages have in common


def evidence(candidate: Candidate) -> tuple[float, float, float, float]:
    """A constant, keyword coverage, vector similarity and the cross-encoder's logit, each of size about 1."""
    target = candidate.target
    similarity = 0.0 if candidate.cosine is None else target.similarity(candidate.cosine)
    return 1.0, math.sqrt(target.coverage(candidate.bm25 or 0.0)), similarity, (candidate.logit or 0.0) / 10


def calibrate(search: Search) -> None:
    """Give scores that never rise down the list. Those at the top do not depend on how long it is."""
    with search.timed("score"):
        own = [_relevance(candidate, search.mode) for candidate in search.ranked]
        falling = accumulate(_never_rising(own[:_POOLED]) + own[_POOLED:], min)
        for candidate, score in zip(search.ranked, falling, strict=True):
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


def demote_duplicates(search: Search) -> None:
    """So that copies of one passage do not fill the list."""
    pairs = cache(_pairs)
    originals: dict[str, list[str]] = {}
    for candidate in search.ranked:
        text = candidate.stored.passage.text.casefold()
        landmarks = _landmarks(text)
        suspects = {other for landmark in landmarks for other in originals.get(landmark, ())}
        if any(_overlap(pairs(text), pairs(other)) for other in suspects):
            candidate.near_duplicate = True
            candidate.score *= _KEPT_SHARE
        else:
            for landmark in landmarks:
                originals.setdefault(landmark, []).append(text)
    search.ranked.sort(key=lambda candidate: -candidate.score)


def _landmarks(text: str) -> set[str]:
    """Near-duplicates share a start, an end or a sentence. Comparing all pairs would take milliseconds."""
    return {" ".join(text[:64].split())[:24], " ".join(text[-64:].split())[-24:], *text.split(". ")}


def _pairs(text: str) -> set[tuple[str, str]]:
    """Of neighbouring words, or of characters in a script without spaces."""
    words = text.split()
    return set(pairwise(["", *(words if 16 * len(words) > len(text) else "".join(words))]))


def _overlap(these: set[tuple[str, str]], those: set[tuple[str, str]]) -> bool:
    shared = len(these & those)
    return shared >= _LEAST_OVERLAP * (len(these) + len(those) - shared)
