"""The search, from a request to hits."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache

from bookwheel.errors import StoreGoneError
from bookwheel.filters import Filter
from bookwheel.models.interfaces import CheckedReranker
from bookwheel.models.shelf import Shelf
from bookwheel.records import Explanation, Hit, Mode, StoreRecord, Tuning
from bookwheel.retrieval import candidates, focus, reranking
from bookwheel.retrieval.candidates import Candidate, Probe
from bookwheel.retrieval.diversity import demote_duplicates
from bookwheel.retrieval.feedback import feedback
from bookwheel.retrieval.fusion import fuse
from bookwheel.retrieval.naming import is_identifier, share_named
from bookwheel.retrieval.neighbours import with_neighbours
from bookwheel.retrieval.request import Request
from bookwheel.retrieval.scoring import calibrate
from bookwheel.retrieval.second_hop import leaves_words_open, second_hop
from bookwheel.retrieval.stopwatch import Stopwatch
from bookwheel.storage.interface import IndexDiscardedError, Storage
from bookwheel.text.analysis import matches

CANDIDATES = 100  # from each of keyword and vector search
_BEST = 3  # hits that lead to others
_SPARE = 10  # hits beyond k, to take the place of near-duplicates
_ACTIVITY_SECONDS = 60


class Search:
    """Recall is this too. It replaces the five short methods that follow `rank`."""

    def __init__(
        self, storage: Storage, shelf: Shelf, stores: Sequence[StoreRecord], request: Request
    ) -> None:
        self._storage, self._shelf, self._stores, self._request = storage, shelf, stores, request
        tunings = {store.tuning for store in stores}  # stores that differ are searched with the defaults
        self._tuning = request.tuning or (tunings.pop() if len(tunings) == 1 else Tuning())

    def hits(self) -> list[Hit]:
        """With several queries, a passage counts with its best score, since scores compare across queries."""
        self._keep_alive()
        found = []
        for query in self._request.queries:
            stage = Stopwatch()
            found += [(candidate, query, stage) for candidate in self._rank_despite_changes(query, stage)]
        best: dict[tuple[str, int], tuple[Candidate, str, Stopwatch]] = {}
        for entry in sorted(found, key=lambda entry: -entry[0].score):
            if entry[0].score >= self._request.min_score:
                best.setdefault((entry[0].probe.store.id, entry[0].key), entry)
        return [
            _hit(candidate, _explain(candidate, query, stage.milliseconds) if self._request.explain else None)
            for candidate, query, stage in list(best.values())[: self._request.k]
        ]

    def _rank_despite_changes(self, query: str, stage: Stopwatch) -> list[Candidate]:
        """Others may delete or re-index stores meanwhile. The search fails only if none is left."""
        while True:
            try:
                return self.rank(query, stage)
            except IndexDiscardedError:
                return self.rank(query, stage)
            except StoreGoneError:
                left = []
                for store in self._stores:
                    with suppress(StoreGoneError):
                        left.append(self._storage.current(store.id))
                if not left or left == self._stores:
                    raise
                self._stores = left

    def rank(self, query: str, stage: Stopwatch) -> list[Candidate]:
        request, tuning = self._suited_to(query), self._tuning
        wanted = max(tuning.rerank_depth, request.k + _SPARE)
        depth = max(CANDIDATES, wanted)
        with self._probes(query, request, stage) as probes:
            with stage("keyword"):
                by_keyword = candidates.by_keyword(probes, query, depth) if request.mode != "vector" else []
            with stage("vector"):
                by_vector = candidates.by_vector(probes, depth)
            with stage("fuse"):
                ranked = fuse(by_keyword, by_vector, depth, tuning.vector_weight)
            with stage("lift"):
                ranked = self._in_context(query, probes, ranked)[:wanted]
            with stage("read"):
                candidates.read_passages(ranked)
                candidates.fill_in_scores(ranked)
        if ranked and request.rerank and (reranker := self._reranker(stage)):
            with stage("rerank"):
                asked = self._question(query, ranked[0])
                ranked = reranking.rerank(asked, ranked, reranker, tuning.rerank_depth, tuning.rerank_weight)
        with stage("score"):
            return self._scored(ranked, request.mode)

    def _in_context(self, query: str, probes: Sequence[Probe], ranked: list[Candidate]) -> list[Candidate]:
        """Lift passages for what the best hits show, and for where they stand."""
        if not ranked or is_identifier(query):  # a look-up wants the thing itself, not what is like it
            return ranked
        best, tuning = ranked[:_BEST], self._tuning
        candidates.read_passages(best)
        if (asked := self._question(query, best[0])) != query:
            ranked = focus.focus(asked, ranked, CANDIDATES, tuning.vector_weight)
        elif len({hit.stored.document.id for hit in best}) == len(best):  # no one document has the answer
            named = [hit for hit in best if share_named(hit.stored.document, query) == 1]
            if named and self._request.mode == "hybrid" and leaves_words_open(best[0]):
                ranked = second_hop(ranked, named)
            else:
                ranked = feedback(ranked, best, tuning.feedback_weight)
        return with_neighbours(ranked)

    def _question(self, query: str, best: Candidate) -> str:
        """What a passage must answer."""
        return focus.question(query, best)

    def _scope(self, store: StoreRecord) -> Filter | None:
        return self._request.where

    def _worded_for(self, store: StoreRecord, query: str) -> str:
        """What is embedded."""
        return query

    def _scored(self, ranked: list[Candidate], mode: Mode) -> list[Candidate]:
        calibrate(ranked, mode)
        return demote_duplicates(ranked)

    def _keep_alive(self) -> None:
        """A search puts off a store's expiry. Noting that is a write, so it is done seldom."""
        for store in self._stores:
            if store.is_expired:
                self._storage.stores.expire()
            elif store.expires_at and store.active_at < time.time() - _ACTIVITY_SECONDS:
                self._storage.stores.update(store.id, {})

    def _suited_to(self, query: str) -> Request:
        """Models that cannot read the query would only bury the keyword matches, with high scores."""
        if self._request.mode == "vector" or any(
            self._shelf.can_read(store, query) for store in self._stores
        ):
            return self._request
        return replace(self._request, mode="keyword", rerank=False)

    @contextmanager
    def _probes(self, query: str, request: Request, stage: Stopwatch) -> Iterator[list[Probe]]:
        """Embed first, so that no view is held open across a model call."""
        with stage("load"):
            embedders = {s.id: self._shelf.embedder(s) for s in self._stores if request.mode != "keyword"}
        with stage("embed"):
            asked = {s.id: (embedders[s.id], self._worded_for(s, query)) for s in self._stores if embedders}
            embed = cache(candidates.embed_query)
            vectors = {
                store: (embed(embedder, text), embed(embedder, focus.last_part(text)))
                for store, (embedder, text) in asked.items()
            }
        with ExitStack() as views:
            with stage("open"):
                probes = [
                    Probe(
                        store,
                        views.enter_context(self._storage.view(store, self._scope(store))),
                        *vectors.get(store.id, (None, None)),
                    )
                    for store in self._stores
                ]
            yield probes

    def _reranker(self, stage: Stopwatch) -> CheckedReranker | None:
        """Stores that differ in their reranker are searched together without one."""
        with stage("load"):
            rerankers = {self._shelf.reranker(store.preset) for store in self._stores}
        return rerankers.pop() if len(rerankers) == 1 else None


def _hit(candidate: Candidate, explanation: Explanation | None) -> Hit:
    document, passage = candidate.stored.document, candidate.stored.passage
    return Hit(
        store_id=candidate.probe.store.id,
        document_id=document.id,
        name=document.name,
        title=document.title,
        source=document.source,
        text=passage.text,
        score=candidate.score,
        page=passage.page,
        seconds=passage.seconds,
        headings=passage.headings,
        position=candidate.stored.position,
        start=passage.start,
        end=passage.end,
        attributes=document.attributes,
        stale=document.stale,
        explanation=explanation,
    )


def _explain(candidate: Candidate, query: str, milliseconds: Mapping[str, float]) -> Explanation:
    stored = candidate.stored
    return Explanation(
        query=query,
        keyword=candidate.bm25,
        vector=candidate.cosine,
        fused=candidate.fused,
        rerank=candidate.logit,
        blended=candidate.blended,
        near_duplicate=candidate.near_duplicate,
        matches=matches(stored.passage.text, stored.document.language, candidate.probe.terms),
        milliseconds=milliseconds,
    )
