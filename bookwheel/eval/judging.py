"""Which of a question's labels its hits have found, and the measures of that ranking."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from bookwheel.eval.questions import Label, Question

CHARACTERS_A_TOKEN = 4
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|\w+")  # a character, in scripts without spaces
_HALF = 0.5


class Found(NamedTuple):
    """A hit of any system."""

    name: str
    text: str
    page: int | None = None
    start: int = 0
    end: int = 0
    score: float | None = None  # if its system has scores that mean the same on every query


def grades(question: Question) -> dict[str, int]:
    return {_unit(question, label): label.grade for label in sorted(question.labels, key=lambda x: x.grade)}


def ranking(question: Question, hits: Sequence[Found]) -> list[str]:
    """The hits, in the units that are labelled: documents, pages or pieces of evidence. Each counts once."""
    by_evidence, by_page = (any(getattr(x, part) for x in question.labels) for part in ("evidence", "page"))
    units: list[str] = []
    for n, hit in enumerate(hits, 1):
        new = [_unit(question, label) for label in question.labels if finds(hit, label)]
        if by_evidence:  # a passage that adds nothing still takes a place
            units += [unit for unit in new if unit not in units] or [f"{hit.name}#hit={n}"]
        else:
            units += new or [hit.name + f"#page={hit.page}" * by_page]
    return list(dict.fromkeys(units))


def finds(hit: Found, label: Label) -> bool:
    """Evidence is found by a passage in its place that has half of it, or half of which it is."""
    if not _is_in_place(hit, label):
        return False
    if not label.evidence:
        return True
    wanted, has = _runs(label.evidence, label.evidence), _runs(hit.text, label.evidence)
    return len(wanted & has) >= max(1, _HALF * min(len(wanted), len(has)))


def evidence_within(question: Question, hits: Sequence[Found], budget: int) -> float:
    """The share of the labels that a reader gets from the first `budget` tokens. Evidence counts in part."""
    read, room = [], budget * CHARACTERS_A_TOKEN
    for hit in hits:
        if room > 0:
            read.append(hit._replace(text=hit.text[:room]))
        room -= len(hit.text)
    if not all(label.evidence for label in question.labels):
        return sum(any(finds(hit, label) for hit in read) for label in question.labels) / len(question.labels)
    wanted = {(x.document, run) for x in question.labels for run in _runs(x.evidence, x.evidence)}
    placed = ((hit, x) for x in question.labels for hit in read if _is_in_place(hit, x))
    seen = {(hit.name, run) for hit, x in placed for run in _runs(hit.text, x.evidence)}
    return len(wanted & seen) / len(wanted)


def locate(evidence: str, text: str) -> tuple[tuple[int, int], ...]:
    """Wherever the text has its words in a row, whatever their case and the marks between them."""
    pattern = r"\W*".join(map(re.escape, _WORD.findall(evidence)))
    return tuple(found.span() for found in re.finditer(pattern, text, re.IGNORECASE))


def _is_in_place(hit: Found, label: Label) -> bool:
    overlaps = any(start < hit.end and hit.start < end for start, end in label.spans)
    return hit.name == label.document and label.page in (None, hit.page) and (overlaps or not label.spans)


def _unit(question: Question, label: Label) -> str:
    if label.evidence:
        return f"{label.document}#evidence={question.labels.index(label) + 1}"
    return label.document + f"#page={label.page}" * bool(label.page)


def _runs(text: str, evidence: str) -> frozenset[tuple[str, ...]]:
    """Of three words, or of fewer if the evidence is that short."""
    return _runs_of(text, max(1, min(3, len(_words(evidence)))))


@lru_cache(4096)
def _runs_of(text: str, length: int) -> frozenset[tuple[str, ...]]:
    words = _words(text)
    return frozenset(zip(*(words[n:] for n in range(length)), strict=False))


@lru_cache(4096)
def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


TITLES = {"ndcg": "nDCG", "recall": "recall", "mrr": "MRR", "map": "MAP", "evidence": "evidence"}


def measures(ranking: Sequence[str], grades: Mapping[str, int], k: int) -> dict[str, float]:
    """As trec_eval defines them, cut off at k."""
    ranks = [rank for rank, unit in enumerate(ranking[:k], 1) if unit in grades]
    ideal = sorted(grades.values(), reverse=True)[:k]
    return {
        "ndcg": _discounted(grades.get(unit, 0) for unit in ranking[:k]) / _discounted(ideal),
        "recall": len(ranks) / len(grades),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "map": sum(found / rank for found, rank in enumerate(ranks, 1)) / len(grades),
    }


def _discounted(gains: Iterable[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
