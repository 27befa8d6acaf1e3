"""A question, parsed once: its parts, the documents and times that it names, and what came before it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, reduce
from typing import Any

from bookwheel.errors import InputError
from bookwheel.retrieval.periods import Period, find_periods
from bookwheel.text.dates import BARE_YEAR, find_dates
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.languages import detect_language, is_latin
from bookwheel.text.normalise import storable

MAX_QUERIES = 32
MAX_QUERY_LENGTH = 16_000
MOST_PARTS = 4
_LONGEST_NAME = 3  # words; more that all have capitals are a headline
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
# A thing that is described, not named: "the team that owns", "the author of", "Ada's employer's".
_DESCRIBED = re.compile(
    r"\bthe [\w -]{1,40}? (?:that|which|who|whose|where|of)\b|\w['’]s? [\w -]{1,40}['’]s? \w", re.IGNORECASE
)
_GOES_ON = re.compile(r"(?:and|what about|how about)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:it|its|they|them|their|he|she|his|her|that|this|those)\b", re.IGNORECASE)
_ENDS_ASKING = re.compile(rf"\b{_ASKS}\W*$", re.IGNORECASE)
WORD = re.compile(r"\w+(?:[-./'’]\w+)*")


_QUOTED = re.compile(r'["“„«]([^"“”„«»]{1,200})["”“»]')
_REFERENCE = re.compile(
    r"\b(?:article|appendix|chapter|clause|exhibit|figure|item|note|rule|schedule|section|step|table|unit)"
    r" \d{1,3}(?:\.\d{1,3})*[a-z]?\b",
    re.IGNORECASE,
)
_WITHOUT = re.compile(
    r"((?:\S+ ){1,6})(?:without|with no|excluding) (?:an?y? |the )?(\w+(?: \w+)?)\.?", re.IGNORECASE
)
_NEWEST = re.compile(
    r"\b(?:current(?:ly)?|latest|newest|most recent|now|today|at present|this year|up.to.date)\b",
    re.IGNORECASE,
)
_ASKING = re.compile(
    rf"[?？؟]|\b{_ASKS}|^\W*(?:is|are|was|were|do|does|did|can|could|should|will|would|may|must|has|have)\b",
    re.IGNORECASE,
)
_TYPED_WORD = re.compile(r"\w+(?:(?:[-./&]|(?<=\d),(?=\d)|['’](?![sS]\b))\w+)*(?P<owns>['’]s?(?!\w))?")
_SENTENCE_START = re.compile(r"(?:^|[.!?:;\n])[^\w\"“]*$")
_MOST_TURNS, _TURN_LENGTH, _ANSWER_LENGTH = 1000, 400, 200

History = Sequence[Mapping[str, Any]]  # messages, each with a role and content


@dataclass(frozen=True)
class Earlier:
    """The conversation before a query."""

    turns: tuple[tuple[str, str], ...] = ()  # each with its role, user or assistant; oldest first

    @property
    def questions(self) -> list[str]:
        return [text[-_TURN_LENGTH:] for role, text in self.turns if role == "user"]

    @property
    def answer(self) -> str:
        """The start of the last one."""
        return next((text[:_ANSWER_LENGTH] for role, text in self.turns[::-1] if role == "assistant"), "")


@dataclass(frozen=True)
class Query:
    """Each property is worked out when a stage first asks for it."""

    text: str
    earlier: Earlier = field(default_factory=Earlier)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # from which "yesterday" counts

    @cached_property
    def parts(self) -> list[str]:
        """Further queries, by rules. "#0" stands for a search that follows from this one's best hit."""
        return _parts(self.text) if len(self.text) <= LONGEST_QUESTION else []

    @cached_property
    def periods(self) -> list[Period]:
        return find_periods(self.text, self.now.astimezone())

    @cached_property
    def is_identifier(self) -> bool:
        """Such as ERR_4012, net/retry.py, refundLateInvoice or GDPR, alone."""
        is_plain = self.text.replace("-", "").isalpha() and self.text[1:] == self.text[1:].lower()
        return not is_plain and len(self.text.split()) == 1

    @cached_property
    def length(self) -> int:
        """In words, without function words."""
        return len(content_words(self.text))

    @cached_property
    def asks(self) -> bool:
        return asks(self.text)

    @cached_property
    def is_terse(self) -> bool:
        """A word or two, such as "kayak", and no question."""
        return self.length <= 2 and not self.asks and len(self.text) <= 80

    @cached_property
    def gist(self) -> str:
        """Without what follows the last question mark, such as "Thanks, John" or "Answer in French"."""
        return self.text.rpartition("?")[0] or self.text

    @cached_property
    def names(self) -> list[str]:
        """The words that can have no synonym, as they were typed: names, numbers and identifiers."""
        return list(dict.fromkeys(_names(self.text[:LONGEST_QUESTION])))

    @cached_property
    def phrases(self) -> list[str]:
        """Several words in quotation marks, and references such as "Table 3" or "clause 7.2"."""
        quoted = [phrase for phrase in _QUOTED.findall(self.text) if len(phrase.split()) > 1]
        return list(dict.fromkeys(quoted + _REFERENCE.findall(self.text)))[:MOST_PARTS]

    @cached_property
    def wanted_and_not(self) -> tuple[str, str]:
        """The two sides of "a cake without eggs". A question, such as "Can I go without it?", has none."""
        found = None if self.asks else _WITHOUT.fullmatch(self.text)
        return (" ".join(content_words(found[1])), found[2]) if found else ("", "")

    @cached_property
    def wants_newest(self) -> bool:
        return bool(_NEWEST.search(self.text)) and not BARE_YEAR.search(self.text)

    @cached_property
    def standalone(self) -> str:
        """The text, with the subject of the earlier turns if it leans on them: "And for bicycles?"."""
        turns = (*self.earlier.questions[-2:], self.text)
        return reduce(lambda before, later: _standing_alone(later, before), turns)

    @cached_property
    def conversation(self) -> str:
        """What the talk is about: its first and last questions, and the start of the last answer."""
        asked = dict.fromkeys((*self.earlier.questions[:1], *self.earlier.questions[-2:]))
        return " ".join([*asked, self.earlier.answer, self.text]) if asked else ""


