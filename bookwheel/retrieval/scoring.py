"""A score that means the same on every query.

Fusion knows only which candidate is better, so its best one always gets 1. The score comes from measures
that do not depend on the other candidates, and is then fitted to the order that ranking chose.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from bookwheel.records import Mode
from bookwheel.retrieval.pipeline import Candidate, Search

_POOLED = 10  # no list is cut shorter than this, whatever k is
_SHORT = 7  # words of a query, without function words
_ARTICLE = 400  # characters; the cross-encoder was trained on such paragraphs, and marks a short note down
# Of the weight of a missing name, where the passage may hold all the same: "Can I install it on Ubuntu?".
_ONLY_SILENT = 0.35
_ABOUT_ANOTHER, _EVERY_WORD = -1.4, 0.4  # log odds: scores of 0.2 at most, and of 0.6 at least


class Evidence(NamedTuple):
    """Each is of size about 1. The same type holds their weights."""

    constant: float
    coverage: float  # of the query's words
    similarity: float
    logit: float  # the cross-encoder's
    lacks_a_name: float = 0.0
    # Models give low marks to a word or two, such as "kayak". Having the words is enough then.
    every_word: float = 0.0
    # The cross-encoder is surest about a short question and a whole article, where it lacks no context.
    whole: float = 0.0
    whole_logit: float = 0.0


Weights = dict[tuple[Mode, bool], Evidence]  # by mode, and whether the candidate was reranked
# For whether a passage is on the query's subject, which is all that a memory has to be.
# Recall is hybrid, or by keyword alone for a script that the models cannot read.
ON_SUBJECT: Weights = {
    ("hybrid", True): Evidence(-3.2, 1.9, 4.7, 3.0),
    ("hybrid", False): Evidence(-7.3, 4.6, 5.8, 0.0),
    ("keyword", False): Evidence(-6.3, 8.5, 0.0, 0.0),
}
# For whether it answers. benchmarks/calibrate.py fits these.
ANSWERS: Weights = {
    ("hybrid", True): Evidence(-2.5, 0.6, 3.7, 1.6, -4.8, 1.4, -2.4, 3.3),
    ("hybrid", False): Evidence(-5.9, 1.9, 5.7, 0.0, -4.4, 2.0, 0.0, 0.0),
    ("keyword", True): Evidence(0.4, 1.5, 0.0, 2.7, -4.2, 0.0, -2.3, 3.1),
    ("keyword", False): Evidence(-4.6, 5.5, 0.0, 0.0, -3.9, 0.0, 0.0, 0.0),
    ("vector", True): Evidence(-2.7, 0.0, 4.2, 1.6, -4.9, 0.0, -2.2, 3.3),
    ("vector", False): Evidence(-5.3, 0.0, 6.7, 0.0, -4.6, 0.0, 0.0, 0.0),
}


def evidence(candidate: Candidate, search: Search) -> Evidence:
    target = candidate.target
    words, coverage = search.query.length, target.coverage(candidate.bm25 or 0.0)
    logit = (candidate.logit or 0.0) / 10
    is_short_question = words <= _SHORT and search.query.asks and not search.query.conversation
    is_article = candidate.stored.document.passages == 1 and len(candidate.stored.passage.text) >= _ARTICLE
    is_whole = is_short_question and is_article and candidate.logit is not None
    return Evidence(
        constant=1.0,
        coverage=math.sqrt(coverage),
        similarity=_similarity(candidate, search),
        logit=logit,
        lacks_a_name=candidate.lacks_a_name * (1.0 if candidate.is_about_another else _ONLY_SILENT),
        every_word=candidate.has_every_word,
        whole=is_whole,
        whole_logit=logit if is_whole else 0.0,
    )


def _similarity(candidate: Candidate, search: Search) -> float:
    """Inside a document that the query names, a passage need only be like the rest of the query."""
    target, cosine = candidate.target, candidate.cosine
    if cosine is not None and candidate.is_in_named_document:
        cosine = max(cosine, float((candidate.stored.vectors @ target.embedded[search.rest]).max()))
    return 0.0 if cosine is None else target.similarity(cosine)


def score_answers(search: Search) -> None:
    """In a short query every name matters, so what is about another cannot answer, however alike it is."""
    is_short = search.query.length <= _SHORT

    def log_odds(candidate: Candidate) -> float:
        own = _log_odds(candidate, search, ANSWERS)
        own = max(own, _EVERY_WORD) if candidate.has_every_word else own
        return min(own, _ABOUT_ANOTHER) if is_short and candidate.is_about_another else own

    _score(search, log_odds)


def score_subject(search: Search) -> None:
    _score(search, lambda candidate: _log_odds(candidate, search, ON_SUBJECT))


def _log_odds(candidate: Candidate, search: Search, weights: Weights) -> float:
    mode = "keyword" if candidate.is_pending else search.mode
    pairs = zip(weights[mode, candidate.logit is not None], evidence(candidate, search), strict=True)
    return sum(weight * value for weight, value in pairs)


def _score(search: Search, log_odds: Callable[[Candidate], float]) -> None:
    """Give scores that never rise down the list. Those at the top do not depend on how long it is."""
    with search.timed("score"):
        own = [1 / (1 + math.exp(-max(-30.0, log_odds(candidate)))) for candidate in search.ranked]
        falling = accumulate(_never_rising(own[:_POOLED]) + own[_POOLED:], min)
        for candidate, score in zip(search.ranked, falling, strict=True):
            candidate.score = score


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
