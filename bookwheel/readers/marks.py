"""How raised, struck-out and hidden text, comments and messages are written, and what is left out."""

import re
from datetime import UTC, datetime

STRUCK_OUT, HIDDEN, COMMENT = "[struck out: ", "[hidden: ", "[comment: "

_NOT_AN_EXPONENT = re.compile(r"st|nd|rd|th|er|re|ème|º|ª|TM|SM|[^\w+−(-].*", re.DOTALL)
_ONE_TERM = re.compile(r"[-+−]?[\w.,]*|\(.*\)")
_STRETCH = re.compile(r"\S(?:.*\S)?")
_SENTENCE_GAP = re.compile(r"(?<=[.!?]) (?=\w)")
_LONGEST_MARKED = 200  # characters
_DATA_URI = re.compile(
    r"(?P<kind>data:[\w.+-]{1,40}/[\w.+-]{1,100}(?:;[\w=.-]{1,100}){0,4},)"
    r"(?P<data>[\w+/=%.~-]{64,}+(?:\n[A-Za-z\d+/=]{40,}+)*+(?:\n[A-Za-z\d+/=]++(?=[)\"'>]))?)",
    re.ASCII,
)
_SMALLEST_PICTURE = 10_000  # characters of base64; a smaller one is an icon


def raised(words: str) -> str:
    """With a caret, or ten to the sixth would read as 106. "1st" and a note's "[2]" need none."""
    if _NOT_AN_EXPONENT.fullmatch(words):
        return words
    return f"^{words}" if _ONE_TERM.fullmatch(words) else f"^({words})"


def marked(opening: str, text: str) -> str:
    """Each line gets the mark, since a passage may start at any of them."""
    return _STRETCH.sub(lambda line: f"{opening}{marked_again(opening, line[0])}]", text)


def marked_again(opening: str, text: str) -> str:
    """For text within a mark that is long enough to be cut: each sentence gets a mark of its own."""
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
