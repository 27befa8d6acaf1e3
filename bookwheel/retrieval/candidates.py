"""The first stage: each store's best passages by keyword and by vector, on scales that stores share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bookwheel.models.interfaces import CheckedEmbedder, Vectors
from bookwheel.records import StoreRecord
from bookwheel.storage.interface import StoredPassage, View
from bookwheel.text.analysis import Term, query_terms


@dataclass(eq=False)
class Probe:
    """One query, as one store needs it."""

    store: StoreRecord
    view: View
    vector: Vectors | None
    last_part: Vectors | None = None  # the vector of what follows the query's last colon or semicolon
    terms: list[Term] = field(default_factory=list)
    full_score: float = 1.0

    def coverage(self, bm25: float) -> float:
        """BM25 as a share of the query: about 1 for a passage with all of its words."""
        return bm25 / self.full_score

    def similarity(self, cosine: float) -> float:
        """A cosine on the model's own scale: about 0 for unrelated text, and 1 for an answer."""
        embedder = self.store.embedder
        return (cosine - embedder.unrelated) / (embedder.related - embedder.unrelated)


@dataclass(slots=True, eq=False)
class Candidate:
    """A passage on its way through the stages, each of which fills in its part."""

    probe: Probe
    key: int
    bm25: float | None = None
    cosine: float | None = None
    fused: float = 0.0
    stored: StoredPassage = field(init=False)
    timely: float = 0.0  # for a memory, how well its date suits the query
    lead: str = ""  # for the reranker to read first
    logit: float | None = None
    blended: float = 0.0
    score: float = 0.0
    near_duplicate: bool = False


def embed_query(embedder: CheckedEmbedder, query: str) -> Vectors:
    """A query too long for the model is the mean of its parts."""

    def parts(text: str) -> list[str]:
        if embedder.count_tokens(text) <= embedder.max_tokens or len(text) == 1:
            return [text]
        middle = max(text.rfind(" ", len(text) // 4, len(text) // 2), 0) or len(text) // 2
        return parts(text[:middle]) + parts(text[middle:])

    total = embedder.embed_queries(parts(query)).sum(axis=0)
    return np.asarray(total / max(float(np.linalg.norm(total)), 1e-12), dtype=np.float32)


def by_keyword(probes: Sequence[Probe], query: str, depth: int) -> list[Candidate]:
    found = []
    for probe in probes:
        probe.terms = query_terms(query, probe.view.languages)
        if probe.terms:
            scores, probe.full_score = probe.view.keyword(probe.terms, depth)
            found += [Candidate(probe, key, bm25=score) for key, score in scores]
    return found


def by_vector(probes: Sequence[Probe], depth: int) -> list[Candidate]:
    return [
        Candidate(probe, key, cosine=cosine)
        for probe in probes
        if probe.vector is not None
        for key, cosine in probe.view.vector(probe.vector, depth)
    ]


def read_passages(shortlist: Sequence[Candidate]) -> None:
    """From the catalogue, those that an earlier stage has not read."""
    for probe, own in by_probe([c for c in shortlist if not hasattr(c, "stored")]).items():
        for key, stored in probe.view.passages(list(own)).items():
            own[key].stored = stored


def fill_in_scores(shortlist: Sequence[Candidate]) -> None:
    """Give each passage that has been read the score of the search that did not find it."""
    for probe, own in by_probe(shortlist).items():
        for candidate in own.values():
            if candidate.cosine is None and probe.vector is not None:
                candidate.cosine = float((candidate.stored.vectors @ probe.vector).max())
        if probe.terms and (unscored := [key for key in own if own[key].bm25 is None]):
            for key, score in probe.view.keyword_among(probe.terms, unscored):
                own[key].bm25 = score


def by_probe(shortlist: Sequence[Candidate]) -> dict[Probe, dict[int, Candidate]]:
    grouped: dict[Probe, dict[int, Candidate]] = {}
    for candidate in shortlist:
        grouped.setdefault(candidate.probe, {})[candidate.key] = candidate
    return grouped
