"""Moving near-duplicates down, so that copies of one passage do not fill the list."""

from functools import cache
from itertools import pairwise

from bookwheel.retrieval.candidates import Candidate

KEPT_SHARE = 0.85  # of its score, so a copy never falls below a clearly worse hit
_LEAST_OVERLAP = 0.75  # the share of their pairs of neighbouring words that two passages have in common


def demote_duplicates(ranked: list[Candidate]) -> list[Candidate]:
    pairs = cache(_pairs)
    originals: dict[str, list[str]] = {}
    for candidate in ranked:
        text = candidate.stored.passage.text.casefold()
        landmarks = _landmarks(text)
        suspects = {other for landmark in landmarks for other in originals.get(landmark, ())}
        if any(_overlap(pairs(text), pairs(other)) for other in suspects):
            candidate.near_duplicate = True
            candidate.score *= KEPT_SHARE
        else:
            for landmark in landmarks:
                originals.setdefault(landmark, []).append(text)
    return sorted(ranked, key=lambda candidate: -candidate.score)


def _landmarks(text: str) -> set[str]:
    """Near-duplicates share a start, an end or a sentence. Comparing all pairs would take milliseconds."""
    return {" ".join(text[:64].split())[:24], " ".join(text[-64:].split())[-24:], *text.split(". ")}


def _pairs(text: str) -> set[tuple[str, str]]:
    """Of neighbouring words, or of characters in a script without spaces."""
    words = text.split()
    return set(pairwise(["", *(words if 16 * len(words) > len(text) else "".join(words))]))


def _overlap(these: set[tuple[str, str]], those: set[tuple[str, str]]) -> bool:
    shared = len(these & those)
    return shared >= _LEAST_OVERLAP * (len(these) + len(those) - shared)
