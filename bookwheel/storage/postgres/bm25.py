"""BM25 over the lists of postings, with MaxScore (Turtle and Flood, 1995) to skip what cannot reach the top.

Words are added up from the rarest to the commonest. Once the words that are left could not lift a new passage
into the top, they are looked up only for the passages that can still get there. The results are exact.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bookwheel.storage.engine import Scores
from bookwheel.storage.postgres.postings import Keys, Lists, Postings
from bookwheel.text.analysis import Term, idf, term_hash

Passes = Callable[[Keys], NDArray[np.bool_]]  # whether each passage passes a filter

_K1, _B = 1.2, 0.75  # tantivy's, so that both backends rank alike
_FIRST_ROUND = 20_000  # postings; fewer are read sooner than a further statement is answered
_ROUNDING = 1e-6  # scores are ranked as 32-bit floats, so one that is lower by this share may still tie


class _Word(NamedTuple):
    weight: float
    spellings: list[int]
    postings: int


class _Sums(NamedTuple):
    """Passages in order of key, with their scores so far."""

    keys: Keys
    scores: NDArray[np.float64]

    def only(self, places: NDArray[np.bool_] | Keys) -> "_Sums":
        return _Sums(self.keys[places], self.scores[places])


_NOTHING = _Sums(np.zeros(0, np.int64), np.zeros(0))


class Bm25:
    """One query's scores."""

    def __init__(self, lists: Lists, terms: Sequence[Term]) -> None:
        self._lists, self._scale = lists, _K1 * _B / lists.average_length
        spelt = [list(map(term_hash, term)) for term in terms]
        lists.sizes([key for keys in spelt for key in keys])  # in one statement
        words = []
        for keys in spelt:  # a word weighs as its commonest spelling does
            counts = [size.postings for size in lists.sizes(keys)]
            words.append(_Word(idf(max(1, *counts), lists.passages), keys, sum(counts)))
        self.full_score = sum(word.weight for word in words)
        self._words = sorted((word for word in words if word.postings), reverse=True)

    def best(self, limit: int, passes: Passes | None) -> Scores:
        sums = _NOTHING
        for words, reach in self._rounds():
            top = _top(sums, limit, passes).scores
            least = top[-1] * (1 - _ROUNDING) if len(top) == limit else 0
            sums = sums.only(sums.scores + reach >= least)
            sums = self._add_to(sums, words) if reach < least else self._add_all(sums, words)
        return _listed(_top(sums, limit, passes))

    def among(self, keys: Sequence[int], limit: int) -> Scores:
        own = np.unique(np.array(keys, np.int64))
        sums = self._add_to(_Sums(own, np.zeros(len(own))), self._words)
        return _listed(_top(sums.only(sums.scores > 0), limit, None))

    def _rounds(self) -> Iterator[tuple[list[_Word], float]]:
        """The words to read together, and the most that they and all later ones can add to a score."""
        left, budget = self._words, _FIRST_ROUND
        while left:
            count = max(1, int(np.searchsorted(np.cumsum([word.postings for word in left]), budget)))
            yield left[:count], (_K1 + 1) * sum(word.weight for word in left)
            left, budget = left[count:], 2 * budget

    def _add_all(self, sums: _Sums, words: list[_Word]) -> _Sums:
        return _united([sums, *self._scores(words, None)], np.add)

    def _add_to(self, sums: _Sums, words: list[_Word]) -> _Sums:
        """No passage joins."""
        scores = sums.scores.copy()
        for own in self._scores(words, sums.keys):
            if len(own.keys):
                places = np.searchsorted(own.keys[:-1], sums.keys)
                scores += own.scores[places] * (own.keys[places] == sums.keys)
        return _Sums(sums.keys, scores)

    def _scores(self, words: list[_Word], among: Keys | None) -> Iterator[_Sums]:
        """What each word gives. Only its best spelling in a passage counts."""
        lists = self._lists.read([key for word in words for key in word.spellings], among)
        for word in words:
            spellings = [self._scored(lists[key], word.weight) for key in word.spellings]
            yield spellings[0] if len(spellings) == 1 else _united(spellings, np.maximum)

    def _scored(self, postings: Postings, weight: float) -> _Sums:
        count = postings["count"].astype(float)
        share = count / (count + _K1 * (1 - _B) + postings["length"] * self._scale)
        return _Sums(postings["passage"].astype(np.int64), weight * (_K1 + 1) * share)


def _united(parts: list[_Sums], combine: np.ufunc) -> _Sums:
    """A passage's scores are combined in the order of the parts, so a sum does not depend on the rounds."""
    keys, scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable")  # which merges the sorted parts
    is_new = np.diff(keys := keys[order], prepend=-1) != 0
    combined = np.zeros(np.count_nonzero(is_new))
    combine.at(combined, np.cumsum(is_new) - 1, scores[order])
    return _Sums(keys[is_new], combined)


def _top(sums: _Sums, limit: int, passes: Passes | None) -> _Sums:
    """The best first, and equal ones by key. The filter is tried on more until enough have passed."""
    rounded, depth = sums.scores.astype(np.float32), limit
    while True:
        least = np.partition(rounded, -depth)[-depth] if depth < len(rounded) else 0
        places = np.flatnonzero(rounded >= least)
        found = sums.only(places[np.argsort(-rounded[places], kind="stable")[:depth]])
        if passes and len(found.keys):
            found = found.only(passes(found.keys))
        if len(found.keys) >= limit or depth >= len(rounded):
            return _Sums(found.keys[:limit], found.scores[:limit])
        depth *= 4


def _listed(sums: _Sums) -> Scores:
    return list(zip(sums.keys.tolist(), sums.scores.astype(np.float32).tolist(), strict=True))
