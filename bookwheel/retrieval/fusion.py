"""One ranking from two, by min-max normalised score (Bruch, Gai and Ingber 2023)."""

from collections.abc import Sequence

from bookwheel.retrieval.candidates import Candidate

VECTOR_WEIGHT = 0.6


def fuse(by_keyword: Sequence[Candidate], by_vector: Sequence[Candidate], depth: int) -> list[Candidate]:
    """Unlike rank fusion, this keeps how far ahead a clear winner is."""
    weight = VECTOR_WEIGHT if by_keyword and by_vector else float(bool(by_vector))
    merged = {}
    for candidate, share in _normalised(
        by_vector, [c.probe.similarity(c.cosine or 0) for c in by_vector], depth
    ):
        candidate.fused = weight * share
        merged[candidate.probe, candidate.key] = candidate
    for candidate, share in _normalised(
        by_keyword, [c.probe.coverage(c.bm25 or 0) for c in by_keyword], depth
    ):
        both = merged.setdefault((candidate.probe, candidate.key), candidate)
        both.bm25 = candidate.bm25
        both.fused += (1 - weight) * share
    for candidate in merged.values():
        candidate.blended = candidate.fused
    return sorted(merged.values(), key=lambda candidate: -candidate.fused)


def _normalised(found: Sequence[Candidate], scores: list[float], depth: int) -> list[tuple[Candidate, float]]:
    """1 for the best, and 0 for the last at `depth`. In a shorter list, 0 is for no match at all."""
    ranked = sorted(zip(found, scores, strict=True), key=lambda pair: -pair[1])
    if not ranked:
        return []
    low = ranked[depth - 1][1] if len(ranked) >= depth else min(0.0, ranked[-1][1])
    spread = ranked[0][1] - low
    return [(candidate, max(0.0, score - low) / spread if spread else 1.0) for candidate, score in ranked]
