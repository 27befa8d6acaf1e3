"""What a server asks of a backend, beyond documents and search. Each write is one transaction."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, TypedDict

from bookwheel.access import Grant, Key
from bookwheel.records import Chunking, EmbedderIdentity, Passage, StoreRecord, Value
from bookwheel.resources import Attachment, Batch, FileInfo, Member, Page, Paging, Problem, Status, StoreState

if TYPE_CHECKING:
    from bookwheel.storage.interface import NewDocument

LEASE_SECONDS = 15


class StoreChanges(TypedDict, total=False):
    name: str
    description: str
    metadata: dict[str, str]
    idle_days: int | None


@dataclass(frozen=True)
class Job:
    """An attempt to index an upload. It is void once the job is cancelled, replaced or taken by another."""

    ticket: int
    store_id: str
    file_id: str
    name: str
    chunking: Chunking
    attempt: int  # from 1


class Stores(Protocol):
    def create(self, preset: str, embedder: EmbedderIdentity, details: StoreChanges) -> str:
        """Its id. Its name may be empty, or another store's."""

    def state(self, store: str) -> StoreState: ...

    def page(self, paging: Paging, among: Sequence[str] | None) -> Page[StoreState]: ...

    def update(self, store: str, changes: StoreChanges) -> None:
        """This counts as activity, even with no changes."""

    def expire(self) -> None:
        """Empty the stores that have been idle for too long."""


class Files(Protocol):
    """A key sees its own uploads, and the files of the stores that it may read."""

    def add(self, content: BinaryIO, name: str, purpose: str, lifetime: int | None, key: Key) -> FileInfo: ...

    def find(self, files: Sequence[str], key: Key) -> dict[str, FileInfo]: ...

    def page(self, paging: Paging, purpose: str | None, key: Key) -> Page[FileInfo]: ...

    def open(self, file: str) -> BinaryIO:
        """An upload's bytes."""

    def uploads_in(self, store: str) -> list[str]: ...

    def delete_unused(self, files: Sequence[str]) -> None:
        """Those of them that are in no store."""

    def holders(self, file: str) -> list[str]:
        """The stores that it is in."""

    def delete(self, file: str, key: Key) -> bool:
        """Take it from the key and from the stores that it may write, and say if that changed anything.

        It is kept while another store has it, or while it is another living key's upload.
        """

    def expire(self) -> None: ...

    def sweep(self) -> None:
        """Delete the bytes that a crash has left behind."""


class Members(Protocol):
    """The files of one store."""

    def attach(self, attachments: Sequence[Attachment], queue_limit: int) -> None:
        """Queue those that are not yet indexed as asked."""

    def attach_batch(self, attachments: Sequence[Attachment], queue_limit: int) -> Batch: ...

    def get(self, file: str) -> Member: ...

    def page(self, paging: Paging, status: Status | None, batch: str | None = None) -> Page[Member]: ...

    def set_attributes(self, file: str, attributes: Mapping[str, Value]) -> None: ...

    def detach(self, file: str) -> None: ...

    def text(self, file: str) -> str: ...

    def passages(self, file: str, first: int, count: int) -> list[Passage]:
        """From that position on. A file that is not indexed has none."""

    def batch(self, batch: str) -> Batch: ...

    def cancel(self, batch: str) -> None: ...


class Jobs(Protocol):
    """A job waits, runs, is stored, and ends when its document is in the indexes too.

    A running job is leased for LEASE_SECONDS, and then waits again. `held` is all that the caller is running.
    """

    def turn(self) -> AbstractContextManager[None]:
        """Wait for the right to run jobs."""

    def count(self) -> int: ...

    def claim(self, held: Collection[Job]) -> Job | None:
        """The attempt is counted now, so that one which kills its process counts too."""

    def renew(self, held: Collection[Job]) -> None: ...

    def is_wanted(self, job: Job) -> bool: ...

    def postpone(self, job: Job, seconds: float) -> None: ...

    def give_back(self, held: Collection[Job]) -> None:
        """Let them wait again, with the attempt not counted."""

    def fail(self, job: Job, problem: Problem) -> None: ...

    def store(self, job: Job, store: StoreRecord, document: "NewDocument") -> None:
        """It gets the attributes that its file has in the store by now."""

    def stored(self) -> dict[str, list[int]]:
        """Their tickets, by store."""

    def complete(self, tickets: Sequence[int]) -> None: ...


class Responses(Protocol):
    """Answers that a conversation can go on from. To any key but its owner's, one is absent."""

    def add(self, response: str, owner: str, record: Mapping[str, Any], lifetime: float) -> None: ...

    def find(self, response: str, owner: str) -> dict[str, Any] | None: ...

    def delete(self, response: str, owner: str) -> None: ...

    def expire(self) -> None: ...


class Keys(Protocol):
    def add(self, name: str, grants: Sequence[Grant], digest: bytes) -> Key: ...

    def find(self, digest: bytes) -> Key | None:
        """Unless it is revoked."""

    def all(self) -> list[Key]:
        """Revoked ones too."""

    def exist(self) -> bool:
        """Revoked ones count, so that revoking the last key does not open the library to all."""

    def revoke(self, key: str) -> None: ...
