"""Calendar dates in a text, however they are spelled."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = """
    january jan januar janvier enero gennaio janeiro januari;
    february feb februar février febrero febbraio fevereiro februari;
    march mar märz mars marzo março maart;
    april apr avril abril aprile;
    may mai mayo maggio maio mei;
    june jun juni juin junio giugno junho;
    july jul juli juillet julio luglio julho;
    august aug août agosto augustus;
    september sep sept septembre septiembre settembre setembro;
    october oct oktober octobre octubre ottobre outubro;
    november nov novembre noviembre novembro;
    december dec dezember décembre diciembre dicembre dezembro"""
MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES.split(";"), 1) for name in names.split()}
ENGLISH_MONTHS = [names.split()[0] for names in _MONTH_NAMES.split(";")]
ENGLISH_MONTH = "|".join(name for name, n in MONTHS.items() if ENGLISH_MONTHS[n - 1].startswith(name))
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

BARE_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")  # with no month beside it, so only a recent one counts
_YEAR, _DAY = r"(?:1[5-9]|2[01])\d\d", r"(?:[12]\d|3[01]|0?[1-9])"
_ORDINAL, _OF = rf"{_DAY}(?:st|nd|rd|th|er|\.)?", r"(?:\s(?:of|de))?[\s-]"
_NAME = rf"(?P<name>{'|'.join(MONTHS)})\b\.?"
_THEN_YEAR = rf"(?:,?{_OF}|,)(?P<year>{_YEAR})"
# The most exact first.
_FORMS = [
    re.compile(rf"(?<![^\W_])(?<!\d[./-]){form}(?![^\W_T]|[./,-]\d)", re.IGNORECASE)
    for form in (
        rf"(?P<year>{_YEAR})[-/.年](?P<month>1[0-2]|0?[1-9])[-/.月](?P<day>{_DAY})日?",
        rf"(?P<day>{_DAY})(?P<mark>[./-])(?P<month>{_DAY})(?P=mark)(?P<year>{_YEAR}|(?<=/)\d\d)",
        rf"(?P<day>{_ORDINAL}){_OF}{_NAME}(?:{_THEN_YEAR})?",
        rf"{_NAME}\s(?P<day>{_DAY})(?:st|nd|rd|th)?(?:{_THEN_YEAR})?",
        rf"{_NAME}{_THEN_YEAR}",
        rf"(?P<year>{_YEAR})-(?P<month>1[0-2]|0[1-9])",
    )
]
# Every date has a month's name, or a year beside a mark. Only the text around those is searched.
_WORD_OR_YEAR = re.compile(r"[^\W\d_]{3,10}|\d{4}[-/.年]\d|\d[-/.]\d{4}|\d/\d\d?/\d\d")
_REACH = 24  # characters


class Date(NamedTuple):
    start: int
    end: int
    year: int | None
    month: int
    day: int | None


def find_dates(text: str) -> list[Date]:
    """In order. One such as 03/04/2026 is given in both of its readings."""
    found: list[Date] = []
    for sign in _WORD_OR_YEAR.finditer(text):
        is_new = not found or sign.start() >= found[-1].end
        if is_new and (sign[0].lower() in MONTHS or sign[0][0].isdigit()):
            found += _around(text, *sign.span(), after=found[-1].end if found else 0)
    return found


def _around(text: str, start: int, end: int, after: int) -> Iterator[Date]:
    for form in _FORMS:
        for match in form.finditer(text, max(after, start - _REACH), end + _REACH):
            if match.start() <= start and end <= match.end():
                return _readings(match)
    return iter(())


def _readings(match: re.Match[str]) -> Iterator[Date]:
    parts = match.groupdict()
    name, year = parts.get("name"), int(parts["year"]) if parts["year"] else None
    year = year + 2000 if year is not None and year < 100 else year
    if name == "may" and not year and re.match(r"\s[a-z]", match.string[match.end() :][:2]):
        return  # as in "these 2 may differ"
    month = MONTHS.get(name.lower(), 0) if name else int(parts["month"])
    day = int(re.sub(r"\D", "", parts["day"])) if parts.get("day") else None
    readings = {(month, day)}
    if day and parts.get("mark") and (parts["mark"] != "." or month > 12):
        readings.add((day, month))
    for month, day in sorted(readings):
        if 1 <= month <= 12:
            yield Date(*match.span(), year, month, day)
