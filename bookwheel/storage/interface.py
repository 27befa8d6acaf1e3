"""All that the layers above may ask of a backend."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bookwheel.errors import StorageError
from bookwheel.filters import Filter
from bookwheel.records import (
    Block,
    DocumentInfo,
    EmbedderIdentity,
    Feedback,
    Passage,
    StoreInfo,
    StoreRecord,
    Tuning,
    Value,
)
from bookwheel.storage.remembering import Memories, Place
from bookwheel.storage.serving import Files, Jobs, Keys, Members, Responses, Stores
from bookwheel.storage.upkeep import Reindexing, Upkeep
from bookwheel.text.analysis import Term

Vectors = NDArray[np.float32]
Outcome = Literal["added", "updated", "unchanged"]
Scores = list[tuple[int, float]]  # passage keys with their scores, best first


@dataclass(frozen=True)
class Origin:
    """What a document was made from, to tell whether it needs making again."""

    digest: str  # SHA-256 of the file's bytes, or of the added text
    version: int  # of the readers and the chunker
    options: dict[str, Any] = field(default_factory=dict)  # what the user set, and was not detected
    stamp: str = ""  # a file's size and times, if they can be trusted to show a change
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # parts whose text is missing, and why
    extras: list[str] = field(default_factory=list)  # those that were installed
    read_at: float = field(default_factory=time.time)
    size: int = 0  # bytes
    is_upload: bool = False
    is_stale: bool = False  # its file has changed since
    is_renamed: bool = False  # its vectors were made under another name


@dataclass(frozen=True, kw_only=True)
class NewDocument:
    """It replaces the document with the same `source` or, if it has none, the added text of the same name."""

    name: str
    title: str
    source: str | None
    language: str
    attributes: dict[str, Value]
    origin: Origin
    text: str
    blocks: list[Block]
    passages: list[Passage]
    # For each passage, a digest of what was embedded, and a row for each of its windows.
    vectors: list[tuple[bytes, Vectors]] = field(default_factory=list)


@dataclass(frozen=True)
class StoredDocument:
    info: DocumentInfo
    origin: Origin

    @property
    def is_added_text(self) -> bool:
        return not (self.info.source or self.origin.is_upload)


class SyncedDocument(NamedTuple):
    """As little as a sync needs, because it asks about every file."""

    id: str
    name: str
    origin: Origin


@dataclass(frozen=True)
class StoredPassage:
    passage: Passage
    position: int  # among its document's passages, from 0
    document: DocumentInfo
    vectors: Vectors


class IndexDiscardedError(StorageError):
    """An index turned out to be damaged. The next view has a new one."""


class View(Protocol):
    """The passages of one store that pass a filter, as they were at one moment.

    Two passages have consecutive keys only if one follows the other in a document, and then they always do.
    """

    @property
    def languages(self) -> list[str]:
        """Commonest first."""

    def keyword(self, terms: Sequence[Term], limit: int) -> tuple[Scores, float]:
        """BM25 scores, and the score of an average passage that has every term once."""

    def keyword_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Scores:
        """The BM25 scores of those of these passages that have any of the terms."""

    def vector(self, query: Vectors, limit: int) -> Scores:
        """Cosines. A passage scores as its best window."""

    def passages(self, keys: Sequence[int]) -> dict[int, StoredPassage]: ...

    def embeddings(self, keys: Sequence[int]) -> dict[int, Vectors]:
        """The vector of each passage's first window. Much faster than `passages`."""

    def places(self, keys: Sequence[int]) -> dict[int, Place]:
        """For a store of memories. Passages that are not in the view are left out."""

    def narrowed(self, where: Filter) -> "View": ...


