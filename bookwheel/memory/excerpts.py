"""Cutting a long text down to the sentences around the one that a query is about."""

import math
import re
from collections import Counter
from collections.abc import Callable
from textwrap import wrap

from bookwheel.retrieval.pipeline import Search
from bookwheel.text.analysis import query_terms, terms
from bookwheel.text.context import with_context
from bookwheel.text.languages import detect_language
from bookwheel.text.sentences import AFTER_STOP

_BREAK = re.compile(rf"{AFTER_STOP}\s+|\n|(?<=[。！？])")
_LONGEST_SENTENCE = 300  # characters; a log may have no stops at all
_JUDGED, _LONG = 5, 600  # passages, and the characters that make one long


def judge_by_sentence(search: Search) -> None:
    """A stage of recall. The reranker marks a long passage down if only one of its sentences answers.

    So the best few also count with that sentence alone. This raises their scores, and keeps their order.
    """
    long = [c for c in search.ranked[:_JUDGED] if c.logit is not None and len(c.stored.passage.text) > _LONG]
    if long and (reranker := search.models.reranker(long[0].target.store.preset)):
        every = (_sentences(candidate.stored.passage.text) for candidate in long)
        best = [
            with_context(candidate.stored.document.title, own[_best(own, search.text)])
            for candidate, own in zip(long, every, strict=True)
        ]
        for candidate, logit in zip(long, reranker.score(search.text, best), strict=True):
            candidate.logit = max(logit, candidate.logit or logit)


def excerpt(text: str, query: str, fits: Callable[[str], bool]) -> str:
    """The best sentence, even if it does not fit, with as many of its neighbours as do."""
    if fits(text) or not (parts := _sentences(text)):
        return text

    def span(start: int, end: int) -> str:
        return " ".join(["…"] * (start > 0) + parts[start:end] + ["…"] * (end < len(parts)))

    start = _best(parts, query)
    end = start + 1
    while True:
        before = start, end
        if end < len(parts) and fits(span(start, end + 1)):
            end += 1
        if start > 0 and fits(span(start - 1, end)):
            start -= 1
        if (start, end) == before:
            return span(start, end)


def _sentences(text: str) -> list[str]:
    return [part for sentence in _BREAK.split(text) for part in wrap(sentence.strip(), _LONGEST_SENTENCE)]


def _best(sentences: list[str], query: str) -> int:
    """A word of the query counts for more if few of the sentences have it."""
    language = detect_language(" ".join(sentences))
    wanted = set(query_terms(query, [language]))
    every = (set(terms(sentence, language)) for sentence in sentences)
    matched = [{term for term in wanted if own.intersection(term)} for own in every]
    counts = Counter(term for own in matched for term in own)
    scores = [sum(math.log(1 + len(sentences) / counts[term]) for term in own) for own in matched]
    return scores.index(max(scores))
