"""A cell's number with what its format adds: signs, units, padding and dates. No digit is rounded away.

Number formats are described in ECMA-376, part 1, section 18.8.31. So that a value has one spelling in every
file, thousands are not separated, a negative number has a minus and no brackets, and dates are ISO.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne

from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark

EPOCH = datetime(1899, 12, 30)
EPOCH_1904 = datetime(1904, 1, 1)  # of workbooks from old Macs
# The formats that files refer to by number alone, reduced to what matters here.
BUILT_IN = (
    {1: "0", 3: "0", 9: "0%", 10: "0.00%", 11: "0E+0", 17: "mmm-yy", 46: "[h]", 48: "0E+0"}
    | dict.fromkeys([2, 4, 39, 40, 43], "0.00")
    | dict.fromkeys([5, 6, 42], "$0")
    | dict.fromkeys([7, 8, 44], "$0.00")
    | dict.fromkeys([14, 15, 16, 22, *range(27, 32), 34, 35, 36, *range(50, 59)], "d")
    | dict.fromkeys([18, 19, 20, 21, 32, 33, 45, 47], "h")
)
_NUMBER = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d{1,3})?\s*")
_TOKEN = re.compile(r'"[^"]*"?|\[[^\]]*\]|[\\_*].|General|AM/PM|A/P|E[+-]0+|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[([<>=]+)\s*(-?\d+(?:\.\d+)?)\]")
_Test = Callable[[Decimal, Decimal], bool]
_TESTS: dict[str, _Test] = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "<>": ne}
_DIGITS = ("0", "#", "?")
_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class _Section:
    """One of the parts of a format that semicolons separate."""

    condition: tuple[_Test, Decimal] | None = None
    time: str = ""  # the letters of a date or time, with "[" for a duration
    before: str = ""
    whole: tuple[str, ...] = ()  # the places for digits before the point, and any text between them
    decimals: int = 0
    after: str = ""
    power: int = 0  # of ten, by which the value is multiplied
    is_scientific: bool = False


def shown(stored: str, code: str, epoch: datetime = EPOCH) -> str:
    """`stored` is a number as the file spells it, and `code` its format."""
    if (code == "General" and stored.isdigit()) or not _NUMBER.fullmatch(stored):
        return stored
    value = _exact(stored)
    if not value.is_finite():
        return stored
    sections = _sections(code)
    section = _choose(sections, value)
    if section.time:
        return _time(value, section.time, epoch)
    if not section.whole:
        return section.before.strip() or (marks.wrap(_plain(value), [Mark.HIDDEN]) if value else "")
    before, after = section.before.lstrip(), section.after.rstrip()
    if value < 0:
        if "(" in before and ")" in after:
            before, after = before.replace("(", "", 1), after.replace(")", "", 1)
        before, after = "-" + before.replace("-", "", 1), after.removesuffix("-")
    return (before + _number(abs(value).scaleb(section.power), section) + after).strip()


def _exact(stored: str) -> Decimal:
    """A spreadsheet keeps 15 digits, and any more come from binary fractions. Whole numbers may have more."""
    value = float(stored)
    if stored.lstrip("-").isdigit():
        return Decimal(stored)
    return Decimal(int(value) if value.is_integer() and abs(value) <= _EXACT_INTEGERS else f"{value:.15g}")


def _plain(value: Decimal) -> str:
    return f"{value.normalize():f}" if -10 < value.adjusted() < 21 else f"{value.normalize():E}"


def _choose(sections: tuple[_Section, ...], value: Decimal) -> _Section:
    if any(section.condition for section in sections):
        passing = (s for s in sections if not s.condition or s.condition[0](value, s.condition[1]))
        return next(passing, _sections("General")[0])
    wanted = 1 if value < 0 else 2 if value == 0 else 0
    return sections[wanted if wanted < len(sections) else 0]


def _number(value: Decimal, section: _Section) -> str:
    if section.is_scientific:
        return f"{value.normalize():E}"
    if "E" in (plain := _plain(value)):
        return plain
    whole, _, fraction = plain.partition(".")
    digits, written = list(whole), []
    for place in reversed(section.whole):  # from the right, as in (000) 000-0000
        if place not in _DIGITS:
            written.append(place.removeprefix('"'))
        elif digits or place == "0":
            written.append(digits.pop() if digits else "0")
    fraction = fraction.ljust(section.decimals, "0")
    return "".join(digits + written[::-1]) + (f".{fraction}" if fraction else "")


def _time(value: Decimal, letters: str, epoch: datetime) -> str:
    milliseconds = round(abs(value) * 86_400_000)
    has_date = "y" in letters or "d" in letters or not {"h", "s", "["} & set(letters)
    if not has_date and ("[" in letters or abs(value) < 367):
        minutes, seconds = divmod(milliseconds / 1000, 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if value < 0 else clock
    if not 0 <= value < 2_950_000:
        return _plain(value)
    # Excel counts a 29 February 1900, which never was.
    moment = epoch + timedelta(days=epoch == EPOCH and value < 60, seconds=round(milliseconds / 1000))
    text = str(moment).removesuffix(" 00:00:00")
    return shortened(text, letters)


def shortened(date: str, letters: str) -> str:
    """A format that shows only a month or a year is given its first day, which means nothing."""
    if "y" not in letters or "d" in letters:
        return date
    return date.removesuffix("-01") if "m" in letters else date.removesuffix("-01-01")


@lru_cache(maxsize=1024)
def _sections(code: str) -> tuple[_Section, ...]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code or "General"):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return tuple(map(_section, parts[:3]))


def _section(tokens: list[str]) -> _Section:
    found = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    condition = (_TESTS.get(found[1], eq), Decimal(found[2])) if found else None
    tokens = ["#" if token.lower() in ("general", "@") else token for token in tokens]
    if time := "".join(t[0].lower() for t in tokens if re.fullmatch(r"[ymdhs]|\[[hms]+\]", t, re.IGNORECASE)):
        is_date = not any(token in ("#", "?") for token in tokens) and ("0" not in tokens or "s" in time)
        if is_date:
            return _Section(condition, time)
    places = [n for n, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return _Section(condition, before=_literal(tokens))
    start = places[0] - (tokens[places[0] - 1 : places[0]] == ["."])
    number, after = tokens[start : places[-1] + 1], tokens[places[-1] + 1 :]
    if "/" in number or after[:1] == ["/"]:  # a fraction, which would round
        number, after = ["#"], [token for token in after if not token.isdigit() and token != "/"]
    point = number.index(".") if "." in number else len(number)
    whole = tuple(t if t in _DIGITS else '"' + _literal([t]) for t in number[:point])
    thousands = next((n for n, token in enumerate(after) if token != ","), len(after))
    return _Section(
        condition,
        before=_literal(tokens[:start]),
        whole=_ungrouped(whole) or ("#",),
        decimals=number[point:].count("0"),
        after=_literal(after),
        power=2 * tokens.count("%") - 3 * thousands,
        is_scientific=any(token[:2].upper() in ("E+", "E-") for token in tokens),
    )


def _ungrouped(whole: tuple[str, ...]) -> tuple[str, ...]:
    """Text between digits is kept in a code such as 000-000, but not in # ##0, where it groups them."""
    is_grouping = whole[:1] == ("#",) and all(
        place in _DIGITS or not place.strip("\"' \xa0") for place in whole
    )
    return tuple(place for place in whole if place in _DIGITS) if is_grouping else whole


def _literal(tokens: list[str]) -> str:
    return "".join(map(_printed, tokens))


def _printed(token: str) -> str:
    if token.startswith("[$"):  # a currency and a language, as in [$€-407]
        return token[2:-1].partition("-")[0]
    if token[0] == '"':
        return token.strip('"')
    if token[0] == "\\":
        return token[1:]
    is_silent = token[0] in "[_*,." or token[:2].upper() in ("E+", "E-")
    return "" if is_silent else token
