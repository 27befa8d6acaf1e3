"""The ranking for memories. A memory gains from the turns around it, its thread, its speaker and its date."""

from collections.abc import Sequence
from datetime import timedelta

from bookwheel.filters import During, Lapsed, Not, all_of
from bookwheel.memory import speakers
from bookwheel.memory.excerpts import judge_by_sentence
from bookwheel.records import Tuning
from bookwheel.retrieval.periods import Period
from bookwheel.retrieval.pipeline import (
    Candidate,
    Ranking,
    Search,
    StoreQuery,
    by_target,
    choose_models,
    embed_query,
    find_candidates,
    fuse,
    read_shortlist,
    rerank,
    with_its_context,
)
from bookwheel.retrieval.query import Query
from bookwheel.retrieval.scoring import score_subject
from bookwheel.retrieval.wording import reword
from bookwheel.storage.catalogue.memory_table import Place, read_places
from bookwheel.storage.catalogue.rows import stored_passages
from bookwheel.text.analysis import query_terms, terms
from bookwheel.text.context import with_context

TUNING = Tuning(vector_weight=0.4, rerank_weight=0.3, rerank_depth=30)
# Shares of the best score. docs/benchmarks.md has what each is worth.
NEIGHBOURS = {-1: 0.2, 1: 0.25, 2: 0.15}  # of a turn's score, for the turn at this distance
ANSWER = 0.2  # more, for the turn after a question
THREAD = 0.4
SPEAKER = 0.5
PERIOD = {"turn": 1.2, "fact": 0.2}  # a fact's date tells less, since it goes on holding
DAYS_BEFORE, DAYS_AFTER = 2, 14  # people tell of a thing for some time after it happened
_STANDS_ALONE = 400  # characters; a longer turn needs less from its neighbours
_LEAD = 200  # characters of the turn before, for the reranker
_FROM_THE_PERIOD = 30  # further candidates
_RIVALS = 5  # facts that are compared by date
# Within these, two facts answer equally well.
_SHARE_OF_WORDS, _LOGIT_MARGIN, _SIMILARITY_MARGIN = 0.6, 3.0, 0.25


class Recall:
    """The stages that are particular to memories, and what they note for each other during one search."""

    def __init__(self) -> None:
        self._speakers: dict[StoreQuery, set[str]] = {}  # whom the question names
        self._places: dict[Candidate, Place] = {}
        self._timeliness: dict[Candidate, float] = {}  # how well its date suits the question
        self._leads: dict[Candidate, str] = {}

    def ranking(self) -> Ranking:
        """Near-duplicates are not moved down: they are often a fact and its update."""
        return (
            choose_models,
            keep_to_what_held,
            reword,
            self.find_speakers,
            embed_query,
            find_candidates,
            self.boost,
            self.read_leads,
            read_shortlist,
            self.rerank,
            self.prefer_newest,
            judge_by_sentence,
            score_subject,
        )

    def find_speakers(self, search: Search) -> None:
        for target in search.targets:
            if target.store.kind == "turn":
                with search.storage.namespaces.reading(target.store) as table:
                    self._speakers[target], target.wording = speakers.about(search.text, table.speakers())

    def boost(self, search: Search) -> None:
        with search.timed("lift"):
            found, boosted = by_target(search.ranked), []
            for target in search.targets:
                own = found.get(target, {})
                for extra in _from_periods(target, search.query):
                    candidate = own.setdefault(extra.key, Candidate(target, extra.key))
                    candidate.fused = max(candidate.fused, extra.fused / 2)
                boosted += self._boosted(target, list(own.values()), search.query.periods) if own else []
            search.ranked = sorted(boosted, key=lambda candidate: -candidate.fused)

    def read_leads(self, search: Search) -> None:
        """A short turn is often an answer, which the reranker cannot judge without the turn before."""
        for candidate in search.ranked[: TUNING.rerank_depth] if search.reranks else ():
            place = self._places[candidate]
            if place.length < _STANDS_ALONE and -1 in place.near:
                (before,) = stored_passages(candidate.target.view, [place.near[-1]]).values()
                self._leads[candidate] = f"{before.document.title}: {before.passage.text[-_LEAD:]}"

    def rerank(self, search: Search) -> None:
        rerank(
            search,
            lambda candidate: with_context(self._leads.get(candidate, ""), with_its_context(candidate)),
        )
        for candidate in search.ranked:
            if candidate.logit is not None:  # the reranker cannot judge dates, so its share is boosted too
                candidate.blended += TUNING.rerank_weight * self._timeliness[candidate]
        search.ranked.sort(key=lambda candidate: -candidate.blended)

    def prefer_newest(self, search: Search) -> None:
        """Facts that answer about as well as the best one swap places, to be in order of confirmation."""
        ranked = search.ranked
        facts = [n for n, candidate in enumerate(ranked) if candidate.target.store.kind == "fact"][:_RIVALS]
        equals = [n for n in facts if _answers_as_well(ranked[n], ranked[facts[0]])]
        newest_first = sorted((ranked[n] for n in equals), key=lambda fact: -self._places[fact].confirmed_at)
        for n, fact in zip(equals, newest_first, strict=True):
            ranked[n] = fact

    def _boosted(self, target: StoreQuery, found: list[Candidate], periods: list[Period]) -> list[Candidate]:
        """One store's candidates, each memory once, with their neighbours. The top score stays as it was."""
        top = max(candidate.fused for candidate in found) or 1.0
        best = _with_neighbours(target, found, top)
        self._places |= best
        highest = max(candidate.fused for candidate in best)
        mentions = _mentioning(periods, target, [candidate.key for candidate in best])
        for candidate, place in best.items():
            nearness = max((_nearness(place.at, period) for period in periods), default=0.0)
            timeliness = PERIOD[target.store.kind] * (1.0 if candidate.key in mentions else nearness)
            is_named = place.speaker in self._speakers.get(target, ())
            candidate.fused += highest * timeliness + (SPEAKER if is_named else 0)
            self._timeliness[candidate] = timeliness
        scale = top / (max(candidate.fused for candidate in best) or 1.0)
        for candidate in best:
            candidate.fused = candidate.blended = scale * candidate.fused
        return list(best)


