"""The stretches of time that an English question names, such as "last May" or "on 3 June 2025"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from bookwheel.text.dates import ENGLISH_MONTHS, MONTHS, find_dates


class Period(NamedTuple):
    start: datetime
    end: datetime
    words: str  # that a text about this time would have, such as "3 june"


Span = tuple[datetime, datetime]

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_COUNTS = "one two three four five six seven eight nine ten eleven twelve"
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # as in the north
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30.4, "year": 365.25}
_YEARS_BACK = 10  # in which a date with no year may lie

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in ENGLISH_MONTHS)}|sept)\b\.?"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|{_COUNTS.replace(' ', '|')})"
_WHICH = r"(?P<which>last|this)"
# Besides calendar dates, and the most exact first.
# "May" and "march" are verbs too, so a month alone needs a word in front.
_FORMS = [
    rf"\b{form}"
    for form in (
        rf"(?:{_WHICH}|in|during|of|early|late|mid|from|around)[ -]{_MONTH}",
        rf"(?P<season>{'|'.join(_SEASONS)}),? (?:of )?{_YEAR}",
        rf"{_WHICH} (?P<season>{'|'.join(_SEASONS)})\b",
        rf"(?:in|during|of) {_YEAR}",
        rf"(?:on|last) (?P<weekday>{_WEEKDAYS.replace(' ', '|')})\b",
        rf"{_COUNT} {_UNIT}s? (?P<ago>ago)\b",
        rf"(?:last|past) {_COUNT} {_UNIT}s\b",
        rf"{_WHICH} {_UNIT}\b(?! of| before)",
        r"(?P<near>today|yesterday)\b",
    )
]
# "Whose birthday is in May?" and "What is for dinner today?" do not ask what was said then.
_PAST_TENSE = re.compile(r"\b(?:did|was|were|had|said|told|went|got|made|\w{2,}[^e\W]ed)\b")
_PAST = re.compile(r"last|past|ago|yesterday|\d{4}")


def find_periods(question: str, now: datetime) -> list[Period]:
    text, found = " ".join(question.lower().split()), list[Period]()
    looks_back = _PAST_TENSE.search(text)
    for date in find_dates(text):
        if looks_back or date.year:
            named = {part: value and str(value) for part, value in date._asdict().items()}
            with suppress(ValueError):  # such as 31 June
                found += [
                    Period(*span, f"{date.day or ''} {ENGLISH_MONTHS[date.month - 1]}".strip())
                    for span in _meant(named, now)
                ]
        text = text[: date.start] + "|" * (date.end - date.start) + text[date.end :]
    for form in _FORMS:
        for match in (match for match in re.finditer(form, text) if looks_back or _PAST.search(match[0])):
            with suppress(ValueError, OverflowError):
                named = match.groupdict()
                words = named.get("month") or named.get("year") or ""
                found += [Period(*span, words) for span in _meant(named, now)]
        text = re.sub(form, "|", text)
    return found


def _meant(words: dict[str, str | None], now: datetime) -> Iterator[Span]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if weekday := words.get("weekday"):
        back = (today.weekday() - _WEEKDAYS.split().index(weekday)) % 7 or 7
        yield today - timedelta(back), today - timedelta(back - 1)
    elif near := words.get("near"):
        yield today - timedelta(near == "yesterday"), today + timedelta(near == "today")
    elif unit := words.get("unit"):
        yield _relative(words, unit, today)
    elif year := words.get("year"):
        yield _in_year(words, today.replace(int(year), 1, 1))
    else:
        yield from _in_some_year(words, today)


def _relative(words: dict[str, str | None], unit: str, today: datetime) -> Span:
    length = timedelta(_UNIT_DAYS[unit])
    if count := words.get("count"):
        spelled = _COUNTS.split()
        back = length * (
            int(count) if count.isdigit() else spelled.index(count) + 1 if count in spelled else 1
        )
        if words.get("ago"):
            noon = today + timedelta(0.5) - back
            return noon - length / 2, noon + length / 2
        return today - back, today + timedelta(1)
    this = _start_of(unit, today)
    return (
        (this, today + timedelta(1))
        if words["which"] == "this"
        else (_start_of(unit, this - timedelta(1)), this)
    )


def _start_of(unit: str, day: datetime) -> datetime:
    monday = day - timedelta(day.weekday())
    return {"day": day, "week": monday, "month": day.replace(day=1), "year": day.replace(month=1, day=1)}[
        unit
    ]


def _in_year(words: dict[str, str | None], new_year: datetime) -> Span:
    month, day, season = words.get("month"), words.get("day"), words.get("season")
    if not month:
        start = new_year.replace(month=_SEASONS[season]) if season else new_year
        return start, _months_later(start, 3 if season else 12)
    number = int(month) if month.isdigit() else MONTHS[month]
    start = new_year.replace(month=number, day=int(day or 1))
    return start, start + timedelta(1) if day else _months_later(start, 1)


def _in_some_year(words: dict[str, str | None], today: datetime) -> list[Span]:
    """The latest that is over for "last", the present year's for "this", and else any of late."""
    each = []
    for back in range(_YEARS_BACK):
        with suppress(ValueError):  # 29 February
            each.append(_in_year(words, today.replace(today.year - back, 1, 1)))
    if words.get("which") == "last":
        return [period for period in each if period[1] <= today][:1]
    if words.get("which") == "this":
        return [period for period in each if period[0] <= today < period[1]] or each[:1]
    return each


def _months_later(first: datetime, months: int) -> datetime:
    years, month = divmod(first.month - 1 + months, 12)
    return first.replace(first.year + years, month + 1)
