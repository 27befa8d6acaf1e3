"""Vector search: exact segments in memory, after a large store's base. An index never changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bookwheel.records import Vectors
from bookwheel.storage.catalogue.selection import Selection
from bookwheel.storage.embedded.change_log import START, ChangeLog, Keys, Mark
from bookwheel.storage.embedded.partitions import Partitions, exact_index
from bookwheel.storage.engine import POSITION_BITS, Scores

_LARGEST_MERGE = 65_536  # rows; copying more would hold up the search that triggered it


@contextmanager
def on_this_thread() -> Iterator[None]:
    """FAISS's other threads gain nothing on one query, and then spin on the cores that the models need."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)


@dataclass(frozen=True)
class _Segment:
    index: Any
    keys: Keys  # of each row's passage
    alive: NDArray[np.bool_]

    @classmethod
    def of(cls, keys: Keys, vectors: Vectors) -> "_Segment":
        index = exact_index(vectors.shape[1])
        index.add(vectors)
        return cls(index, keys, np.ones(len(keys), dtype=bool))

    @classmethod
    def merging(cls, *segments: "_Segment") -> "_Segment":
        """One segment of their living rows."""
        vectors = [segment.index.reconstruct_n()[segment.alive] for segment in segments]
        return cls.of(
            np.concatenate([segment.keys[segment.alive] for segment in segments]), np.vstack(vectors)
        )

    def belongs_to(self, documents: Keys) -> NDArray[np.bool_]:
        return np.isin(self.keys >> POSITION_BITS, documents)

    def search(self, query: Vectors, limit: int, among: Selection | None) -> dict[int, float]:
        import faiss

        wanted = self.alive if among is None else self.alive & among.passes(self.keys >> POSITION_BITS)
        available = int(np.count_nonzero(wanted))
        bitmap = np.packbits(wanted, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        params = faiss.SearchParameters()
        if available < len(wanted):
            params.sel = selector
        best: dict[int, float] = {}
        rows = 0
        while len(best) < limit and rows < available:  # again if windows of one passage took several places
            rows = min(available, max(rows * 4, limit + limit // 2))
            scores, found = self.index.search(query[None], rows, params=params)
            best = dict(zip(self.keys[found[0]][::-1].tolist(), scores[0][::-1].tolist(), strict=True))
        return best


@dataclass(frozen=True)
class VectorIndex:
    mark: Mark = START
    base: Partitions | None = None
    segments: tuple[_Segment, ...] = ()
    stamp: tuple[int, ...] | None = None  # of the base's file when last looked for; None in a small store

    @on_this_thread()
    def caught_up(self, log: ChangeLog) -> "VectorIndex":
        """A new index, which shares with this one the segments that did not change."""
        old = self if log.has(self.mark) else VectorIndex()
        changed = np.array(log.changed_documents(old.mark) if old.base or old.segments else [], np.int64)
        kept = (
            replace(segment, alive=segment.alive & ~segment.belongs_to(changed)) for segment in old.segments
        )
        segments = [s if s.alive.mean() > 0.5 else _Segment.merging(s) for s in kept if s.alive.any()]
        for keys, vectors in log.vectors(old.mark):
            segments.append(_Segment.of(keys, vectors))
        # Merging neighbours of like size keeps the segments few, and copies each row only a few times.
        while len(segments) > 1 and len(segments[-2].keys) <= min(
            2 * len(segments[-1].keys), _LARGEST_MERGE // 2
        ):
            segments[-2:] = [_Segment.merging(*segments[-2:])]
        return VectorIndex(log.head, old.base and old.base.without(changed), tuple(segments), self.stamp)

    @on_this_thread()
    def search(self, query: Vectors, limit: int, documents: Selection | None) -> Scores:
        parts = (self.base, *self.segments)
        found = [hit for part in parts if part for hit in part.search(query, limit, documents).items()]
        return sorted(found, key=lambda hit: (-hit[1], hit[0]))[:limit]
