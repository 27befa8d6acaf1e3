"""Run a model from its cached graph, building that on first use."""

import hashlib
import logging
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__
from numpy.typing import NDArray

from bookwheel.atomic import write_atomically
from bookwheel.models.files import Source
from bookwheel.models.onnx.session import RUNTIME_VERSION, Session
from bookwheel.models.tokenizer import Tokenizer

log = logging.getLogger("bookwheel")

GRAPH_VERSION = 2  # raise it when the builder's output changes


class OnnxEngine:
    def __init__(self, source: Source, tokenizer: Tokenizer, head: str, precision: str, threads: int) -> None:
        self._tokenizer = tokenizer
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="bookwheel-model")
        stem = source.cache / f"{head}-{precision}-{_machine()}"
        self._session, self.precision = _load(stem) or _build(stem, source, tokenizer, head, precision)

    def embed(self, texts: Sequence[str], prompt: str) -> NDArray[np.float32]:
        return self._run([(prompt + text,) for text in texts])

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._run([(query, text) for text in texts]).ravel()

    def _run(self, inputs: list[tuple[str, ...]]) -> NDArray[np.float32]:
        """Each input runs alone, so that no result depends on its batch."""
        if len(inputs) == 1:
            return self._run_one(inputs[0])[None]
        longest_first = np.argsort([-len(texts[-1]) for texts in inputs])  # so the threads finish together
        rows = np.array(list(self._pool.map(self._run_one, [inputs[n] for n in longest_first])))
        return rows[np.argsort(longest_first)]

    def _run_one(self, texts: tuple[str, ...]) -> NDArray[np.float32]:
        return self._session.run(self._tokenizer.encode(*texts))[0].ravel()


def _machine() -> str:
    """int8 kernels differ by CPU, so a graph checked on one machine is not trusted on another."""
    features = sorted(name for name, present in __cpu_features__.items() if present)
    identity = repr((GRAPH_VERSION, RUNTIME_VERSION, platform.machine(), features))
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def _load(stem: Path) -> tuple[Session, str] | None:
    for precision in ("int8", "fp32"):
        with suppress(Exception):  # an absent or damaged graph is built again
            return Session(stem.with_suffix(f".{precision}.onnx")), precision
    return None


def _build(stem: Path, source: Source, tokenizer: Tokenizer, head: str, wanted: str) -> tuple[Session, str]:
    from filelock import FileLock

    from bookwheel.models.onnx.build import build

    stem.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(stem.with_suffix(".lock")):
        if built_meanwhile := _load(stem):
            return built_meanwhile
        log.info("Preparing %s for this CPU. This happens once.", source.name)
        graph, precision = build(source, tokenizer, head, wanted)
        file = stem.with_suffix(f".{precision}.onnx")
        write_atomically(file, graph)
    return Session(file), precision
