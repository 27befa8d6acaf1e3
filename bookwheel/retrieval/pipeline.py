"""A search on its way through a ranking, and the stages that every ranking has.

A stage is a function that changes the `Search`. A ranking is a list of stages: search.py has the one for
documents, and memory/recall.py the one for memories.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple, Self, TypedDict

import numpy as np

from bookwheel.errors import InputError
from bookwheel.filters import Filter, HasId
from bookwheel.models.cache import ModelCache, reads_only_english
from bookwheel.models.interfaces import CheckedEmbedder, CheckedReranker
from bookwheel.records import DocumentInfo, Hit, Mode, StoredPassage, StoreRecord, Tuning, Vectors
from bookwheel.retrieval.query import History, Query, check_history, check_queries
from bookwheel.settings import require_choice
from bookwheel.storage import Storage
from bookwheel.storage.catalogue.rows import stored_passages
from bookwheel.storage.catalogue.vectors import has_pending, pending_among
from bookwheel.storage.engine import POSITION_BITS, View
from bookwheel.text.analysis import Term, query_terms
from bookwheel.text.context import context_line, with_context
from bookwheel.text.languages import is_latin

MAX_HITS = 1000
CANDIDATES = 100  # from each of keyword and vector search
SHORTLIST = 30  # candidates that are always read, so that the top of the list does not depend on k
_SPARE = 10  # hits beyond k, to take the place of near-duplicates
# A list's best earns the full weight in fusion only if it is this good. Otherwise the nearest of many
# unrelated vectors would outrank the one passage that has a rare word.
_STRONG_SIMILARITY, _STRONG_COVERAGE = 1.25, 0.75
_FEWEST_MATCHES, _EMBEDDED_FIRST = 5, 16
_LEAST_SPREAD = 2.0  # logits; smaller differences are noise, and must not be stretched over the whole range


# Takes a store's id, pending passages to embed first, and whether to wait a moment for them.
Hurry = Callable[[str, list[int], bool], None]


class Options(TypedDict, total=False):
    """The fields of Request that `Store.search` takes by keyword."""

    min_score: float
    explain: bool
    rewrite: bool
    history: History


@dataclass(frozen=True)
class Request:
    query: str | Sequence[str] = ()
    k: int = 10
    mode: Mode = "hybrid"
    rerank: bool = True
    where: Filter | None = None
    min_score: float = 0.0
    explain: bool = False
    rewrite: bool = False  # also search for each part of the question
    history: History = ()  # the conversation before the query
    may_chat: bool = True  # whether the chat model may write those parts
    tuning: Tuning | None = None  # in place of the stores' own
    as_of: datetime | None = None  # the time at which the question is taken to be asked
    queries: tuple[Query, ...] = field(init=False)

    def __post_init__(self) -> None:
        now = self.as_of or datetime.now(UTC)
        earlier = check_history(self.history)
        object.__setattr__(self, "queries", tuple(Query(q, earlier, now) for q in check_queries(self.query)))
        require_choice("The mode", self.mode, ("hybrid", "keyword", "vector"))
        if isinstance(self.k, bool) or not isinstance(self.k, int) or not 1 <= self.k <= MAX_HITS:
            raise InputError(f"k must be a whole number from 1 to {MAX_HITS:,}, not {self.k!r}.")
        if not isinstance(self.min_score, int | float) or not 0 <= self.min_score <= 1:
            raise InputError(f"The minimum score must be a number from 0 to 1, not {self.min_score!r}.")


class Results(NamedTuple):
    queries: tuple[str, ...]  # that were searched
    hits: list[Hit]


@dataclass(eq=False)
class StoreQuery:
    """The query as one store needs it. It puts that store's scores on scales that all stores share."""

    store: StoreRecord
    where: Filter | None
    wording: str = ""  # what is embedded, if not the search's text
    vector: Vectors | None = None
    embedded: dict[str, Vectors] = field(default_factory=dict)  # the vectors of Search.other_texts
    # By key: the documents that the query names, and how surely.
    named: dict[int, tuple[DocumentInfo, float]] = field(default_factory=dict)
    view: View = field(init=False)
    terms: list[Term] = field(default_factory=list)
    full_score: float = 1.0
    has_pending: bool = False  # passages with no vector yet

    @property
    def named_documents(self) -> Filter:
        return HasId(tuple(document.id for document, _ in self.named.values()))

    def coverage(self, bm25: float) -> float:
        """BM25 as a share of the query: about 1 for a passage with all of its words."""
        return bm25 / self.full_score

    def similarity(self, cosine: float) -> float:
        """A cosine on the model's own scale: about 0 for unrelated text, and 1 for an answer."""
        embedder = self.store.embedder
        return (cosine - embedder.unrelated) / (embedder.related - embedder.unrelated)

    def narrowed(self, where: Filter) -> Self:
        narrower = copy(self)
        narrower.view = self.view.narrowed(where)
        return narrower

    def searched_for(self, text: str, search: "Search", where: Filter | None = None) -> list["Candidate"]:
        """A further search of the same view, for one of `search.other_texts`."""
        other = self.narrowed(where) if where else copy(self)
        other.vector = self.embedded.get(text)
        by_keyword = other.by_keyword(text, CANDIDATES) if search.mode != "vector" else []
        return fuse(by_keyword, other.by_vector(CANDIDATES), CANDIDATES, search.tuning.vector_weight)

    def by_keyword(self, text: str, depth: int) -> list["Candidate"]:
        self.terms = query_terms(text, self.view.languages)
        if not self.terms:
            return []
        scores, self.full_score = self.view.keyword(self.terms, depth)
        pending = pending_among(self.view.db, self.view.store, dict(scores)) if self.has_pending else ()
        return [Candidate(self, key, bm25=score, is_pending=key in pending) for key, score in scores]

    def by_vector(self, depth: int) -> list["Candidate"]:
        scores = [] if self.vector is None else self.view.vector(self.vector, depth)
        return [Candidate(self, key, cosine=cosine) for key, cosine in scores]


