"""Memories as a block of text for a prompt."""

import re
from collections.abc import Callable, Mapping, Sequence

from bookwheel.memory.excerpts import excerpt
from bookwheel.memory_records import Recollection
from bookwheel.models.interfaces import estimate_tokens

Quoted = tuple[Recollection, str]  # a memory, and the passage of it that was found
_PINNED = "Pinned facts:"
_HEADINGS = {
    "fact": "Remembered facts:",
    "summary": "Summaries of earlier conversations:",
    "turn": "Said in earlier conversations:",
}
_SECTION = re.compile(
    rf"(?:{'|'.join([_PINNED, *_HEADINGS.values()])})\r?\n(?:- \[\d{{4}}-\d\d-\d\d.*\n)+(?:\r?\n)?"
)
_NEVER_CUT = 120  # tokens
# Keys, hashes and the like take a token for every letter or two.
_NO_WORD = re.compile(
    r"\b(?:[A-Za-z0-9]{14,}|(?=[A-Za-z0-9]{0,13}?(?:[a-z][A-Z0-9]|[b-df-hj-np-tv-xz]{5}))[A-Za-z0-9]+)"
)


def block(
    wanted: Sequence[Quoted],
    summaries: Mapping[str, Recollection],
    query: str,
    budget: int,
    count: Callable[[str], int],
) -> str:
    """Take each that still fits, best first. `summaries` has those of the wanted turns, by turn.

    If some do not fit, the budget is tight. Summaries then come before most of their turns, and a long turn
    is cut to half of the room that is left.
    """
    lines = _fitting(wanted, None, budget, count)
    if len(lines) < len({(memory.namespace, memory.id) for memory, _ in wanted}):
        lines = _fitting([*_condensed(wanted, summaries), *wanted], query, budget, count)
    sections: dict[str, list[str]] = {heading: [] for heading in (_PINNED, *_HEADINGS.values())}
    for memory, line in sorted(lines, key=lambda each: each[0].at.timestamp() if each[0].thread else 0):
        sections[_heading(memory)].append(line)
    return "\n\n".join("\n".join([heading, *own]) for heading, own in sections.items() if own)


def without_context(message: str) -> str:
    """A message without what `block` put into it, which would be recalled beside its own copies.

    The block's last line stays if the message may go on in it, as in f"{context} {question}".
    """
    if not (first := _SECTION.search(f"{message}\n")):
        return message
    stands_apart = message[: first.start()].endswith("\n")
    return _SECTION.sub("", f"{message}\n" if stands_apart else message).strip()


def _fitting(
    wanted: Sequence[Quoted], cut_for: str | None, room: int, count: Callable[[str], int]
) -> list[tuple[Recollection, str]]:
    """Each memory with its line. Given a query, long ones are cut to what it is about."""
    taken: dict[tuple[str, str], tuple[Recollection, str]] = {}
    headings: set[str] = set()
    for memory, passage in wanted:
        if (memory.namespace, memory.id) in taken:
            continue
        heading = _heading(memory)
        left = room - (0 if heading in headings else most_tokens(heading, count) + 1)
        line = _quoted(memory, passage, cut_for, min(left, max(left // 2, _NEVER_CUT)))
        if (cost := most_tokens(line, count)) <= left:
            taken[memory.namespace, memory.id], room = (memory, line), left - cost
            headings.add(heading)
    return list(taken.values())


def _quoted(memory: Recollection, passage: str, query: str | None, room: int) -> str:
    """A fact or a summary is never cut: its end may qualify its start."""
    if memory.kind != "turn" and not memory.payload:
        return _line(memory, memory.text)
    if query is not None:
        passage = excerpt(passage, query, lambda text: most_tokens(_line(memory, text)) <= room)
    return _line(memory, passage)


def _condensed(wanted: Sequence[Quoted], summaries: Mapping[str, Recollection]) -> list[Quoted]:
    """Of the turns that one summary condenses, the best stays, and the summary takes the others' places."""
    seen, result = set(), []
    for memory, passage in wanted:
        summary = summaries.get(memory.id)
        result.append((summary, summary.text) if summary and summary.id in seen else (memory, passage))
        seen |= {summary.id} if summary else set()
    return result


def _heading(memory: Recollection) -> str:
    return _PINNED if memory.pinned else _HEADINGS[memory.kind]


def _line(memory: Recollection, text: str) -> str:
    """On one line, so that no text can pass for a heading or for another memory."""
    who = f"{memory.speaker}: " if memory.speaker else ""
    source = f" (source: {memory.source})" if memory.source else ""
    days = {each.astimezone().date() for each in (memory.at, *(c.at for c in memory.confirmations[-1:]))}
    dates = ", confirmed ".join(map(str, sorted(days)))
    for label, moment in (("until", memory.until), ("possibly outdated since", memory.outdated_since)):
        dates += f", {label} {moment.astimezone().date()}" if moment else ""
    return " ".join(f"- [{dates}] {who}{text}{source}".split())


def most_tokens(line: str, count: Callable[[str], int] = estimate_tokens) -> int:
    """The reader's tokenizer is unknown, so this errs high: any byte beyond ASCII may be a token."""
    noise = sum(len(run) for run in _NO_WORD.findall(line)) * 2 // 3
    digits = sum(map(str.isdigit, line)) // 2
    return max(estimate_tokens(line) + len(line.encode()) - len(line) + noise, count(line)) + digits + 1
