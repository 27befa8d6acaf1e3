"""What a question names that a passage's document does not have."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from bookwheel.filters import HasId
from bookwheel.retrieval.pipeline import Candidate, Search, by_target, with_its_context
from bookwheel.retrieval.wording import is_anywhere, spelled_out
from bookwheel.storage.engine import POSITION_BITS, View
from bookwheel.text.analysis import Term, date_terms, query_terms, word_term
from bookwheel.text.dates import BARE_YEAR, find_dates
from bookwheel.text.normalise import folded

_MOST_NAMES = 12
_BEST = 3  # passages
_SHORT_DOCUMENT = 2  # passages
# The asker's own figures and days, as in "3 nights", "8000 pounds", "7am" or "on Sunday".
_QUANTITY = re.compile(r"(?!(?:19|20)\d\d$)\d[\d,-]*(?:\.\d\d)?[a-z]{0,3}|\w{3,6}days?")
_CIRCUMSTANCE = (
    r"\b(?:in|on|at|from|to|with|during|over|using|via|into|under) (?:the |an? |my )?(?:[A-Z]\w* ){0,2}"
)
_YEAR = re.compile(r"[A-Za-z]{0,2}'?((?:19|20)\d\d)(?:[A-Z]\d)?|(?i:[FC]Y)'?(\d\d)")  # FY2022, 2023Q1, FY22


def find_missing(search: Search) -> None:
    """Note each candidate's missing names, and how much they tell against it."""
    names, unknown = search.query.names[:_MOST_NAMES], set(search.query.names)
    with search.timed("score"):
        for target, own in by_target(search.ranked if names else []).items():
            for name in names:
                ways = _spellings(name, search, target.view.languages)
                possible = [way for way in ways if all(is_anywhere(target.view, term) for term in way)]
                lacking = [c for c in _lacking(target.view, own, possible) if not _has_loosely(c, name)]
                for candidate in lacking:
                    candidate.missing += (name,)
                unknown -= {name} if possible or len(lacking) < len(own) else set()
        best, gist = "\n".join(map(with_its_context, search.ranked[:_BEST])), search.query.gist
        telling = [name for name in names if name in gist and not _QUANTITY.fullmatch(name)]
        replaced = {name for name in telling if _is_replaced(name, best, gist)}
        for candidate in search.ranked:
            _weigh(candidate, set(telling), unknown, replaced)


def _weigh(candidate: Candidate, telling: set[str], unknown: set[str], replaced: set[str]) -> None:
    """A name tells something if no document has it, or if a long one lacks it.

    A short document often leaves its subject unsaid, as a help page does its product's name. And one that the
    query names need not mention the others that it names.
    """
    is_named = candidate.is_in_named_document
    is_long = candidate.stored.document.passages > _SHORT_DOCUMENT
    expected = {name for name in telling if is_long and (not is_named or re.search(r"\d", name))}
    lacking = telling.intersection(candidate.missing) & (expected | unknown)
    candidate.lacks_a_name = bool(lacking) and not is_named
    candidate.is_about_another = bool(lacking & replaced)


def _is_replaced(name: str, passage: str, question: str) -> bool:
    """Whether passages that lack the name are about another, and not just silent on it.

    "Tesla's income" is not answered by Acme's, nor HTTP/3 by HTTP/2. But a rule that names no system and no
    year may well hold "on Ubuntu" or "in 2027".
    """
    if find_dates(name):
        return bool(find_dates(passage))
    if _YEAR.fullmatch(name):
        return bool(BARE_YEAR.search(passage))
    if re.search(r"\d", name):
        return bool(re.search(re.sub(r"\d+", r"\\d+", re.escape(name)), passage, re.IGNORECASE))
    return not re.search(rf"{_CIRCUMSTANCE}{re.escape(name)}(?!['’]s)", question)


def check_every_word(search: Search) -> None:
    """For a terse query, note the passages that have all of it."""
    for target, own in by_target(search.ranked if search.query.is_terse else []).items():
        with search.timed("score"):
            having = [dict(target.view.keyword_among([term], list(own))) for term in target.terms]
        for key, candidate in own.items():
            candidate.has_every_word = bool(having) and all(key in keys for keys in having)


def _lacking(view: View, candidates: dict[int, Candidate], ways: list[list[Term]]) -> list[Candidate]:
    """Those whose document has the name in none of these ways. Most have it in their own passage."""

    sizes = {each.stored.document.id: each.stored.document.passages for each in candidates.values()}

    @cache
    def documents_with(term: Term) -> set[int]:
        found, _ = view.narrowed(HasId(tuple(sizes))).keyword([term], sum(sizes.values()))
        return {key >> POSITION_BITS for key, _ in found}

    def has(candidate: Candidate, term: Term) -> bool:
        is_long, document = candidate.stored.document.passages > 1, candidate.key >> POSITION_BITS
        return candidate.key in having[term] or (is_long and document in documents_with(term))

    having = {term: dict(view.keyword_among([term], list(candidates))) for way in ways for term in way}
    return [each for each in candidates.values() if not any(all(has(each, t) for t in way) for way in ways)]


def _spellings(name: str, search: Search, languages: Sequence[str]) -> list[list[Term]]:
    """The ways in which a document can have the name. Each is a list of terms that must all be there."""
    if dates := find_dates(name):
        return [date_terms(date, languages) for date in dates]
    if year := _YEAR.fullmatch(name):
        return [[word_term(year[1] or f"20{year[2]}", languages)], [word_term(name, languages)]]
    whole, *parts = query_terms(name, languages) or [word_term(name, languages)]
    ways = [[whole], *([word_term(re.sub(cut, "", name), languages)] for cut in (r"[\W_]", r"^v(?=\d)"))]
    if parts and not re.search(r"[\d_]", name):  # SharePoint is Share and Point, but HTTP/3 is not HTTP and 3
        ways.append(parts)
    pairs = (pair for pair in pairwise(search.query.names) if name in pair)  # Best Buy is BESTBUY
    ways += [[word_term("".join(pair), languages)] for pair in pairs]
    if other := search.rewordings.get(name):
        ways.append(query_terms(other.removeprefix(f"{name} "), languages))
    return ways


def _has_loosely(candidate: Candidate, name: str) -> bool:
    """GPT-4 is also GPT 4, v7.8 is in 7.8.1, and EU is the European Union."""
    text = with_its_context(candidate)
    if name.isalpha():
        return name.isupper() and bool(re.search(rf"\b{spelled_out(name)}", text))
    parts = re.findall(r"[^\W\d_]+|\d[\d.,]*\d|\d", re.sub(r"^v(?=\d)", "", folded(name)))
    pattern = r"(?<![^\W_])v?" + r"[\W_]?".join(map(re.escape, parts)) + r"(?![^\W_])"
    return bool(re.search(pattern, folded(text)))
