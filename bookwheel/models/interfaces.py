"""What Bookwheel needs of a model, and wrappers that hold any model to it."""

import re
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bookwheel.errors import InputError, ModelError, describe
from bookwheel.records import Vectors

_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,4}|\d{1,2}|\S|\n")


class Embedder(Protocol):
    """Turns text into vectors. It may also have `name`, `max_tokens` and `count_tokens(text)`."""

    def embed_documents(self, texts: list[str]) -> ArrayLike: ...

    def embed_query(self, text: str) -> ArrayLike: ...


class Reranker(Protocol):
    """Gives each text a logit: above 0 if it answers the query, and far below if it is unrelated."""

    def score(self, query: str, texts: list[str]) -> ArrayLike: ...


def estimate_tokens(text: str) -> int:
    """For a model whose tokenizer is not at hand. It errs on the high side."""
    return len(_LIKELY_TOKEN.findall(text))


class CheckedEmbedder:
    """Any embedder, with its optional parts filled in and its results as checked unit vectors."""

    def __init__(self, model: Embedder, *, loadable: bool = False) -> None:
        _require_methods(model, "An embedder", "embed_documents", "embed_query")
        self._model, self.loadable = model, loadable
        self.name = str(getattr(model, "name", None) or type(model).__name__)
        self.revision = str(getattr(model, "revision", None) or "")
        self.settings: dict[str, Any] = getattr(model, "settings", {}) if loadable else {}
        self.max_tokens = int(getattr(model, "max_tokens", 512))
        self._count: Callable[[str], int] = getattr(model, "count_tokens", estimate_tokens)
        if self.max_tokens < 16:
            raise InputError(f"An embedder's max_tokens must be at least 16, not {self.max_tokens}.")

    def count_tokens(self, text: str) -> int:
        try:
            return int(self._count(text))
        except Exception as error:
            raise InputError(
                f"The embedder {self.name} could not count its tokens ({describe(error)})."
            ) from error

    def embed_documents(self, texts: list[str]) -> Vectors:
        return self._unit(lambda: self._model.embed_documents(texts), len(texts))

    def embed_queries(self, texts: list[str]) -> Vectors:
        return self._unit(lambda: np.array([self._model.embed_query(text) for text in texts]), len(texts))

    def _unit(self, call: Callable[[], ArrayLike], count: int) -> Vectors:
        vectors = _numbers(f"The embedder {self.name}", call, count, dimensions=2)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


class CheckedReranker:
    def __init__(self, model: Reranker) -> None:
        _require_methods(model, "A reranker", "score")
        self._model = model

    def score(self, query: str, texts: list[str]) -> list[float]:
        logits = _numbers("The reranker", lambda: self._model.score(query, texts), len(texts), dimensions=1)
        return [float(logit) for logit in logits]


def _require_methods(model: object, role: str, *methods: str) -> None:
    if not all(callable(getattr(model, method, None)) for method in methods):
        raise InputError(f"{role} must be a model's name, or an object with {' and '.join(methods)}.")


def _numbers(who: str, call: Callable[[], ArrayLike], count: int, dimensions: int) -> Vectors:
    try:
        result = np.asarray(call(), dtype=np.float32)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{who} failed ({describe(error)}).") from error
    if result.ndim != dimensions or len(result) != count or not result.size:
        raise ModelError(f"{who} gave a result of shape {result.shape} for {count} texts.")
    if not np.isfinite(result).all():
        raise ModelError(f"{who} gave numbers that are not finite.")
    return result
