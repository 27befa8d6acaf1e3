"""Pseudo-relevance feedback after Rocchio (1971): what is like the best hits is probably wanted too."""

from collections.abc import Sequence

import numpy as np

from bookwheel.retrieval.candidates import Candidate, by_probe
from bookwheel.retrieval.fusion import lifted

_POOL = 40  # candidates that are scored again
_LEAST = 100  # candidates; in a smaller store, the best few seldom share a subject


def feedback(ranked: list[Candidate], best: Sequence[Candidate], weight: float) -> list[Candidate]:
    """Lift each candidate by how far it lies in the direction that sets the best apart from the others."""
    pool, embedder = ranked[:_POOL], best[0].probe.store.embedder
    probes = by_probe(pool)
    if len(ranked) < _LEAST or any(p.vector is None or p.store.embedder != embedder for p in probes):
        return ranked
    known = {probe: probe.view.embeddings(list(own)) for probe, own in probes.items()}
    vectors = np.array([known[c.probe][c.key] for c in pool])
    likeness = vectors @ (vectors[: len(best)].mean(axis=0) - vectors.mean(axis=0))
    lifts = weight * (likeness - likeness.min()) / (embedder.related - embedder.unrelated)
    return lifted(ranked, {(c.probe, c.key): lift for c, lift in zip(pool, lifts.tolist(), strict=True)})
