"""How well a memory suits the time that a question asks about."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from bookwheel.filters import Compound, During, Filter, Lapsed, Not, all_of
from bookwheel.retrieval.periods import Period, find_periods
from bookwheel.retrieval.pipeline import Candidate, Search, StoreQuery, fuse
from bookwheel.retrieval.query import LONGEST_QUESTION, Query, content_words
from bookwheel.storage.catalogue.memory_table import Place
from bookwheel.text.analysis import query_terms, stems
from bookwheel.text.dates import ENGLISH_MONTHS

# Shares of the best match's score.
DATED_THEN = {"turn": 1.0, "fact": 0.2}  # a fact's date tells less, since it goes on holding
NAMES_IT = 0.3  # more, if its text names the time
SAYS_WHEN = 0.3  # if it names any time, and the question asks when
_NAMES_ANOTHER = 0.8  # what is left of the boost if it was said then, but of another time
_TIME_ALONE, _LEAST_SCORE = 3.0, 0.5  # if the question has only a time: the boost, and the score
_OTHER_TIME = 0.25  # then the most that a memory of another time scores
_DAYS_BEFORE, _DAYS_AFTER = 2, 14  # people tell of a thing for some time after it happened
_DAY, _WEEK, _YEAR = timedelta(1), timedelta(7), timedelta(366)
_DEPTH, _MOST_PERIODS = 30, 24  # further candidates from each search, and the periods searched

_ASKS_WHEN = re.compile(r"\W*(?:when|how long|(?:what|which) (?:year|month|date|day))\b", re.IGNORECASE)
_EARLIER = re.compile(
    r"\b(?:(?:did|was|were|had)\b.*\b(?:before|prior to|until)\b(?P<than>[^?.,]*)"
    r"|did\b.*\buse to|(?<!is )(?<!are )(?<!be )used to|previously|formerly|originally)\b"
    r"|^(?:\S+ ){0,4}(?:previous|former)\b",
    re.IGNORECASE,
)
_ANY_EVENT = stems(
    "anything chat come discuss done get go happen plan said say schedule talk tell told up work"
)


def moment(seconds: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def earlier_than(query: Query) -> str | None:
    """If it asks for an earlier version: "Lima" for "Where did she live before Lima?", or else ""."""
    found = None if query.wants_newest else _EARLIER.search(query.text[:LONGEST_QUESTION])
    return (found["than"] or "").strip() if found else None


def without_time(text: str, query: Query) -> str:
    for words in {earlier_than(query), *(period.words for period in query.periods)}:
        text = re.sub(re.escape(words), "", text, flags=re.IGNORECASE) if words else text
    return text


def keep_to_what_held(search: Search) -> None:
    """A corrected fact is searched only if the question is about a time when it held.

    Without `as_of`, every turn counts: one from a clock that runs ahead has still been said.
    """
    query, now = search.query, search.query.now.timestamp()
    past = [(p.start.timestamp(), min(now, p.end.timestamp())) for p in _periods(query) if p.looks_back]
    times = [(0.0, now), (now, now)] if earlier_than(query) is not None else [*past, (now, now)]
    held: list[Filter] = [Not(Lapsed(start)) for start, _ in times]
    held += [During((span,)) for span in times[:-1]]
    for target in search.targets:
        if target.store.kind == "fact":
            target.where = all_of(target.where, Compound("or", tuple(held)))
        elif search.request.as_of:
            target.where = all_of(target.where, Not(Lapsed(now)))


def candidates(target: StoreQuery, search: Search) -> list[Candidate]:
    """In a long history, none of the best matches need be from the time that was asked about.

    These were said then, or in the week before ("on Friday"), or have its date in their text.
    """
    if not (periods := _periods(search.query)):
        return []
    found, spans = [], [(period.start.timestamp(), period.end.timestamp()) for period in periods]
    during = tuple((start, end + _DAY.total_seconds()) for start, end in spans)
    before = tuple((start - _WEEK.total_seconds(), start) for start, _ in spans)
    for then in (target.narrowed(During(during)), target.narrowed(During(before))):
        by_keyword, by_vector = then.by_keyword(search.text, _DEPTH), then.by_vector(_DEPTH)
        found += fuse(by_keyword, by_vector, _DEPTH, search.tuning.vector_weight)
    first, last = periods[0].start, periods[0].end
    days = (first + timedelta(n) for n in range(min(last - first, _WEEK).days))
    dates = ", ".join(f"{day.day} {ENGLISH_MONTHS[day.month - 1]}" for day in days)
    naming, _ = target.view.keyword(query_terms(dates, target.view.languages), _DEPTH) if dates else ([], 0)
    return [Candidate(target, key) for key, _ in naming] + [
        Candidate(target, each.key, fused=each.fused / 2) for each in found
    ]


def boost(query: Query, is_alone: bool, kind: str, at: float, text: str = "") -> float:
    """For a memory of this date, and with this text if that has been read. See `is_time_alone`."""
    if not query.periods:
        return SAYS_WHEN if text and _ASKS_WHEN.match(query.text) and _named(text, at) else 0.0
    if is_alone:
        return _TIME_ALONE if is_of_the_time(query, at, text) else 0.0
    if _overlap(named := _named(text, at), query):
        return DATED_THEN[kind] + NAMES_IT
    nearness = max((_nearness(at, period) for period in _periods(query) if period.looks_back), default=0.0)
    return DATED_THEN[kind] * nearness * (_NAMES_ANOTHER if named else 1.0)


def is_of_the_time(query: Query, at: float, text: str) -> bool:
    """Whether a memory was said at the time that the question looks back on, or names the time."""
    was_said_then = any(p.looks_back and p.start <= moment(at) < p.end for p in _periods(query))
    return was_said_then or _overlap(_named(text, at), query)


def is_time_alone(query: Query) -> bool:
    """Such as "What did we do yesterday?"."""
    return (
        bool(query.periods) and stems(" ".join(content_words(without_time(query.text, query)))) <= _ANY_EVENT
    )


def score_time_alone(search: Search, places: Mapping[Candidate, Place]) -> None:
    """The models find nothing on the subject of a question that has none. What is of its time answers it."""
    for candidate in search.ranked if is_time_alone(search.query) else ():
        is_timely = is_of_the_time(search.query, places[candidate].at, candidate.stored.passage.text)
        candidate.score = _LEAST_SCORE if is_timely else min(candidate.score, _OTHER_TIME)


def _periods(query: Query) -> list[Period]:
    return query.periods[:_MOST_PERIODS]


def _named(text: str, at: float) -> list[Period]:
    """The times in a memory's text, counted from its own date. A date with no year is within a year of it."""
    said = moment(at).astimezone()
    found = find_periods(text, said) if text else []
    return [
        period
        for period in found
        if abs(period.start - said) < _YEAR or re.search(r"\d{4}|ago", period.words)
    ]


def _overlap(named: list[Period], query: Query) -> bool:
    """Something that happened "last year" is not of any one day in that year."""
    return any(
        own.start < asked.end and asked.start < own.end
        for asked in _periods(query)
        for own in named
        if own.end - own.start <= max(asked.end - asked.start, _WEEK) + _DAY
    )


def _nearness(at: float, period: Period) -> float:
    early, late = ((period.start.timestamp() - at) / 86_400, (at - period.end.timestamp()) / 86_400)
    if early > 0:
        return max(0.0, 0.5 * (1 - early / _DAYS_BEFORE))
    return 1.0 if late < 0 else max(0.0, 0.8 * (1 - late / _DAYS_AFTER))
