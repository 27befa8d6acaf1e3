"""A question as several queries. In one, #1 stands for the answer to the first, and #0 for the question's."""

import json
import logging
import re

from bookwheel import events
from bookwheel.errors import ModelError
from bookwheel.models.chat import CheckedChat, object_schema
from bookwheel.text.function_words import FUNCTION_WORDS
from bookwheel.text.normalise import storable

MOST_PARTS = 4
_LONGEST = 1000  # characters: a longer query is a pasted text, not a question
_INSTRUCTIONS = f"""You turn a question into queries for a search engine. Do not answer it. Reply with JSON.
Give one short query for each thing to look up, at most {MOST_PARTS}, in the question's language. \
Each stands alone, and keeps names, numbers and codes as they are. If one needs the answer to an earlier \
one, write #1 for the answer to the first, and #2 for the second."""
_EXAMPLES = {
    "hi, could you tell me what parking costs and when the gate shuts?": [
        "parking cost",
        "gate closing time",
    ],
    "Who leads the team that owns the billing service?": [
        "team that owns the billing service",
        "leader of #1",
    ],
    "Why does ERR_17 occur?": ["cause of ERR_17"],
}
_SCHEMA = object_schema(queries={"type": "array", "items": {"type": "string"}, "maxItems": MOST_PARTS})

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


def split(question: str, chat: CheckedChat | None) -> list[str]:
    """A search must not fail for the chat model's sake."""
    if len(question) > _LONGEST:
        return []
    try:
        return _by_model(question, chat) if chat else _by_rules(question)
    except ModelError as error:
        events.note("the chat model could not rewrite a query", logging.WARNING, **events.fault(error))
        return _by_rules(question)


def standing_alone(question: str, before: str) -> str:
    """With the subject of the question before it, if it leans on that."""
    own = content_words(question)
    most = 3 if _GOES_ON.match(question) else 2 if _PRONOUN.search(question) else 1  # words of its own
    if len(own) > most or not question.isascii():
        return question
    return " ".join([question.rstrip("?!. "), *(word for word in content_words(before) if word not in own)])


def content_words(text: str) -> list[str]:
    return [word for word in WORD.findall(text) if word.lower() not in FUNCTION_WORDS["en"]]


def _by_model(question: str, chat: CheckedChat) -> list[str]:
    shown = (turn for asked, parts in _EXAMPLES.items() for turn in (asked, json.dumps({"queries": parts})))
    match chat.structured(_INSTRUCTIONS, [*shown, question], _SCHEMA):
        case {"queries": [str(), *_] as given}:
            return [storable(part)[:_LONGEST] for part in given if isinstance(part, str)][:MOST_PARTS]
    raise ModelError("The chat model gave no list of queries.")


def _by_rules(question: str) -> list[str]:
    """They know English, and the question marks of other languages."""
    pieces = [part for part in _BETWEEN_QUESTIONS.split(question) if WORD.search(part)]
    first, *later = [part for part in pieces if not part.endswith("!")] or [""]  # "Thanks!"
    if later and _ENDS_ASKING.search(first):  # "When and where is the fair?"
        return []
    if later:
        return [first, *(standing_alone(part, first) for part in later)][:MOST_PARTS]
    if both := _TWO_THINGS.search(question):
        return [thing for thing in both.groups() if thing]
    return ["#0"] if _DESCRIBED.search(question) else []
