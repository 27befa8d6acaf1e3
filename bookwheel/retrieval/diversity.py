"""Moving near-duplicates down, so that copies of one passage do not fill the list."""

from itertools import pairwise

from bookwheel.retrieval.candidates import Candidate

KEPT_SHARE = 0.85  # of its score, so a copy never falls below a clearly worse hit
_LEAST_OVERLAP = 0.75  # the share of their pairs of neighbouring words that two passages have in common


def demote_duplicates(ranked: list[Candidate]) -> list[Candidate]:
    originals: list[tuple[list[str], set[str]]] = []
    for candidate in ranked:
        words = _words(candidate.stored.passage.text)
        vocabulary = set(words)
        if any(
            _overlap(vocabulary, other) and _overlap(_pairs(words), _pairs(same)) for same, other in originals
        ):
            candidate.near_duplicate = True
            candidate.score *= KEPT_SHARE
        else:
            originals.append((words, vocabulary))
    return sorted(ranked, key=lambda candidate: -candidate.score)


def _words(text: str) -> list[str]:
    """Or characters, in a script without spaces."""
    words = text.casefold().split()
    return words if 16 * len(words) > len(text) else list("".join(words))


def _pairs(words: list[str]) -> set[str]:
    return {f"{first} {second}" for first, second in pairwise(["", *words])}


def _overlap(these: set[str], those: set[str]) -> bool:
    if min(len(these), len(those)) < _LEAST_OVERLAP * max(len(these), len(those)):
        return False
    shared = len(these & those)
    return shared >= _LEAST_OVERLAP * (len(these) + len(those) - shared)
