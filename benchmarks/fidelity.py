"""How closely the ONNX engine follows sentence-transformers, on passages and queries of BEIR data sets.

Usage: python benchmarks/fidelity.py FOLDER...
"""

import sys
from pathlib import Path

import numpy as np
from sentence_transformers import CrossEncoder, SentenceTransformer

import beir
from bookwheel.models.local import LocalEmbedder, LocalReranker
from bookwheel.models.shelf import PRESETS
from bookwheel.settings import Settings

PASSAGES, QUERIES = 100, 50  # from each data set


def samples(folders: list[Path]) -> tuple[list[str], list[tuple[str, str]]]:
    """Passages, and pairs of each query with a judged passage and with an arbitrary one."""
    passages, pairs = [], []
    for folder in folders:
        texts = {document.name: f"{document.title} {document.text}" for document in beir.documents(folder)}
        passages += list(texts.values())[:PASSAGES]
        for n, (query, grades) in enumerate(beir.judged_queries(folder)[:QUERIES]):
            judged = next(texts[name] for name in grades if name in texts)
            pairs += [(query, judged), (query, passages[-1 - n])]
    return passages, pairs


def main(folders: list[Path]) -> None:
    preset, (passages, pairs) = PRESETS["fast"], samples(folders)
    vectors = SentenceTransformer(preset.embedder, model_kwargs={"dtype": "float32"}).encode(passages)
    logits = CrossEncoder(preset.reranker).predict(pairs)
    for precision in ("int8", "fp32"):
        settings = Settings(precision=precision)
        embedder, reranker = (
            LocalEmbedder(preset.embedder, settings),
            LocalReranker(preset.reranker, settings),
        )
        cosines = (embedder.embed_documents(passages) * vectors).sum(axis=1)
        scores = [reranker.score(query, [text])[0] for query, text in pairs]
        print(
            f"embedder in {embedder.engine.precision}: mean cosine {cosines.mean():.5f}, lowest "
            f"{cosines.min():.5f}, of {len(passages)}; reranker in {reranker.engine.precision}: "
            f"correlation {np.corrcoef(scores, logits)[0, 1]:.5f}, of {len(pairs)}"
        )


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
