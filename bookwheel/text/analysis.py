"""Text to keyword terms. There is no query syntax: a query goes through the same steps as a passage."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import regex
import Stemmer

from bookwheel.text.dates import ENGLISH_MONTHS, Date, find_dates
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.languages import language_of_word, likeliest, signs_of
from bookwheel.text.normalise import canonical, without_accents

# Keyword indexes record this and are rebuilt when it differs, so raise it whenever `terms` changes.
VERSION = f"2, stemmer {Stemmer.version()}"
_LONGEST_TERM = 64
MOST_REPEATS = 4

_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_SOUTH_EAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_CJK}{_SOUTH_EAST_ASIAN}]]"
_WORD = (
    rf"{_LETTER}++(?:(?:\+\+|#)(?!\p{{L}})|'(?i:s|t|d|m|ll|re|ve)(?!{_LETTER}))?"  # with C++, C# and don't
)
_JOINER = r"(?:_+|::|[./\\:@'-]|(?<=\d),(?=\d))"
_UNSPACED = rf"[{_CJK}]{{1,500}}|[{_SOUTH_EAST_ASIAN}]{{1,500}}"

_TOKEN = regex.compile(rf"{_UNSPACED}|{_WORD}(?:{_JOINER}{_WORD}){{0,16}}", regex.V1)
_WORDS = regex.compile(_WORD, regex.V1)
_STARTS_CJK = regex.compile(rf"[{_CJK}]")
_STARTS_SOUTH_EAST_ASIAN = regex.compile(rf"[{_SOUTH_EAST_ASIAN}]")
_PATH_SEPARATOR = regex.compile(r"[/\\:@]+")
_VERSION = regex.compile(r"[vV](\d+(?:\.\d+)+)")
_ACRONYM_PLURAL = regex.compile(r"(?<=^\p{Lu}{2,})s$")
# e-mail, O'Brien, U.S.A and 1,000
_ALSO_WRITTEN_JOINED = regex.compile(r"\p{L}+(?:['-]\p{L}+)+|\p{L}(?:\.\p{L})+|\d+(?:,\d{3})+")
_DECIMAL_COMMA = regex.compile(r"(\d+|\d{1,3}(?:\.\d{3})+),(\d{1,2}|\d{4,})")
_AMOUNT = regex.compile(r"\d{1,3}(?:,\d{3})+\.\d+")
_FISCAL_YEAR = regex.compile(r"(?:FY|CY)'?(\d\d)(?!\d)", regex.IGNORECASE)
_COMPOUNDING, _SHORTEST_COMPOUND, _SHORTEST_PART = ("de", "nl", "sv", "da", "no"), 9, 4
_SYLLABLE = regex.compile(
    r"(?=(?:sch[lmnrw]?|s[kpt]r?|p?f[lr]?|[bgkpv][lr]|[dt]r|kn|zw|[bdghjklmnprstvwz])[aeiouyäöüåøæ]"
    r"|an|ab|au[fs]|ein|er[fghklsz]|ord|un[ft]|um|amt|arbeit|arzt)"
)
_INNER_BOUNDARY = regex.compile(
    r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{2})(?=\d)|(?<=\d)(?=\p{L}{2})", regex.V1
)

Term = tuple[str, ...]  # the spellings under which one word of a query may have been indexed


class _Form(NamedTuple):
    text: str
    is_word: bool  # words are stemmed; identifiers and n-grams are not


def terms(text: str, language: str) -> list[str]:
    """Function words are indexed too, so that "to be or not to be" can be found."""
    tokens = _TOKEN.findall(text := canonical(text))
    # A passage with little sign of its document's language may well be English.
    is_sure = language == "en" or signs_of(language, map(str.casefold, tokens)) >= 3
    languages = (language,) if is_sure else (language, "en")
    found = [term for token in tokens for term in _token_terms(token, languages)]
    for date in find_dates(text):
        forms, typed = _date_forms(date), text[date.start : date.end].lower()
        found += (term for form in forms if form.text not in typed for term in _term(form, languages))
    return found


def stems(text: str) -> set[str]:
    """For comparing the words of two texts, which are taken to be English."""
    return set(terms(text, "en"))


def query_terms(query: str, languages: Sequence[str]) -> list[Term]:
    """The query's terms, stemmed in each of a store's languages (commonest first).

    A word that the query repeats is listed again, up to a limit, and so weighs more.
    """
    text, forms = canonical(query), []
    for date in find_dates(text):
        forms += _date_forms(date)
        text = text[: date.start] + " " * (date.end - date.start) + text[date.end :]
    forms = [form for token in _TOKEN.findall(text) for form in dict.fromkeys(_forms(token))] + forms
    wanted = _without_function_words(forms, languages) or forms
    counts = Counter(_term(form, [*languages, "en"]) for form in wanted)
    return [term for term, count in counts.items() for _ in range(min(count, MOST_REPEATS))]


def date_terms(date: Date, languages: Sequence[str]) -> list[Term]:
    """Those that every spelling of it has, in any language."""
    return [_term(form, languages) for form in _date_forms(date)[1:]]


def word_term(word: str, languages: Sequence[str]) -> Term:
    """The term of a word as a whole, without those of its parts."""
    return _term(_Form(canonical(word), is_word=word.isalpha()), [*languages, "en"])


def idf(frequency: int, passages: int) -> float:
    """BM25's weight for a term that so many of the passages have, as in Lucene."""
    return math.log(1 + (max(passages - frequency, 0) + 0.5) / (frequency + 0.5))


