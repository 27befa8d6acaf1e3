"""The stretches of time that an English text names, such as "last May", "tomorrow" or "on 3 June 2025"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from bookwheel.text.dates import BARE_YEAR, ENGLISH_MONTH, ENGLISH_MONTHS, MONTHS, WEEKDAYS, find_dates


class Period(NamedTuple):
    start: datetime
    end: datetime
    words: str  # that name it, in lower case
    # "Whose birthday is in May?" and "What is for dinner today?" do not ask what was said then.
    looks_back: bool


Span = tuple[datetime, datetime]
Parts = dict[str, str | None]

COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # as in the north
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30.4, "year": 365.25}
_STEPS = {"last": -1, "this": 0, "next": 1}
_NEAR_DAYS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "day after tomorrow": 2,
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0),
}
_YEARS_BACK = 10  # in which a date with no year may lie

_MONTH = rf"(?P<month>{ENGLISH_MONTH})"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_YEAR = rf"(?P<year>{BARE_YEAR.pattern})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|{'|'.join(COUNTS)})"
_WHICH = rf"(?P<which>{'|'.join(_STEPS)})"
# Besides calendar dates, and the most exact first.
# "May" and "march" are verbs too, so a month alone needs a word in front.
_FORMS = [
    rf"\b{form}\b"
    for form in (
        rf"(?:{_WHICH}|in|during|of|early|late|mid|from|around)[ -]{_MONTH}",
        rf"{_SEASON},? (?:of )?{_YEAR}",
        rf"{_WHICH} {_SEASON}",
        rf"(?:in|during|of) {_YEAR}",
        rf"(?:on|{_WHICH}) (?P<weekday>{'|'.join(WEEKDAYS)}|weekend)",
        rf"{_COUNT} {_UNIT}s? (?P<way>ago|from now)",
        rf"(?P<way>last|past|next) {_COUNT} {_UNIT}s",
        rf"{_WHICH} {_UNIT}(?! of| before)",
        rf"(?P<near>{'|'.join(_NEAR_DAYS)})",
    )
]
_PAST_TENSE = re.compile(r"\b(?:did|was|were|had|said|told|went|got|made|came|took|\w{2,}[^e\W]ed)\b")
_PAST = re.compile(r"last|past|ago|yesterday|\d{4}")


def find_periods(text: str, now: datetime) -> list[Period]:
    """`now` is when the text was said."""
    text, today = " ".join(text.lower().split()), now.replace(hour=0, minute=0, second=0, microsecond=0)
    is_past, found = bool(_PAST_TENSE.search(text)), list[Period]()
    for words, parts in _expressions(text):
        looks_back = is_past or bool(_PAST.search(words))
        with suppress(ValueError, OverflowError):  # such as 31 June
            spans = _meant(parts, today, looks_back)
            found += [Period(start, end, words, looks_back and start <= now) for start, end in spans]
    return found


def _expressions(text: str) -> Iterator[tuple[str, Parts]]:
    rest = text
    for start, end, year, month, day in find_dates(text):
        numbers = {"year": year, "day": day}
        parts: Parts = {name: str(value) for name, value in numbers.items() if value}
        yield text[start:end], parts | {"month": ENGLISH_MONTHS[month - 1]}
        rest = rest[:start] + "|" * (end - start) + rest[end:]
    for form in _FORMS:
        if matches := list(re.finditer(form, rest)):
            yield from ((match[0], match.groupdict()) for match in matches)
            rest = re.sub(form, "|", rest)


def _meant(parts: Parts, today: datetime, looks_back: bool) -> list[Span]:
    if weekday := parts.get("weekday"):
        return [_day_of_week(weekday, parts["which"] or ("last" if looks_back else "this"), today)]
    if near := parts.get("near"):
        return [_days(today + timedelta(_NEAR_DAYS[near]), 1)]
    if unit := parts.get("unit"):
        return [_counted(parts, unit, today) if parts.get("count") else _calendar_unit(parts, unit, today)]
    if year := parts.get("year"):
        return [_in_year(parts, today.replace(int(year), 1, 1))]
    return _in_some_year(parts, today)


def _days(first: datetime, count: int) -> Span:
    return first, first + timedelta(count)


def _day_of_week(name: str, which: str, today: datetime) -> Span:
    """People differ on whether "next Friday" is the coming one. Here it is."""
    number, length = (5, 2) if name == "weekend" else (WEEKDAYS.index(name), 1)
    latest = today - timedelta((today.weekday() - number) % 7)
    is_over = latest + timedelta(length) <= today
    weeks = {"last": is_over - 1, "this": is_over, "next": 1}[which]
    return _days(latest + timedelta(weeks=weeks), length)


def _counted(parts: Parts, unit: str, today: datetime) -> Span:
    """Such as "two weeks ago" or "the next three days"."""
    count, length = str(parts["count"]), timedelta(_UNIT_DAYS[unit])
    number = int(count) if count.isdigit() else COUNTS.index(count) + 1 if count in COUNTS else 1
    then = today + length * (number if parts["way"] in ("from now", "next") else -number)
    if parts["way"] in ("ago", "from now"):
        return then + (timedelta(1) - length) / 2, then + (timedelta(1) + length) / 2
    return min(then, today), max(then, today) + timedelta(1)


def _calendar_unit(parts: Parts, unit: str, today: datetime) -> Span:
    """Such as "last week" or "next month"."""
    step = _STEPS[str(parts["which"])]
    if unit == "day":
        return _days(today + timedelta(step), 1)
    if unit == "week":
        return _days(today + timedelta(7 * step - today.weekday()), 7)
    first, months = (today.replace(day=1), 1) if unit == "month" else (today.replace(month=1, day=1), 12)
    return _months_later(first, step * months), _months_later(first, (step + 1) * months)


def _in_year(parts: Parts, new_year: datetime) -> Span:
    month, day, season = parts.get("month"), parts.get("day"), parts.get("season")
    if not month:
        start = new_year.replace(month=_SEASONS[season]) if season else new_year
        return start, _months_later(start, 3 if season else 12)
    start = new_year.replace(month=MONTHS[month], day=int(day or 1))
    return start, start + timedelta(1) if day else _months_later(start, 1)


def _in_some_year(parts: Parts, today: datetime) -> list[Span]:
    """The nearest for "last" and "next", the present year's for "this", and else any of late."""
    each = []
    for back in (*range(_YEARS_BACK), -1):
        with suppress(ValueError):  # 29 February
            each.append(_in_year(parts, today.replace(today.year - back, 1, 1)))
    match parts.get("which"):
        case "last":
            return [span for span in each if span[1] <= today][:1]
        case "this":
            return [span for span in each if span[0] <= today < span[1]] or each[:1]
        case "next":
            return [span for span in each if today < span[0]][:1]
    return each


def _months_later(first: datetime, months: int) -> datetime:
    years, month = divmod(first.month - 1 + months, 12)
    return first.replace(first.year + years, month + 1)
