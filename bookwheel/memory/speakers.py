"""Whose words a question is about."""

import re
from collections.abc import Sequence

from bookwheel.text.function_words import FUNCTION_WORDS

_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "ai", "bot", "model", "agent")
_THE_ASKER = re.compile(r"\b(?:I|[Mm]y|me)\b")
_THE_ASKED = re.compile(
    r"\byou (?:\w+ )?(?:said|told|gave|wrote|\w+ed)\b|\b(?:did|have|had) you\b"
    r"|\byour (?:\w+ )?(?:advice|answer|suggest)",
    re.IGNORECASE,
)


def about(question: str, speakers: Sequence[str]) -> tuple[set[str], str]:
    """The speakers that it names, and the question as they would put it.

    People say "my sister", not "Ines's sister", and an embedder gives a name more weight than the rest.
    """
    roles = {speaker.lower(): speaker for speaker in speakers if speaker.lower() in _USERS + _ASSISTANTS}
    words = set(re.findall(r"\w+", question.lower()))
    patterns = {s: _mention(s) for s in speakers if words.intersection(re.findall(r"\w+", s.lower())[:1])}
    named = {speaker for speaker, pattern in patterns.items() if pattern.search(question)}
    if len(named) == 1:
        return named, patterns[min(named)].sub(lambda found: "my" if found["own"] else "I", question)
    if not named and (role := _role(question)):
        named = {speaker for name, speaker in roles.items() if name in role}
    return named, question


def _role(question: str) -> tuple[str, ...]:
    return _ASSISTANTS if _THE_ASKED.search(question) else _USERS if _THE_ASKER.search(question) else ()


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
