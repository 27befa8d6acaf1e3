"""How every format writes what a page shows by its appearance: raised and struck-out text, links and boxes.

A format's reader only finds such text. The wording is decided here, so that it is the same in all of them.
"""

import re
from datetime import UTC, datetime
from string import ascii_lowercase

STRUCK_OUT, HIDDEN, COMMENT = "[struck out: ", "[hidden: ", "[comment: "
HEADER, FOOTER, STAMP, TYPED_IN = "[header: ", "[footer: ", "[stamp: ", "[typed in: "
HIDDEN_ROW = "[hidden row] "
TICKED, UNTICKED = "☒", "☐"

_CLEAR_WITHOUT_CARET = re.compile(r"(?:st|nd|rd|th|er|re|ème|º|ª)?[\W_]*|\[.*", re.DOTALL)
_SEVERAL_TERMS = re.compile(r"[^(].*?(?<=\w)[-+−=\s]+\w")
_ADDRESS = re.compile(r"(?:\w{2,20}://(?!/\w)|mailto:|tel:)(?:www\.)?(?P<bare>.+)", re.IGNORECASE)
_LONGEST_ADDRESS = 300  # characters; a longer one is a newsletter's tracking link
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_TRIMMED_LINE = re.compile(r"\S(?:.*\S)?")
_SENTENCE_GAP = re.compile(r"(?<=[.!?]) (?=\w)")
_LONGEST_MARKED = 200  # characters
_DATA_URI = re.compile(
    r"(?P<kind>data:[\w.+-]{1,40}/[\w.+-]{1,100}(?:;[\w=.-]{1,100}){0,4},)"
    r"(?P<data>[\w+/=%.~-]{64,}+(?:\n[A-Za-z\d+/=]{40,}+)*+(?:\n[A-Za-z\d+/=]++(?=[)\"'>]))?)",
    re.ASCII,
)
_SMALLEST_PICTURE = 10_000  # characters of base64; a smaller one is an icon


def raised(words: str, following: str = "") -> str:
    """With a caret, or ten to the sixth would read as 106. "1st", "®" and a note's "[2]" need none.

    If the `following` text starts with a letter or a digit, a space shows where the raised words end.
    """
    if _CLEAR_WITHOUT_CARET.fullmatch(words):
        return words
    text = f"^({words})" if _SEVERAL_TERMS.match(words) else f"^{words}"
    return f"{text} " if following[:1].isalnum() else text


def lowered(words: str, preceding: str) -> str:
    """H2O is clear as it stands, but lowered text must not join a number: 101_2."""
    return f"_{words}" if preceding[-1:].isdigit() else words


def box(is_ticked: bool) -> str:
    return TICKED if is_ticked else UNTICKED


def address_after(words: str, address: str) -> str:
    """What follows a link's words, since "this form" is no answer without its address.

    Empty if the words spell the address out, or if it is relative, or a path on the author's own disk.
    """
    found = _ADDRESS.fullmatch(address := address.strip())
    if not found or not words.strip() or len(address) > _LONGEST_ADDRESS:
        return ""
    return "" if _letters(found["bare"]) in _letters(words) else f" ({address})"


def linked(words: str, address: str) -> str:
    return words + address_after(words, address)


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).lower()


def list_number(number: int, style: str) -> str:
    """In a style such as "upper-roman", because the text may refer to "clause (c)" or "part IV"."""
    text = str(number)
    if ("alpha" in style or "latin" in style) and 1 <= number <= 26:
        text = ascii_lowercase[number - 1]
    elif "roman" in style and 1 <= number < 40:
        text = "x" * (number // 10) + _ROMAN_UNITS[number % 10]
    return f"{text.upper() if 'upper' in style else text}."


def marked(opening: str, text: str) -> str:
    """Each line gets the mark, since a passage may start at any of them."""
    return _TRIMMED_LINE.sub(lambda line: f"{opening}{marked_by_sentence(opening, line[0])}]", text)


def marked_by_sentence(opening: str, text: str) -> str:
    """The inside of a mark. If it is long enough to be cut, the mark closes and reopens at each sentence."""
    return _SENTENCE_GAP.sub(f"] {opening}", text) if len(text) > _LONGEST_MARKED else text


def spoken(name: str, unix_time: str | None) -> str:
    """What stands before a message of a chat, such as "Wren (2026-01-01 10:00 UTC):"."""
    try:
        return f"{name} ({datetime.fromtimestamp(float(unix_time or ''), UTC):%Y-%m-%d %H:%M} UTC):"
    except (ValueError, OverflowError, OSError):  # a missing or impossible time must not cost the message
        return f"{name}:"


def line_ends(text: str) -> str:
    """What stays of a part that is left out, so that the lines after it keep their numbers."""
    return "\n" * text.count("\n")


def without_data(text: str) -> str:
    """Without the contents of its data URIs."""
    if "data:" not in text:
        return text
    return _DATA_URI.sub(lambda uri: f"{uri['kind']}…{line_ends(uri[0])}", text)


def embedded_pictures(text: str) -> list[str]:
    """A warning, if its data URIs have pictures that are large enough to hold words."""
    pictures = (uri for uri in _DATA_URI.finditer(text) if uri["kind"].startswith("data:image/"))
    count = sum(len(uri["data"]) >= _SMALLEST_PICTURE for uri in pictures)
    advice = "If they hold text, ingest them as files."
    return [f"Pictures embedded in it were not read ({count}). {advice}"] if count else []
