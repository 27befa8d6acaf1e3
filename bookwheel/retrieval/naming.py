"""Whether a query names something: a document by its title or file name, or an identifier."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from bookwheel.records import DocumentInfo
from bookwheel.text.analysis import terms
from bookwheel.text.function_words import FUNCTION_WORDS

_WORD = re.compile(r"[^\W\d_]{2,}")
_ASIDE = re.compile(r"\([^()]*\)")  # as in "Mercury (planet)" and "lease (copy).pdf"
_terms_of_word = lru_cache(1 << 14)(terms)


def is_identifier(query: str) -> bool:
    """Such as ERR_4012, net/retry.py, refundLateInvoice or GDPR, alone."""
    is_plain = query.replace("-", "").isalpha() and query[1:] == query[1:].lower()
    return not is_plain and len(query.split()) == 1


def share_named(document: DocumentInfo, text: str) -> float:
    """The share of the title's words that the text has, or of the file name's if that is more."""
    said = _stems(text, document.language)
    labels = (document.title, PurePosixPath(document.name).stem)
    names = (_stems(_ASIDE.sub(" ", label), document.language) for label in labels)
    return max((len(name & said) / len(name) for name in names if name), default=0.0)


def _stems(text: str, language: str) -> set[str]:
    words = set(_WORD.findall(text.casefold())) - FUNCTION_WORDS.get(language, frozenset())
    return {stem for word in words for stem in _terms_of_word(word, language)}
