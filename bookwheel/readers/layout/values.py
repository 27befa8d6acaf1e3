"""What a table's cell holds: a number, a period of time, or words."""

import re
from functools import lru_cache

_NOTE_MARK = re.compile(r" ?\^\S+|(?<=[\d%)]) ?\(\w\)$")
_NUMBER = re.compile(r"(?:[A-Z]{0,2}[$€£¥])?\W*\d[\d\W]*(?:[a-zA-Z]{1,3}\)?)?")
_NIL = re.compile(r"[$€£¥ ]*(?:[-–—−]+|n[/.]?[am]\.?)[ %]*", re.IGNORECASE)
_YEAR = r"(?:19|20)\d\d"
_PERIOD = re.compile(
    rf"\(?{_YEAR}(?: ?[-–/] ?(?:\d\d){{1,2}})?[A-Z]?[*:)]*"  # 2023, 2023-24, 2024E
    r"|\d{1,4}([-/.])\d\d?\1(?:\d\d){1,2}"  # a date
    r"|[1-4][QH] ?(?:\d\d){0,2}"  # a quarter or a half
)
_HAS_YEAR = re.compile(rf"(?<![\d,.$]){_YEAR}(?!\d)")


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    """An amount, or the dash that stands for none. Years and dates do not count: they head columns."""
    text = _NOTE_MARK.sub("", text)
    return bool(_NIL.fullmatch(text) or (_NUMBER.fullmatch(text) and not _PERIOD.fullmatch(text)))


def names_period(text: str) -> bool:
    return bool(_HAS_YEAR.search(text) or _PERIOD.fullmatch(text))
