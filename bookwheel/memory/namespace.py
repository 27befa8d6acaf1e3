"""A namespace's two stores, and making memories ready to be stored in them."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from bookwheel.errors import ModelError, StoreGoneError
from bookwheel.ingest.embedding import Embedding, embed
from bookwheel.ingest.preparation import VERSION, prepare
from bookwheel.memory import facts, forgetting
from bookwheel.memory.facts import Claim
from bookwheel.models.shelf import DEFAULT_PRESET, Shelf
from bookwheel.readers.reading import Reading, paragraphs
from bookwheel.recollections import Kind, Recollection
from bookwheel.records import StoreRecord
from bookwheel.storage.interface import NewDocument, Origin, Storage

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
    shelf: Shelf
    name: str
    preset: str | None = None  # which it must have
    usual: str = DEFAULT_PRESET  # which it gets if none is asked for

    def stores(self, kind: Kind | None = None) -> list[StoreRecord]:
        found = self.storage.memories.stores(self.name)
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
        identity = other[0].embedder if other else self.shelf.identity_for_new_store(preset)
        return self.storage.memories.create_store(self.name, kind, preset, identity)

    def everything(
        self, kind: Kind | None = None, *, thread: str | None = None, pinned: bool = False
    ) -> list[Recollection]:
        found = []
        for store in self.stores(kind):
            with self.storage.memories.reading(store) as ledger:
                found += ledger.all(thread=thread, pinned=pinned)
        return found

    def hidden(self) -> list[Recollection]:
        found = []
        for store in self.stores():
            with self.storage.memories.reading(store) as ledger:
                found += ledger.hidden()
        return found

    def documents(self, store: StoreRecord, texts: Sequence[tuple[str, str]]) -> list[NewDocument]:
        """Each is a speaker, or nothing, and a text. No lock is held here."""
        embedder, plans = self.shelf.embedder(store), []
        for speaker, text in texts:
            document = prepare(
                "", Reading(text, paragraphs(text), speaker), Origin("", VERSION), store, embedder
            )
            plans.append(Embedding.plan(document, {}, embedder))
        list(embed(plans, embedder, store))
        return [plan.finished() for plan in plans]

    def remember(self, claims: Sequence[Claim]) -> list[Recollection]:
        """All in one transaction."""
        store = self.store_for("fact")
        documents = self.documents(store, [("", claim.text) for claim in claims])
        written = []
        with self.storage.memories.writing(store) as ledger:
            for claim, document in zip(claims, documents, strict=True):
                if claim.turns and forgetting.was_text_forgotten(ledger, self.name, claim.text, claim.turns):
                    continue
                written.append((fact := facts.write(ledger, self.name, claim, document), document))
                forgetting.allow_again(ledger, fact)
        return [replace(fact, related=self._related(store, fact, document)) for fact, document in written]

    def record(self, turns: Sequence[Recollection]) -> list[Recollection]:
        """All in one transaction. A turn that is there already is given back as it is stored."""
        store, recorded, added = self.store_for("turn"), [], []
        documents = self.documents(store, [(turn.speaker or "", turn.text) for turn in turns])
        with self.storage.memories.writing(store) as ledger:
            for turn, gist, document in zip(turns, turn_gists(turns), documents, strict=True):
                if known := ledger.latest(gist):
                    recorded.append(known[0])
                elif not forgetting.was_forgotten(ledger, turn):
                    ledger.insert(turn, gist, document)
                    recorded.append(turn)
                    added.append(turn.at)
            for warning in forgetting.predates_clearing(ledger, self.name, min(added)) if added else ():
                _log.warning("Turns were recorded in a namespace. %s", warning)
        if left_out := len(turns) - len(recorded):
            _log.warning("Turns that had been forgotten were not recorded again: %d.", left_out)
        return recorded

    def _related(
        self, store: StoreRecord, fact: Recollection, document: NewDocument
    ) -> tuple[Recollection, ...]:
        least = store.embedder.unrelated + _CLOSE * (store.embedder.related - store.embedder.unrelated)
        try:
            close = self.storage.memories.nearest(store, document.vectors[0][1][0], RELATED + 1, least)
        except StoreGoneError:  # cleared after the write, which must not be made again
            return ()
        return tuple(other for other in close if other.id != fact.id)[:RELATED]


def turn_gists(turns: Sequence[Recollection]) -> Iterator[str]:
    """The same for turns that are recorded again, if they have a ref or a time."""
    seen: Counter[str] = Counter()
    for turn in turns:
        when = turn.at.isoformat() if turn.at != turn.written_at else None
        identity = json.dumps([turn.thread, turn.speaker, turn.text, turn.ref or when or turn.id])
        seen[identity] += not turn.ref  # "Yes" can be said twice in a sitting that has one time
        yield hashlib.blake2b(f"{identity}{seen[identity]}".encode(), digest_size=16).hexdigest()
