"""Erasing and hiding memories, and knowing them again when an old export or transcript brings them back.

What is forgotten leaves tombstones: one-way hashes of its ids and of its text, with no text in them.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bookwheel.memory_records import Recollection
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import text_hash

UNDO_PERIOD = timedelta(days=7)
LEFT_OUT = "It has been erased since, so its line was left out."


def erase(table: MemoryTable, versions: Sequence[Recollection]) -> int:
    table.add_tombstones(_tombstones(versions))
    return drop(table, versions)


def drop(table: MemoryTable, memories: Sequence[Recollection]) -> int:
    """With no tombstones, so they can be recorded again. A turn takes its summaries, hidden ones too."""
    ids = {memory.id for memory in memories}
    if threads := {memory.thread for memory in memories if memory.kind == "turn"}:
        others = [*table.hidden(), *(summary for thread in threads for summary in table.summaries(thread))]
        ids |= {other.id for other in others if ids.intersection(other.turns)}
    table.erase(sorted(ids))
    return len(ids)


def clear_thread(table: MemoryTable, thread: str) -> list[Recollection]:
    hidden = [memory for memory in table.hidden() if memory.thread == thread]
    drop(table, memories := [*table.turns(thread), *table.summaries(thread), *hidden])
    return memories


def forget(table: MemoryTable, versions: Sequence[Recollection]) -> int:
    """A hidden fact with the same text and key goes too, or an undo would bring that text back."""
    said = {(version.key, text_hash(version.text)) for version in versions if version.kind == "fact"}
    hidden = [fact for fact in table.hidden() if fact.chain != versions[0].chain] if said else []
    copies = {fact.chain for fact in hidden if (fact.key, text_hash(fact.text)) in said}
    return erase(table, [*versions, *(fact for fact in hidden if fact.chain in copies)])


def hide(table: MemoryTable, versions: Sequence[Recollection]) -> list[Recollection]:
    """They leave the store as if erased, so no search can find them, and a copy waits for an undo."""
    deadline = datetime.now(UTC) + UNDO_PERIOD
    deadline = min(deadline, versions[-1].expires or deadline, versions[-1].hidden_until or deadline)
    hidden = [replace(version, hidden_until=deadline) for version in versions]
    erase(table, hidden)
    table.keep_hidden(hidden)
    return hidden


def release(table: MemoryTable, hidden: Sequence[Recollection]) -> list[Recollection]:
    """The first half of an undo. The caller stores what this gives."""
    table.erase([version.id for version in hidden])
    table.remove_tombstones(_tombstones(hidden))
    return [replace(version, hidden_until=None) for version in hidden]


def allow_again(table: MemoryTable, fact: Recollection) -> None:
    """For a fact that has been stated anew, on purpose."""
    table.remove_tombstones([_of_text(fact.namespace, fact.text, key) for key in {fact.key, None}])


def was_forgotten(table: MemoryTable, memory: Recollection) -> bool:
    """For one that is not in the store."""
    if table.tombstones(_identities(memory)):
        return True
    if memory.kind != "turn":
        return False
    # The same words in the same thread are the same turn, unless a later time or a ref shows otherwise.
    erased_at = table.tombstones([_of_words(memory)])
    if _is_dated(memory):
        return any(memory.at.timestamp() <= moment for moment in erased_at)
    return bool(erased_at) and not memory.ref


def was_text_forgotten(table: MemoryTable, namespace: str, text: str, turns: Sequence[str] = ()) -> bool:
    """A fact that a chat model draws again from the same `turns` counts too, however it is worded."""
    drawn = {_hash(namespace, "drawn from", turn) for turn in turns}
    is_drawn_again = bool(drawn) and len(table.tombstones(drawn)) == len(drawn)
    return is_drawn_again or bool(table.tombstones([_of_text(namespace, text, None)]))


def clearing_tombstone(namespace: str) -> str:
    return _hash(namespace, "cleared")


def predates_clearing(table: MemoryTable, namespace: str, moment: datetime) -> list[str]:
    """A warning, if so. It is no error: clearing and then importing is how a namespace is replaced."""
    return [
        f"It was cleared on {datetime.fromtimestamp(cleared):%Y-%m-%d}, and has older memories again."
        for cleared in table.tombstones([clearing_tombstone(namespace)])
        if moment.timestamp() < cleared
    ]


def _tombstones(versions: Iterable[Recollection]) -> set[str]:
    found = set()
    for memory in versions:
        found |= _identities(memory)
        if memory.kind == "turn":
            found.add(_of_words(memory))
        elif memory.kind == "fact":
            found.add(_of_text(memory.namespace, memory.text, None))
            found |= {_hash(memory.namespace, "drawn from", turn) for turn in memory.turns}
    return found


def _identities(memory: Recollection) -> set[str]:
    """A memory that shares any of these with a forgotten one is that one."""
    found = {_hash(memory.namespace, "id", each) for each in (memory.id, memory.chain) if each}
    if memory.kind == "fact":
        return found | {_of_text(memory.namespace, memory.text, memory.key)}
    if memory.kind == "summary":
        return found | {_hash(memory.namespace, "summary", *memory.turns)}
    marks = memory.ref, memory.at.isoformat() if _is_dated(memory) else None
    return found | {_hash(memory.namespace, "turn", memory.speaker, memory.text, m) for m in marks if m}


def _is_dated(turn: Recollection) -> bool:
    return turn.at != turn.written_at


def _of_text(namespace: str, text: str, key: str | None) -> str:
    return _hash(namespace, "fact", key, text_hash(text))


def _of_words(turn: Recollection) -> str:
    return _hash(turn.namespace, "words", turn.thread, turn.speaker, turn.text)


def _hash(*parts: str | None) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()
