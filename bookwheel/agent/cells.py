"""A column's cells as numbers, dates or text, from the ways in which people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple

from bookwheel.agent.sandbox import Cell
from bookwheel.readers.values import CURRENCY_CODES, bare, is_nil
from bookwheel.text.dates import find_dates

_CURRENCY = rf"[A-Z]{{0,2}}[$€£¥₹₽₩]|{'|'.join(CURRENCY_CODES.split())}|kr\.?"
_AMOUNT = re.compile(
    rf"""(?P<before>[-−–+(\s]*)(?P<currency>{_CURRENCY})?(?P<between>[-−–+(\s]*)
    (?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)(?P<power>[eE][-+]?\d\d?)?
    [)\s]*(?P<unit>%|{_CURRENCY}|(?<=\s)[a-zµ°][a-zA-Z²³/]{{0,3}}|[kKMB]|bn|m)?[)\s]*(?P<after>-?)\.?""",
    re.VERBOSE | re.ASCII,
)
# By the decimal mark. In India, groups before the last have two digits.
_DIGITS = {
    ".": re.compile(r"(\d{0,15}|[1-9]\d{0,2}(?:,\d\d){0,4}(?:[,'’ ]\d{3}){1,4})(\.\d+)?"),
    ",": re.compile(r"(\d{0,15}|[1-9]\d{0,2}(?:[.'’ ]\d{3}){1,4})(,\d+)?"),
}
_CODE = re.compile(r"0\d+|\d{16,}")  # a number would lose its zeros or its last digits
_TIME = re.compile(r"(?:,? |T)(\d\d?)(:\d\d(?::\d\d)?)|")
_LONGEST_VALUE = 60  # characters
_SAMPLE = 200  # different values


class Column(NamedTuple):
    type: Literal["NUMERIC", "TEXT"]
    values: list[Cell]
    warning: str = ""  # what could make a query's result wrong


def decimal_mark(cells: Iterable[str], otherwise: str) -> str:
    """The one that more of the cells need. "1,234" fits both."""
    needed: Counter[str] = Counter()
    for found in filter(None, map(_amount, {cell for cell in cells if "," in cell or "." in cell})):
        needed.update(mark for mark in _DIGITS if _DIGITS[mark].fullmatch(found["digits"]))
    return otherwise if needed["."] == needed[","] else max(needed, key=needed.__getitem__)


def typed(cells: list[str], usual_mark: str) -> Column:
    """Numbers or dates, if most of its values are. An empty cell, or a dash among those, is NULL."""
    values = {
        cell: value
        for cell in dict.fromkeys(cells)
        if (value := bare(cell).strip("*` ")) and not is_nil(value)
    }
    written: list[Cell] = [cell or None for cell in cells]
    if any(map(_CODE.fullmatch, values.values())):
        return Column("TEXT", written)
    mark = decimal_mark(values.values(), usual_mark)
    numbers = {cell: number for cell, value in values.items() if (number := _number(value, mark))}
    if 2 * len(numbers) >= len(values) > 0:
        warning = _doubts({unit for _, unit in numbers.values()}, values.keys() - numbers.keys())
        return Column("NUMERIC", [numbers[c][0] if c in numbers else values.get(c) for c in cells], warning)
    dates, *other_way = _dates(values)
    if other_way:
        return Column(
            "TEXT", written, "has dates as written, since it is unclear whether day or month is first"
        )
    if 2 * len(dates) > len(values):
        return Column("TEXT", [dates.get(cell, values.get(cell)) for cell in cells])
    return Column("TEXT", written, "is mostly text, so its numbers are not typed" if numbers else "")


def _doubts(units: set[str], texts: set[str]) -> str:
    """About a column of numbers. A currency is often written only in the first row, but % or M is not."""
    named = sorted(units - {""})
    is_mixed = len(named) > 1 or ("" in units and not re.fullmatch(f"{_CURRENCY}|", "".join(named)))
    doubts = [f"has mixed units ({', '.join(named[:5])}), which were dropped"] if is_mixed else []
    return " and ".join(doubts + [f"also has text, such as {text[:30]!r}" for text in sorted(texts)[:1]])


def _amount(text: str) -> re.Match[str] | None:
    return _AMOUNT.fullmatch(" ".join(text.split())) if len(text) <= _LONGEST_VALUE else None


def _number(text: str, mark: str) -> tuple[int | float, str] | None:
    """With its unit. Brackets make it negative, and 12% is 12."""
    if not (found := _amount(text)):
        return None
    readings = (_DIGITS[each].fullmatch(found["digits"]) for each in (mark, *_DIGITS))
    if not (digits := next(filter(None, readings), None)):
        return None
    whole, rest = re.sub(r"\D", "", digits[1]), (digits[2] or "").replace(",", ".") + (found["power"] or "")
    number = float(whole + rest) if rest else int(whole)
    is_negative = re.search("[-−–(]", found["before"] + found["between"] + found["after"])
    return -number if is_negative else number, (found["currency"] or "") + (found["unit"] or "")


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
    numeric = re.match(r"(\d\d?)([-/.])\d", text)
    for date in find_dates(text) if len(text) <= _LONGEST_VALUE else ():
        if date.start == 0 and date.year and date.day and (time := _TIME.fullmatch(text, date.end)):
            iso = f"{date.year}-{date.month:02}-{date.day:02}" + (time[0] and f" {time[1]:0>2}{time[2]}")
            for order, first in (("day", date.day), ("month", date.month)):
                readings |= {order: iso} if not numeric or int(numeric[1]) == first else {}
    return readings
