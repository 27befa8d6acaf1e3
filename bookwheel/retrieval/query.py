"""A question, parsed once: its parts, the documents and times that it names, and what came before it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache, reduce
from pathlib import PurePosixPath

from bookwheel.errors import InputError
from bookwheel.records import DocumentInfo
from bookwheel.retrieval.periods import Period, find_periods
from bookwheel.text.analysis import terms
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.normalise import storable

MAX_QUERIES = 32
MAX_QUERY_LENGTH = 16_000
MOST_PARTS = 4
LONGEST_QUESTION = 1000  # characters: a longer query is a pasted text, not a question

_ASKS = r"(?:what|which|who|whom|whose|when|where|why|how)\b"
_ASKS_WHETHER = (
    r"(?:is|are|was|were|do|does|did|can|could|should|will|may|must) (?:i|we|you|they|it|there|the)\b"
)
_BETWEEN_QUESTIONS = re.compile(
    rf"(?:(?<=[?؟])\s+|(?<=？)\s*)(?:(?:and|also),? )?"
    rf"|(?:[,;]? (?:and|but)(?: also)?|;) (?={_ASKS}|{_ASKS_WHETHER})|, (?=(?:what|how|why) )",
    re.IGNORECASE,
)
_TWO_THINGS = re.compile(
    r"(?:\bcompare|\bdifferences? between) (.+?) (?:and|with|to) (.+)"
    r"|^what (?:is|are) (the .+?) and (the .+)",
    re.IGNORECASE,
)
# A thing that is described, not named: "the team that owns", "the author of", "Ada's employer".
_DESCRIBED = re.compile(r"\bthe [\w -]{1,40}? (?:that|which|who|whose|where|of)\b|\w['’]s? \w", re.IGNORECASE)
_GOES_ON = re.compile(r"(?:and|what about|how about)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:it|its|they|them|their|he|she|his|her|that|this|those)\b", re.IGNORECASE)
_ENDS_ASKING = re.compile(rf"\b{_ASKS}\W*$", re.IGNORECASE)
WORD = re.compile(r"\w+(?:[-./'’]\w+)*")
_BREAK = re.compile(r"[:;]\s+")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_ASIDE = re.compile(r"\([^()]*\)")  # as in "Mercury (planet)" and "lease (copy).pdf"
_terms_of_word = lru_cache(1 << 14)(terms)


@dataclass(frozen=True)
class Query:
    """Each property is worked out when a stage first asks for it."""

    text: str
    earlier: tuple[str, ...] = ()  # the user's turns before this one, oldest first
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # from which "yesterday" counts

    @cached_property
    def standalone(self) -> str:
        """The text, with the subject of the earlier turns if it leans on them: "And for bicycles?"."""
        return reduce(lambda before, later: _standing_alone(later, before), (*self.earlier[-2:], self.text))

    @cached_property
    def parts(self) -> list[str]:
        """Further queries, by rules. "#0" stands for a search that follows from this one's best hit."""
        return _parts(self.text) if len(self.text) <= LONGEST_QUESTION else []

    @cached_property
    def last_part(self) -> str:
        """What follows an opening such as "Acme contract:", unless it is only an aside, like "how?"."""
        opening, *rest = _BREAK.split(self.text, maxsplit=1)
        return self.text if "?" in opening or not content_words("".join(rest)) else rest[0]

    @cached_property
    def periods(self) -> list[Period]:
        return find_periods(self.text, self.now.astimezone())

    @cached_property
    def is_identifier(self) -> bool:
        """Such as ERR_4012, net/retry.py, refundLateInvoice or GDPR, alone."""
        is_plain = self.text.replace("-", "").isalpha() and self.text[1:] == self.text[1:].lower()
        return not is_plain and len(self.text.split()) == 1

    def names(self, document: DocumentInfo, *, in_opening: bool = False) -> float:
        """The share of the title's words that the query has, or of the file name's if that is more."""
        said = _name_words(
            self.text.removesuffix(self.last_part) if in_opening else self.text, document.language
        )
        labels = (document.title, PurePosixPath(document.name).stem)
        names = (_name_words(_ASIDE.sub(" ", label), document.language) for label in labels)
        return max((len(name & said) / len(name) for name in names if name), default=0.0)


def check_question(question: object) -> str:
    if not isinstance(question, str) or not check_queries(question):
        raise InputError("The question must be a string, and not blank.")
    return check_queries(question)[0]


def check_queries(query: object) -> tuple[str, ...]:
    """Blank and repeated queries are left out."""
    queries = [query] if isinstance(query, str) else query
    if (
        not isinstance(queries, Sequence)
        or len(queries) > MAX_QUERIES
        or not all(isinstance(q, str) for q in queries)
    ):
        raise InputError(f"The query must be a string, or a list of at most {MAX_QUERIES} strings.")
    if any(len(text) > MAX_QUERY_LENGTH for text in queries):
        raise InputError(
            f"The query is longer than the limit of {MAX_QUERY_LENGTH:,} characters. Shorten it."
        )
    return tuple(dict.fromkeys(storable(text).strip() for text in queries if text.strip()))


def _name_words(text: str, language: str) -> set[str]:
    words = set(_LETTERS.findall(text.casefold())) - FUNCTION_WORDS.get(language, frozenset())
    return {stem for word in words for stem in _terms_of_word(word, language)}


def _standing_alone(question: str, before: str) -> str:
    """With the subject of the question before it, if it leans on that."""
    own = content_words(question)
    most = 3 if _GOES_ON.match(question) else 2 if _PRONOUN.search(question) else 1  # words of its own
    if len(own) > most or not question.isascii():
        return question
    return " ".join([question.rstrip("?!. "), *(word for word in content_words(before) if word not in own)])


def content_words(text: str) -> list[str]:
    return [word for word in WORD.findall(text) if word.lower() not in FUNCTION_WORDS["en"]]


def _parts(question: str) -> list[str]:
    """The rules know English, and the question marks of other languages."""
    pieces = [part for part in _BETWEEN_QUESTIONS.split(question) if WORD.search(part)]
    first, *later = [part for part in pieces if not part.endswith("!")] or [""]  # "Thanks!"
    if later and _ENDS_ASKING.search(first):  # "When and where is the fair?"
        return []
    if later:
        return [first, *(_standing_alone(part, first) for part in later)][:MOST_PARTS]
    if both := _TWO_THINGS.search(question):
        return [thing for thing in both.groups() if thing]
    return ["#0"] if _DESCRIBED.search(question) else []
