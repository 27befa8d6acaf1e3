"""What the adapters keep under a key: files, and a store's values.

An entry is a fact with that key. Its text is what a search reads, and its payload is the exact value.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from bookwheel.errors import InputError
from bookwheel.memory import checks, facts, forgetting
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace, despite_clearing
from bookwheel.memory_records import Recollection
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.text.normalise import storable


@dataclass(frozen=True)
class Entries:
    namespace: Namespace
    search: Callable[[str, Sequence[str], int], list[Recollection]]  # a query, among these ids, for so many

    def get(self, key: str) -> Recollection | None:
        found = despite_clearing(lambda: self.namespace.read("fact", lambda table: table.current(key)))
        return found[0] if found else None

    def under(self, prefix: str) -> list[Recollection]:
        """Those whose keys begin with it, oldest first."""
        return despite_clearing(lambda: self.namespace.read("fact", lambda table: table.under(prefix)))

    def put(self, key: str, text: str, value: Callable[[Recollection | None], object]) -> None:
        """`value` gets the entry that is there, inside the transaction, and may raise to leave it alone.

        With no text, the key stands for it. Another text is a correction, so the old one stays as history.
        """
        claim = Claim(storable(text[: checks.MAX_TURN]).strip() or key, _checked(key), joins_twins=False)

        def write() -> None:
            store = self.namespace.writable().store_for("fact")
            (document,) = self.namespace.documents(store, [("", claim.text)])
            with self.namespace.storage.namespaces.writing(store) as table:
                old = next(iter(table.current(key)), None)
                payload = checks.payload(value(old))
                named = replace(claim, supersedes=old.id) if old else claim
                fact = facts.write(table, self.namespace.name, named, document)
                table.update(replace(fact, payload=payload))
                forgetting.allow_again(table, fact)

        despite_clearing(write)

    def remove(self, keys: Sequence[str], *, hide: bool = False) -> None:
        """Erase or hide those that exist, each with its history."""

        def write(table: MemoryTable) -> list[Recollection]:
            for versions in filter(None, (_versions(table, key) for key in keys)):
                (forgetting.hide if hide else forgetting.forget)(table, versions)
            return []

        despite_clearing(lambda: self.namespace.change("fact", write))

    def move(self, keys: Mapping[str, str]) -> None:
        """Give entries new keys, each with its history: all, or none."""

        def write(table: MemoryTable) -> list[Recollection]:
            for old, new in keys.items():
                if table.with_key(_checked(new)):
                    raise InputError(f"{new} exists already.")
                for version in _versions(table, old):
                    table.update(replace(version, key=new))
            return []

        despite_clearing(lambda: self.namespace.change("fact", write))


def _versions(table: MemoryTable, key: str) -> list[Recollection]:
    return [version for fact in table.with_key(key) for version in table.chain(str(fact.chain))]


def _checked(key: str) -> str:
    if checks.text("A key or path", key, checks.MAX_LABEL) != key:
        raise InputError("A key or path cannot have a NUL or a lone surrogate in it.")
    return key
