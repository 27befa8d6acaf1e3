"""The words that turn a statement round: negations, negative prefixes and opposites."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import regex

from bookwheel.text.analysis import terms
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.normalise import canonical

AUXILIARIES = frozenset(
    """am is are was were be been do does did has have had can could may might must shall should will would
    ist sind est sont es son está están è sono são zijn är""".split()  # noqa: SIM905
)

_WORD_LISTS = {
    # These deny the whole clause, and two of them (neither, nor) do so only once.
    "not": """not never neither nor none nobody nothing nowhere nicht nie niemals kein keine keinen keinem
        keiner keines ne pas jamais aucun aucune nunca ningún ninguna ninguno non nessun nessuna não nenhum
        nenhuma niet geen nooit inte ingen aldrig ikke aldri ei eivät nem nu değil tidak bukan не нет нельзя
        никогда δεν لا لم لن ليس नहीं""",
    # These deny the next few words: "a desk with no drawers" is still a desk.
    "without": "no without except excepting unless ohne außer sans sauf senza zonder utan uden bez без кроме",
    # Each of these is a "not allowed", so "not prohibited" comes out as allowed.
    "forbidden": """prohibited prohibit prohibits forbidden forbid forbids forbade banned ban bans barred
        outlawed disallowed verboten untersagt interdit interdite interdits interdites prohibido prohibida
        prohibidos prohibidas vietato vietati proibido proibida proibidos verboden förbjudet запрещено
        запрещен запрещена запрещены""",
}
NOT, WITHOUT, FORBIDDEN = (frozenset(words.split()) for words in _WORD_LISTS.values())

# Words on one side of a bar count as the same word, and as the opposite of those on the other side.
_OPPOSITES = """
    allow permit erlaubt autorisé autorisés permis permitido permitidos consentito toegestaan разрешено |;
    require mandatory compulsory obligatory need necessary |;
    rise rose risen increase grow grew grown growth climb raise gain | fall fell fallen decrease decline drop
        reduce reduction shrink shrank shrunk lowered cut;
    more greater higher larger bigger longer above exceed minimum | less fewer lower smaller shorter below
        maximum limit cap within;
    before earlier prior precede | after later;
    approve accept | reject refuse deny;
    pay paid fee charge cost | free;
    enable activate | disable deactivate off;
    open | close shut;
    include | exclude omit;
    succeed success successful pass | fail failure;
    win won | lose lost;
    keep kept retain | delete discard erase;
    add | remove;
    improve better best | worsen worse worst deteriorate;
    fast faster fastest quick quicker | slow slower slowest;
    cheap cheaper cheapest | expensive dearer;
    high highest | low lowest;
    large largest big biggest | small smallest;
    strong stronger strengthen | weak weaker weaken;
    old older oldest | young younger youngest newer newest;
    safe | dangerous;
    true | false;
    correct | wrong;
    profit surplus | loss deficit;
    positive | negative;
    present | absent;
    public | private;
    permanent | temporary;
    inside indoors | outside outdoors;
    like love enjoy | hate;
    buy bought | sell sold
"""

# Phrases, as the single words that the lists above know. The order matters.
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"\bcan(?:not|'t)\b": "can not",
        r"\bwon't\b": "will not",
        r"n't\b": " not",
        r"\bn'(?=\w)": "ne ",
        r"\bnot (?:only|just|merely|limited to)\b|\b(?:or|if) not\b|\bnicht nur\b|\bnon seulement\b": "",
        r"\b(?:no|without) (?:a )?(?:doubt|matter)\b|\bno\.? ?(?=\d)|\bno (?:solo|sólo)\b": "",
        r"\b(?:no|not) later than\b|\bat the latest\b": "before",
        r"\b(?:no|not) (?:earlier|sooner) than\b|\bat the earliest\b": "after",
        r"\b(?:no|not) (?:less|fewer) than\b|\bat least\b|\bover(?= \W?\d)": "more",
        r"\b(?:no|not) (?:more|longer) than\b|\bat most\b|\b(?:under|up to)(?= \W?\d)": "less",
        r"\bno (?:longer|one)\b|\b(?:fail|fails|failed|refuses?|refused|unable) to\b": "not",
        r"\b(?:free of|at no|without|with no) (?:extra )?(?:charge|cost)\b": "free",
        r"\b(?:free (?:of|from)|lack(?:s|ed|ing)?(?: of)?|instead of|rather than|other than)\b": "without",
        r"\b(\w+)-free\b": r"without \1",
        r"\b(?:optional|voluntary)\b": "not required",
        r"\b(?:have|has|had) to\b": "required",
        r"\bnon-(?=\w)": "non",
        r"不(?![同过過仅僅但久断斷少])|[没沒]有?|[无無](?![论論线線料])|未(?![来來])": " not ",
        r"禁止|ない|ません|않|없": " not ",
    }.items()
]
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# "in" and "dis" also start words such as "income" and "display", so they count only in certain forms.
_PREFIXED = re.compile(
    r"(?:un(?!der|til|less|i[tov])|non|dis(?=agree|approv|connect|continu|honest|lik|obey|qualif|satisf|trust)"
    r"|(?:in(?!valuable|flammable|different|t[er])|im(?=[mp](?!ort|l|r[eo]s))|il(?=l)|ir(?=r))"
    r"(?=\w+(?:ble|[cg]al|mal|ient|dent|tent|quent|nent|[cv]ant|[ru]ate|[ts]ive|lid|ect|lete|cure|lar)$))(\w{4,})"
)
_SCOPE = 2  # content words that a "without" denies


@dataclass(frozen=True)
class Clause:
    words: frozenset[str]  # stems, with one stem for both of two opposites
    borrowed: frozenset[str]  # those of them that it leaves to the clause before
    reversed_words: frozenset[str]  # those that stood here as their opposite: "fell" for "rose"
    is_denied: bool
    denied_phrases: tuple[frozenset[str], ...]  # what follows each "no" or "without"
    has_until: bool
    around_comparison: tuple[frozenset[str], frozenset[str]]  # the words before and after a "than"


class _Word(NamedTuple):
    stem: str
    at: int
    is_reversed: bool
    denies: bool


def _stem(word: str) -> str:
    return terms(word, "en")[0]


def _poles() -> dict[str, tuple[str, bool]]:
    """For each stem, the first word of its group, and whether it is that word's opposite."""
    poles: dict[str, tuple[str, bool]] = {}
    for group in _OPPOSITES.split(";"):
        same, _, opposite = (side.split() for side in group.partition("|"))
        poles |= {_stem(word): (_stem(same[0]), word in opposite) for word in same + opposite}
    return poles


