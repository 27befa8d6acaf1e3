"""What a turn gains from the turns around it, and from its thread."""

from collections import defaultdict
from collections.abc import Iterator

from bookwheel.retrieval.pipeline import Candidate
from bookwheel.storage.catalogue.memory_table import Place, read_places

# Shares of a turn's score, which others gain.
AROUND, _REACH = 0.1, 4  # each of so many turns on either side
ANSWER = 0.35  # more, for the turn after a question
PROMPT, LONG_REPLY = 0.1, 0.4  # more, for the turn before: a long reply is on the subject of its prompt
THREAD = 0.3  # every turn of the thread, from its best
_LONG = 400  # characters


def with_neighbours(found: list[Candidate], top: float) -> dict[Candidate, Place]:
    """Each memory's best passage and the turns around it, scored as shares of `top`, with their gains."""
    target = found[0].target
    places = read_places(target.view, [candidate.key for candidate in found])
    best: dict[int, tuple[Candidate, Place]] = {}
    for candidate in sorted(found, key=lambda candidate: -candidate.fused):
        best.setdefault(places[candidate.key].memory, (candidate, places[candidate.key]))
    near = {key for _, place in best.values() for key in place.near.values()}
    for key, place in read_places(target.view, sorted(near - best.keys())).items():
        best[key] = Candidate(target, key), place
    gains = _gains([(candidate.fused, place) for candidate, place in best.values()])
    for key, (candidate, _) in best.items():
        candidate.fused = (candidate.fused + gains[key]) / top
    return dict(best.values())


def _gains(scored: list[tuple[float, Place]]) -> dict[int, float]:
    """By memory. `scored` has the best first."""
    before = {place.memory: place.near[-1] for _, place in scored if -1 in place.near}
    after = {place.memory: place.near[1] for _, place in scored if 1 in place.near}
    gains, best_of_thread = defaultdict[int, float](float), dict[str | None, float]({None: 0.0})
    for score, place in scored:
        gains[place.memory] += THREAD * best_of_thread.setdefault(place.thread, score)
        for other in (*_walk(place.memory, before), *_walk(place.memory, after)):
            gains[other] += AROUND * score
        if place.asks and 1 in place.near:
            gains[place.near[1]] += ANSWER * score
        if -1 in place.near:
            gains[place.near[-1]] += (PROMPT + LONG_REPLY * (1 - _LONG / max(place.length, _LONG))) * score
    return gains


def _walk(memory: int, links: dict[int, int]) -> Iterator[int]:
    for _ in range(_REACH):
        if memory not in links:
            return
        yield (memory := links[memory])
