"""An answer often runs on over a cut, so a passage gains from matches just before and after it."""

from bookwheel.retrieval.candidates import Candidate, read_passages
from bookwheel.retrieval.fusion import Lifts, lifted

_POOL = 20
_SHARE = 0.15  # of each neighbour's score


def with_neighbours(ranked: list[Candidate]) -> list[Candidate]:
    """Only within a section: under another heading, the subject has changed."""
    pool = {(candidate.probe, candidate.key): candidate for candidate in ranked[:_POOL]}
    pairs = [
        (first, pool[probe, key + 1]) for (probe, key), first in pool.items() if (probe, key + 1) in pool
    ]
    read_passages([candidate for pair in pairs for candidate in pair])
    lifts: Lifts = {}
    for first, second in pairs:
        if first.stored.passage.headings == second.stored.passage.headings:
            for taker, giver in ((first, second), (second, first)):
                place = taker.probe, taker.key
                lifts[place] = lifts.get(place, 0.0) + _SHARE * giver.fused
    return lifted(ranked, lifts)
