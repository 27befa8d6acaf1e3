"""What a table's cell holds: a figure, a period of time, a sign for no value, or words."""

import re
from functools import lru_cache

from bookwheel.readers.marks import COMMENT, HIDDEN, HIDDEN_ROW, STRUCK_OUT

_YEAR = r"(?:19|20)\d\d"
# Not any three capitals, since "BIO 101" and "ISO 9001" are names.
CURRENCY_CODES = """AED ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES
    KRW MXN MYR NGN NOK NZD PHP PKR PLN RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR"""
_CURRENCY = rf"(?:{'|'.join(CURRENCY_CODES.split())}) (?!{_YEAR}$)|[A-Z]{{1,2}}[$€£¥]|kr\b"
_FIGURE = re.compile(rf"(?:-?(?:{_CURRENCY}))?\W*\d[\d\W]*(?:[TE][\d\W]+Z?|[a-zA-Z]{{1,3}}\)?)?")
_NIL = re.compile(r"[$€£¥ ]*(?:[-–—−]+|n[/.]?[am]\.?)[ %]*", re.IGNORECASE)
_YEARS = rf"{_YEAR}(?:\s?[-–/]\s?(?:\d\d){{1,2}})?"  # 2023, or 2023-24
_ONLY_YEARS = re.compile(rf"{_YEARS}\W{{0,3}}")
_PERIOD = re.compile(
    rf"\(?{_YEARS}[A-Z]?[*:)]*"  # also an estimate, 2024E
    r"|\d{1,4}([-/.])\d\d?\1(?:\d\d){1,2}"  # a date
    r"|[1-4][QH] ?(?:\d\d){0,2}"  # a quarter or a half
)
_HAS_YEAR = re.compile(rf"(?<![\d,.$]){_YEAR}(?!\d)")
_REMARK = re.compile(rf" ?{re.escape(COMMENT)}.*\]|{re.escape(HIDDEN_ROW)}")
_MARKED = re.compile(rf"(?:{re.escape(HIDDEN)}|{re.escape(STRUCK_OUT)})([^\]]*)\]")
_NOTE_MARK = re.compile(r" ?\^\S+|(?<=[\d%)]) ?\(\w\)$")


def is_figure(text: str) -> bool:
    """A number, amount, date or time. Years do not count, because they head columns."""
    value = bare(text)
    return bool(_FIGURE.fullmatch(value)) and not _ONLY_YEARS.fullmatch(value)


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    """For printed tables, where dates and quarters head columns too: any other figure, or a sign for none."""
    value = bare(text)
    return is_nil(value) or (bool(_FIGURE.fullmatch(value)) and not _PERIOD.fullmatch(value))


def is_nil(text: str) -> bool:
    """A dash or "n/a" in the place of a figure."""
    return bool(_NIL.fullmatch(text))


def is_year(text: str) -> bool:
    return bool(_ONLY_YEARS.fullmatch(bare(text)))


def names_period(text: str) -> bool:
    return bool(_HAS_YEAR.search(text) or _PERIOD.fullmatch(text))


def bare(text: str) -> str:
    """Without its comments, the mark of a footnote, and the brackets that say it is hidden or struck out."""
    if "[" in text:
        text = _MARKED.sub(r"\1", _REMARK.sub("", text))
    return _NOTE_MARK.sub("", text) if "^" in text or "(" in text else text
