"""Which language a text is in, as far as stemming needs to know."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import regex

from bookwheel.errors import InputError
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.normalise import canonical

# The first language of each script is assumed when nothing speaks for another.
_SCRIPTS = {
    "Latin": "en de fr es it pt nl sv da no fi pl cs hu ro tr ca id et eu ga lt",
    "Cyrillic": "ru sr",
    "Greek": "el",
    "Arabic": "ar fa",
    "Devanagari": "hi ne",
    "Armenian": "hy",
    "Tamil": "ta",
    "Hebrew": "he",
    "Han": "zh",
    "Hiragana": "ja",
    "Hangul": "ko",
    "Thai": "th",
}
_LANGUAGES = {script: codes.split() for script, codes in _SCRIPTS.items()}
_KNOWN = sorted(code for codes in _LANGUAGES.values() for code in codes)
_SCRIPT_RUN = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}}[\p{{{name}}}\p{{M}}]*)" for name in _SCRIPTS))
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")
_ANY_FUNCTION_WORD = frozenset[str]().union(*FUNCTION_WORDS.values())
_CLEAR_SIGNS = 4  # function words
_SAMPLE = 600  # characters, taken from each of three places


def check_language(code: object) -> str | None:
    """Accepts "de", "DE" and "de-AT" alike."""
    if code is None:
        return None
    language = str(code).lower().replace("_", "-").partition("-")[0]
    if language not in _KNOWN:
        raise InputError(f"Unknown language {code!r}. Leave it out, or use one of: {' '.join(_KNOWN)}.")
    return language


def detect_language(text: str) -> str:
    """By script, then by function words. Latin text with no sign of another language counts as English."""
    if len(text) > 3 * _SAMPLE:
        text = " ".join(text[len(text) * n // 4 :][:_SAMPLE] for n in (1, 2, 3))
    text = canonical(text)
    script = _main_script(text)
    # Single letters and acronyms are symbols more often than words.
    words = {word.casefold() for word in _WORD.findall(text) if not word.isupper()}
    language = likeliest(words, _LANGUAGES[script])
    is_doubtful = text.isascii() and signs_of(language, words) < 2  # "Los Angeles", "die casting"
    return "en" if is_doubtful else language


def language_of_passage(text: str, language: str) -> str:
    """Its document's, unless it is clearly in another one of the same script."""
    words = set(text.casefold().split())
    candidates = next(codes for codes in _LANGUAGES.values() if language in codes)
    other = likeliest(words, [language, *candidates])
    return other if signs_of(other, words) >= 2 * signs_of(language, words) + _CLEAR_SIGNS else language


def _main_script(text: str) -> str:
    if text.isascii():
        return "Latin"
    letters: Counter[str] = Counter()
    for run in _SCRIPT_RUN.finditer(text):
        letters[run.lastgroup or ""] += len(run[0])
    script = max(letters, key=letters.__getitem__, default="Latin")
    return "Hiragana" if script == "Han" and letters["Hiragana"] else script


def is_latin(text: str) -> bool:
    return _main_script(text) == "Latin"


def signs_of(language: str, words: Iterable[str]) -> int:
    """How many different function words of the language are among `words`."""
    return len(FUNCTION_WORDS.get(language, frozenset()).intersection(words))


def likeliest(words: Collection[str], languages: Sequence[str]) -> str:
    """The first one on a tie."""
    signs = _ANY_FUNCTION_WORD.intersection(words)
    return max(languages, key=lambda language: signs_of(language, signs))


def language_of_word(word: str, language: str) -> str:
    """A word in another script than its document's, like "server" in Russian, gets that script's language."""
    run = _SCRIPT_RUN.search(word)
    candidates = _LANGUAGES[run.lastgroup] if run and run.lastgroup else [language]
    return language if language in candidates else candidates[0]
