"""What the wording of two English facts says about whether the later one changes the earlier."""

import re
from itertools import pairwise
from typing import NamedTuple

from bookwheel.retrieval.periods import COUNTS
from bookwheel.text.analysis import word_term
from bookwheel.text.dates import ENGLISH_MONTHS, WEEKDAYS
from bookwheel.text.function_words import FUNCTION_WORDS

_SHORT = 200  # characters; a longer text says several things, and its wording tells little about one
_TOKEN = re.compile(r"['’]s\b|\w+(?:[.:-]\w+)*")
_OWNS, _SKIPPED = ("'s", "my", "our"), ("the", "a", "an", "now", "just")
_FIRST_PERSON = {"i", "me", "my", "we", "us", "our"}
_IRREGULAR = """ate became become been began begun bought broke broken brought built came caught chose
    chosen cut did done drew drove fell felt flew forgot found froze gave given gone got grew grown had
    heard held hit kept laid led left lent let lost made met paid put quit ran rode rose said sat saw sent
    set shrank shut slept sold spent split spoke stood swam taken taught threw told took was went were
    withdrew woke won wore written wrote"""
_PAST = rf"(?:\w{{2,}}ed|{'|'.join(_IRREGULAR.split())})\b"
_EVENT = re.compile(rf"(?<!\bis )(?<!\bare )(?<!\bam )(?<!\bbe )(?<!['’]m )\b{_PAST}", re.IGNORECASE)
_NOW = re.compile(
    r"\b(?:now|nowadays|currently|recently|lately|these days|no longer|no more|any ?more|instead|again|since"
    r"|after|as of|from (?:today|next|here)|going forward|new|(?:up|down|back) to)\b",
    re.IGNORECASE,
)
# A trip or a wish leaves things as they were.
_PASSING = re.compile(
    r"visit\w*|trip|travell?ed|holiday|vacation|temporar\w+|might|maybe|wish\w*|hop(?:e[sd]?|ing)|consider\w*"
    r"|thinking|thought|almost|nearly",
    re.IGNORECASE,
)
_PLACE = re.compile(r"\b(?:in|into|at|to) (?:the )?[A-Z]")
_ADDS = re.compile(r"\b(?:also|another|as well|in addition|too\W*$)", re.IGNORECASE)
_ASKS_OF_THE_PAST = re.compile(
    rf"\W*(?:(?:\w+ ){{0,3}}(?:did|was|were)\b|(?:who|what) {_PAST})", re.IGNORECASE
)
_OPEN_QUESTION = re.compile(r"\b(?:wh(?:at|ich|o|om|ose|en|ere|y)|how)\b", re.IGNORECASE)


class Word(NamedTuple):
    stem: str
    typed: str

    @property
    def has_content(self) -> bool:
        is_common = self.typed.lower() in FUNCTION_WORDS["en"] or self.stem == "'s"
        return self.typed.isdigit() or not (is_common or (len(self.typed) == 1 and self.typed.islower()))

    @property
    def kind(self) -> str:
        """Of value: a month, a weekday, a number or a name. Other words have none."""
        lower = self.typed.lower()
        if lower in ENGLISH_MONTHS or lower.removesuffix("s") in WEEKDAYS:
            return "month" if lower in ENGLISH_MONTHS else "weekday"
        if lower in COUNTS or re.search(r"\d", lower):
            return "number"
        return "name" if lower != self.typed else ""


class Wording:
    """A question's or a fact's words."""

    def __init__(self, text: str) -> None:
        self.text = text
        typed = (token.replace("’", "'") for token in _TOKEN.findall(text))
        self.words = [Word(_stem(token), token) for token in typed if token.lower() not in _SKIPPED]
        self.content = [word for word in self.words if word.has_content]
        self.stems = {word.stem for word in self.content}
        self.is_first_person = any(word.stem in _FIRST_PERSON for word in self.words)

    def besides(self, stems: set[str]) -> list[Word]:
        return [word for word in self.content if word.stem not in stems]


