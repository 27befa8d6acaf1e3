"""A store's models with their results kept, so that asking a question again runs neither."""

from copy import copy
from functools import cache

from bookwheel.library import Library
from bookwheel.models.cache import ModelCache
from bookwheel.models.interfaces import CheckedEmbedder, CheckedReranker
from bookwheel.records import StoreRecord, Vectors


def caching(library: Library, store: StoreRecord) -> Library:
    cached, reranker = copy(library), library.models.reranker(store.preset)
    embedder = _Embedder(library.models.embedder(store))
    cached.models = ModelCache(library.settings, embedder, reranker and _Reranker(reranker), None)
    return cached


class _Embedder:
    def __init__(self, model: CheckedEmbedder) -> None:
        self.name, self.revision, self.max_tokens = model.name, model.revision, model.max_tokens
        self.count_tokens, self._model = cache(model.count_tokens), model
        self._vectors: dict[str, Vectors] = {}

    def embed_documents(self, texts: list[str]) -> Vectors:
        return self._model.embed_documents(texts)

    def embed_query(self, text: str) -> Vectors:
        if text not in self._vectors:
            self._vectors[text] = self._model.embed_queries([text])[0]
        return self._vectors[text]


class _Reranker:
    def __init__(self, model: CheckedReranker) -> None:
        self._model = model
        self._logits: dict[tuple[str, str], float] = {}

    def score(self, query: str, texts: list[str]) -> list[float]:
        if new := [text for text in texts if (query, text) not in self._logits]:
            self._logits |= zip(((query, text) for text in new), self._model.score(query, new), strict=True)
        return [self._logits[query, text] for text in texts]
