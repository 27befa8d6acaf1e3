"""Memories as a block of text for a prompt."""

import re
from collections.abc import Callable, Iterable

from bookwheel.memory_records import Recollection
from bookwheel.models.interfaces import estimate_tokens

_PINNED, _FACTS, _TURNS = "Pinned facts:", "Remembered facts:", "Said in earlier conversations:"
# Keys, hashes and the like take a token for every letter or two.
_NO_WORD = re.compile(
    r"\b(?:[A-Za-z0-9]{14,}|(?=[A-Za-z0-9]{0,13}?(?:[a-z][A-Z0-9]|[b-df-hj-np-tv-xz]{5}))[A-Za-z0-9]+)"
)


def block(
    pinned: Iterable[Recollection],
    recalled: Iterable[tuple[Recollection, str]],
    budget: int,
    count: Callable[[str], int],
) -> str:
    """Take each that still fits, best first. A long turn is quoted by the passage that was found."""
    sections: dict[str, list[tuple[Recollection, str]]] = {_PINNED: [], _FACTS: [], _TURNS: []}
    taken: set[tuple[str, str]] = set()
    wanted = [(_PINNED, fact, fact.text) for fact in pinned]
    wanted += [(_FACTS, m, m.text) if m.kind == "fact" else (_TURNS, m, passage) for m, passage in recalled]
    for heading, memory, text in wanted:
        line = _line(memory, text)
        cost = most_tokens(line, count) + (0 if sections[heading] else most_tokens(heading, count) + 1)
        if cost <= budget and (memory.namespace, memory.id) not in taken:
            taken.add((memory.namespace, memory.id))
            sections[heading].append((memory, line))
            budget -= cost
    sections[_TURNS].sort(key=lambda entry: entry[0].at)
    filled = ([heading, *(line for _, line in own)] for heading, own in sections.items() if own)
    return "\n\n".join(map("\n".join, filled))


def _line(memory: Recollection, text: str) -> str:
    """On one line, so that no text can pass for a heading or for another memory."""
    who = f"{memory.speaker}: " if memory.speaker else ""
    source = f" (source: {memory.source})" if memory.source else ""
    days = {each.astimezone().date() for each in (memory.at, *(c.at for c in memory.confirmations[-1:]))}
    return " ".join(f"- [{', confirmed '.join(map(str, sorted(days)))}] {who}{text}{source}".split())


def most_tokens(line: str, count: Callable[[str], int] = estimate_tokens) -> int:
    """The reader's tokenizer is unknown, so this errs high: any byte beyond ASCII may be a token."""
    noise = sum(len(run) for run in _NO_WORD.findall(line)) * 2 // 3
    digits = sum(map(str.isdigit, line)) // 2
    return max(estimate_tokens(line) + len(line.encode()) - len(line) + noise, count(line)) + digits + 1
