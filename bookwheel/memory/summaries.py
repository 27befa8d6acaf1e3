"""Summaries. Each condenses a stretch of one thread, is kept with its turns, and outlives none of them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bookwheel.memory import forgetting
from bookwheel.memory.namespace import Namespace
from bookwheel.memory_records import Recollection
from bookwheel.records import NewDocument
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import new_id, text_hash


def write(namespace: Namespace, text: str, turns: Sequence[Recollection]) -> list[Recollection]:
    """Gives the summary, unless it or one of its turns has been forgotten."""
    summary = Recollection(
        id=new_id(),
        kind="summary",
        namespace=namespace.name,
        text=text,
        at=turns[-1].at,
        written_at=datetime.now(UTC),
        turns=tuple(dict.fromkeys(turn.id for turn in turns)),
    )
    for store in namespace.stores("turn"):
        (document,) = namespace.documents(store, [("", text)])
        with namespace.storage.namespaces.writing(store) as table:
            if not forgetting.was_forgotten(table, summary) and (linked := with_its_turns(table, summary)):
                insert(table, linked, document)
                return [linked]
    return []


def with_its_turns(table: MemoryTable, summary: Recollection) -> Recollection | None:
    """With their thread and their first expiry, by which it goes when they do. None if one is missing."""
    turns = [turn for turn in table.get(summary.turns).values() if turn.kind == "turn"]
    if len(turns) < len(set(summary.turns)) or len({turn.thread for turn in turns}) != 1:
        return None
    expires = min((each.expires for each in (summary, *turns) if each.expires), default=None)
    return replace(summary, thread=turns[0].thread, expires=expires)


def insert(table: MemoryTable, summary: Recollection, document: NewDocument) -> None:
    table.insert(summary, text_hash(summary.text), document)


def covering(namespace: Namespace, memories: Sequence[Recollection]) -> dict[str, Recollection]:
    """The summaries of their threads, by the id of each turn that they condense."""
    threads = {memory.thread for memory in memories if memory.thread and memory.namespace == namespace.name}
    found = namespace.read("turn", lambda table: [s for thread in threads for s in table.summaries(thread)])
    return {turn: summary for summary in found for turn in summary.turns}
