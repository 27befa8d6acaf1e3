"""The second engine: sentence-transformers, for any architecture and for GPUs."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bookwheel.errors import ModelError
from bookwheel.models.source import Source


class TorchEngine:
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
