"""What memory asks of a backend.

A namespace is two stores that no list of stores shows: one of facts, and one of turns. Each memory is a
document there, so it is indexed, filtered and searched as any other.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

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

    def latest(self, column: Literal["key", "gist"], value: str) -> list[Recollection]:
        """The last of each chain that has this key or gist, newest first."""

    def chain(self, chain: str, since: float | None = None) -> list[Recollection]:
        """`since` leaves out those that were closed before then."""

    def all(self, *, thread: str | None = None, pinned: bool = False) -> list[Recollection]:
        """By time."""

    def speakers(self) -> list[str]: ...

    def document(self, memory: str) -> "NewDocument": ...

    def insert(self, memory: Recollection, gist: str, document: "NewDocument") -> None: ...

    def update(self, memory: Recollection) -> None:
        """All but its text."""

    def erase(self, ids: Sequence[str]) -> None: ...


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

    def clear(self, namespace: str) -> int: ...

    def expire(self) -> None:
        """A fact takes its history with it, but never a correction of it."""
