"""How closely the ONNX engine follows sentence-transformers, on passages and queries of BEIR data sets.

Usage: python benchmarks/fidelity.py FOLDER...
"""

import sys
import time
from pathlib import Path

import numpy as np
from sentence_transformers import CrossEncoder, SentenceTransformer

from bookwheel.eval import datasets
from bookwheel.models.cache import PRESETS
from bookwheel.models.files import MOST_TOKENS
from bookwheel.models.local import LocalEmbedder, LocalReranker
from bookwheel.settings import Settings

PASSAGES, QUERIES = 100, 50  # from each data set
PRECISIONS = ("int8", "fp32")


def samples(folders: list[Path]) -> tuple[list[str], list[tuple[str, str]]]:
    """Passages, and pairs of each query with a judged passage and with an arbitrary one."""
    passages, pairs = [], []
    for folder in folders:
        data = datasets.load(folder)
        texts = {document.name: f"{document.title} {document.text}" for document in data.documents}
        passages += list(texts.values())[:PASSAGES]
        for n, question in enumerate(data.questions[:QUERIES]):
            judged = next(texts[label.document] for label in question.labels if label.document in texts)
            pairs += [(question.text, judged), (question.text, passages[-1 - n])]
    return passages, pairs


def compare_embedder(name: str, passages: list[str]) -> None:
    """Times are CPU times, so that they are those of one core."""
    reference = SentenceTransformer(name, model_kwargs={"dtype": "float32"})
    reference.max_seq_length = min(reference.max_seq_length, MOST_TOKENS)
    start = time.process_time()
    theirs = reference.encode(passages, normalize_embeddings=True)
    print(f"{name}, {len(passages)} passages; on PyTorch, {milliseconds(start, passages)}")
    for precision in PRECISIONS:
        embedder = LocalEmbedder(name, Settings(precision=precision))
        start = time.process_time()
        ours = embedder.embed_documents(passages)
        cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1)
        print(
            f"  {embedder.engine.precision}: mean cosine {cosines.mean():.5f}, lowest {cosines.min():.5f}, "
            f"{milliseconds(start, passages)}"
        )


def compare_reranker(name: str, pairs: list[tuple[str, str]]) -> None:
    theirs = CrossEncoder(name).predict(pairs)
    print(f"{name}, {len(pairs)} pairs")
    for precision in PRECISIONS:
        reranker = LocalReranker(name, Settings(precision=precision))
        ours = [reranker.score(query, [text])[0] for query, text in pairs]
        print(f"  {reranker.engine.precision}: correlation {np.corrcoef(ours, theirs)[0, 1]:.5f}")


def milliseconds(start: float, passages: list[str]) -> str:
    return f"{1000 * (time.process_time() - start) / len(passages):.0f} ms each"


def main(folders: list[Path]) -> None:
    passages, pairs = samples(folders)
    for preset in PRESETS.values():
        compare_embedder(preset.embedder, passages)
    for name in {preset.reranker for preset in PRESETS.values() if preset.reranker}:
        compare_reranker(name, pairs)


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
