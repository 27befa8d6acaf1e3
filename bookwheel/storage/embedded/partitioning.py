"""Writing a file of partitions, in small steps and little memory."""

import math
from collections.abc import Callable, Iterator
from typing import BinaryIO, TypeVar

import numpy as np

from bookwheel.records import Vectors
from bookwheel.storage.catalogue.rows import HALF_FLOAT
from bookwheel.storage.embedded import sketches
from bookwheel.storage.embedded.change_log import Keys, Mark, vectors_of
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.embedded.partitions import append_archive
from bookwheel.storage.embedded.vector_index import on_this_thread
from bookwheel.storage.engine import POSITION_BITS

T = TypeVar("T")
_PASSAGES_AT_ONCE = 8192
_SAMPLE_A_PARTITION = 40  # vectors
_ROUNDS = 8  # of k-means


class Abandoned(Exception):
    """What is being built is no longer wanted."""


class Partitioning:
    """Of some documents, each given with its number of passages. `go_on` may raise Abandoned.

    No snapshot is held, since that would keep the write-ahead log growing and `compact` waiting. A passage's
    vectors never change, and a document that goes or gains some meanwhile is in the change log.
    """

    def __init__(self, database: Database, sizes: dict[int, int], go_on: Callable[[], None]) -> None:
        self._database, self._go_on = database, go_on
        self._passages = sum(sizes.values())
        batch_of = np.cumsum(list(sizes.values())) // _PASSAGES_AT_ONCE
        self._batches = np.split(np.array(list(sizes)), np.flatnonzero(np.diff(batch_of)) + 1)

    @on_this_thread()
    def write(self, stream: BinaryIO, mark: Mark) -> None:
        centroids = self._centroids()
        found = _some([(keys, self._nearest(rows, centroids)) for keys, rows in self._read(self._batches)])
        keys, partitions = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(partitions, kind="stable")
        starts = np.searchsorted(partitions[order], np.arange(len(centroids) + 1))
        centre = centroids.mean(axis=0)
        self._write_vectors(stream, found, starts.tolist(), centre)
        arrays = {"centroids": centroids, "centre": centre, "starts": starts, "keys": keys[order]}
        append_archive(stream, mark, self._passages, **arrays)

    def _centroids(self) -> Vectors:
        """By Lloyd's algorithm, here because FAISS's cannot be stopped part way."""
        count = max(1, round(2 * math.sqrt(self._passages)))
        every = max(1, self._passages // (count * _SAMPLE_A_PARTITION))
        sample = np.vstack(_some([vectors[::every].copy() for _, vectors in self._read(self._batches)]))
        centroids = sample[np.random.default_rng(0).permutation(len(sample))[:count]]
        for _ in range(_ROUNDS):
            partitions = self._nearest(sample, centroids)
            for partition, members in _grouped(partitions):
                centroids[partition] = sample[members].mean(axis=0)
        return centroids

    def _nearest(self, vectors: Vectors, centroids: Vectors) -> Keys:
        import faiss

        nearest = []
        for at in range(0, len(vectors), _PASSAGES_AT_ONCE):
            self._go_on()
            nearest.append(faiss.knn(vectors[at : at + _PASSAGES_AT_ONCE], centroids, 1)[1][:, 0])
        return np.concatenate(nearest)

    def _write_vectors(
        self, stream: BinaryIO, found: list[tuple[Keys, Keys]], starts: list[int], centre: Vectors
    ) -> None:
        """Read again, and added to their partitions. Those of a document that has gone since are zero."""
        *ends, rows = starts
        for keys, partitions in found:
            vectors = np.zeros((len(keys), len(centre)), HALF_FLOAT)
            for left, their_vectors in self._read([np.unique(keys >> POSITION_BITS)]):
                vectors[np.isin(keys, left)] = their_vectors[np.isin(left, keys)]
            sections = {0: vectors, rows * vectors[0].nbytes: sketches.of(vectors.astype(np.float32), centre)}
            for partition, members in _grouped(partitions):
                for offset, section in sections.items():
                    stream.seek(offset + ends[partition] * section[0].nbytes)
                    stream.write(section[members].tobytes())
                ends[partition] += len(members)

    def _read(self, batches: list[Keys]) -> Iterator[tuple[Keys, Vectors]]:
        for documents in batches:
            self._go_on()
            with self._database.reading() as db:
                found = vectors_of(db, documents.tolist())
            if found:
                yield found


def _some(batches: list[T]) -> list[T]:
    if not batches:  # every document has gone
        raise Abandoned
    return batches


def _grouped(partitions: Keys) -> Iterator[tuple[int, Keys]]:
    """Each partition that occurs, with the places where it does, in order."""
    order = np.argsort(partitions, kind="stable")
    distinct, firsts = np.unique(partitions[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts[1:]), strict=True)
