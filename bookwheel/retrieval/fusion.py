"""One ranking from two, by min-max normalised score."""

from collections.abc import Sequence

from bookwheel.retrieval.candidates import Candidate, Probe

Lifts = dict[tuple[Probe, int], float]  # by passage

# A list's best earns the full weight only if it is this good. Otherwise the nearest of many unrelated
# vectors would outrank the one passage that has a rare word.
_STRONG_SIMILARITY = 1.25
_STRONG_COVERAGE = 0.75


def fuse(
    by_keyword: Sequence[Candidate], by_vector: Sequence[Candidate], depth: int, vector_weight: float
) -> list[Candidate]:
    """Unlike rank fusion, this keeps how far ahead a clear winner is."""
    weight = vector_weight if by_keyword and by_vector else float(bool(by_vector))
    similarities = _normalised(
        [c.probe.similarity(c.cosine or 0) for c in by_vector], depth, _STRONG_SIMILARITY
    )
    coverages = _normalised([c.probe.coverage(c.bm25 or 0) for c in by_keyword], depth, _STRONG_COVERAGE)
    merged = {}
    for candidate, similarity in zip(by_vector, similarities, strict=True):
        candidate.fused = candidate.blended = weight * similarity
        merged[candidate.probe, candidate.key] = candidate
    for candidate, coverage in zip(by_keyword, coverages, strict=True):
        both = merged.setdefault((candidate.probe, candidate.key), candidate)
        both.bm25 = candidate.bm25
        both.fused = both.blended = both.fused + (1 - weight) * coverage
    return sorted(merged.values(), key=lambda candidate: -candidate.fused)


def lifted(ranked: list[Candidate], lifts: Lifts, *, keep_best: bool = True) -> list[Candidate]:
    """Add to the scores, and scale them back so that the top one is what it was.

    The best hit gets the largest lift, so that what is only like it or near it cannot take its place.
    """
    if not lifts or not (top := ranked[0].fused):
        return ranked
    if keep_best:
        lifts = lifts | {(ranked[0].probe, ranked[0].key): max(lifts.values())}
    merged = {(candidate.probe, candidate.key): candidate for candidate in ranked}
    for place, lift in lifts.items():
        if place not in merged:
            merged[place] = Candidate(*place)
        merged[place].fused += lift
    ranked = sorted(merged.values(), key=lambda candidate: -candidate.fused)
    scale = top / ranked[0].fused
    for candidate in ranked:
        candidate.fused = candidate.blended = scale * candidate.fused
    return ranked


def _normalised(scores: list[float], depth: int, strong: float) -> list[float]:
    """Up to 1 for the best, and 0 for the last at `depth`. In a shorter list, 0 is for no match at all."""
    low = sorted(scores)[-depth] if len(scores) >= depth else min([0.0, *scores])
    spread = max([strong, *scores]) - low
    return [max(0.0, score - low) / spread if spread else 1.0 for score in scores]
