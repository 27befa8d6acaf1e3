"""Following the names in a hit, for a question such as "Where was the founder of Acme born?"

The passage that answers it is about the founder, and may share no word with the question.
"""

import re
from collections.abc import Sequence

from bookwheel.retrieval.candidates import Candidate
from bookwheel.retrieval.fusion import Lifts, lifted
from bookwheel.text.analysis import query_terms, terms

_WEIGHT = 0.4
_NAMES, _PASSAGES = 30, 20  # the most that are looked for, and found
_NAME = re.compile(r"(?<=[^.!?:\s] )[A-ZÀ-Þ][a-zß-ÿ]\w+")  # a capital that does not start a sentence


def leaves_words_open(best: Candidate) -> bool:
    """If one passage has all of the question, no second step is needed."""
    stored = best.stored
    has = set(terms(f"{stored.document.title} {stored.passage.text}", stored.document.language))
    return any(has.isdisjoint(term) for term in best.probe.terms)


def second_hop(ranked: list[Candidate], sources: Sequence[Candidate]) -> list[Candidate]:
    """The sources are lifted in full: the answer rests on them too."""
    lifts: Lifts = {(source.probe, source.key): _WEIGHT for source in sources}
    for source in sources:
        for key, share in _sharing_names(source).items():
            place = source.probe, key
            lifts[place] = max(lifts.get(place, 0.0), _WEIGHT * share)
    return lifted(ranked, lifts)


def _sharing_names(source: Candidate) -> dict[int, float]:
    """Passages of other documents, with up to 1 for the one that shares most."""
    probe, stored = source.probe, source.stored
    names = list(dict.fromkeys(_NAME.findall(stored.passage.text)))[:_NAMES]
    wanted = [term for term in query_terms(" ".join(names), probe.view.languages) if term not in probe.terms]
    if not wanted:
        return {}
    scores, full_score = probe.view.keyword(wanted, _PASSAGES)
    first = source.key - stored.position
    others = {key: score for key, score in scores if not first <= key < first + stored.document.passages}
    strong = max([2 * full_score / len(wanted), *others.values()])  # one name in common may be chance
    return {key: score / strong for key, score in others.items()}