def matches(text: str, language: str, wanted: Sequence[Term]) -> tuple[tuple[int, int], ...]:
    """The spans of `text` that hold a wanted term."""
    spellings = {spelling for term in wanted for spelling in term}
    spans: list[tuple[int, int]] = []
    for token in _TOKEN.finditer(text):
        if grams := list(_grams(token[0])):
            found = [(token.start() + at, token.start() + at + len(g)) for at, g in grams if g in spellings]
        else:
            found = [token.span()] if spellings.intersection(terms(token[0], language)) else []
        for start, end in found:
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
    return tuple(spans)


def _without_function_words(forms: list[_Form], languages: Sequence[str]) -> list[_Form]:
    words = [form.text for form in forms]
    common = FUNCTION_WORDS.get(
        likeliest([word.casefold() for word in words], [*languages, "en"]), frozenset()
    )
    capitals_tell = len(words) < 3 or any(word.islower() for word in words)

    def is_name(n: int, word: str) -> bool:  # IT, vitamin A, Will Smith
        stands_out = word[0].isupper() if n else word.isupper() and len(word) > 1
        return capitals_tell and stands_out and word not in ("AND", "OR", "NOT", "I")

    return [
        form for n, form in enumerate(forms) if form.text.casefold() not in common or is_name(n, form.text)
    ]


@lru_cache(maxsize=1 << 16)
def _token_terms(token: str, languages: tuple[str, ...]) -> tuple[str, ...]:
    forms = _forms(token) + (_compound_parts(token) if languages[0] in _COMPOUNDING else [])
    return tuple(term for form in forms for term in _term(form, languages))


def _compound_parts(word: str) -> list[_Form]:
    """With no dictionary, Heizungswartung is cut at each syllable. Nobody asks for a wrong piece."""
    if not (word.isalpha() and _SHORTEST_COMPOUND <= len(word) <= _LONGEST_TERM):
        return []
    cuts = (found.start() for found in _SYLLABLE.finditer(word.lower(), _SHORTEST_PART))
    parts = (part for cut in cuts if len(word) - cut >= _SHORTEST_PART for part in (word[:cut], word[cut:]))
    return [_Form(part, is_word=True) for part in parts]


def _term(form: _Form, languages: Sequence[str]) -> Term:
    return tuple(sorted({spelling for language in languages for spelling in _spellings(form, language)}))


def _forms(token: str) -> list[_Form]:
    """A token whole and in its parts: net/retry.py is also retry.py, net, retry and py."""
    if token.isascii() and token.isalpha() and token[1:].islower():  # most are a plain word
        return [_Form(token, is_word=True)]
    if grams := [_Form(gram, is_word=False) for _, gram in _grams(token)]:
        return grams
    if number := _DECIMAL_COMMA.fullmatch(token):  # 1.234,50 is 1234.50
        token = f"{number[1].replace('.', '')}.{number[2]}"
    elif _AMOUNT.fullmatch(token):
        token = token.replace(",", "")
    words = _WORDS.findall(token)
    if _ALSO_WRITTEN_JOINED.fullmatch(token):
        forms = [_Form("".join(words), is_word=True)]
    else:
        wholes = dict.fromkeys([token, *_PATH_SEPARATOR.split(token), *_VERSION.findall(token)])
        forms = [_Form(whole, is_word=False) for whole in wholes if whole not in words]
    if year := _FISCAL_YEAR.match(token):
        forms.append(_Form(f"20{year[1]}", is_word=True))
    for word in words:
        word = _ACRONYM_PLURAL.sub("", word)
        parts = _INNER_BOUNDARY.split(word) if len(word) <= _LONGEST_TERM else [word]
        forms += [_Form(part, is_word=True) for part in ([word, *parts] if len(parts) > 1 else parts)]
    return forms


def _date_forms(date: Date) -> list[_Form]:
    """What all spellings of a date share: 2026-02-06 gives february, 2026, @2026-02 and @02-06."""
    forms = [_Form(ENGLISH_MONTHS[date.month - 1], is_word=True)]
    if date.year:
        forms += [_Form(str(date.year), is_word=True), _Form(f"@{date.year}-{date.month:02}", is_word=False)]
    return forms + ([_Form(f"@{date.month:02}-{date.day:02}", is_word=False)] if date.day else [])


def _grams(token: str) -> Iterator[tuple[int, str]]:
    """Scripts without spaces are indexed as overlapping runs of characters, which needs no dictionary."""
    if _STARTS_CJK.match(token):
        sizes: tuple[int, ...] = (1, 2)
    elif _STARTS_SOUTH_EAST_ASIAN.match(token):
        sizes = (2, 3) if len(token) > 1 else (1,)
    else:
        return
    yield from ((at, token[at : at + n]) for at in range(len(token)) for n in sizes if at + n <= len(token))


def _spellings(form: _Form, language: str) -> tuple[str, ...]:
    text = form.text.casefold()[:_LONGEST_TERM]
    bare = without_accents(text) or text
    stemmer = _stemmer(language_of_word(text, language)) if form.is_word else None
    if stemmer is None:
        return (bare,)
    # Stemmers need the accents, but people often type without them. Both spellings must meet.
    return tuple(
        dict.fromkeys((without_accents(stemmer.stemWord(text)) or bare, stemmer.stemWord(bare) or bare))
    )


@cache
def _stemmer(language: str) -> Any:
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError:
        return None


@lru_cache(1 << 16)
def term_hash(term: str) -> int:
    """What a keyword index keeps in place of a term."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)
