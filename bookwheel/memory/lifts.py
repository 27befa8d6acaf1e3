"""What a memory gains from where it stands: the turns around it, its thread, its speaker and its date."""

from collections.abc import Collection, Sequence

from bookwheel.memory.periods import Period
from bookwheel.retrieval.candidates import Candidate, Probe
from bookwheel.storage.remembering import Place
from bookwheel.text.analysis import query_terms

# Shares of the best score. docs/benchmarks.md has what each is worth.
NEIGHBOURS = {-1: 0.2, 1: 0.25, 2: 0.15}  # of a turn's score, for the turn at this distance
ANSWER = 0.2  # more, for the turn after a question
THREAD = 0.4
SPEAKER = 0.5
PERIOD = {"turn": 1.2, "fact": 0.2}  # a fact's date tells less, since it goes on holding
DAYS_BEFORE, DAYS_AFTER = 2, 14  # people tell of a thing for some time after it happened
_STANDS_ALONE = 400  # characters; a longer turn needs less from its neighbours
_LEAD = 200  # characters


def lifted(
    found: Sequence[Candidate], speakers: Collection[str], periods: Sequence[Period]
) -> list[tuple[Candidate, Place]]:
    """One store's candidates, each memory once, with their neighbours. The best keeps the best's score."""
    probe, top = found[0].probe, max(candidate.fused for candidate in found) or 1.0
    places = probe.view.places([candidate.key for candidate in found])
    best: dict[int, tuple[Candidate, Place]] = {}
    for candidate in sorted(found, key=lambda candidate: -candidate.fused):
        best.setdefault(places[candidate.key].memory, (candidate, places[candidate.key]))
    from_neighbours, from_thread = _lent(list(best.values()), top)
    for key, place in probe.view.places(list(from_neighbours.keys() - best.keys())).items():
        best[key] = Candidate(probe, key), place
    for key, (candidate, place) in best.items():
        lent = from_neighbours.get(key, 0.0) * min(1.0, _STANDS_ALONE / place.length)
        candidate.fused = candidate.fused / top + lent + from_thread.get(place.thread, 0.0)
    highest = max(candidate.fused for candidate, _ in best.values())
    mentions = _mentioning(periods, probe, [candidate.key for candidate, _ in best.values()])
    for candidate, place in best.values():
        nearness = max((_nearness(place.at, period) for period in periods), default=0.0)
        candidate.timely = PERIOD[probe.store.kind] * max(nearness, candidate.key in mentions)
        candidate.fused += highest * candidate.timely + SPEAKER * (place.speaker in speakers)
    scale = top / (max(candidate.fused for candidate, _ in best.values()) or 1.0)
    for candidate, _ in best.values():
        candidate.fused = candidate.blended = scale * candidate.fused
    return list(best.values())


def lead_in(placed: Sequence[tuple[Candidate, Place]]) -> None:
    """A short turn is often an answer, which the reranker cannot judge without the turn before."""
    for candidate, place in placed:
        if place.length < _STANDS_ALONE and -1 in place.near:
            (before,) = candidate.probe.view.passages([place.near[-1]]).values()
            candidate.lead = f"{before.document.title}: {before.passage.text[-_LEAD:]}"


def _lent(
    ranked: list[tuple[Candidate, Place]], top: float
) -> tuple[dict[int, float], dict[str | None, float]]:
    from_neighbours: dict[int, float] = {}
    from_thread: dict[str | None, float] = {None: 0.0}
    for candidate, place in ranked:
        score = candidate.fused / top
        from_thread.setdefault(place.thread, THREAD * score)
        for step, other in place.near.items():
            share = NEIGHBOURS[step] + ANSWER * (step == 1 and place.asks)
            from_neighbours[other] = from_neighbours.get(other, 0.0) + share * score
    return from_neighbours, from_thread


def _mentioning(periods: Sequence[Period], probe: Probe, keys: list[int]) -> set[int]:
    """The flight "on 3 June" was talked about in April."""
    found: set[int] = set()
    for words in {period.words for period in periods if period.words}:
        having = [dict(probe.view.keyword_among([term], keys)) for term in query_terms(words, ["en"])]
        found |= {key for key in keys if having and all(key in scores for scores in having)}
    return found


def _nearness(at: float, period: Period) -> float:
    early, late = ((period.start.timestamp() - at) / 86_400, (at - period.end.timestamp()) / 86_400)
    if early > 0:
        return max(0.0, 0.5 * (1 - early / DAYS_BEFORE))
    return 1.0 if late < 0 else max(0.0, 0.8 * (1 - late / DAYS_AFTER))
