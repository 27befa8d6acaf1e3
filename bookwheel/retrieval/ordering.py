"""Stages that compare the texts of the best candidates: with each other, and with what is not wanted."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise

from bookwheel.retrieval.pipeline import SHORTLIST, Candidate, Search, with_its_context
from bookwheel.text.analysis import stems
from bookwheel.text.dates import BARE_YEAR, find_dates

# The share of its score that a passage keeps.
_SAME_PAGE = 0.7  # for each better one on its page
_SAME_DOCUMENT, _FAIR_SHARE = 0.5, 4  # for a broad query, once its document has so many better ones
_NEAR_DUPLICATE = 0.85  # so that it never falls below a clearly worse hit
_COMPARED = 5  # candidates
_BROAD = 3  # words
# The share of their pairs of neighbouring words that two passages have in common.
_DUPLICATE_OVERLAP, _VERSION_OVERLAP = 0.75, 0.5
_DENIED = re.compile(
    r"\b(?:no|not|without|instead of|free of)\s+(?:\w+\W+){0,2}?\w+|\w+[- ]free\b", re.IGNORECASE
)


def demote_unwanted(search: Search) -> None:
    """For "a cake without eggs", move down what has eggs, but not what says "no eggs".

    Both models take the query to ask for eggs, so this comes after them. It applies only if another of the
    best has all the other words, since "copy a list without duplicates" has to speak of duplicates.
    """
    wanted, unwanted = map(stems, search.query.wanted_and_not)
    top = search.ranked[:_COMPARED] if unwanted else []
    words = {each: stems(_DENIED.sub("", with_its_context(each))) for each in top}
    if any(wanted <= own and not unwanted <= own for own in words.values()):
        search.ranked[:_COMPARED] = sorted(
            top, key=lambda each: unwanted <= words[each] or not wanted <= words[each]
        )


def spread(search: Search) -> None:
    """So that one page does not fill the list, nor one document for a broad query such as "compost"."""
    query = search.query
    is_broad = query.length <= _BROAD and not query.asks and not any(t.named for t in search.targets)
    seen: Counter[tuple[str, int | None] | str] = Counter()
    for candidate in search.ranked[:SHORTLIST]:
        document, page = candidate.stored.document.id, candidate.stored.passage.page
        kept = _SAME_PAGE ** seen[document, page] if page else 1.0
        kept *= _SAME_DOCUMENT if is_broad and seen[document] >= _FAIR_SHARE else 1.0
        candidate.fused = candidate.blended = kept * candidate.fused
        seen.update([document, (document, page)])
    search.ranked[:SHORTLIST] = sorted(search.ranked[:SHORTLIST], key=lambda candidate: -candidate.fused)


def prefer_newest_version(search: Search) -> None:
    """For "the current rate", the versions of the best passage swap places, to be newest first."""
    ranked = search.ranked
    if not (ranked and search.query.wants_newest):
        return
    texts = [_pairs(re.sub(r"\d+", "0", each.stored.passage.text.casefold())) for each in ranked[:SHORTLIST]]
    places = [n for n, text in enumerate(texts) if _overlap(texts[0], text) >= _VERSION_OVERLAP]
    versions = [ranked[n] for n in places]
    for date_of in (_own_date, _date_in_name, _date_in_text):  # the first that tells them apart
        if len({date_of(version) for version in versions} - {()}) > 1:
            scores = [(version.fused, version.blended) for version in versions]
            for n, version, score in zip(
                places, sorted(versions, key=date_of, reverse=True), scores, strict=True
            ):
                ranked[n], (version.fused, version.blended) = version, score
            return


def _own_date(candidate: Candidate) -> tuple[int, ...]:
    return _latest(str(candidate.stored.document.attributes.get("date", "")))


def _date_in_name(candidate: Candidate) -> tuple[int, ...]:
    return _latest(f"{candidate.stored.document.name} {candidate.stored.document.title}")


def _date_in_text(candidate: Candidate) -> tuple[int, ...]:
    return _latest(" ".join([*candidate.stored.passage.headings, candidate.stored.passage.text]))


def _latest(text: str) -> tuple[int, ...]:
    dates = [(date.year, date.month, date.day or 0) for date in find_dates(text) if date.year]
    return max([*dates, *((int(year),) for year in BARE_YEAR.findall(text))], default=())


def demote_duplicates(search: Search) -> None:
    """So that copies of one passage do not fill the list."""
    pairs = cache(_pairs)
    originals: dict[str, list[str]] = {}
    for candidate in search.ranked:
        text = candidate.stored.passage.text.casefold()
        landmarks = _landmarks(text)
        suspects = {other for landmark in landmarks for other in originals.get(landmark, ())}
        if any(_overlap(pairs(text), pairs(other)) >= _DUPLICATE_OVERLAP for other in suspects):
            candidate.near_duplicate = True
            candidate.score *= _NEAR_DUPLICATE
        else:
            for landmark in landmarks:
                originals.setdefault(landmark, []).append(text)
    search.ranked.sort(key=lambda candidate: -candidate.score)


def _landmarks(text: str) -> set[str]:
    """Near-duplicates share a start, an end or a sentence. Comparing all pairs would take milliseconds."""
    return {" ".join(text[:64].split())[:24], " ".join(text[-64:].split())[-24:], *text.split(". ")}


def _pairs(text: str) -> set[tuple[str, str]]:
    """Of neighbouring words, or of characters in a script without spaces."""
    words = text.split()
    return set(pairwise(["", *(words if 16 * len(words) > len(text) else "".join(words))]))


def _overlap(these: set[tuple[str, str]], those: set[tuple[str, str]]) -> float:
    shared = len(these & those)
    return shared / max(1, len(these) + len(those) - shared)