class Comparison:
    """A fact that answers a question, and another that may answer it too."""

    def __init__(self, question: Wording, fact: Wording, other: Wording) -> None:
        self.question, self.fact, self.other = question, fact, other
        self._asked, self._known = question.stems & fact.stems, question.stems | fact.stems
        self._are_short = max(len(fact.text), len(other.text)) <= _SHORT
        self._lacking = self._asked - other.stems
        capitals = fact if question.text.islower() else question
        self.names = {word.stem for word in capitals.content if word.kind == "name"} & question.stems
        self.names |= {"user"} & question.stems  # as an assistant's notes call a person

    def is_about_another(self) -> bool:
        """Whether the other is about another number, person or thing than the question is."""
        if any(re.search(r"\d", stem) for stem in self._lacking) or self._has_another_name():
            return True
        return self._are_short and (self._has_another_subject() or self._replaces_a_word())

    def may_be_a_change(self) -> bool:
        """The other tells of a lasting change, and shares a word with the fact or question, if only "I"."""
        fact, other = self.fact, self.other
        is_linked = bool(other.stems & self._known) or (fact.is_first_person and other.is_first_person)
        is_passing = any(_PASSING.fullmatch(word.typed) for word in other.besides(self._known))
        is_change = tells_of_a_change(other.text) and not is_passing
        return self._are_short and is_linked and is_change and not self.is_about_another()

    def repeats_the_answer(self) -> bool:
        """As "She sold the Volvo" does. The answer is a name or the fact's last word, if not asked."""
        shared = self.fact.stems & self.other.stems - self.question.stems
        names = [word for word in self.fact.content if word.typed[0].isupper()]
        return any(word.stem in shared for word in names + self.fact.content[-1:])

    def has_a_like_value(self) -> bool:
        """Each has a number, a weekday, a month or a name that the other lacks."""
        old = self.fact.besides(self.question.stems | self.other.stems)
        new = self.other.besides(self._known)
        kinds = [
            {word.kind for word in words if word is not own.words[0]}
            for words, own in ((old, self.fact), (new, self.other))
        ]
        return bool(kinds[0] & kinds[1] - {""})

    def has_another_place(self) -> bool:
        """The question asks where, and each fact has a name after "in", "at" or "to"."""
        is_asked = any(word.stem == "where" for word in self.question.words)
        return is_asked and all(_PLACE.search(each.text) for each in (self.fact, self.other))

    def asks_only_a_name(self) -> bool:
        return self.question.stems <= self.names

    def predicates(self) -> list[str]:
        """Both facts without the question's names, which make any two facts about a person look alike."""
        return self._without(self.names)

    def answers(self) -> list[str]:
        """Both facts without the question's words."""
        return self._without(self.question.stems)

    def _without(self, stems: set[str]) -> list[str]:
        left = (" ".join(word.typed for word in each.besides(stems)) for each in (self.fact, self.other))
        return [text or "." for text in left]  # an embedder may refuse an empty text

    def _has_another_name(self) -> bool:
        is_mine = self.question.is_first_person and any(w.stem in ("i", "my") for w in self.fact.words)
        if not (self._lacking & self.names or (is_mine and not self.other.is_first_person)):
            return False
        names = [word for word in self.other.besides(self._known) if word.kind == "name"]
        is_linked = self.repeats_the_answer() or self._lacking <= self.names
        opens_anew = any(word in self.other.besides(self._known) for word in self.other.words[:1])
        return bool(names) or (opens_anew and not is_linked)

    def _has_another_subject(self) -> bool:
        """It starts with "Ines's aunt" or "My dog", and neither the question nor the fact has such a word."""
        owned = [word for owner, word in pairwise(self.other.words[:3]) if owner.stem in _OWNS]
        return any(word.stem not in self._known and not _NOW.fullmatch(word.typed) for word in owned)

    def _replaces_a_word(self) -> bool:
        """A new word stands in the place of one of the question's: "rear tyre" for "front tyre"."""
        places = {after.stem for word, after in pairwise(self.fact.content) if word.stem in self._lacking}
        new = {word for word in self.other.besides(self._known) if not tells_of_a_change(word.typed)}
        return any(
            word in new and after.stem in places & self._asked for word, after in pairwise(self.other.content)
        )


def is_said_of_another(question: Wording, fact: Wording) -> bool:
    """Such as "Ines's aunt lives in Lima", for "Where does Ines live?"."""
    has_every_word = len(question.stems) > 1 and question.stems <= fact.stems
    if not has_every_word or any(word.stem in _OWNS for word in question.words):
        return False
    owner, mark, owned = [*(word.stem for word in fact.words), "", ""][:3]
    return mark == "'s" and owner in question.stems and owned not in question.stems


def tells_of_a_change(text: str) -> bool:
    """It has a verb in the past, or a word such as "now". "It is called" tells of a state."""
    return bool(_NOW.search(text) or _EVENT.search(text))


def adds(text: str) -> bool:
    return bool(_ADDS.search(text))


def asks_of_the_past(question: str) -> bool:
    return bool(_ASKS_OF_THE_PAST.match(question))


def asks_whether(question: str) -> bool:
    return question.rstrip().endswith("?") and not _OPEN_QUESTION.search(question)


def _stem(token: str) -> str:
    return "'s" if token == "'s" else word_term(token, ["en"])[0]
