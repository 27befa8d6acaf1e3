"""Whether a text holds another, whatever their case, Unicode form, spacing and JSON escapes."""

import json
import re
import unicodedata

from bookwheel.text.normalise import canonical

# A run is decoded as one, since a character may take two escapes.
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_DEEPEST = 6  # times that JSON was put into a string of other JSON


def comparable(text: str) -> str:
    """Accents are kept. Turkish's four kinds of i are one letter."""
    lower = canonical(text).casefold().replace("ı", "i").replace("i\u0307", "i")
    return " ".join(unicodedata.normalize("NFKC", lower).split())


def occurs(wanted: str, text: str) -> bool:
    """`wanted` has been made comparable."""
    for _ in range(_DEEPEST):
        if wanted in comparable(text):
            return True
        text, escapes = _ESCAPES.subn(lambda run: json.loads(f'"{run[0]}"'), text)
        if not escapes:
            break
    return False