@dataclass(slots=True, eq=False)
class Candidate:
    """A passage that may become a hit. Each stage fills in its part."""

    target: StoreQuery
    key: int
    bm25: float | None = None
    cosine: float | None = None
    is_pending: bool = False
    fused: float = 0.0
    stored: StoredPassage = field(init=False)
    logit: float | None = None
    blended: float = 0.0
    score: float = 0.0
    near_duplicate: bool = False
    missing: tuple[str, ...] = ()
    has_every_word: bool = False  # of a terse query
    lacks_a_name: bool = False  # that it should have
    is_about_another: bool = False  # than what the query names

    @property
    def is_in_named_document(self) -> bool:
        return self.key >> POSITION_BITS in self.target.named


class Search:
    def __init__(
        self,
        storage: Storage,
        models: ModelCache,
        stores: Sequence[StoreRecord],
        request: Request,
        query: Query,
    ) -> None:
        self.storage, self.models, self.request, self.query = storage, models, request, query
        self.targets = [StoreQuery(store, request.where) for store in stores]
        tunings = {store.tuning for store in stores}  # stores that differ are searched with the defaults
        self.tuning = request.tuning or (tunings.pop() if len(tunings) == 1 else Tuning())
        self.wanted = max(
            SHORTLIST, self.tuning.rerank_depth, request.k + _SPARE
        )  # the candidates that are read
        self.mode, self.reranks = request.mode, request.rerank
        self.embedders: dict[StoreQuery, CheckedEmbedder] = {}
        self.text = query.text  # in the stores' own words, once `reword` has run
        self.rest = ""  # the text without the name of a document, if it names one
        self.question = ""  # what the reranker is asked, if not the text
        self.rewordings: dict[str, str] = {}  # by the word that was typed
        self.other_texts: list[str] = []  # that later stages search for
        self.ranked: list[Candidate] = []
        self.views = ExitStack()
        self.hurry: Hurry
        self.milliseconds: dict[str, float] = {}

    def open_views(self) -> ExitStack:
        """Until `views` is closed. No model may be called meanwhile."""
        with self.timed("open"):
            for target in self.targets:
                indexes = self.storage.indexes(target.store.id)
                target.view = self.views.enter_context(indexes.view(target.store, target.where))
        return self.views

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """For explanations, and for OpenTelemetry."""
        start = time.perf_counter()
        with _span(f"search.{name}"):
            yield
        self.milliseconds[name] = self.milliseconds.get(name, 0.0) + 1000 * (time.perf_counter() - start)


