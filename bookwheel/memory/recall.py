"""Recall: the search for documents, with what is particular to facts and turns added at its stages."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bookwheel.filters import Compound, During, Filter, Lapsed, Not
from bookwheel.memory import lifts, speakers
from bookwheel.memory.periods import Period, periods
from bookwheel.models.shelf import Shelf
from bookwheel.recollections import Recollection
from bookwheel.records import Mode, StoreRecord, Tuning
from bookwheel.retrieval import candidates
from bookwheel.retrieval.candidates import Candidate, Probe
from bookwheel.retrieval.fusion import fuse
from bookwheel.retrieval.pipeline import Search
from bookwheel.retrieval.request import Request
from bookwheel.retrieval.scoring import calibrate
from bookwheel.storage.interface import Storage
from bookwheel.text.analysis import terms

TUNING = Tuning(vector_weight=0.4, rerank_weight=0.3, rerank_depth=30)
_FROM_THE_PERIOD = 30  # further candidates
_RIVALS = 5
_SHARE_OF_WORDS, _LOGIT_MARGIN, _SIMILARITY_MARGIN = (
    0.6,
    3.0,
    0.25,
)  # within which two facts answer equally well


class Recall(Search):
    def __init__(
        self,
        storage: Storage,
        shelf: Shelf,
        stores: Sequence[StoreRecord],
        request: Request,
        as_of: datetime | None,
    ) -> None:
        super().__init__(storage, shelf, stores, replace(request, tuning=TUNING))
        self._as_of, self._now = as_of, as_of or datetime.now(UTC)
        self._named: dict[str, set[str]] = {}
        self._confirmed: dict[Candidate, float] = {}

    def memories(self) -> list[tuple[Recollection, str]]:
        """Each with the passage of it that was found."""
        hits, found = self.hits(), {}
        for store in self._stores:
            with self._storage.memories.reading(store) as ledger:
                found[store.id] = ledger.get([hit.document_id for hit in hits if hit.store_id == store.id])
        return [
            (replace(memory, score=hit.score), hit.text)
            for hit in hits
            if (memory := found[hit.store_id].get(hit.document_id))  # unless it was forgotten just now
        ]

    def _scope(self, store: StoreRecord) -> Filter | None:
        """A turn from a clock that runs ahead has still been said."""
        where = self._request.where
        if store.kind == "turn" and not self._as_of:
            return where
        held = Not(Lapsed(self._now.timestamp()))
        return held if where is None else Compound("and", (where, held))

    def _worded_for(self, store: StoreRecord, query: str) -> str:
        if store.kind != "turn":
            return query
        with self._storage.memories.reading(store) as ledger:
            self._named[store.id], worded = speakers.about(query, ledger.speakers())
        return worded

    def _question(self, query: str, best: Candidate) -> str:
        return query

    def _in_context(self, query: str, probes: Sequence[Probe], ranked: list[Candidate]) -> list[Candidate]:
        named_times, placed = periods(query, self._now.astimezone()), []
        for probe in probes:
            own = {candidate.key: candidate for candidate in ranked if candidate.probe is probe}
            for extra in self._from_periods(probe, query, named_times):
                candidate = own.setdefault(extra.key, Candidate(probe, extra.key))
                candidate.fused = max(candidate.fused, extra.fused / 2)
            if own:
                placed += lifts.lifted(list(own.values()), self._named.get(probe.store.id, ()), named_times)
        placed.sort(key=lambda entry: -entry[0].fused)
        lifts.lead_in(placed[: TUNING.rerank_depth * self._request.rerank])
        self._confirmed = {candidate: place.confirmed_at for candidate, place in placed}
        return list(self._confirmed)

    def _from_periods(self, probe: Probe, query: str, times: Sequence[Period]) -> list[Candidate]:
        """In a long history, none of the best matches need be from the time that was asked about."""
        if not times:
            return []
        spans = tuple((start.timestamp(), (end + timedelta(1)).timestamp()) for start, end, _ in times)
        then, depth = [replace(probe, view=probe.view.narrowed(During(spans)))], _FROM_THE_PERIOD
        by_keyword, by_vector = candidates.by_keyword(then, query, depth), candidates.by_vector(then, depth)
        return fuse(by_keyword, by_vector, depth, TUNING.vector_weight)

    def _scored(self, ranked: list[Candidate], mode: Mode) -> list[Candidate]:
        """Near-duplicates stay where they are: they are often a fact and its update."""
        for candidate in ranked:  # the reranker cannot judge dates, so its share gets their lift too
            candidate.blended += TUNING.rerank_weight * candidate.timely * (candidate.logit is not None)
        ranked = sorted(ranked, key=lambda candidate: -candidate.blended)
        places = [n for n, candidate in enumerate(ranked) if candidate.probe.store.kind == "fact"][:_RIVALS]
        equals = [n for n in places if _answers_as_well(ranked[n], ranked[places[0]])]
        newest_first = sorted((ranked[n] for n in equals), key=lambda fact: -self._confirmed[fact])
        for n, fact in zip(equals, newest_first, strict=True):
            ranked[n] = fact
        calibrate(ranked, mode)
        return ranked


def _answers_as_well(fact: Candidate, best: Candidate) -> bool:
    """It has the question's words as the best does, and the best model at hand finds it nearly as good."""
    words, most = _matched(fact), _matched(best)
    if fact.logit is not None and best.logit is not None:
        return len(words) >= _SHARE_OF_WORDS * len(most) and fact.logit >= best.logit - _LOGIT_MARGIN
    similarity, highest = (each.probe.similarity(each.cosine or 0.0) for each in (fact, best))
    return words >= most and similarity >= highest - _SIMILARITY_MARGIN


def _matched(fact: Candidate) -> set[str]:
    has = set(terms(fact.stored.passage.text, fact.stored.document.language))
    return {term[0] for term in fact.probe.terms if has.intersection(term)}
