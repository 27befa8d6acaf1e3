"""Boosts for passages of documents: for what the best hits show, and for where a passage stands."""

import re
from collections.abc import Sequence

import numpy as np

from bookwheel.filters import HasId
from bookwheel.retrieval.pipeline import (
    CANDIDATES,
    Candidate,
    Search,
    StoreQuery,
    by_target,
    fuse,
    read_passages,
)
from bookwheel.retrieval.query import Query
from bookwheel.storage.catalogue.rows import first_vectors
from bookwheel.text.analysis import query_terms, terms

Boosts = dict[tuple[StoreQuery, int], float]  # by passage

_BEST = 3  # hits that lead to others
_LEAST_NAMED = 0.5  # of a name's words; file names have codes and versions that nobody says
_FEEDBACK_POOL = 40  # candidates that are scored again
_LEAST_FOR_FEEDBACK = 100  # candidates; in a smaller store, the best few seldom share a subject
_HOP_WEIGHT = 0.4
_HOP_NAMES, _HOP_PASSAGES = 30, 20  # the most that are looked for, and found
_NAME = re.compile(r"(?<=[^.!?:\s] )[A-ZÀ-Þ][a-zß-ÿ]\w+")  # a capital that does not start a sentence
_NEIGHBOUR_POOL = 20
_NEIGHBOUR_SHARE = 0.15  # of each neighbour's score


def boost(search: Search) -> None:
    """At most one of focus, second hop and feedback, and then neighbours."""
    query, ranked, best = search.query, search.ranked, search.ranked[:_BEST]
    with search.timed("lift"):
        if not ranked or query.is_identifier:  # a look-up wants the thing itself, not what is like it
            return
        read_passages(best)
        if _opens_with_name(query, best[0]):
            ranked = _focus(search)
        elif len({hit.stored.document.id for hit in best}) == len(best):  # no one document has the answer
            named = [hit for hit in best if query.names(hit.stored.document) == 1]
            if named and search.request.mode == "hybrid" and _lacks_a_word(best[0]):
                ranked = _second_hop(ranked, named)
            else:
                ranked = _feedback(ranked, best, search.tuning.feedback_weight)
        search.ranked = _neighbours(ranked)


def drop_opening(search: Search) -> None:
    """An opening that only names the document would mislead the reranker too."""
    if search.ranked and _opens_with_name(search.query, search.ranked[0]):
        search.question = search.query.last_part


def _opens_with_name(query: Query, best: Candidate) -> bool:
    document = best.stored.document
    has_opening = query.last_part != query.text
    return has_opening and document.passages > 1 and query.names(document, in_opening=True) >= _LEAST_NAMED


def _focus(search: Search) -> list[Candidate]:
    """For "Acme supply contract: can they raise prices?", search that document for the question alone.

    The opening matches the passages in which a document speaks of itself, and those seldom answer.
    """
    target, document = search.ranked[0].target, search.ranked[0].stored.document
    inside = target.narrowed(HasId((document.id,)))
    inside.vector = target.last_part
    by_words = inside.by_keyword(search.query.last_part, CANDIDATES) if target.terms else []
    found = fuse(by_words, inside.by_vector(CANDIDATES), CANDIDATES, search.tuning.vector_weight)
    return _boosted(search.ranked, {(target, each.key): each.fused for each in found}, keep_best=False)


def _lacks_a_word(best: Candidate) -> bool:
    stored = best.stored
    has = set(terms(f"{stored.document.title} {stored.passage.text}", stored.document.language))
    return any(has.isdisjoint(term) for term in best.target.terms)


def _second_hop(ranked: list[Candidate], sources: Sequence[Candidate]) -> list[Candidate]:
    """For "Where was the founder of Acme born?", follow the names in the hit about Acme.

    The passage about the founder may share no word with the question. The answer rests on both.
    """
    boosts: Boosts = {(source.target, source.key): _HOP_WEIGHT for source in sources}
    for source in sources:
        for key, share in _sharing_names(source).items():
            place = source.target, key
            boosts[place] = max(boosts.get(place, 0.0), _HOP_WEIGHT * share)
    return _boosted(ranked, boosts)


def _sharing_names(source: Candidate) -> dict[int, float]:
    """Passages of other documents, with up to 1 for the one that shares most."""
    target, stored = source.target, source.stored
    names = list(dict.fromkeys(_NAME.findall(stored.passage.text)))[:_HOP_NAMES]
    wanted = [
        term for term in query_terms(" ".join(names), target.view.languages) if term not in target.terms
    ]
    if not wanted:
        return {}
    scores, full_score = target.view.keyword(wanted, _HOP_PASSAGES)
    first = source.key - stored.position
    others = {key: score for key, score in scores if not first <= key < first + stored.document.passages}
    strong = max([2 * full_score / len(wanted), *others.values()])  # one name in common may be chance
    return {key: score / strong for key, score in others.items()}


def _feedback(ranked: list[Candidate], best: Sequence[Candidate], weight: float) -> list[Candidate]:
    """For a broad question, boost what is like the best hits (pseudo-relevance feedback; Rocchio, 1971)."""
    pool, embedder = ranked[:_FEEDBACK_POOL], best[0].target.store.embedder
    targets = by_target(pool)
    if len(ranked) < _LEAST_FOR_FEEDBACK or any(
        t.vector is None or t.store.embedder != embedder for t in targets
    ):
        return ranked
    known = {target: first_vectors(target.view, list(own)) for target, own in targets.items()}
    vectors = np.array([known[c.target][c.key] for c in pool])
    likeness = vectors @ (vectors[: len(best)].mean(axis=0) - vectors.mean(axis=0))
    boosts = weight * (likeness - likeness.min()) / (embedder.related - embedder.unrelated)
    return _boosted(ranked, {(c.target, c.key): each for c, each in zip(pool, boosts.tolist(), strict=True)})


def _neighbours(ranked: list[Candidate]) -> list[Candidate]:
    """An answer often runs on over a cut, so a passage gains from a match next to it in its section."""
    pool = {(candidate.target, candidate.key): candidate for candidate in ranked[:_NEIGHBOUR_POOL]}
    pairs = [
        (first, pool[target, key + 1]) for (target, key), first in pool.items() if (target, key + 1) in pool
    ]
    read_passages([candidate for pair in pairs for candidate in pair])
    boosts: Boosts = {}
    for first, second in pairs:
        if first.stored.passage.headings == second.stored.passage.headings:
            for taker, giver in ((first, second), (second, first)):
                place = taker.target, taker.key
                boosts[place] = boosts.get(place, 0.0) + _NEIGHBOUR_SHARE * giver.fused
    return _boosted(ranked, boosts)


def _boosted(ranked: list[Candidate], boosts: Boosts, *, keep_best: bool = True) -> list[Candidate]:
    """Add to the scores, and scale them back so that the top one is what it was.

    The best hit gets the largest gain, so that what is only like it or near it cannot take its place.
    """
    if not boosts or not (top := ranked[0].fused):
        return ranked
    if keep_best:
        boosts = boosts | {(ranked[0].target, ranked[0].key): max(boosts.values())}
    merged = {(candidate.target, candidate.key): candidate for candidate in ranked}
    for place, gain in boosts.items():
        if place not in merged:
            merged[place] = Candidate(*place)
        merged[place].fused += gain
    ranked = sorted(merged.values(), key=lambda candidate: -candidate.fused)
    scale = top / ranked[0].fused
    for candidate in ranked:
        candidate.fused = candidate.blended = scale * candidate.fused
    return ranked
