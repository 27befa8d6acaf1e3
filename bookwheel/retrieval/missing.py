"""What a question names that a passage's document does not have."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from bookwheel.filters import HasId
from bookwheel.retrieval.pipeline import Candidate, Search, by_target, with_its_context
from bookwheel.storage.engine import View
from bookwheel.text.analysis import Term, date_terms, query_terms, word_term
from bookwheel.text.dates import find_dates
from bookwheel.text.normalise import folded

_MOST_NAMES = 12
_SHORT_DOCUMENT = 2  # passages
_SMALL_NUMBER = re.compile(
    r"\d{1,3}(?:[.,-]\d{1,2})?"
)  # the asker's own, as in "the top 5" or "for 3 nights"
_YEAR = re.compile(r"[A-Za-z]{0,2}'?((?:19|20)\d\d)(?:[A-Z]\d)?|(?i:[FC]Y)'?(\d\d)")  # FY2022, 2023Q1, FY22


def find_missing(search: Search) -> None:
    """Note each candidate's missing names, and whether that shows it to be about something else.

    It does if a long document never has the name, or no document at all. A short one often leaves its
    subject unsaid, as a help page does its product's name.
    """
    names, unknown = search.query.names[:_MOST_NAMES], set(search.query.names)
    with search.timed("score"):
        for target, own in by_target(search.ranked if names else []).items():
            for name in names:
                ways = _spellings(name, search, target.view.languages)
                possible = [way for way in ways if all(_is_anywhere(target.view, term) for term in way)]
                lacking = [c for c in _lacking(target.view, own, possible) if not _has_loosely(c, name)]
                for candidate in lacking:
                    candidate.missing += (name,)
                unknown -= {name} if possible or len(lacking) < len(own) else set()
    for candidate in search.ranked:
        telling = [name for name in candidate.missing if not _SMALL_NUMBER.fullmatch(name)]
        is_long = candidate.stored.document.passages > _SHORT_DOCUMENT
        candidate.is_about_another = bool(telling and is_long) or not unknown.isdisjoint(telling)


def check_every_word(search: Search) -> None:
    """For a terse query, note the passages that have all of it."""
    for target, own in by_target(search.ranked if search.query.is_terse else []).items():
        with search.timed("score"):
            having = [dict(target.view.keyword_among([term], list(own))) for term in target.terms]
        for key, candidate in own.items():
            candidate.has_every_word = bool(having) and all(key in keys for keys in having)


def _is_anywhere(view: View, term: Term) -> bool:
    return view.known([term])[0] and bool(view.keyword([term], 1)[0])


def _lacking(view: View, candidates: dict[int, Candidate], ways: list[list[Term]]) -> list[Candidate]:
    """Those whose document has the name in none of these ways. Most have it in their own passage."""

    @cache
    def in_document(document: str, term: Term) -> bool:
        return bool(view.narrowed(HasId((document,))).keyword([term], 1)[0])

    def has(candidate: Candidate, term: Term) -> bool:
        document = candidate.stored.document
        return candidate.key in having[term] or (document.passages > 1 and in_document(document.id, term))

    having = {term: dict(view.keyword_among([term], list(candidates))) for way in ways for term in way}
    return [each for each in candidates.values() if not any(all(has(each, t) for t in way) for way in ways)]


def _spellings(name: str, search: Search, languages: Sequence[str]) -> list[list[Term]]:
    """The ways in which a document can have the name. Each is a list of terms that must all be there."""
    if dates := find_dates(name):
        return [date_terms(date, languages) for date in dates]
    if year := _YEAR.fullmatch(name):
        return [[word_term(year[1] or f"20{year[2]}", languages)], [word_term(name, languages)]]
    whole, *parts = query_terms(name, languages) or [word_term(name, languages)]
    ways = [[whole], [word_term(re.sub(r"[\W_]", "", name), languages)]]
    if parts and not re.search(r"[\d_]", name):  # SharePoint is Share and Point, but HTTP/3 is not HTTP and 3
        ways.append(parts)
    pairs = (pair for pair in pairwise(search.query.names) if name in pair)  # Best Buy is BESTBUY
    ways += [[word_term("".join(pair), languages)] for pair in pairs]
    if other := search.rewordings.get(name):
        ways.append(query_terms(other.removeprefix(f"{name} "), languages))
    return ways


def _has_loosely(candidate: Candidate, name: str) -> bool:
    """With any mark or none between its letters and digits: GPT-4 is GPT 4 and GPT4."""
    parts = re.findall(r"[^\W\d_]+|\d[\d.,]*\d|\d", folded(name))
    pattern = r"(?<![^\W_])" + r"[\W_]?".join(map(re.escape, parts)) + r"(?![^\W_])"
    return len(parts) > 1 and bool(re.search(pattern, folded(with_its_context(candidate))))