Ranking = Sequence[Callable[[Search], None]]


def choose_models(search: Search) -> None:
    """To an English model, all text in another script looks alike. It would only bury the keyword matches."""
    is_readable = is_latin(search.query.text) or not all(reads_only_english(t.store) for t in search.targets)
    if not is_readable and search.mode != "vector":
        search.mode, search.reranks = "keyword", False
    with search.timed("load"):
        search.embedders = {
            t: search.models.embedder(t.store) for t in search.targets if search.mode != "keyword"
        }


def embed_query(search: Search) -> None:
    """No view is open meanwhile."""
    embed = cache(_embed_query)
    with search.timed("embed"):
        for target, embedder in search.embedders.items():
            target.vector = embed(embedder, target.wording or search.text)
            target.embedded = {text: embed(embedder, text) for text in search.other_texts}


def embed_best_pending(search: Search) -> None:
    """Vectors for the few that match the words best bring a search close to what it will be with them all."""
    for target in search.targets:
        target.has_pending = search.storage.vectors(target.store.id).has_pending()
    if not (waiting := [target for target in search.targets if target.has_pending]):
        return
    search.mode = "hybrid" if search.mode == "vector" else search.mode  # or they could not be found at all
    with search.open_views():
        best = {target: _likeliest_by_keyword(target, search) for target in waiting}
    with search.timed("embed"):
        for target, own in best.items():
            keys = [candidate.key for candidate in own if candidate.is_pending]
            search.hurry(target.store.id, keys, search.reranks and search.mode == "hybrid")


def find_candidates(search: Search) -> None:
    """Each store's best passages by keyword and by vector, as one list."""
    depth, targets = max(CANDIDATES, search.wanted), search.targets
    search.open_views()
    for target in targets:  # in this snapshot, since a write may have come after any earlier look
        target.has_pending = has_pending(target.view.db, target.view.store)
    with search.timed("keyword"):
        by_keyword = [c for t in targets if search.mode != "vector" for c in t.by_keyword(search.text, depth)]
    with search.timed("vector"):
        by_vector = [candidate for target in targets for candidate in target.by_vector(depth)]
    with search.timed("fuse"):
        search.ranked = fuse(by_keyword, by_vector, depth, search.tuning.vector_weight)


def read_shortlist(search: Search) -> None:
    """Keep the best, read their text, and give each the score of the search that did not find it."""
    del search.ranked[search.wanted :]
    with search.timed("read"):
        read_passages(search.ranked)
        for target, own in by_target(search.ranked).items():
            for candidate in own.values():
                if candidate.cosine is None and target.vector is not None and not candidate.is_pending:
                    candidate.cosine = float((candidate.stored.vectors @ target.vector).max())
            if target.terms and (unscored := [key for key in own if own[key].bm25 is None]):
                for key, score in target.view.keyword_among(target.terms, unscored):
                    own[key].bm25 = score


def cut_shortlist(search: Search) -> None:
    del search.ranked[max(search.tuning.rerank_depth, search.request.k + _SPARE) :]


def with_its_context(candidate: Candidate) -> str:
    document, passage = candidate.stored.document, candidate.stored.passage
    return with_context(context_line(document.name, document.title, passage.headings), passage.text)


def rerank(search: Search, text_of: Callable[[Candidate], str], least_spread: float = _LEAST_SPREAD) -> None:
    """Blend the cross-encoder's score with the fused one. Alone, it ranks worse than fusion does."""
    search.views.close()  # before a model runs
    if not (search.ranked and search.reranks and (reranker := _reranker(search))):
        return
    with search.timed("rerank"):
        depth, weight = search.tuning.rerank_depth, search.tuning.rerank_weight
        top = search.ranked[:depth]
        logits = reranker.score(search.question or search.text, list(map(text_of, top)))
        low, spread = min(logits), max(max(logits) - min(logits), least_spread)
        for candidate in search.ranked:
            candidate.blended = (1 - weight) * candidate.fused
        for candidate, logit in zip(top, logits, strict=True):
            candidate.logit = logit
            candidate.blended += weight * (logit - low) / spread
        search.ranked[:depth] = sorted(top, key=lambda candidate: -candidate.blended)


