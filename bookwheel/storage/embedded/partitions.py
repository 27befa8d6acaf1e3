"""The base of a large vector index: a mapped file, in which vectors that are alike lie together.

The file has the catalogue's fp16 vectors, partition after partition, and their sketches in the same order.
Last comes a NumPy archive of all else. That is a zip file, which has checksums and is read from its end.
"""

import mmap
import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bookwheel.records import Vectors
from bookwheel.storage.catalogue.rows import HALF_FLOAT
from bookwheel.storage.catalogue.selection import Selection
from bookwheel.storage.embedded import sketches
from bookwheel.storage.embedded.change_log import Keys, Mark
from bookwheel.storage.engine import POSITION_BITS

VERSION = 2
_LEAST_SCANNED, _SHARE_SCANNED = 50_000, 0.2  # of the rows; a search among fewer is exact
_LEAST_SCORED, _SHARE_SCORED = 6000, 0.03  # of the rows scanned
_ROWS_AT_ONCE = 2048  # which stay in the processor's cache between being copied and scored
_BYTES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Partitions:
    mark: Mark
    passages: int  # in the store, at that mark
    checksum: int  # of the vectors and sketches
    centroids: Vectors
    centre: Vectors  # of the sketches
    starts: Keys  # each partition's first row, and then the number of rows
    keys: Keys  # of each row's passage
    vectors: NDArray[np.float16]
    sketches: NDArray[np.uint8]
    living: NDArray[np.int32]  # rows, in order
    documents: Keys  # of the living rows

    @classmethod
    def open(cls, file: Path) -> "Partitions | None":
        """None if it is of another version. Raises OSError if it is unreadable, and ValueError if damaged."""
        with file.open("rb") as stream:
            if (arrays := _read_archive(stream)) is None:
                return None
            keys, centroids = arrays["keys"], arrays["centroids"]
            numbers = len(keys) * centroids.shape[1]
            size = 2 * numbers + len(keys) * sketches.size(centroids.shape[1])
            mapped = mmap.mmap(stream.fileno(), size, access=mmap.ACCESS_READ)
        return cls(
            mark=Mark(*arrays["mark"].tolist()),
            passages=int(arrays["passages"]),
            checksum=int(arrays["checksum"]),
            centroids=centroids,
            centre=arrays["centre"],
            starts=arrays["starts"],
            keys=keys,
            vectors=np.frombuffer(mapped, HALF_FLOAT, numbers).reshape(len(keys), -1),
            sketches=np.frombuffer(mapped, np.uint8, offset=2 * numbers).reshape(len(keys), -1),
            living=np.arange(len(keys), dtype=np.int32),
            documents=keys >> POSITION_BITS,
        )

    def without(self, documents: Keys) -> "Partitions":
        documents = documents[documents <= self.documents.max(initial=0)]  # most are new, and so not here
        if not len(documents):
            return self
        kept = ~np.isin(self.documents, documents)
        return replace(self, living=self.living[kept], documents=self.documents[kept])

    def search(self, query: Vectors, limit: int, among: Selection | None) -> dict[int, float]:
        wanted = self.living if among is None else self.living[among.passes(self.documents)]
        rows = wanted if len(wanted) <= _LEAST_SCANNED else self._likeliest(query, wanted, 40 * limit)
        best: dict[int, float] = {}
        count = 0
        while len(best) < limit and count < len(rows):  # again if windows of one passage took several places
            count = min(len(rows), max(count * 4, limit + limit // 2))
            best = self._best(query, rows, count)
        return best

    def _likeliest(self, query: Vectors, wanted: NDArray[np.int32], least: int) -> NDArray[np.int32]:
        """Of the wanted rows in the nearest partitions, those whose sketches are most like the query's."""
        rows = self._nearest(query, wanted, max(_LEAST_SCANNED, _SHARE_SCANNED * len(self.keys), least))
        count = round(max(_LEAST_SCORED, _SHARE_SCORED * len(rows), least))
        if count >= len(rows) or len(query) < sketches.LEAST_DIMENSIONS:
            return rows
        [sketch] = sketches.of(query[None], self.centre)
        return rows[sketches.closest(sketch, self.sketches.take(rows, axis=0), count)]

    def _nearest(self, query: Vectors, wanted: NDArray[np.int32], enough: float) -> NDArray[np.int32]:
        """The wanted rows of the nearest partitions. The fewer a filter passes, the further this reaches."""
        if len(wanted) <= enough:
            return wanted
        bounds = np.searchsorted(wanted, self.starts.astype(wanted.dtype))
        order = np.argsort(-np.einsum("pd,d->p", self.centroids, query))  # einsum stays on this thread
        count = np.searchsorted(np.cumsum(np.diff(bounds)[order]), enough) + 1
        return np.concatenate([wanted[bounds[n] : bounds[n + 1]] for n in order[:count].tolist()])

    def _best(self, query: Vectors, rows: NDArray[np.int32], count: int) -> dict[int, float]:
        """FAISS never reads the file itself, so no damage to that can lead it astray."""
        index, found = exact_index(self.vectors.shape[1]), []
        for part in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
            index.reset()
            index.add_sa_codes(self.vectors.take(part, axis=0).view(np.uint8))
            [cosines], [places] = index.search(query[None], min(count, len(part)))
            is_sound = np.abs(cosines) < 1.01  # any other comes of damage that has not been noticed yet
            found.append((cosines[is_sound], part[places[is_sound]]))
        cosines, rows = map(np.concatenate, zip(*found, strict=True))
        top = np.argsort(cosines)[-count:]
        return dict(zip(self.keys[rows[top]].tolist(), cosines[top].tolist(), strict=True))


def exact_index(dimensions: int) -> Any:
    import faiss

    # The catalogue's vectors are fp16, so this loses nothing and scans half the memory.
    return faiss.IndexScalarQuantizer(dimensions, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT)


def append_archive(stream: BinaryIO, mark: Mark, passages: int, **arrays: Any) -> None:
    """After the sketches, which end the stream so far."""
    size = stream.seek(0, os.SEEK_END)
    np.savez(stream, version=VERSION, mark=mark, passages=passages, checksum=checksum(stream, size), **arrays)


def checksum(stream: BinaryIO, size: int) -> int:
    """CRC-32 of the first `size` bytes. They are read, not mapped, so that they take no memory."""
    total = stream.seek(0)
    for at in range(0, size, _BYTES_AT_ONCE):
        total = zlib.crc32(stream.read(min(_BYTES_AT_ONCE, size - at)), total)
    return total


def _read_archive(stream: BinaryIO) -> dict[str, Any] | None:
    try:
        with np.lib.npyio.NpzFile(stream) as archive:
            if archive["version"] != VERSION:
                return None
            names = ("mark", "passages", "checksum", "centroids", "centre", "starts", "keys")
            return {name: archive[name] for name in names}
    except Exception as error:  # zipfile and NumPy have many names for damage
        raise ValueError("The archive is damaged.") from error
