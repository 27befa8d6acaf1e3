"""What goes in front of a passage for the models, so that it is known by where it stands."""

import re
from collections.abc import Sequence

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,7}$")
_NAME_SEPARATORS = re.compile(r"[\s/\\_-]+")
_WORD = re.compile(r"[^\W\d_]{2}")


def context_line(name: str, title: str, headings: Sequence[str]) -> str:
    """Such as "contracts 2026 lease > Office lease > Notice". A name with no word in it is left out."""
    words = _NAME_SEPARATORS.sub(" ", _EXTENSION.sub("", name)).strip() if _WORD.search(name) else ""
    return " > ".join(dict.fromkeys(part for part in (words, title, *headings) if part))


def with_context(line: str, text: str) -> str:
    return f"{line}\n{text}" if line else text
