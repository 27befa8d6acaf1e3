"""What memory asks of a backend.

A namespace is two stores that no list of stores shows: one of facts, and one of turns. Each memory is a
document there, so it is indexed, filtered and searched as any other.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bookwheel.recollections import Kind, Recollection
from bookwheel.records import EmbedderIdentity, StoreRecord

if TYPE_CHECKING:
    from bookwheel.storage.interface import NewDocument


class Place(NamedTuple):
    """Where a passage's memory stands. Memories go by the key of their first passage."""

    memory: int
    at: float
    confirmed_at: float
    speaker: str | None
    thread: str | None
    length: int  # characters
    asks: bool  # it has a question mark
    near: dict[int, int]  # the turns before and after it in its thread, by their distance: -1, 1 and 2


class Ledger(Protocol):
    """One store's memories, within one transaction."""

    def get(self, ids: Sequence[str]) -> dict[str, Recollection]: ...

    def latest(self, gist: str) -> list[Recollection]:
        """The last of each chain that has this gist, newest first."""

    def with_gist(self, gist: str) -> list[Recollection]: ...

    def with_key(self, key: str) -> list[Recollection]:
        """One version from the chain that has this key, if there is one."""

    def open_twin(self, gist: str, key: str | None) -> list[Recollection]:
        """The newest uncorrected fact with this gist, if there is one. Given a key, it has no other key."""

    def chain(self, chain: str, since: float | None = None) -> list[Recollection]:
        """In order. `since` leaves out those that were closed by then."""

    def around(self, chain: str, moment: float) -> list[Recollection]:
        """In order: the version that holds then, those that begin next, and the last."""

    def all(self, *, thread: str | None = None, pinned: bool = False) -> list[Recollection]:
        """By time."""

    def speakers(self) -> list[str]: ...

    def document(self, memory: str) -> "NewDocument": ...

    def insert(self, memory: Recollection, gist: str, document: "NewDocument") -> None: ...

    def update(self, memory: Recollection) -> None:
        """All but its text."""

    def save(
        self,
        stored: Sequence[Recollection],
        facts: Sequence[Recollection],
        documents: Mapping[str, "NewDocument"],
    ) -> list[Recollection]:
        """Put the timeline of `facts` in the place of `stored`. `documents` has those not stored yet."""

    def erase(self, ids: Sequence[str]) -> None:
        """Hidden ones too."""

    def hidden(self, memory: str | None = None) -> list[Recollection]:
        """All that are hidden, or the versions of one."""

    def keep_hidden(self, versions: Sequence[Recollection]) -> None: ...

    def tombstones(self, hashes: Collection[str]) -> list[float]:
        """The times of those that exist."""

    def add_tombstones(self, hashes: Collection[str]) -> None: ...

    def remove_tombstones(self, hashes: Collection[str]) -> None: ...


class Memories(Protocol):
    def stores(self, namespace: str) -> list[StoreRecord]:
        """Whatever has expired in the library is erased first, so that nothing can be read after its time."""

    def create_store(
        self, namespace: str, kind: Kind, preset: str, embedder: EmbedderIdentity
    ) -> StoreRecord:
        """If another writer has just created it, give that."""

    def namespaces(self) -> list[str]:
        """Those that hold something."""

    def reading(self, store: StoreRecord) -> AbstractContextManager[Ledger]: ...

    def writing(self, store: StoreRecord) -> AbstractContextManager[Ledger]: ...

    def nearest(
        self, store: StoreRecord, vector: NDArray[np.float32], count: int, least: float
    ) -> list[Recollection]:
        """The facts not yet corrected whose cosine is at least `least`. It waits for no keyword index."""

    def clear(self, namespace: str, tombstone: str) -> int: ...

    def expire(self) -> None:
        """A fact takes its history with it, but never a correction of it."""
