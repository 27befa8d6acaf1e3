"""One bit for each dimension of a vector: a sixteenth of its size, and enough to rule most vectors out."""

import math

import numpy as np
from numpy.typing import NDArray

from bookwheel.records import Vectors

LEAST_DIMENSIONS = 256  # fewer bits tell too little


def size(dimensions: int) -> int:
    """In bytes. FAISS compares eight at a time."""
    return 8 * math.ceil(dimensions / 64)


def of(vectors: Vectors, centre: Vectors) -> NDArray[np.uint8]:
    """Signs are taken from the centre, since a model's vectors all lean one way."""
    bits = np.packbits(vectors > centre, axis=1)
    return np.pad(bits, ((0, 0), (0, size(len(centre)) - bits.shape[1])))


def closest(sketch: NDArray[np.uint8], others: NDArray[np.uint8], count: int) -> NDArray[np.intp]:
    """The places of the `count` that differ in the fewest bits, and of any that tie with the last."""
    import faiss

    distances = np.empty(len(others), np.int32)
    ours, theirs, found = faiss.swig_ptr(sketch), faiss.swig_ptr(others), faiss.swig_ptr(distances)
    faiss.hammings(ours, theirs, 1, len(others), len(sketch), found)  # type: ignore[attr-defined]
    return np.flatnonzero(distances <= np.searchsorted(np.cumsum(np.bincount(distances)), count))
