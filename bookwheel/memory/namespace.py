"""A namespace's two stores, and making memories ready to be stored in them."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from bookwheel.access import Scope
from bookwheel.errors import ModelError, StoreGoneError
from bookwheel.ingest.pipeline import VERSION, Pipeline
from bookwheel.memory import facts, forgetting, messages
from bookwheel.memory.facts import Claim
from bookwheel.memory_records import Kind, Recollection
from bookwheel.models.cache import DEFAULT_PRESET, ModelCache
from bookwheel.readers.reading import Reading, paragraphs
from bookwheel.records import NewDocument, Origin, StoreRecord
from bookwheel.storage import Storage
from bookwheel.storage.catalogue.memory_table import MemoryTable

_log = logging.getLogger("bookwheel")
RELATED = 5
_CLOSE = 0.5  # of the way from the model's usual cosine for unrelated texts to that for an answer
Result = TypeVar("Result")


def despite_clearing(work: Callable[[], Result]) -> Result:
    """A namespace that is cleared or re-indexed in the middle of some work is a new one for the next try.

    The tries need no limit: each one that fails has been overtaken by a change that succeeded.
    """
    while True:
        with suppress(StoreGoneError):
            return work()


@dataclass(frozen=True)
class Namespace:
    storage: Storage
    models: ModelCache
    scope: Scope
    name: str
    preset: str | None = None  # which it must have
    usual: str = DEFAULT_PRESET  # which it gets if none is asked for

    def __post_init__(self) -> None:
        self.scope.require_namespace("read", self.name)

    def stores(self, kind: Kind | None = None) -> list[StoreRecord]:
        found = self.storage.namespaces.stores(self.name)
        if found and self.preset not in (None, found[0].preset):
            raise ModelError(
                f"The namespace {self.name!r} has the preset {found[0].preset}, not {self.preset}. "
                "Leave the preset out."
            )
        return [store for store in found if kind in (None, store.kind)]

    def store_for(self, kind: Kind) -> StoreRecord:
        if found := self.stores(kind):
            return found[0]
        other = self.stores()
        preset = other[0].preset if other else self.preset or self.usual
        identity = other[0].embedder if other else self.models.identity_for_new_store(preset)
        return self.storage.stores.ensure(self.name, preset, identity, kind)

    def writable(self) -> "Namespace":
        self.scope.require_namespace("write", self.name)
        return self

    def read(self, kind: Kind | None, query: Callable[[MemoryTable], list[Result]]) -> list[Result]:
        """What the query gives from the store of that kind, or from both. One that is missing is empty."""
        found = []
        for store in self.stores(kind):
            with self.storage.namespaces.reading(store) as table:
                found += query(table)
        return found

    def change(self, kind: Kind, action: Callable[[MemoryTable], list[Result]]) -> list[Result]:
        """As `read`, in a transaction that may write."""
        for store in self.writable().stores(kind):
            with self.storage.namespaces.writing(store) as table:
                return action(table)
        return []

    def everything(self, kind: Kind) -> list[Recollection]:
        return self.read(kind, MemoryTable.all)

    def hidden(self) -> list[Recollection]:
        return self.read(None, MemoryTable.hidden)

    def documents(self, store: StoreRecord, texts: Sequence[tuple[str, str]]) -> list[NewDocument]:
        """Chunked and embedded, with no lock held. Each text comes after its speaker, if it has one."""
        pipeline = Pipeline(store, self.models.embedder(store))
        readings = (Reading(text, paragraphs(text), speaker) for speaker, text in texts)
        return pipeline.embed([pipeline.chunk("", reading, Origin("", VERSION)) for reading in readings])

    def remember(self, claims: Sequence[Claim]) -> list[Recollection]:
        """All in one transaction."""
        store = self.store_for("fact")
        documents = self.documents(store, [("", claim.text) for claim in claims])
        written = []
        with self.storage.namespaces.writing(store) as table:
            for claim, document in zip(claims, documents, strict=True):
                if claim.turns and forgetting.was_text_forgotten(table, self.name, claim.text, claim.turns):
                    continue
                written.append((fact := facts.write(table, self.name, claim, document), document))
                forgetting.allow_again(table, fact)
        return [replace(fact, related=self._related(store, fact, document)) for fact, document in written]

    def record(self, turns: Sequence[Recollection]) -> list[Recollection]:
        """All in one transaction. A turn that is there already is given back as it is stored."""
        store, recorded, added = self.store_for("turn"), [], []
        documents = self.documents(store, [(turn.speaker or "", turn.text) for turn in turns])
        with self.storage.namespaces.writing(store) as table:
            for turn, digest, document in zip(turns, turn_hashes(turns), documents, strict=True):
                if known := table.latest(digest):
                    recorded.append(known[0])
                elif not forgetting.was_forgotten(table, turn):
                    table.insert(turn, digest, document)
                    recorded.append(turn)
                    added.append(turn.at)
            for warning in forgetting.predates_clearing(table, self.name, min(added)) if added else ():
                _log.warning("Turns were recorded in a namespace. %s", warning)
        if left_out := len(turns) - len(recorded):
            _log.warning("Turns that had been forgotten were not recorded again: %d.", left_out)
        return recorded

    def record_history(self, turns: Sequence[Recollection]) -> list[Recollection]:
        """As `record`, for turns that may begin with what their thread has already."""

        def known(table: MemoryTable) -> list[tuple[Recollection, Recollection]]:
            stored = table.turns(turns[0].thread, limit=2 * len(turns), newest_first=True)[::-1]
            new, old = ([t for t in own if not forgetting.was_forgotten(table, t)] for own in (turns, stored))
            return list(zip(new, messages.resent(new, old), strict=False))

        stored_as = {new.id: old for new, old in self.read("turn", known)}
        rest = [turn for turn in turns if turn.id not in stored_as]
        return [*stored_as.values(), *(self.record(rest) if rest else ())]

    def _related(
        self, store: StoreRecord, fact: Recollection, document: NewDocument
    ) -> tuple[Recollection, ...]:
        least = store.embedder.unrelated + _CLOSE * (store.embedder.related - store.embedder.unrelated)
        try:
            close = self.storage.namespaces.nearest(store, document.vectors[0][1][0], RELATED + 1, least)
        except StoreGoneError:  # cleared after the write, which must not be made again
            return ()
        return tuple(other for other in close if other.id != fact.id)[:RELATED]


def turn_hashes(turns: Sequence[Recollection]) -> Iterator[str]:
    """The same for turns that are recorded again, if they have a ref or a time."""
    seen: Counter[str] = Counter()
    for turn in turns:
        when = turn.at.isoformat() if turn.at != turn.written_at else None
        identity = json.dumps([turn.thread, turn.speaker, turn.text, turn.ref or when or turn.id])
        seen[identity] += not turn.ref  # "Yes" can be said twice in a sitting that has one time
        yield hashlib.blake2b(f"{identity}{seen[identity]}".encode(), digest_size=16).hexdigest()
