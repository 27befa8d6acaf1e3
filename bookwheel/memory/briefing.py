"""What an agent should know of its user before any question is asked."""

import re
from collections.abc import Sequence
from datetime import datetime

from bookwheel.memory.namespace import Namespace
from bookwheel.memory_records import Recollection
from bookwheel.text.function_words import FUNCTION_WORDS

_FACTS, _SUMMARIES = 1000, 3  # the most from each namespace
_THE_USER = {"me", "myself", "i", "user"}
_KNOWING = {"know", "known", "remember", "recall", "learned", "tell", "told", "anything", "everything"}


def is_wanted(query: object) -> bool:
    """With no query, or one whose only subject is the user. That shares no word with its answers."""
    if not isinstance(query, str):
        return query is None
    words = set(re.findall(r"[\w']+", query.lower().replace("’", "'")))
    return bool(words & _THE_USER) and not words.difference(_THE_USER, _KNOWING, FUNCTION_WORDS["en"])


def pinned(namespaces: Sequence[Namespace], moment: datetime) -> list[Recollection]:
    facts = (fact for each in namespaces for fact in each.read("fact", lambda table: table.pinned()))
    return [fact for fact in facts if holds(fact, moment)]


def recent(namespaces: Sequence[Namespace], moment: datetime) -> list[Recollection]:
    """The facts that are most in use, then the latest summaries."""
    facts, summaries = [], []
    for namespace in namespaces:
        facts += namespace.read("fact", lambda table: table.last_confirmed(moment.timestamp(), _FACTS))
        written = namespace.read("turn", lambda table: table.summaries())
        summaries += [summary for summary in written[::-1] if summary.at <= moment][:_SUMMARIES]
    return sorted((f for f in facts if not f.pinned), key=lambda fact: -_use(fact, moment)) + summaries


def holds(fact: Recollection, moment: datetime) -> bool:
    return fact.at <= moment and (fact.until is None or moment < fact.until)


def _use(fact: Recollection, moment: datetime) -> float:
    """Each confirmation adds less as it ages: six from a month ago are worth about one from today."""
    days = ((moment - each.at).total_seconds() / 86_400 for each in fact.confirmations if each.at <= moment)
    return float(sum((1 + age) ** -0.5 for age in days))
