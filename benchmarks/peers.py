"""Stacks that a user would otherwise assemble. They embed on PyTorch, and read PDFs with pypdf."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import lancedb
import numpy as np
import pypdf
from rank_bm25 import BM25Okapi
from sentence_transformers import CrossEncoder, SentenceTransformer

from bookwheel import Document

CANDIDATES, RERANKED = 100, 20
WINDOW, STRIDE = 1000, 800  # characters of a page


@cache
def embedder(name: str) -> SentenceTransformer:
    return SentenceTransformer(name, model_kwargs={"dtype": "float32"})


@cache
def reranker() -> CrossEncoder:
    return CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


class Peer(ABC):
    model = "sentence-transformers/all-MiniLM-L6-v2"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, documents: list[Document]) -> None:
        self.texts = [f"{document.title} {document.text}".strip() for document in documents]
        self.index(self.embed(self.texts))

    def ingest(self, folder: Path) -> None:
        pages = [page.extract_text() for file in folder.glob("*.pdf") for page in pypdf.PdfReader(file).pages]
        self.add(
            [Document("", page[at : at + WINDOW]) for page in pages for at in range(0, len(page), STRIDE)]
        )

    def embed(self, texts: list[str]) -> Any:
        return embedder(self.model).encode(texts, normalize_embeddings=True)

    @abstractmethod
    def index(self, vectors: Any) -> None: ...


class Textbook(Peer):
    """Exact FAISS and rank-bm25, reciprocal rank fusion, and a cross-encoder that reorders the top 20."""

    def index(self, vectors: Any) -> None:
        self.dense = faiss.IndexFlatIP(vectors.shape[1])
        self.dense.add(vectors)
        self.sparse = BM25Okapi([words(text) for text in self.texts])

    def search(self, query: str, k: int, rerank: bool = True) -> list[str]:
        dense = self.dense.search(self.embed([query]), min(CANDIDATES, len(self.texts)))[1][0]
        sparse = np.argsort(-self.sparse.get_scores(words(query)))[:CANDIDATES]
        fused: Counter[int] = Counter()
        for ranking in (dense, sparse):
            for rank, row in enumerate(ranking, 1):
                fused[row] += 1 / (60 + rank)
        hits = [self.texts[row] for row, _ in fused.most_common(RERANKED)]
        if not rerank:
            return hits[:k]
        scores = reranker().predict([(query, hit) for hit in hits])
        return [hits[n] for n in np.argsort(-scores)[:k]]


class Lance(Peer):
    """LanceDB's hybrid search with its default fusion, and no cross-encoder."""

    def index(self, vectors: Any) -> None:
        rows = [{"row": n, "text": self.texts[n], "vector": v} for n, v in enumerate(vectors)]
        self.table = lancedb.connect(self.folder).create_table("passages", rows)
        self.table.create_fts_index("text", replace=True)

    def search(self, query: str, k: int) -> list[str]:
        search = self.table.search(query_type="hybrid").vector(self.embed([query])[0])
        found = search.text(" ".join(words(query))).limit(CANDIDATES).to_arrow()
        return [self.texts[row] for row in found["row"].to_pylist()[:k]]


class Granite(Lance):
    """The same with Bookwheel's default embedder."""

    model = "ibm-granite/granite-embedding-30m-english"


KINDS = {"textbook": Textbook, "lancedb": Lance, "granite": Granite}