def check_question(question: object) -> str:
    if not isinstance(question, str) or not check_queries(question):
        raise InputError("The question must be a string, and not blank.")
    return check_queries(question)[0]


def check_history(history: object) -> Earlier:
    """Messages as chat APIs have them. Only the text of the user and of the assistant counts."""
    listed = [] if history is None else history
    if not isinstance(listed, list | tuple) or len(listed) > _MOST_TURNS or not all(map(_is_message, listed)):
        raise InputError(
            f"The history must be a list of up to {_MOST_TURNS:,} messages, each with a role and content."
        )
    said = ((each["role"], _text_of(each.get("content"))) for each in listed)
    return Earlier(tuple((role, text) for role, text in said if text and role in ("user", "assistant")))


def _is_message(given: object) -> bool:
    if not isinstance(given, Mapping):
        return False
    return isinstance(given.get("role"), str) and isinstance(given.get("content"), str | list | None)


def _text_of(content: str | list[Any] | None) -> str:
    if isinstance(content, list):
        content = " ".join(str(part.get("text") or "") for part in content if isinstance(part, Mapping))
    return storable(content or "").strip()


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


def asks(text: str) -> bool:
    return bool(_ASKING.search(text))


def _names(text: str) -> Iterator[str]:
    """A capital marks a name, unless the word starts a sentence, or hardly any word is without one."""
    dates = find_dates(text)
    yield from (text[date.start : date.end] for date in dates)
    words = content_words(text)
    is_headline = len(words) > _LONGEST_NAME and not any(word.islower() for word in words)
    capitals_tell = not is_headline and detect_language(text) != "de"  # where every noun has one
    for found in _TYPED_WORD.finditer(text):
        word, start = found[0].removesuffix(found["owns"] or ""), found.start()
        if not is_latin(word) or any(date.start <= start < date.end for date in dates):
            continue
        is_first = _SENTENCE_START.search(text[max(0, start - 8) : start]) and not found["owns"]
        is_common = word.lower() in FUNCTION_WORDS["en"] or len(word) == 1
        has_capital = word[0].isupper() and not is_first and (capitals_tell or found["owns"])
        has_inner_capital = word[1:] != word[1:].lower() and not (is_headline and text.isupper())
        if re.search(r"[\d_]", word) or ((has_capital or has_inner_capital) and not is_common):
            yield word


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
