"""Making text safe to store, and folding what should not matter to a search."""

import re
import unicodedata

import regex

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Marks are accents in these scripts. In others, such as Devanagari or Thai, they are letters.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+|[\u0300\u0301\u0640]")
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff\ufe00-\ufe0f]")
_STANDS_APART = re.compile(
    "[™℠№¼-¾⅐-⅞]"
)  # these become letters and digits, which would join their neighbours
_MARK_PILE = regex.compile(r"(\p{M}{8})\p{M}++")  # normalising one takes quadratic time
_LOOKALIKES = re.compile("[\u2010\u2011\u2019\u02bc]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ё": "е"}
)


def storable(text: str) -> str:
    """Replace NULs and lone surrogates, one for one, so that offsets hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def canonical(text: str) -> str:
    """One spelling for ligatures, full-width forms, typographic hyphens and apostrophes. Case is kept."""
    if text.isascii():
        return text
    text = _MARK_PILE.sub(r"\1", _STANDS_APART.sub(r" \g<0> ", _INVISIBLE.sub("", text)))
    text = unicodedata.normalize("NFKC", text)
    return _LOOKALIKES.sub(lambda found: "-" if found[0] in "\u2010\u2011" else "'", text)


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    bare = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    return bare.translate(_PLAIN_LETTERS)


def folded(text: str) -> str:
    """For finding words in a text as they stand, whatever their case and accents."""
    return without_accents(canonical(text).casefold())
