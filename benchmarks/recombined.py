"""Any number of passages, made from a few thousand real ones with no embedding."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bookwheel import Embedder, Library
from bookwheel.eval import datasets
from bookwheel.records import EmbedderIdentity, NewDocument, Origin, Passage, Vectors
from bookwheel.storage.catalogue.rows import decode_vectors
from bookwheel.storage.engine import POSITION_BITS

PASSAGES_A_DOCUMENT = 10
WORDS_A_PASSAGE = 100
RELATED = 300  # real passages around a document's subject
DOCUMENTS_AT_ONCE = 500


@dataclass
class Seeds:
    words: list[list[str]]
    vectors: Vectors
    embedder: EmbedderIdentity

    @classmethod
    def of(cls, home: Path, data_sets: list[Path], embedder: Embedder | None = None) -> "Seeds":
        """The passages of BEIR data sets, which are embedded once into a library at `home`."""
        found = []
        with Library(home, embedder=embedder) as library:
            for data in data_sets:
                if data.name not in [store.name for store in library.stores()]:
                    library.store(data.name).add(datasets.load(data).documents)
                store, documents = library.store(data.name).record(), library.store(data.name).documents()
                table = library._storage.documents(store.id)
                found += [table.whole(document.id) for document in documents]
        words = [passage.text.split() for document in found for passage in document.passages]
        return cls(
            words, np.array([rows[0] for document in found for _, rows in document.vectors]), store.embedder
        )

    def batches(self, passages: int, first: int = 0) -> Iterator[list[NewDocument]]:
        """Documents numbered from `first`. A smaller store is the start of a larger one."""
        for start in range(first, first + passages // PASSAGES_A_DOCUMENT, DOCUMENTS_AT_ONCE):
            random = np.random.default_rng(start)
            subjects = self.vectors[random.integers(len(self.vectors), size=DOCUMENTS_AT_ONCE)]
            related = np.argpartition(-subjects @ self.vectors.T, RELATED)[:, :RELATED]
            yield [self._document(number, near, random) for number, near in enumerate(related, start)]

    def _document(self, number: int, related: np.ndarray, random: np.random.Generator) -> NewDocument:
        """Each passage has two real ones on the document's subject and one on any, in random shares."""
        count = PASSAGES_A_DOCUMENT
        sources = np.c_[random.choice(related, (count, 2)), random.integers(len(self.words), size=count)]
        shares = random.dirichlet([3, 3, 1.5], count)
        passages, start = [], 0
        for pieces in zip(sources.tolist(), shares.tolist(), random.random((count, 3)).tolist(), strict=True):
            text = " ".join(map(self._excerpt, *pieces))
            passages.append(Passage(text, start, start + len(text)))
            start += len(text) + 1
        return NewDocument(
            name=f"d{number}",
            title="",
            source=None,
            language="en",
            attributes={"tenth": number % 10, "thousandth": number % 1000},
            origin=Origin("", 0),
            text="\n".join(passage.text for passage in passages),
            blocks=[],
            passages=passages,
            vectors=[(bytes(16), row[None]) for row in self._mixed(sources, shares)],
        )

    def _excerpt(self, source: int, share: float, place: float) -> str:
        words, length = self.words[source], round(share * WORDS_A_PASSAGE)
        start = int(place * max(0, len(words) - length))
        return " ".join(words[start : start + length])

    def _mixed(self, sources: np.ndarray, shares: np.ndarray) -> Vectors:
        """Scaled to lie as far from the centre as real vectors do, which a plain average would not."""
        weights = shares / np.linalg.norm(shares, axis=1, keepdims=True)
        mixed = self.centre + np.einsum("ps,psd->pd", weights, self.vectors[sources] - self.centre)
        return np.asarray(mixed / np.linalg.norm(mixed, axis=1, keepdims=True), np.float32)

    @cached_property
    def centre(self) -> Vectors:
        return np.asarray(self.vectors.mean(axis=0))


def stored_batches(home: Path) -> Iterator[tuple[np.ndarray, np.ndarray, list[str], Vectors]]:
    """Passage keys, document numbers, texts and vectors, straight from the catalogue and past every index."""
    with closing(sqlite3.connect(home / "catalogue.db")) as db:
        cursor = db.execute(
            f"""SELECT p.key, CAST(substr(name, 2) AS INTEGER), text, data FROM passages p
                CROSS JOIN vectors ON passage = p.key
                CROSS JOIN documents d ON d.key = p.key >> {POSITION_BITS}"""
        )
        while rows := cursor.fetchmany(50_000):
            keys, numbers, texts, data = zip(*rows, strict=True)
            yield np.array(keys), np.array(numbers), list(texts), decode_vectors(b"".join(data), len(rows))
