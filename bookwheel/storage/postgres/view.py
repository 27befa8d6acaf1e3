"""Searching one store in one snapshot: BM25 over postings, and vectors by graph or by scan."""

from collections.abc import Sequence
from functools import cached_property

from bookwheel.errors import StorageError
from bookwheel.filters import Filter, all_of
from bookwheel.records import Vectors
from bookwheel.storage.engine import Integers, Scores
from bookwheel.storage.postgres import graph
from bookwheel.storage.postgres.connection import Connection, Halves
from bookwheel.storage.postgres.restriction import Restriction
from bookwheel.text.analysis import Term, idf, term_hash

_K1, _B = 1.2, 0.75  # tantivy's, so that both backends rank alike
_SCANNED = 20_000  # passages; a filter that leaves fewer is searched exactly
_LOOKED_UP = 2000  # passages; if a filter leaves fewer, only their postings are read
_FREQUENCIES = """SELECT wanted, (SELECT count(*) FROM postings WHERE store = ? AND term = wanted)
    FROM unnest(?) wanted"""
_KNOWN = """SELECT wanted FROM unnest(?) wanted,
    LATERAL (SELECT 1 FROM postings WHERE store = ? AND term = wanted LIMIT 1) first"""
_POSTINGS = f"""SELECT passage, word, weight * score AS score
    FROM unnest(:terms, :words, :weights::FLOAT[]) wanted (term, word, weight), LATERAL (
        SELECT passage,
            count * {_K1 + 1}::FLOAT / (count + {_K1 * (1 - _B)}::FLOAT + length * :scale) AS score
        FROM postings hit WHERE store = :store AND term = wanted.term AND {{}} OFFSET 0) own"""
_SCAN = "SELECT passage, -min(embedding <#> :query::halfvec) AS score FROM {} GROUP BY passage"


class PostgresView:
    def __init__(self, db: Connection, store: int, where: Filter | None) -> None:
        self.db, self.store, self._where = db, store, where
        self._frequencies: dict[int, int] = {}

    @property
    def languages(self) -> list[str]:
        return [language for language, _, _ in self._totals] or ["en"]

    @cached_property
    def size(self) -> int:
        """The store's passages."""
        return sum(passages for _, passages, _ in self._totals)

    def keyword(self, terms: Sequence[Term], limit: int) -> tuple[Scores, float]:
        weights = self._weights(terms)
        if (few := self._restriction.passages(_LOOKED_UP)) is not None:
            found = self.keyword_among(terms, few)[:limit]
        else:  # a list is cheaper to test than a score is to add up, and any other filter is dearer
            early = "true" if self._restriction.sizes is None else self._restriction.condition
            found = self._best(*self._bm25(weights, early), limit)
        return found, sum(weight for weight, _ in weights)

    def keyword_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Scores:
        query, values = self._bm25(self._weights(terms), "passage = ANY(:among)")
        values |= {"store": self.store, "among": Integers(keys)}
        return self.db.execute(f"{query} ORDER BY score DESC, passage", values).fetchall()

    def known(self, terms: Sequence[Term]) -> list[bool]:
        spellings = [set(map(term_hash, term)) for term in terms]
        found = {key for (key,) in self.db.execute(_KNOWN, (Integers(set().union(*spellings)), self.store))}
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
        return PostgresView(self.db, self.store, all_of(self._where, where))

    @cached_property
    def _restriction(self) -> Restriction:
        return Restriction.of(self.db, self.store, self._where)

    @cached_property
    def _has_graph(self) -> bool:
        return graph.has_graph(self.db, self.store)

    @cached_property
    def _totals(self) -> list[tuple[str, int, int]]:
        query = "SELECT language, passages, length FROM languages WHERE store = ? ORDER BY 2 DESC, 1"
        return self.db.execute(query, (self.store,)).fetchall()

    def _weights(self, terms: Sequence[Term]) -> list[tuple[float, list[int]]]:
        """Each term weighs as its commonest spelling does. With it are the spellings that the store has."""
        spellings, counts = [list(map(term_hash, term)) for term in terms], self._frequencies
        if unknown := {key for keys in spellings for key in keys} - counts.keys():
            counts.update(self.db.execute(_FREQUENCIES, (self.store, Integers(unknown))).fetchall())
        return [
            (idf(max(1, *map(counts.__getitem__, keys)), self.size), [key for key in keys if counts[key]])
            for keys in spellings
        ]

    def _bm25(self, weights: list[tuple[float, list[int]]], among: str) -> tuple[str, dict[str, object]]:
        listed = [(key, word, weight) for word, (weight, keys) in enumerate(weights) for key in keys]
        values = {
            "terms": Integers(row[0] for row in listed),
            "words": Integers(row[1] for row in listed),
            "weights": f"{{{','.join(str(row[2]) for row in listed)}}}",
            "scale": _K1 * _B * self.size / max(1, sum(length for _, _, length in self._totals)),
        }
        rows = _POSTINGS.format(among)
        if any(len(keys) > 1 for _, keys in weights):  # only a word's best spelling counts
            rows = f"SELECT passage, max(score) AS score FROM ({rows}) spelt GROUP BY passage, word"
        return f"SELECT passage, sum(score)::REAL AS score FROM ({rows}) words GROUP BY passage", values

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
