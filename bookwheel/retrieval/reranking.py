"""A cross-encoder's second opinion on the best candidates."""

from bookwheel.models.interfaces import CheckedReranker
from bookwheel.retrieval.candidates import Candidate
from bookwheel.text.context import context_line, with_context

_LEAST_SPREAD = 2.0  # logits; smaller differences are noise, and must not be stretched over the whole range


def rerank(
    query: str, ranked: list[Candidate], reranker: CheckedReranker, depth: int, weight: float
) -> list[Candidate]:
    """Blend its score with the fused one. Left to order the list alone, it ranks worse than fusion."""
    top, rest = ranked[:depth], ranked[depth:]
    logits = reranker.score(query, [_as_read(candidate) for candidate in top])
    low, spread = min(logits), max(max(logits) - min(logits), _LEAST_SPREAD)
    for candidate in ranked:
        candidate.blended = (1 - weight) * candidate.fused
    for candidate, logit in zip(top, logits, strict=True):
        candidate.logit = logit
        candidate.blended += weight * (logit - low) / spread
    return sorted(top, key=lambda candidate: -candidate.blended) + rest


def _as_read(candidate: Candidate) -> str:
    document, passage = candidate.stored.document, candidate.stored.passage
    context = context_line(document.name, document.title, passage.headings)
    return with_context(candidate.lead, with_context(context, passage.text))
