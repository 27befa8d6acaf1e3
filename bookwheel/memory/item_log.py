"""A thread as the exact list of items that an agent framework wants back.

Each message is a turn. Its payload has that message and the items that follow it, such as the calls and
results of tools. So those are never recalled, and they go when their turn is forgotten.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from bookwheel.memory import checks, forgetting, messages
from bookwheel.memory.context import without_context
from bookwheel.memory.namespace import Namespace, despite_clearing, turn_hashes
from bookwheel.memory_records import Recollection, Turn
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import new_id

_NO_TEXT = Turn("user", "…")  # holds the items that come before anything is said


@dataclass(frozen=True)
class ItemLog:
    namespace: Namespace
    thread: str

    def items(self, limit: int | None = None) -> list[Any]:
        """The last `limit`, or all, oldest first."""
        if limit is not None and limit <= 0:
            return []
        turns = despite_clearing(lambda: self.namespace.read("turn", lambda table: self._last(table, limit)))
        return [item for turn in turns[::-1] for item in _items_of(turn)][-(limit or 0) :]

    def extend(self, items: Sequence[Any]) -> None:
        """All, or none."""
        groups: list[tuple[Turn, list[Any]]] = [(_NO_TEXT, [])]
        for number, item in enumerate(items, 1):
            turn = messages.as_turn(item, number) if "role" in item else None
            if turn and without_context(turn.text).strip():
                groups.append((turn, []))
            groups[-1][1].append(item)
        # The ref tells these from any turn with the same words that has been forgotten.
        said = [replace(turn, ref=new_id()) for turn, _ in groups]
        checked = checks.turns(said, self.namespace.name, self.thread, None)
        turns = [replace(t, payload=checks.payload(own)) for t, (_, own) in zip(checked, groups, strict=True)]
        if items:
            despite_clearing(lambda: self._append(turns))

    def pop(self) -> Any:
        """Take away the last item, and give it. None if there is none."""

        def take(table: MemoryTable) -> list[Any]:
            for turn in self._last(table, 1):
                *rest, last = _items_of(turn)
                if rest:
                    table.update(replace(turn, payload=checks.payload(rest)))
                else:
                    forgetting.drop(table, [turn])
                return [last]
            return []

        return next(iter(despite_clearing(lambda: self.namespace.change("turn", take))), None)

    def _append(self, turns: list[Recollection]) -> None:
        """The first turn has the items that come before any message. They join the thread's last turn."""
        store = self.namespace.writable().store_for("turn")
        documents = self.namespace.documents(store, [(turn.speaker or "", turn.text) for turn in turns])
        with self.namespace.storage.namespaces.writing(store) as table:
            last, leading = self._last(table, 1), _items_of(turns[0])
            if last and leading:
                table.update(replace(last[0], payload=checks.payload(_items_of(last[0]) + leading)))
            start = max(turn.at for turn in (turns[0], *last))  # the order must outlast a clock's jump
            for n in range(1 if last or not leading else 0, len(turns)):
                turn = replace(turns[n], at=start + timedelta(microseconds=n))
                table.insert(turn, next(turn_hashes([turn])), documents[n])

    def _last(self, table: MemoryTable, count: int | None) -> list[Recollection]:
        return table.turns(self.thread, limit=count, newest_first=True)


def _items_of(turn: Recollection) -> list[Any]:
    """A turn that `record` kept becomes a plain message."""
    role = "assistant" if turn.speaker == "assistant" else "user"
    return list(json.loads(turn.payload)) if turn.payload else [{"role": role, "content": turn.text}]
