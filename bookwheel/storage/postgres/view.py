"""Searching one store in one snapshot: BM25 over postings, and vectors by graph or by scan."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bookwheel.errors import StorageError
from bookwheel.filters import Filter, all_of
from bookwheel.records import Vectors
from bookwheel.storage.engine import POSITION_BITS, Integers, Scores
from bookwheel.storage.postgres import graph
from bookwheel.storage.postgres.bm25 import Bm25
from bookwheel.storage.postgres.connection import Connection, Halves
from bookwheel.storage.postgres.postings import Keys, Lists
from bookwheel.storage.postgres.restriction import Restriction
from bookwheel.text.analysis import Term, term_hash

_SCANNED = 20_000  # passages; a filter that leaves fewer is searched exactly
_LOOKED_UP = 2000  # passages; if a filter leaves fewer, only they are scored
_SCAN = "SELECT passage, -min(embedding <#> :query::halfvec) AS score FROM {} GROUP BY passage"


class PostgresView:
    def __init__(self, db: Connection, store: int, where: Filter | None, lists: Lists | None = None) -> None:
        self.db, self.store, self._where = db, store, where
        self._lists = lists or Lists(db, store)
        self._verdicts: dict[int, bool] = {}  # whether a document passes the filter

    @property
    def languages(self) -> list[str]:
        return [language for language, _, _ in self._lists.languages] or ["en"]

    @property
    def size(self) -> int:
        """The store's passages."""
        return self._lists.passages

    def keyword(self, terms: Sequence[Term], limit: int) -> tuple[Scores, float]:
        bm25 = Bm25(self._lists, terms)
        if (few := self._restriction.passages(_LOOKED_UP)) is not None:
            return bm25.among(few, limit), bm25.full_score
        return bm25.best(limit, None if self._where is None else self._passes), bm25.full_score

    def keyword_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Scores:
        return Bm25(self._lists, terms).among(keys, len(keys))

    def known(self, terms: Sequence[Term]) -> list[bool]:
        spellings = [set(map(term_hash, term)) for term in terms]
        found = self._lists.known(set().union(*spellings))
        return [bool(keys & found) for keys in spellings]

    def vector(self, query: Vectors, limit: int) -> Scores:
        values: dict[str, object] = {"query": Halves.of(query)}
        if (few := self._restriction.passages(_SCANNED)) is not None:
            own = _SCAN.format("windows WHERE store = :store AND passage = ANY(:among)")
            return self._best(own, values | {"among": few}, limit)
        if self._has_graph and len(found := self._by_graph(query, limit)) >= limit:
            found += self._best(_SCAN.format("windows WHERE store = :store AND waiting"), values, limit)
            return _best_windows(found)[:limit]
        return self._best(_SCAN.format("windows WHERE store = :store"), values, limit)

    def passing(self, keys: Sequence[int]) -> list[int]:
        query = f"SELECT passage FROM unnest(:among) hit (passage) WHERE {self._restriction.condition}"
        return [
            key for (key,) in self.db.execute(query, self._restriction.values | {"among": Integers(keys)})
        ]

    def damaged(self) -> StorageError:
        return StorageError("An index does not match the catalogue. Run `bookwheel check`.")

    def narrowed(self, where: Filter) -> "PostgresView":
        return PostgresView(self.db, self.store, all_of(self._where, where), self._lists)

    @cached_property
    def _restriction(self) -> Restriction:
        return Restriction.of(self.db, self.store, self._where)

    @cached_property
    def _has_graph(self) -> bool:
        return graph.has_graph(self.db, self.store)

    def _passes(self, keys: Keys) -> NDArray[np.bool_]:
        """The database is asked about a document only once, and not at all if the filter's are listed."""
        documents = (keys >> POSITION_BITS).tolist()
        if (listed := self._restriction.sizes) is not None:
            return np.array([document in listed for document in documents])
        if unknown := [document << POSITION_BITS for document in set(documents) - self._verdicts.keys()]:
            passed = set(self.passing(unknown))
            self._verdicts |= {key >> POSITION_BITS: key in passed for key in unknown}
        return np.array([self._verdicts[document] for document in documents])

    def _best(self, scores: str, values: dict[str, object], limit: int) -> Scores:
        """The filter is tried on the best first, until enough have passed."""
        ranked = f"{scores} ORDER BY score DESC, passage"
        if self._where is not None:
            ranked = f"SELECT * FROM ({ranked} OFFSET 0) hit WHERE {self._restriction.condition}"
        return self.db.execute(
            f"{ranked} LIMIT :limit", values | self._restriction.values | {"limit": limit}
        ).fetchall()

    def _by_graph(self, query: Vectors, limit: int) -> Scores:
        """pgvector goes on through the graph until enough have passed the filter, or it gives up."""
        distance = f"embedding::halfvec({len(query)}) <#> :query::halfvec"
        nearest = f"""SELECT passage, -distance FROM (SELECT passage, {distance} AS distance FROM windows
            WHERE store = {self.store} AND NOT waiting ORDER BY distance OFFSET 0) hit
            WHERE {self._restriction.condition} LIMIT :limit"""
        values = self._restriction.values | {"query": Halves.of(query)}
        self.db.execute("SET LOCAL enable_sort = off")  # so that old statistics cannot lead to a scan
        rows = limit + limit // 2
        while True:  # again if windows of one passage took several places
            found = self.db.execute(nearest, values | {"limit": rows}).fetchall()
            if len(best := _best_windows(found)) >= limit or len(found) < rows:
                break
            rows *= 4
        self.db.execute("SET LOCAL enable_sort = on")
        return best


def _best_windows(scores: Scores) -> Scores:
    best = dict(sorted(scores, key=lambda hit: hit[1]))
    return sorted(best.items(), key=lambda hit: (-hit[1], hit[0]))