def fuse(
    by_keyword: Sequence[Candidate], by_vector: Sequence[Candidate], depth: int, vector_weight: float
) -> list[Candidate]:
    """By min-max normalised score. Unlike rank fusion, this keeps how far ahead a clear winner is.

    Where some are pending, the vectors' list is drawn from fewer passages, so less of it counts as a match.
    A pending passage gets an estimate for its vector, which is a little above its score by keyword.
    """
    weight = vector_weight if by_keyword and by_vector else float(bool(by_vector))
    pending = sum(candidate.is_pending for candidate in by_keyword) / max(1, len(by_keyword))
    similarities = _normalised(
        [c.target.similarity(c.cosine or 0) for c in by_vector],
        max(_FEWEST_MATCHES, round(depth * (1 - pending))),
        _STRONG_SIMILARITY,
    )
    coverages = _normalised([c.target.coverage(c.bm25 or 0) for c in by_keyword], depth, _STRONG_COVERAGE)
    merged = {}
    for candidate, similarity in zip(by_vector, similarities, strict=True):
        candidate.fused = candidate.blended = weight * similarity
        merged[candidate.target, candidate.key] = candidate
    for candidate, coverage in zip(by_keyword, coverages, strict=True):
        both = merged.setdefault((candidate.target, candidate.key), candidate)
        both.bm25 = candidate.bm25
        estimate = weight * math.sqrt(coverage) if candidate.is_pending else 0.0
        both.fused = both.blended = both.fused + (1 - weight) * coverage + estimate
    return sorted(merged.values(), key=lambda candidate: -candidate.fused)


def read_passages(candidates: Sequence[Candidate]) -> None:
    """From the catalogue, those that an earlier stage has not read."""
    for target, own in by_target([c for c in candidates if not hasattr(c, "stored")]).items():
        for key, stored in stored_passages(target.view, list(own)).items():
            own[key].stored, own[key].is_pending = stored, not len(stored.vectors)


def by_target(candidates: Sequence[Candidate]) -> dict[StoreQuery, dict[int, Candidate]]:
    grouped: dict[StoreQuery, dict[int, Candidate]] = {}
    for candidate in candidates:
        grouped.setdefault(candidate.target, {})[candidate.key] = candidate
    return grouped


def _likeliest_by_keyword(target: StoreQuery, search: Search) -> list[Candidate]:
    """If the query names documents, the answer is most likely to match its other words, inside those."""
    if not target.named:
        return target.by_keyword(search.text, _EMBEDDED_FIRST)
    return target.narrowed(target.named_documents).by_keyword(search.rest, _EMBEDDED_FIRST)


def _reranker(search: Search) -> CheckedReranker | None:
    """Stores that differ in their reranker are searched together without one."""
    with search.timed("load"):
        rerankers = {search.models.reranker(target.store.preset) for target in search.targets}
    return rerankers.pop() if len(rerankers) == 1 else None


def _embed_query(embedder: CheckedEmbedder, query: str) -> Vectors:
    """A query too long for the model is the mean of its parts."""

    def parts(text: str) -> list[str]:
        if embedder.count_tokens(text) <= embedder.max_tokens or len(text) == 1:
            return [text]
        middle = max(text.rfind(" ", len(text) // 4, len(text) // 2), 0) or len(text) // 2
        return parts(text[:middle]) + parts(text[middle:])

    total = embedder.embed_queries(parts(query)).sum(axis=0)
    return np.asarray(total / max(float(np.linalg.norm(total)), 1e-12), dtype=np.float32)


def _normalised(scores: list[float], depth: int, strong: float) -> list[float]:
    """Up to 1 for the best, and 0 for the last at `depth`. In a shorter list, 0 is for no match at all."""
    low = sorted(scores)[-depth] if len(scores) >= depth else min([0.0, *scores])
    spread = max([strong, *scores]) - low
    return [max(0.0, score - low) / spread if spread else 1.0 for score in scores]


def _span(name: str) -> AbstractContextManager[object]:
    """A program without OpenTelemetry's SDK records nothing, and need not pay for the import."""
    if "opentelemetry.sdk.trace" not in sys.modules:
        return nullcontext()
    from opentelemetry import trace

    # An error's message may quote a document.
    return trace.get_tracer("bookwheel").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    )
