"""The keyword index: each term's postings, in order of passage and packed into blocks.

A block is a row, named by its term and its first passage. It has all of the term's postings from there to
the next block. A row for each posting would take several times the room, and the time to read and to write.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bookwheel.storage.engine import Integers
from bookwheel.storage.postgres.connection import Connection

Keys = NDArray[np.int64]
Postings = NDArray[np.void]

# Big-endian, as PostgreSQL's `int8send` is. `length` is the passage's, in terms.
_POSTING = np.dtype([("passage", ">i8"), ("count", ">i4"), ("length", ">i4")])
BLOCK = 64  # postings; a change to one writes them all again
_SIZES = """SELECT wanted, own.* FROM unnest(:terms) wanted, LATERAL (
    SELECT coalesce(sum(size), 0), count(*) FROM postings WHERE store = :store AND term = wanted) own"""
_KNOWN = """SELECT wanted FROM unnest(:terms) wanted,
    LATERAL (SELECT 1 FROM postings WHERE store = :store AND term = wanted LIMIT 1) one"""
_WHOLE = """SELECT wanted, (SELECT string_agg(data, '') FROM (
    SELECT data FROM postings WHERE store = :store AND term = wanted ORDER BY first) own)
    FROM unnest(:terms) wanted"""
# The rows of the blocks in which these postings are, or would be.
_HOLDING = """ctid = ANY(ARRAY(SELECT (
    SELECT ctid FROM postings WHERE store = :store AND term = wanted.term AND first <= wanted.passage
    ORDER BY first DESC LIMIT 1) FROM unnest(:terms, :passages) wanted (term, passage)))"""
_SOME = f"""SELECT term, string_agg(data, '' ORDER BY first) FROM postings
    WHERE store + 0 = :store AND {_HOLDING} GROUP BY term"""
_TAKE = f"DELETE FROM postings WHERE store + 0 = :store AND {_HOLDING} RETURNING term, size, data"
_PUT = f"""INSERT INTO postings SELECT :store, term, first, size,
    substr(:data, start::INT * {_POSTING.itemsize} + 1, size::INT * {_POSTING.itemsize})
    FROM unnest(:terms, :firsts, :starts, :sizes) new (term, first, start, size)"""
_NEWEST = "SELECT coalesce(max(passage), 0) FROM wordings WHERE store = ?"
_TERMS = "SELECT passage, terms FROM wordings WHERE store = ? AND passage = ANY(?)"
_LANGUAGES = "SELECT language, passages, length FROM languages WHERE store = ? ORDER BY 2 DESC, 1"
COUNT_IN_SOUND_BLOCKS = f"""SELECT sum(size) FROM postings WHERE store = ?1
    AND length(data) = size * {_POSTING.itemsize} AND substr(data, 1, 8) = int8send(first)"""


class Size(NamedTuple):
    """Of a term's list."""

    postings: int
    blocks: int


class Lists:
    """One store's lists of postings, in one snapshot."""

    def __init__(self, db: Connection, store: int) -> None:
        self._db, self._store = db, store
        self._sizes: dict[int, Size] = {}

    @cached_property
    def languages(self) -> list[tuple[str, int, int]]:
        """Commonest first, each with its passages and their total length."""
        return self._db.execute(_LANGUAGES, (self._store,)).fetchall()

    @property
    def passages(self) -> int:
        return sum(passages for _, passages, _ in self.languages)

    @property
    def average_length(self) -> float:
        return max(1, sum(length for _, _, length in self.languages)) / max(1, self.passages)

    def known(self, terms: Iterable[int]) -> set[int]:
        return {term for (term,) in self._db.execute(_KNOWN, self._values(terms))}

    def sizes(self, terms: Sequence[int]) -> list[Size]:
        if unknown := set(terms) - self._sizes.keys():
            rows = self._db.execute(_SIZES, self._values(unknown))
            self._sizes |= {term: Size(*size) for term, *size in rows}
        return [self._sizes[term] for term in terms]

    def read(self, terms: Sequence[int], among: Keys | None) -> dict[int, Postings]:
        """For each term its postings, or at least those that it has in the passages `among`."""
        sizes = dict(zip(terms, self.sizes(terms), strict=True))
        # Finding a passage's block costs about as much as reading one more block.
        long = [term for term in sizes if among is not None and sizes[term].blocks > len(among)]
        found = dict.fromkeys(terms, b"")
        if whole := [term for term in sizes if sizes[term].blocks and term not in long]:
            found.update(self._db.binary(_WHOLE, self._values(whole)))
        if long and among is not None:
            pairs = _pairs(self._store, np.repeat(long, len(among)), np.tile(among, len(long)))
            found.update(self._db.binary(_SOME, pairs))
        return {term: np.frombuffer(data, _POSTING) for term, data in found.items()}

    def _values(self, terms: Iterable[int]) -> dict[str, object]:
        return {"store": self._store, "terms": Integers(terms)}


