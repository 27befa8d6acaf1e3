"""Models that run on this machine: on ONNX Runtime where possible, else on PyTorch."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bookwheel.errors import BookwheelError, ModelError, describe
from bookwheel.models.files import Recipe, Source, locate, read_json, read_modules, read_recipe
from bookwheel.models.onnx import layouts
from bookwheel.models.tokenizer import Tokenizer
from bookwheel.settings import Settings


class Engine(Protocol):
    precision: str

    def embed(self, texts: Sequence[str], prompt: str) -> NDArray[np.float32]: ...

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]: ...


class LocalEmbedder:
    def __init__(self, name: str, settings: Settings, revision: str = "") -> None:
        with _loading(name):
            source, self._recipe, self._tokenizer = _open(name, revision, settings)
            self.engine = _engine(source, self._recipe, self._tokenizer, self._recipe.pooling, settings)
            prompts = (self._recipe.query_prompt, self._recipe.document_prompt)
            # A prompt's last token may merge with the text's first, or split from it.
            longest_prompt = max(self.count_tokens(prompt) + 1 if prompt else 0 for prompt in prompts)
            added = self._tokenizer.count_added() + longest_prompt
        self.name, self.revision, self.settings = source.name, source.revision, asdict(self._recipe)
        self.max_tokens = self._recipe.max_tokens - added

    def count_tokens(self, text: str) -> int:
        return self._tokenizer.count(text.lower() if self._recipe.lowercase else text)

    def embed_documents(self, texts: list[str]) -> NDArray[np.float32]:
        return self._embed(texts, self._recipe.document_prompt)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return self._embed([text], self._recipe.query_prompt).ravel()

    def _embed(self, texts: list[str], prompt: str) -> NDArray[np.float32]:
        if self._recipe.lowercase:
            texts, prompt = [text.lower() for text in texts], prompt.lower()
        vectors = self.engine.embed(texts, prompt)
        if self._recipe.normalise:
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


class LocalReranker:
    def __init__(self, name: str, settings: Settings) -> None:
        with _loading(name):
            source, recipe, tokenizer = _open(name, "", settings)
            config = read_json(source.configs / "config.json")
            kind = read_json(source.configs / "config_sentence_transformers.json").get("model_type")
            scores_in_a_later_step = kind == "CrossEncoder" and len(read_modules(source.configs)) > 1
            if len(config.get("id2label", ())) != 1 and not scores_in_a_later_step:
                raise ModelError(f"{name} is not a cross-encoder with one score, so it cannot rerank.")
            self.engine = _engine(source, recipe, tokenizer, "score", settings)

    def score(self, query: str, texts: list[str]) -> NDArray[np.float32]:
        return self.engine.score(query, texts)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except BookwheelError:
        raise
    except Exception as error:
        raise ModelError(
            f"Could not load the model {name}. Check that its files are whole and that BOOKWHEEL_CACHE "
            f"can be written to. ({describe(error)})"
        ) from error


def _open(name: str, revision: str, settings: Settings) -> tuple[Source, Recipe, Tokenizer]:
    source = locate(name, revision, settings.cache_folder)
    file = source.configs / "tokenizer.json"
    if not file.exists():
        advice = "Save it with sentence-transformers, and give that folder."
        raise ModelError(f"{name} has no tokenizer.json. {advice}")
    recipe = read_recipe(source.configs)
    return source, recipe, Tokenizer(file, recipe.max_tokens)


def _engine(source: Source, recipe: Recipe, tokenizer: Tokenizer, head: str, settings: Settings) -> Engine:
    obstacle = "BOOKWHEEL_ENGINE is torch" if settings.engine == "torch" else _onnx_obstacle(source, recipe)
    if not obstacle:
        from bookwheel.models.onnx.engine import OnnxEngine

        return OnnxEngine(source, tokenizer, head, settings.precision, settings.thread_count)
    if settings.engine == "onnx":
        raise ModelError(
            f"The ONNX engine cannot run {source.name}, because {obstacle}. Unset BOOKWHEEL_ENGINE."
        )
    return TorchEngine(source, scoring=head == "score", reason=obstacle)


def _onnx_obstacle(source: Source, recipe: Recipe) -> str:
    """Why the graph builder cannot reproduce this model exactly, or nothing if it can."""
    if obstacle := layouts.obstacle(read_json(source.configs / "config.json")):
        return obstacle
    steps = read_modules(source.configs).keys() - {"Transformer", "Pooling", "Normalize"}
    if steps:
        return f"it has a {min(steps)} step"
    if recipe.pooling not in ("cls", "mean", "max"):
        return f"its pooling is {recipe.pooling}"
    return "" if source.has_safetensors else "it has no model.safetensors"


class TorchEngine:
    """sentence-transformers, for any architecture and for GPUs."""

    precision = "fp32"

    def __init__(self, source: Source, *, scoring: bool, reason: str) -> None:
        try:
            from sentence_transformers import CrossEncoder, SentenceTransformer
        except ImportError as error:
            raise ModelError(
                f"{source.name} needs PyTorch, because {reason}. "
                "In Bookwheel's source folder, run: pip install '.[torch]'"
            ) from error
        load = CrossEncoder if scoring else SentenceTransformer
        options = {"revision": source.revision, "model_kwargs": {"dtype": "float32"}}
        try:
            self._model: Any = load(source.name, local_files_only=True, **options)
        except (OSError, ValueError):
            self._model = load(source.name, **options)
        self._lock = threading.Lock()  # its tokenizer cannot be used from two threads

    def embed(self, texts: Sequence[str], prompt: str) -> NDArray[np.float32]:
        with self._lock:
            vectors = self._model.encode(list(texts), prompt=prompt, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        pairs = [(query, text) for text in texts]
        with self._lock:
            logits = self._model.predict(pairs, activation_fn=lambda logit: logit, show_progress_bar=False)
        return np.asarray(logits, dtype=np.float32)
