"""What the cross-encoder reads of documents. Its time grows with each token, and is most of a search's."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

from bookwheel.retrieval.pipeline import Candidate, Search, rerank, with_its_context
from bookwheel.text.analysis import query_terms
from bookwheel.text.context import context_line, with_context
from bookwheel.text.normalise import folded

_ALWAYS_READ = 3  # candidates, since their scores decide whether anything was found
_LEAST_ROOM, _MOST_ROOM = 300, 600  # characters of a passage: a quarter of it, within these bounds
_LEAST_SPREAD = 6.0  # logits; a few candidates that are all good must not be stretched far apart
_WEIGHT_WITHOUT_VECTORS = 0.4
_ONCE_QUOTED = 0.4  # of a word's weight, so that the next sentence brings other words
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")


def rerank_contenders(search: Search) -> None:
    """Read those that are close enough to overtake the best one, and of each only an excerpt.

    While some have no vector, the cross-encoder stands in for it: it reads them all whole, and counts more.
    """
    tuning = search.tuning
    top = search.ranked[: tuning.rerank_depth]
    if any(candidate.is_pending for candidate in top):
        search.tuning = replace(tuning, rerank_weight=max(tuning.rerank_weight, _WEIGHT_WITHOUT_VECTORS))
        rerank(search, with_its_context, _LEAST_SPREAD)
        return
    close = sum(candidate.fused >= top[0].fused - tuning.rerank_weight for candidate in top)
    search.tuning = replace(tuning, rerank_depth=max(_ALWAYS_READ, close))
    words = word_starts(search.question or search.text) if search.reranks else ()
    rerank(search, lambda candidate: _shortened(candidate, words, candidate is top[0]), _LEAST_SPREAD)


def _shortened(candidate: Candidate, words: Collection[str], is_best: bool) -> str:
    """The best one gets twice the room, because the verdict rests on it."""
    document, passage = candidate.stored.document, candidate.stored.passage
    context = context_line(document.name, document.title, passage.headings)
    room = min(_MOST_ROOM, max(_LEAST_ROOM, len(passage.text) // 4)) * (2 if is_best else 1)
    return with_context(context, excerpt(passage.text, words, room, context))


def word_starts(query: str) -> list[str]:
    """Stems less their last letter, so that "studi" is found in "study" with no need to stem the text."""
    return sorted({stem[: max(4, len(stem) - 1)] for stem, *_ in query_terms(query, ["en"])})


def excerpt(text: str, words: Collection[str], room: int, context: str = "") -> str:
    """The sentences with most of the words, in their order, in so many characters. Rare words count more."""
    if len(text) <= room:
        return text
    pieces = [piece for piece in _pieces(text, room // 2) if piece.strip("# ") not in context]
    has = [[word for word in words if word in piece] for piece in map(folded, pieces)]
    weights = {word: math.sqrt(len(word) / (1 + sum(word in own for own in has))) for word in words}
    weights |= {word: weights[word] / 2 for word in words if word in folded(context)}
    left, chosen = list(range(len(pieces))), []
    while left := [n for n in left if len(pieces[n]) <= room]:
        best = max(left, key=lambda n: sum(weights[word] for word in has[n]))
        left.remove(best)
        chosen.append(best)
        room -= len(pieces[best])
        weights |= {word: weights[word] * _ONCE_QUOTED for word in has[best]}
    return " ".join(pieces[n] for n in sorted(chosen))


def _pieces(text: str, length: int) -> list[str]:
    """Sentences and lines. One that is much longer than `length` is cut, at a space if it has one."""
    part = re.compile(rf"\S.{{0,{length + 39}}}$|\S.{{0,{length - 2}}}(?= )|\S.{{0,{length - 1}}}")
    return [piece for sentence in _SENTENCE_END.split(text) for piece in part.findall(sentence.strip())]
