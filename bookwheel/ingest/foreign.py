"""Telling the user of documents in a language that the store's model cannot read."""

import shlex

import regex

from bookwheel.records import NewDocument
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.normalise import canonical

_SAMPLE = 2000  # characters, from the middle
_LEAST_LETTERS = 20  # of another script; fewer may be a name or a symbol
_LEAST_WORDS = 12  # fewer may be names, such as Café de la Paix
_LEAST_SIGNS = 3  # different function words
_LEAST_SHARE = 0.1  # of all words
# Only what stands as a word in prose: not the "os" of os.path, or the "de" of lang=de or of a table's cell.
_PROSE_WORD = regex.compile(r"(?<=\p{L}[,.]? |^)\p{L}\p{Ll}+(?= \p{L})", regex.MULTILINE)
_OTHER_SCRIPT = regex.compile(r"[[\p{L}\p{M}]--\p{Latin}--\p{Common}]{2,}", regex.V1)


def foreign_warning(others: int = 0, store: str = "NAME") -> str:
    subject = f"It and {others:,} more are" if others else "It is"
    return (
        f"{subject} not in English, the only language of this store's model. Keyword search works; "
        f"to search by meaning, run `bookwheel reindex --store {shlex.quote(store)} --preset multilingual`."
    )


def is_foreign(document: NewDocument) -> bool:
    """A guess that is good enough to choose a stemmer needs more evidence before it alarms anyone."""
    if document.origin.options.get("language"):
        return document.language != "en"
    start = max(0, len(document.text) - _SAMPLE) // 2
    sample = canonical(document.text[start : start + _SAMPLE])
    return _is_in_another_script(sample) or _is_prose_in(document.language, sample)


def _is_in_another_script(text: str) -> bool:
    letters = 0 if text.isascii() else sum(map(len, _OTHER_SCRIPT.findall(text)))
    return letters >= _LEAST_LETTERS and 2 * letters > sum(map(str.isalpha, text))


def _is_prose_in(language: str, text: str) -> bool:
    length = len(text.split())
    if language == "en" or length < _LEAST_WORDS:
        return False
    telling = FUNCTION_WORDS.get(language, frozenset()) - FUNCTION_WORDS["en"]
    signs = [word for word in _PROSE_WORD.findall(text) if word in telling]
    return len(set(signs)) >= _LEAST_SIGNS and len(signs) >= _LEAST_SHARE * length