def keep_to_what_held(search: Search) -> None:
    """Without `as_of`, every turn counts: one from a clock that runs ahead has still been said."""
    for target in search.targets:
        if target.store.kind == "fact" or search.request.as_of:
            held = Not(Lapsed(search.query.now.timestamp()))
            target.where = all_of(target.where, held) if target.where else held


def _from_periods(target: StoreQuery, query: Query) -> list[Candidate]:
    """In a long history, none of the best matches need be from the time that was asked about."""
    if not query.periods:
        return []
    spans = tuple((start.timestamp(), (end + timedelta(1)).timestamp()) for start, end, _ in query.periods)
    then, depth = target.narrowed(During(spans)), _FROM_THE_PERIOD
    return fuse(then.by_keyword(query.text, depth), then.by_vector(depth), depth, TUNING.vector_weight)


def _with_neighbours(target: StoreQuery, found: list[Candidate], top: float) -> dict[Candidate, Place]:
    """Each memory's best passage and the turns around it, with what they gain from each other."""
    places = read_places(target.view, [candidate.key for candidate in found])
    best: dict[int, tuple[Candidate, Place]] = {}
    for candidate in sorted(found, key=lambda candidate: -candidate.fused):
        best.setdefault(places[candidate.key].memory, (candidate, places[candidate.key]))
    from_neighbours, from_thread = _lent(list(best.values()), top)
    for key, place in read_places(target.view, list(from_neighbours.keys() - best.keys())).items():
        best[key] = Candidate(target, key), place
    for key, (candidate, place) in best.items():
        lent = from_neighbours.get(key, 0.0) * min(1.0, _STANDS_ALONE / place.length)
        candidate.fused = candidate.fused / top + lent + from_thread.get(place.thread, 0.0)
    return dict(best.values())


def _lent(
    ranked: list[tuple[Candidate, Place]], top: float
) -> tuple[dict[int, float], dict[str | None, float]]:
    from_neighbours: dict[int, float] = {}
    from_thread: dict[str | None, float] = {None: 0.0}
    for candidate, place in ranked:
        score = candidate.fused / top
        from_thread.setdefault(place.thread, THREAD * score)
        for step, other in place.near.items():
            share = NEIGHBOURS[step] + (ANSWER if step == 1 and place.asks else 0)
            from_neighbours[other] = from_neighbours.get(other, 0.0) + share * score
    return from_neighbours, from_thread


def _mentioning(periods: Sequence[Period], target: StoreQuery, keys: list[int]) -> set[int]:
    """The flight "on 3 June" was talked about in April."""
    found: set[int] = set()
    for words in {period.words for period in periods if period.words}:
        having = [dict(target.view.keyword_among([term], keys)) for term in query_terms(words, ["en"])]
        found |= {key for key in keys if having and all(key in scores for scores in having)}
    return found


def _nearness(at: float, period: Period) -> float:
    early, late = ((period.start.timestamp() - at) / 86_400, (at - period.end.timestamp()) / 86_400)
    if early > 0:
        return max(0.0, 0.5 * (1 - early / DAYS_BEFORE))
    return 1.0 if late < 0 else max(0.0, 0.8 * (1 - late / DAYS_AFTER))


def _answers_as_well(fact: Candidate, best: Candidate) -> bool:
    """It has the question's words as the best does, and the best model at hand finds it nearly as good."""
    words, most = _matched(fact), _matched(best)
    if fact.logit is not None and best.logit is not None:
        return len(words) >= _SHARE_OF_WORDS * len(most) and fact.logit >= best.logit - _LOGIT_MARGIN
    similarity, highest = (each.target.similarity(each.cosine or 0.0) for each in (fact, best))
    return words >= most and similarity >= highest - _SIMILARITY_MARGIN


def _matched(fact: Candidate) -> set[str]:
    has = set(terms(fact.stored.passage.text, fact.stored.document.language))
    return {term[0] for term in fact.target.terms if has.intersection(term)}
