"""Whose words a question is about."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bookwheel.text.function_words import FUNCTION_WORDS

_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "ai", "bot", "model", "agent")
_THE_ASKER = re.compile(r"\b(?:I|[Mm]y|me)\b")
_THE_ASKED = re.compile(
    r"\byou (?:\w+ )?(?:said|told|gave|wrote|\w+ed)\b|\b(?:did|have|had) you\b"
    r"|\byour (?:\w+ )?(?:advice|answer|suggest)",
    re.IGNORECASE,
)
_ONESELF = re.compile(r"\b(?:I|me|my|we|our)\b", re.IGNORECASE)
_THE_LISTENER = re.compile(r"\byour?\b", re.IGNORECASE)


def about(
    question: str, speakers: Sequence[str], own_names: Mapping[str, str] | None = None
) -> tuple[set[str], str]:
    """The speakers that it names, and the question as they would put it. `own_names` has further names.

    People say "my sister", not "Ines's sister", and an embedder gives a name more weight than the rest.
    """
    by_name = {speaker: speaker for speaker in speakers} | dict(own_names or {})
    names = _names_in(question, by_name)
    if len(names) == 1:
        question = _mention(names[0]).sub(lambda found: "my" if found["own"] else "I", question)
    if names:
        return {by_name[name] for name in names}, question
    role = _ASSISTANTS if _THE_ASKED.search(question) else _USERS if _THE_ASKER.search(question) else ()
    return {speaker for speaker in speakers if speaker.lower() in role}, question


def are_unnamed(question: str, speakers: Sequence[str]) -> bool:
    return not _names_in(question, speakers)


def introduces(text: str, name: str) -> bool:
    return bool(re.search(rf"\b(?i:I['’]m|I am|my name is|call me) {re.escape(name)}\b(?!['’]s)", text))


def is_about_the_listener(speaker: str, text: str) -> bool:
    """An assistant is asked about what it said to its listener, so it does not count."""
    is_more_you = len(_THE_LISTENER.findall(text)) > len(_ONESELF.findall(text))
    return is_more_you and speaker.lower() not in _ASSISTANTS


def _names_in(question: str, names: Iterable[str]) -> list[str]:
    words = set(re.findall(r"\w+", question.lower()))
    likely = (name for name in names if words.intersection(re.findall(r"\w+", name.lower())[:1]))
    return [name for name in likely if _mention(name).search(question)]


def _mention(speaker: str) -> re.Pattern[str]:
    """A whole name or a first name. One that is a word too, such as Will, needs its capital."""
    first = speaker.split()[0]
    if speaker.lower() in _USERS + _ASSISTANTS:
        name = rf"(?i:the {re.escape(speaker)})"
    elif first.lower() in FUNCTION_WORDS["en"]:
        name = rf"(?<!^)(?:{re.escape(speaker)})"
    elif not first.istitle():
        name = re.escape(speaker)
    else:
        name = rf"(?i:{re.escape(speaker)}|{re.escape(first)}(?! (?-i:[A-Z])))"
    return re.compile(rf"(?<!\w){name}(?P<own>['’]s)?(?!\w)")