class Judgements(Protocol):
    """What users have said of a store's hits, and the tunings that it has had."""

    def mark(
        self,
        store: str,
        document: str,
        span: tuple[int, int],
        question: str,
        grade: int,
        text: str | None = None,
    ) -> None:
        """It replaces an earlier mark of that passage for that question, and goes when the document does.

        The span must be a passage's, which must have `text` if that is given.
        """

    def feedback(self, store: str) -> list[Feedback]:
        """Without its evidence, where the document's text has changed there."""

    def set_tuning(self, store: str, tuning: Tuning) -> None: ...

    def undo_tuning(self, store: str) -> bool:
        """Go back to the one before. False if it has had none."""


class Storage(Protocol):
    """Safe to share between threads. Each write is one transaction. Stores and documents go by id.

    What involves a store's vectors takes its record, and raises ReindexedError if that is out of date.
    """

    folder: Path | None  # where its files are, so that a sync does not read them
    stores: Stores
    files: Files
    jobs: Jobs
    keys: Keys
    reindexing: Reindexing
    upkeep: Upkeep
    judgements: Judgements
    responses: Responses
    memories: Memories

    def members(self, store: str) -> Members: ...

    def find_stores(self, name_or_id: str | None = None) -> list[StoreRecord]:
        """The store with that id, else those with that name; all of them for None."""

    def current(self, store: str) -> StoreRecord:
        """Of any kind."""

    def create_store(self, name: str, preset: str, embedder: EmbedderIdentity) -> StoreRecord:
        """If another writer has just created one with that name, give that."""

    def describe_store(self, store: StoreRecord) -> StoreInfo: ...

    def delete_store(self, store: str) -> None: ...

    def find_documents(self, store: str, name_or_id: str, *, by_id: bool = True) -> list[StoredDocument]:
        """The document with that id, else those with that name."""

    def sources(self, store: str, name_or_id: str) -> dict[str, str | None]:
        """The same documents' sources, by id. It reads no more, so that a damaged one can be removed."""

    def documents(self, store: str, where: Filter | None = None) -> list[DocumentInfo]: ...

    def browse(
        self, store: str, where: Filter | None, containing: str, first: int, count: int
    ) -> tuple[list[DocumentInfo], int]:
        """A stretch of those whose name or title has this text, by name, and the number of them all."""

    def synced_documents(self, store: str, root: str) -> dict[str, SyncedDocument]:
        """By path, those that came from this file or from below this folder."""

    def folders(self, store: str) -> dict[str, dict[str, Any]]:
        """By path, the options of each folder that has been synced, and of each file that is kept out."""

    def synced_alone(self, store: str, sizes: Collection[int]) -> dict[str, SyncedDocument]:
        """By path, those that were ingested by their own paths, and whose files had one of these sizes."""

    def document(self, store: str, document: str) -> NewDocument | None: ...

    def text(self, store: str, document: str) -> str: ...

    def vectors(self, store: str, document: str) -> dict[bytes, Vectors]:
        """A document's vectors by digest, for its next version to reuse."""

    def write(self, store: StoreRecord, documents: Sequence[NewDocument]) -> list[Outcome]:
        """A document is left unchanged if another writer has stored a version that was read later."""

    def restamp(self, store: str, origins: Mapping[str, Origin]) -> None:
        """Take over `stamp` and `is_stale`, for the documents that still have these digests."""

    def relocate(
        self, store: str, moves: Mapping[str, tuple[str, str]], options: Mapping[str, dict[str, Any] | None]
    ) -> None:
        """Give each of these documents a new name and source, and each path new options, or none."""

    def remove(self, store: str, documents: Sequence[str]) -> None: ...

    def remove_for_user(self, store: str, document: str) -> None:
        """Watching will not bring its file back."""

    def settle(self, store: str) -> None:
        """Prepare, and also wait for the slow indexing that is otherwise done in the background."""

    def prepare(self, store: str) -> None:
        """Do now the indexing that the next search would otherwise wait for."""

    def view(self, store: StoreRecord, where: Filter | None) -> AbstractContextManager[View]: ...

    def compact(self) -> int:
        """Afterwards no file holds deleted text. Gives the bytes that were freed."""

    def close(self) -> None: ...