def add(db: Connection, store: int, *columns: Sequence[int]) -> None:
    """The columns have each posting's term, passage, count and length."""
    terms, new = np.array(columns[0], np.int64), np.rec.fromarrays(columns[1:], _POSTING)
    (newest,) = db.execute(_NEWEST, (store,)).fetchone()
    # All later passages go to their term's last block, which need be found only once.
    old_terms, old, is_first = _take_blocks(db, store, terms, np.minimum(new["passage"], newest))
    terms, postings = np.r_[old_terms, terms], np.concatenate([old, new], dtype=_POSTING)
    order = np.lexsort((postings["passage"], terms))
    terms, is_first = terms[order], np.r_[is_first, np.zeros(len(new), bool)][order]
    is_first[1:] |= terms[1:] != terms[:-1]
    _put_blocks(db, store, terms, postings[order], np.cumsum(is_first))


def remove(db: Connection, store: int, passages: Integers) -> None:
    """Call while their rows in `wordings` still list their terms."""
    rows = db.binary(_TERMS, (store, passages))
    wanted = np.array([term for _, own in rows for term in own], np.int64)
    places = np.repeat([key for key, _ in rows], [len(own) for _, own in rows])
    terms, postings, is_first = _take_blocks(db, store, wanted, places)
    kept = ~np.isin(postings["passage"], passages)
    _put_blocks(db, store, terms[kept], postings[kept], np.cumsum(is_first, dtype=np.int64)[kept])


def _take_blocks(
    db: Connection, store: int, terms: Keys, passages: Keys
) -> tuple[Keys, Postings, NDArray[np.bool_]]:
    """Delete the blocks for these postings. Gives each term and posting in them, and if it began a block."""
    rows = db.binary(_TAKE, _pairs(store, terms, passages))
    own, sizes = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2).T
    is_first = np.zeros(sizes.sum(), bool)
    is_first[np.cumsum(sizes) - sizes] = True
    return np.repeat(own, sizes), np.frombuffer(b"".join(row[2] for row in rows), _POSTING), is_first


def _put_blocks(db: Connection, store: int, terms: Keys, postings: Postings, runs: Keys) -> None:
    """Postings share a block only within a run, because there may be other blocks between two runs."""
    ends = np.flatnonzero(np.diff(runs, prepend=-1, append=-1)).tolist()
    starts = np.array([at for start, end in pairwise(ends) for at in range(start, end, BLOCK)], np.int64)
    columns = {"terms": terms[starts], "firsts": postings["passage"][starts], "starts": starts}
    columns["sizes"] = np.diff(starts, append=len(postings))
    values = {name: Integers(column.tolist()) for name, column in columns.items()}
    db.execute(_PUT, values | {"store": store, "data": postings.tobytes()})


def _pairs(store: int, terms: Keys, passages: Keys) -> dict[str, object]:
    """Each pair once, and in the order of the index."""
    order = np.lexsort((passages, terms))
    is_repeated = (np.diff(terms[order]) == 0) & (np.diff(passages[order]) == 0)
    order = np.delete(order, np.flatnonzero(is_repeated))
    pairs = {"terms": Integers(terms[order].tolist()), "passages": Integers(passages[order].tolist())}
    return {"store": store, **pairs}
