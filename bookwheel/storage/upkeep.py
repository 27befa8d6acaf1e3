"""What re-indexing, checking and copying a library ask of a backend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from bookwheel.records import Chunking, EmbedderIdentity, Findings, StoreRecord

if TYPE_CHECKING:
    from bookwheel.storage.interface import NewDocument

Record = dict[str, Any]  # of an export: see docs/backup.md


class Reindexing(Protocol):
    """A store's documents are copied, with new passages and vectors, into a hidden successor."""

    def successor(
        self, store: StoreRecord, preset: str, embedder: EmbedderIdentity, chunking: Chunking
    ) -> StoreRecord:
        """The unfinished one, if it has these settings. Otherwise a new one takes its place."""

    def waiting(
        self, store: StoreRecord, successor: StoreRecord, passages: int
    ) -> tuple[dict[int, "NewDocument"], int]:
        """The next documents to copy, of about so many passages, by ticket. And how many wait in all."""

    def copy(self, successor: StoreRecord, documents: dict[int, "NewDocument"]) -> None: ...

    def switch(self, pairs: Sequence[tuple[StoreRecord, StoreRecord]]) -> bool:
        """In one transaction each store's successor takes its place, unless documents are waiting again."""

    def sweep(self) -> None:
        """Delete what is left of replaced stores and abandoned successors."""

    def abandon(self, store: str) -> bool:
        """Delete its successor. False if it has none."""


class Upkeep(Protocol):
    def check(self, repair: bool) -> Findings: ...

    def dump(self) -> AbstractContextManager[tuple[Iterator[Record], list[str]]]:
        """The library at one moment, and the faults of the documents left out. Its uploads stay meanwhile."""

    def upload(self, digest: str) -> BinaryIO | None:
        """None, if its bytes have been lost or have changed."""

    def load(
        self,
        format: int,
        records: Iterable[Record],
        upload: Callable[[str], AbstractContextManager[BinaryIO]],
    ) -> None:
        """Into an empty library: all of them, or none."""
