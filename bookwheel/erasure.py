"""Erasing one person's data: what holds a text, what belongs to a key, or a namespace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from bookwheel.access import Scope
from bookwheel.errors import InputError, NotFoundError
from bookwheel.memory import forgetting
from bookwheel.memory.namespace import despite_clearing
from bookwheel.memory_records import Recollection, as_json
from bookwheel.oversight_records import Erasure
from bookwheel.records import StoreRecord, check_name
from bookwheel.storage import Storage
from bookwheel.storage.catalogue.holders import Test, holds
from bookwheel.text.occurrence import comparable, occurs

_SHORTEST = 3  # bytes, which one Chinese character has too


@dataclass(frozen=True)
class Eraser:
    storage: Storage
    dry_run: bool

    def erase(self, containing: str | None, key: str | None, namespace: str | None) -> Erasure:
        """Only one may be given: with two, a reader could not tell whether both must hold, or either."""
        match containing, key, namespace:
            case text, None, None if text is not None:
                return self._holding(check_name("The text to erase", text))
            case None, name, None if name is not None:
                return self._of_keys(key_ids(self.storage, name))
            case None, None, name if name is not None:
                name = check_name("A namespace", name)
                return Erasure(memories={name: count} if (count := self._clear(name)) else {})
        raise InputError("Say what to erase: a text that it contains, a key or a namespace, and only one.")

    def _holding(self, text: str) -> Erasure:
        if len(comparable(text).encode()) < _SHORTEST:
            raise InputError(f"{text!r} is part of too much. Give at least {_SHORTEST} letters or digits.")
        test, holders = partial(occurs, comparable(text)), self.storage.holders
        counts = {
            name: self._clear(name) if test(name) else despite_clearing(partial(self._forget, name, test))
            for name in self.storage.namespaces.names(with_empty=True)
        }
        return Erasure(
            memories={name: count for name, count in counts.items() if count},
            responses=holders.erase_holding("responses", test, self.dry_run),
            marks=holders.erase_holding("feedback", test, self.dry_run),
            queries=holders.erase_holding("queries", test, self.dry_run),
            documents=holders.documents(test),
        )

    def _of_keys(self, keys: list[str]) -> Erasure:
        holders = self.storage.holders
        return Erasure(
            responses=holders.erase_owned("responses", keys, self.dry_run),
            marks=holders.erase_owned("feedback", keys, self.dry_run),
            queries=holders.erase_owned("queries", keys, self.dry_run),
            documents=holders.uploads(keys),
        )

    def _clear(self, namespace: str) -> int:
        namespaces = self.storage.namespaces
        count = despite_clearing(lambda: sum(len(self._memories(s)) for s in namespaces.stores(namespace)))
        if not self.dry_run:
            namespaces.clear(namespace, forgetting.clearing_tombstone(namespace))
        return count

    def _memories(self, store: StoreRecord) -> list[Recollection]:
        with self.storage.namespaces.reading(store) as table:
            return [*table.all(), *table.hidden()]

    def _forget(self, namespace: str, test: Test) -> int:
        count = 0
        for store in self.storage.namespaces.stores(namespace):
            memories = self._memories(store)
            found = _with_dependants([each for each in memories if holds(as_json(each), test)], memories)
            count += len(found)
            if found and not self.dry_run:
                with self.storage.namespaces.writing(store) as table:
                    # A fact may have been corrected meanwhile.
                    chains = {memory.chain for memory in found if memory.chain}
                    forgetting.erase(table, [*found, *(fact for c in chains for fact in table.chain(c))])
        return count


def key_ids(storage: Storage, name_or_id: str) -> list[str]:
    """Of every key with that name, revoked or not. "admin" is also the library's owner."""
    found = [key.id for key in storage.keys.all() if name_or_id in (key.id, key.name)]
    if name_or_id == Scope().id:
        found.append(name_or_id)
    if not found:
        raise NotFoundError(f"There is no key {name_or_id!r}. `bookwheel keys list` shows them.")
    return found


def _with_dependants(found: Sequence[Recollection], memories: Sequence[Recollection]) -> list[Recollection]:
    """A fact takes every version of it along, and a turn its summaries."""
    ids, chains = {memory.id for memory in found}, {memory.chain for memory in found} - {None}
    return [
        memory
        for memory in memories
        if memory.id in ids
        or memory.chain in chains
        or (memory.kind == "summary" and not ids.isdisjoint(memory.turns))
    ]
