"""Two stacks that a user would otherwise assemble. Both embed with all-MiniLM-L6-v2 on PyTorch."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import lancedb
import numpy as np
from rank_bm25 import BM25Okapi
from sentence_transformers import CrossEncoder, SentenceTransformer

from bookwheel import Document

CANDIDATES, RERANKED = 100, 20


@cache
def embedder() -> SentenceTransformer:
    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


@cache
def reranker() -> CrossEncoder:
    return CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")


def embed(texts: list[str]) -> Any:
    return embedder().encode(texts, normalize_embeddings=True)


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def texts_of(documents: list[Document]) -> list[str]:
    return [f"{document.title} {document.text}".strip() for document in documents]


class Textbook:
    """Exact FAISS and rank-bm25, reciprocal rank fusion, and a cross-encoder that reorders the top 20."""

    def add(self, documents: list[Document]) -> None:
        self.texts = texts_of(documents)
        vectors = embed(self.texts)
        self.dense = faiss.IndexFlatIP(vectors.shape[1])
        self.dense.add(vectors)
        self.sparse = BM25Okapi([words(text) for text in self.texts])

    def search(self, query: str, k: int) -> list[str]:
        dense = self.dense.search(embed([query]), min(CANDIDATES, len(self.texts)))[1][0]
        sparse = np.argsort(-self.sparse.get_scores(words(query)))[:CANDIDATES]
        fused: Counter[int] = Counter()
        for ranking in (dense, sparse):
            for rank, row in enumerate(ranking, 1):
                fused[row] += 1 / (60 + rank)
        hits = [self.texts[row] for row, _ in fused.most_common(RERANKED)]
        scores = reranker().predict([(query, hit) for hit in hits])
        return [hits[n] for n in np.argsort(-scores)[:k]]


class Lance:
    """LanceDB's hybrid search with its default fusion, and no cross-encoder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, documents: list[Document]) -> None:
        self.texts = texts_of(documents)
        rows = [{"row": n, "text": self.texts[n], "vector": v} for n, v in enumerate(embed(self.texts))]
        self.table = lancedb.connect(self.folder).create_table("passages", rows)
        self.table.create_fts_index("text", replace=True)

    def search(self, query: str, k: int) -> list[str]:
        search = self.table.search(query_type="hybrid").vector(embed([query])[0])
        found = search.text(" ".join(words(query))).limit(CANDIDATES).to_arrow()
        return [self.texts[row] for row in found["row"].to_pylist()[:k]]
