"""A column's cells as numbers, dates or text, from the ways in which people write them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Literal, NamedTuple

from bookwheel.agent.sandbox import Cell
from bookwheel.readers.values import CURRENCY_CODES, bare, is_nil
from bookwheel.text.dates import find_dates

_CURRENCY = rf"[A-Z]{{0,2}}[$€£¥₹₽₩]|{'|'.join(CURRENCY_CODES.split())}|(?:kr|Rs|Rp|Fr)\.?"
_AMOUNT = re.compile(
    rf"""(?P<before>[-−–+(\s]*)(?P<currency>{_CURRENCY})?(?P<between>[-−–+(\s]*)
    (?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)(?P<power>[eE][-+]?\d\d?)?
    [)\s]*(?P<unit>%|{_CURRENCY}|(?<=\s)[a-zµ°][a-zA-Z²³/]{{0,3}}|[kKMB]|bn|m|(?<=\s)(?P<word>(?u:[^\W\d_]+)))?
    [)\s]*(?P<after>-?)\.?""",
    re.VERBOSE | re.ASCII,
)
# By the decimal mark. In India, groups before the last have two digits.
_DIGITS = {
    ".": re.compile(r"(\d{0,15}|[1-9]\d{0,2}(?:,\d\d){0,4}(?:[,'’ ]\d{3}){1,4})(\.\d+)?"),
    ",": re.compile(r"(\d{0,15}|[1-9]\d{0,2}(?:[.'’ ]\d{3}){1,4})(,\d+)?"),
}
_CODE = re.compile(r"0\d\d+|\d{16,}")  # a number would lose its zeros or its last digits
_VERSIONS = re.compile(r"\b(?:version|release)s?\W*$", re.IGNORECASE)  # as a column's name
_TIME = re.compile(
    r"(?:,? |T)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)"
    r" ?(?:(?P<half>[AaPp])\.?[Mm]\.?)?(?P<zone>Z|[-+]\d\d:\d\d)?|"
)
_SHORT_YEAR = re.compile(r"^(\d\d?(?:/\d\d?/|[- ][^\W\d]+[- ]))(\d\d)(?= |$)")
_LONGEST_VALUE = 60  # characters
_SAMPLE = 200  # different values


class Column(NamedTuple):
    type: Literal["NUMERIC", "TEXT"]
    values: list[Cell]
    warning: str = ""  # what could make a query's result wrong


class _Number(NamedTuple):
    value: int | float
    unit: str
    has_word: bool  # its unit is not a known one


def decimal_mark(cells: Iterable[str]) -> str:
    """The one that more of the cells need, or none. "1,234" fits both."""
    needed: Counter[str] = Counter()
    for found in filter(None, map(_amount, {cell for cell in cells if "," in cell or "." in cell})):
        needed.update(mark for mark in _DIGITS if _DIGITS[mark].fullmatch(found["digits"]))
    return "" if needed["."] == needed[","] else max(needed, key=needed.__getitem__)


def typed(cells: list[str], usual_mark: str, *, is_sure: bool = False, name: str = "") -> Column:
    """Numbers or dates, if most of its values are. An empty cell, or a dash among those, is NULL."""
    values = {
        cell: value
        for cell in dict.fromkeys(cells)
        if (value := bare(cell).strip("*` ")) and not is_nil(value)
    }
    written: list[Cell] = [cell or None for cell in cells]
    mark = decimal_mark(values.values())
    has_codes = _VERSIONS.search(name) or any(map(_CODE.fullmatch, values.values()))
    numbers = {} if has_codes else _numbers(values, mark or usual_mark)
    if 2 * len(numbers) >= len(values) > 0:
        warning = _joined(
            _about_units({number.unit for number in numbers.values()}),
            _about_text(values.keys() - numbers.keys()),
            ""
            if mark or is_sure
            else _about_guess({values[cell]: number for cell, number in numbers.items()}),
            _about_zeros(values.values()),
        )
        return Column(
            "NUMERIC", [numbers[c].value if c in numbers else values.get(c) for c in cells], warning
        )
    dates, *other_way = _dates(values)
    if other_way:
        return Column(
            "TEXT", written, "has dates as written, since it is unclear whether day or month is first"
        )
    if 2 * len(dates) > len(values):
        warning = _joined(_about_zones(dates.values()), _about_text(values.keys() - dates.keys()))
        return Column("TEXT", [dates.get(cell, values.get(cell)) for cell in cells], warning)
    figures = list(filter(_is_mostly_digits, values.values()))
    if numbers or 2 * len(figures) >= len(values) > 0:
        example = (figures or list(numbers))[0][:30]
        return Column("TEXT", written, f"is text, such as {example!r}, so its sums and order may be wrong")
    return Column("TEXT", written)


def _joined(*doubts: str) -> str:
    return ". It ".join(filter(None, doubts))


def _about_units(units: set[str]) -> str:
    """A currency is often written only in the first row, but % or M is not."""
    named = sorted(units - {""})
    if len(named) < 2 and re.fullmatch(f"{_CURRENCY}|{'' if '' in units else '%'}|", "".join(named)):
        return ""
    if len(units) > 1:
        return f"has mixed units ({', '.join(named[:5])}), which were dropped"
    return f"has the unit {named[0]!r}, which was dropped"  # it may be "million", or a debit's sign


def _about_text(texts: set[str]) -> str:
    return f"also has text, such as {min(texts)[:30]!r}" if texts else ""


def _about_guess(numbers: dict[str, _Number]) -> str:
    """The first number that the other decimal mark would change."""
    for text, number in numbers.items():
        if ("," in text or "." in text) and _number(text, ".") != _number(text, ","):
            return f"has no clear decimal mark, so {text!r} was read as {number.value}"
    return ""


def _about_zeros(texts: Collection[str]) -> str:
    """Amounts seldom have 3.9 beside 3.10, but versions do."""
    if not any(re.fullmatch(r"\d+\.\d", text) for text in texts):
        return ""
    padded = next((text for text in texts if re.fullmatch(r"\d+\.[1-9]0", text)), "")
    return padded and f"has {padded!r} as the number {padded[:-1]}, which is wrong for a version"


def _about_zones(dates: Iterable[str]) -> str:
    zones = {found["zone"] for date in dates if (found := _TIME.fullmatch(date, 10)) and found[0]}
    return "has several time zones, so sort it by datetime()" if len(zones) > 1 else ""


def _is_mostly_digits(text: str) -> bool:
    """Or starts with some, which SQLite takes for its value."""
    return bool(re.match(r"\W*\d", text)) or sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _amount(text: str) -> re.Match[str] | None:
    return _AMOUNT.fullmatch(" ".join(text.split())) if len(text) <= _LONGEST_VALUE else None


def _numbers(values: dict[str, str], mark: str) -> dict[str, _Number]:
    """An unknown word is a unit only if all of them have it, as "hours" is, and "CR" beside "DR" is not."""
    numbers = {cell: number for cell, value in values.items() if (number := _number(value, mark))}
    has_one_unit = len({number.unit for number in numbers.values()}) == 1
    return {cell: number for cell, number in numbers.items() if has_one_unit or not number.has_word}


def _number(text: str, mark: str) -> _Number | None:
    """Brackets make it negative, and 12% is 12."""
    if not (found := _amount(text)):
        return None
    readings = (_DIGITS[each].fullmatch(found["digits"]) for each in (mark, *_DIGITS))
    if not (digits := next(filter(None, readings), None)):
        return None
    whole, rest = re.sub(r"\D", "", digits[1]), (digits[2] or "").replace(",", ".") + (found["power"] or "")
    number = float(whole + rest) if rest else int(whole)
    is_negative = re.search("[-−–(]", found["before"] + found["between"] + found["after"])
    unit = (found["currency"] or "") + (found["unit"] or "")
    return _Number(-number if is_negative else number, unit, bool(found["word"]))


def _dates(values: dict[str, str]) -> list[dict[str, str]]:
    """The cells that are dates, in ISO's form. Two lists, if day and month could be either way round."""
    if not any(map(_readings, islice(values.values(), _SAMPLE))):  # looking for dates is slow
        return [{}]
    readings = {cell: found for cell, value in values.items() if (found := _readings(value))}
    by_order = [{c: own[order] for c, own in readings.items() if order in own} for order in ("day", "month")]
    fullest = [dates for dates in by_order if len(dates) == max(map(len, by_order))]
    return fullest[:1] if fullest[0] == fullest[-1] else fullest


def _readings(text: str) -> dict[str, str]:
    """A date in ISO's form, by what is taken to come first. "3 May 2026" is the same under both."""
    readings: dict[str, str] = {}
    text = _SHORT_YEAR.sub(lambda found: f"{found[1]}{20 if found[2] < '69' else 19}{found[2]}", text)
    numeric = re.match(r"(\d\d?)([-/.])\d", text)
    for date in find_dates(text) if len(text) <= _LONGEST_VALUE else ():
        if date.start == 0 and date.year and date.day and (time := _TIME.fullmatch(text, date.end)):
            iso = f"{date.year}-{date.month:02}-{date.day:02}" + (time[0] and _iso_time(time))
            for order, first in (("day", date.day), ("month", date.month)):
                readings |= {order: iso} if not numeric or int(numeric[1]) == first else {}
    return readings


def _iso_time(time: re.Match[str]) -> str:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] in "Pp" else 0)
    return f" {hour:02}{time['rest']}{time['zone'] or ''}"
