"""The measures of a ranking, as trec_eval defines them, cut off at k."""

import math
from collections.abc import Iterable, Mapping, Sequence

TITLES = {"ndcg": "nDCG", "recall": "recall", "mrr": "MRR", "map": "MAP", "evidence": "evidence"}


def measures(ranking: Sequence[str], grades: Mapping[str, int], k: int) -> dict[str, float]:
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