_POLES = _poles()


def plain_wording(text: str, language: str) -> str:
    text = canonical(text).lower()
    if language == "pt":  # there it means "in the"
        text = re.sub(r"\bno\b", "", text)
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return re.sub(r"\bno\b", "not", text) if language == "es" else text


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def is_content(word: str, language: str) -> bool:
    if word in NOT or word in WITHOUT or word in ("until", "than", "s"):
        return False
    is_common = (
        word in FUNCTION_WORDS["en"] or word in FUNCTION_WORDS.get(language, ()) or word in AUXILIARIES
    )
    return not is_common or word in ("before", "after")


def is_polar(word: str) -> bool:
    return word in FORBIDDEN or any(stem in _POLES for stem in terms(word, "en"))


def read_clause(words: list[str], borrowed: list[str], language: str) -> Clause:
    """From the words of its `plain_wording`. Borrowed words bring their topic, but not their negation."""
    own = _read(words, language)
    taken = [word for word in _read(borrowed, language) if word.stem not in _stems(own)]
    pivot = next((at for at, word in enumerate(words) if word in ("than", "before", "after")), 0)
    has_not = not NOT.isdisjoint(words) or words[-1] == "no"
    return Clause(
        words=_stems(own + taken),
        borrowed=_stems(taken),
        reversed_words=frozenset(word.stem for word in own + taken if word.is_reversed),
        is_denied=(has_not + sum(word.denies for word in own + taken)) % 2 == 1,
        denied_phrases=tuple(
            _stems([word for word in own if word.at > at][:_SCOPE])
            for at, text in enumerate(words)
            if text in WITHOUT
        ),
        has_until="until" in words,
        around_comparison=(_stems(w for w in own if w.at < pivot), _stems(w for w in own if w.at > pivot)),
    )


def _read(words: list[str], language: str) -> list[_Word]:
    found = []
    for at, word in enumerate(words):
        base, is_negative = _without_negation(word)
        # "is unavailable" denies the clause, but "unused leave" only says which leave.
        denies = is_negative and (word in FORBIDDEN or (at > 0 and words[at - 1] in AUXILIARIES | NOT))
        for stem in terms(base, "en") if is_content(word, language) else []:
            group, is_opposite = _POLES.get(stem, (stem, False))
            found.append(_Word(group, at, is_opposite != (is_negative and not denies), denies))
            denies = is_negative = False  # once, however many terms the word has
    return found


def _stems(words: Iterable[_Word]) -> frozenset[str]:
    return frozenset(word.stem for word in words)


def _without_negation(word: str) -> tuple[str, bool]:
    if word in FORBIDDEN:
        return "allowed", True
    prefixed = _PREFIXED.fullmatch(word)
    return (prefixed[1], True) if prefixed else (word, False)


def are_opposed(one: Clause, other: Clause) -> bool:
    """Two reversals cancel out: "not available" agrees with "unavailable", and "did not rise" with "fell"."""
    if any(a.has_until and a.is_denied and not b.has_until for a, b in ((one, other), (other, one))):
        return False  # "not open until ten" says both that it opens and that it does not
    shared = one.words & other.words
    reversals = one.is_denied + other.is_denied + _is_swapped(one, other)
    reversals += len(shared & (one.reversed_words ^ other.reversed_words))
    reversals += sum(bool(phrase & shared) for phrase in one.denied_phrases + other.denied_phrases)
    return reversals % 2 == 1


def _is_swapped(one: Clause, other: Clause) -> bool:
    """As in "the train is faster than the bus" and "the bus is faster than the train"."""
    (left, right), (other_left, other_right) = one.around_comparison, other.around_comparison
    return bool((left - right) & (other_right - other_left) and (right - left) & (other_left - other_right))
