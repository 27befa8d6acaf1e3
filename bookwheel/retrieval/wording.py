"""Putting a query in the stores' own words: misspellings are mended, and abbreviations spelled out."""

import re
from collections.abc import Iterator
from string import ascii_lowercase

from bookwheel.retrieval.pipeline import Search, StoreQuery
from bookwheel.retrieval.query import LONGEST_QUESTION
from bookwheel.storage.catalogue.rows import stored_passages
from bookwheel.storage.engine import View
from bookwheel.text.analysis import Term, query_terms, word_term

_LONG_WORD = re.compile(r"(?<![\w./-])[^\W\d_]{6,24}(?![\w/-]|\.\w)")
_ABBREVIATION = re.compile(r"(?<![\w./(-])[A-Z]{2,6}(?=s?(?![\w/-]|\.\w))")
_MOST_WORDS = 4  # of each kind, in one query
_LEAST_FOR_A_WRONG_LETTER = 9  # in a shorter name, another letter often makes another: Iceland, Ireland
_MENTIONS = 12  # passages in which a definition is looked for


def reword(search: Search) -> None:
    text = search.text
    if len(text) > LONGEST_QUESTION or (search.query.is_identifier and not text.isupper()):
        return
    with search.timed("understand"):
        rare = [word for word in _LONG_WORD.findall(text) if not is_common(word, search)]
        with search.open_views():
            unknown = _unknown(rare, search.targets)[:_MOST_WORDS]
            spellings = {word: found for word in unknown if (found := _spelling(word, search.targets))}
            short = [] if text.isupper() and " " in text else _ABBREVIATION.findall(text)[:_MOST_WORDS]
            meanings = {word: found for word in short if (found := _meaning(word, search.targets))}
        search.rewordings = spellings | {
            word: f"{word} ({meaning})"
            for word, meaning in meanings.items()
            if meaning.lower() not in text.lower()
        }
        for word, new in search.rewordings.items():
            search.text = re.sub(rf"\b{word}(?=s?\b)", new, search.text, count=1)


def _unknown(words: list[str], targets: list[StoreQuery]) -> list[str]:
    words = [word for word in dict.fromkeys(words) if word[1:].islower()]
    for target in targets:
        view = target.view
        terms = [word_term(word, view.languages) for word in words]
        known = [is_anywhere(view, term) for term in terms] if target.where else view.known(terms)
        words = [word for word, is_known in zip(words, known, strict=True) if not is_known]
    return words


def is_anywhere(view: View, term: Term) -> bool:
    """Unlike `View.known`, this keeps to the filter."""
    return view.known([term])[0] and bool(view.keyword([term], 1)[0])


def is_common(word: str, search: Search) -> bool:
    """A model's vocabulary serves as a dictionary, so that "contact" is not taken for "contract"."""
    embedder = next(iter(search.embedders.values()), None)
    return embedder.count_tokens(f" {word}") == 1 if embedder else word.islower()


def _spelling(word: str, targets: list[StoreQuery]) -> str | None:
    """The one word of the documents that is a slip of the hand away, if there is just one."""
    slips, found = set(_slips(word.lower(), word.istitle())), set()
    for target in targets:
        terms = list({word_term(slip, target.view.languages) for slip in slips})
        for term, is_known in zip(terms, target.view.known(terms), strict=True):
            texts = _texts_with(target, [term], 3) if is_known else []
            found |= {each for text in texts for each in _LONG_WORD.findall(text) if each.lower() in slips}
    if len({each.lower() for each in found}) != 1:
        return None
    return str(min(found)).lower() if word.islower() else str(min(found)).capitalize()


def _slips(word: str, is_name: bool) -> Iterator[str]:
    """The first letter stays. So does the last, which is what parts Daniel from Daniela."""
    for n in range(1, len(word) - 1):
        start, rest = word[:n], word[n:]
        yield start + rest[1] + rest[0] + rest[2:]
        yield start + rest[1:]
        yield from (start + letter + rest for letter in ascii_lowercase)
        if is_name and len(word) >= _LEAST_FOR_A_WRONG_LETTER:
            yield from (start + letter + rest[1:] for letter in ascii_lowercase)


def spelled_out(short: str) -> str:
    """A pattern for words with these initials, which may have "of" and the like between them."""
    return (
        "(?i:"
        + r"[ -](?:(?:of|and|for|the|in|on|to|&) ){0,2}".join(f"{letter}[a-z]+" for letter in short)
        + ")"
    )


def _meaning(short: str, targets: list[StoreQuery]) -> str | None:
    """From a definition such as "Site Access Permit (SAP)" or "SAP (Site Access Permit)", if all agree.

    Where the documents mostly use the abbreviation, it finds them better alone.
    """
    words = spelled_out(short)
    texts = [
        text for t in targets for text in _texts_with(t, [word_term(short, t.view.languages)], _MENTIONS)
    ]
    if not any(
        f"{short})" in text or f"{short} (" in text or f"{short}”" in text or f'{short}"' in text
        for text in texts
    ):
        return None
    definition = re.compile(rf"\b({words}) \((?:the )?[\"“]?{short}s?[\"”]?\)|\b{short} \(({words})\)")
    found = {each[1] or each[2] for text in texts for each in definition.finditer(" ".join(text.split()))}
    if len({each.lower().rstrip("s") for each in found}) != 1:
        return None
    meaning: str = min(found)
    others = [
        text
        for t in targets
        for text in _texts_with(t, query_terms(meaning, t.view.languages), 2 * _MENTIONS)
    ]
    in_full = sum(meaning.lower() in text.lower() and short not in text for text in others)
    return meaning if in_full >= len(texts) else None


def _texts_with(target: StoreQuery, terms: list[Term], most: int) -> list[str]:
    """Unlike `View.known`, this keeps to the filter, so no word of another document gets into the query."""
    keys = [key for key, _ in target.view.keyword(terms, most)[0]]
    return [stored.passage.text for stored in stored_passages(target.view, keys).values()]
