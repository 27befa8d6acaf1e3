"""The storage interface over one folder."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from bookwheel.errors import NotFoundError, StoreGoneError
from bookwheel.filters import Compound, Filter
from bookwheel.records import DocumentInfo, EmbedderIdentity, StoreInfo, StoreRecord
from bookwheel.storage.embedded import catalogue, compaction, folders, writes
from bookwheel.storage.embedded.background import Background
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.embedded.files import EmbeddedFiles
from bookwheel.storage.embedded.indexes import Indexes
from bookwheel.storage.embedded.jobs import EmbeddedJobs
from bookwheel.storage.embedded.judgements import EmbeddedJudgements
from bookwheel.storage.embedded.keys import EmbeddedKeys
from bookwheel.storage.embedded.members import EmbeddedMembers
from bookwheel.storage.embedded.memories import EmbeddedMemories
from bookwheel.storage.embedded.responses import EmbeddedResponses
from bookwheel.storage.embedded.selection import select
from bookwheel.storage.embedded.stores import EmbeddedStores
from bookwheel.storage.embedded.successors import EmbeddedReindexing
from bookwheel.storage.embedded.upkeep import EmbeddedUpkeep
from bookwheel.storage.interface import (
    Judgements,
    NewDocument,
    Origin,
    Outcome,
    StoredDocument,
    SyncedDocument,
    Vectors,
    View,
)
from bookwheel.storage.remembering import Memories
from bookwheel.storage.serving import Files, Jobs, Keys, Members, Responses, Stores
from bookwheel.storage.upkeep import Reindexing, Upkeep

_LISTED = "kind = 'documents'"
_NAMED = f"{_LISTED} AND name = ?"
_OPEN_INDEXES = 256  # each maps some files, of which the system allows only so many


class EmbeddedStorage:
    def __init__(self, folder: Path) -> None:
        self.folder: Path | None = folder
        self._database = Database(folder / "catalogue.db")
        self._index_folder = folder / "indexes"
        self._background = Background()
        self._indexes_of = lru_cache(_OPEN_INDEXES)(self._open_indexes)
        self.memories: Memories = EmbeddedMemories(self._database, self._indexes_of)
        self.stores: Stores = EmbeddedStores(self._database)
        files = EmbeddedFiles(self._database, folder / "uploads")
        self.files: Files = files
        self.upkeep: Upkeep = EmbeddedUpkeep(self._database, files, self._indexes_of)
        self.reindexing: Reindexing = EmbeddedReindexing(self._database, self._indexes_of)
        self.jobs: Jobs = EmbeddedJobs(self._database, folder / "jobs.lock")
        self.keys: Keys = EmbeddedKeys(self._database)
        self.judgements: Judgements = EmbeddedJudgements(self._database)
        self.responses: Responses = EmbeddedResponses(self._database)

    def members(self, store: str) -> Members:
        return EmbeddedMembers(self._database, store)

    def find_stores(self, name_or_id: str | None = None) -> list[StoreRecord]:
        with self._database.reading() as db:
            if name_or_id is None:
                return catalogue.stores(db, _LISTED)
            return catalogue.stores(db, f"{_LISTED} AND id = ?", name_or_id) or catalogue.stores(
                db, _NAMED, name_or_id
            )

    def current(self, store: str) -> StoreRecord:
        with self._database.reading() as db:
            return catalogue.stores(db, "stores.key = ?", catalogue.store_key(db, store))[0]

    def create_store(self, name: str, preset: str, embedder: EmbedderIdentity) -> StoreRecord:
        with self._database.writing() as db:
            if not catalogue.stores(db, _NAMED, name):
                writes.insert_store(db, name, preset, embedder)
            return catalogue.stores(db, _NAMED, name)[0]

    def describe_store(self, store: StoreRecord) -> StoreInfo:
        with self._database.reading() as db:
            return catalogue.describe_store(db, store)

    def delete_store(self, store: str) -> None:
        with self._database.writing() as db:
            writes.delete_store(db, catalogue.store_key(db, store))
        self._indexes_of(store).delete()
        self.reindexing.sweep()

    def find_documents(self, store: str, name_or_id: str, *, by_id: bool = True) -> list[StoredDocument]:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            found = catalogue.documents(db, "store = ? AND id = ?", key, name_or_id) if by_id else []
            return found or catalogue.documents(db, "store = ? AND name = ?", key, name_or_id)

    def sources(self, store: str, name_or_id: str) -> dict[str, str | None]:
        with self._database.reading() as db:
            query = "SELECT id, source FROM documents WHERE store = ? AND {} = ? ORDER BY +id"
            values = catalogue.store_key(db, store), name_or_id
            rows = db.execute(query.format("id"), values).fetchall() or db.execute(
                query.format("name"), values
            )
            return {document: source and os.fsdecode(source) for document, source in rows}

    def documents(self, store: str, where: Filter | None = None) -> list[DocumentInfo]:
        with self._database.reading() as db:
            selected = select(db, catalogue.store_key(db, store), where or Compound("and", ()))
            found = catalogue.documents(
                db, "key IN (SELECT value FROM json_each(?))", json.dumps(list(selected))
            )
        return [document.info for document in found]

    def browse(
        self, store: str, where: Filter | None, containing: str, first: int, count: int
    ) -> tuple[list[DocumentInfo], int]:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            among = None if where is None else select(db, key, where)
            return catalogue.browse(db, key, among, containing, first, count)

    def synced_documents(self, store: str, root: str) -> dict[str, SyncedDocument]:
        with self._database.reading() as db:
            return folders.synced_documents(db, catalogue.store_key(db, store), root)

    def folders(self, store: str) -> dict[str, dict[str, Any]]:
        with self._database.reading() as db:
            return folders.options(db, catalogue.store_key(db, store))

    def set_folder_options(self, store: str, folder: str, options: Mapping[str, Any]) -> None:
        with self._database.writing() as db:
            folders.set_options(db, catalogue.store_key(db, store), folder, options)

    def text(self, store: str, document: str) -> str:
        with self._database.reading() as db:
            text = catalogue.text(db, catalogue.store_key(db, store), document)
        if text is None:
            raise NotFoundError(f"The document {document} has been removed.")
        return text

    def vectors(self, store: str, document: str) -> dict[bytes, Vectors]:
        with self._database.reading() as db:
            key = catalogue.document_key(db, catalogue.store_key(db, store), document)
            return {} if key is None else dict(catalogue.vectors(db, key))

    def write(self, store: StoreRecord, documents: Sequence[NewDocument]) -> list[Outcome]:
        with self._database.writing() as db:
            key = catalogue.current_key(db, store)
            return [writes.replace_document(db, key, document) for document in documents]

    def restamp(self, store: str, origins: Mapping[str, Origin]) -> None:
        with self._database.writing() as db:
            folders.restamp(db, catalogue.store_key(db, store), origins)

    def rename(self, store: str, moves: Mapping[str, tuple[str, str]]) -> None:
        with self._database.writing() as db:
            folders.rename(db, catalogue.store_key(db, store), moves)

    def remove(self, store: str, documents: Sequence[str]) -> None:
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            for document in documents:
                writes.remove_member(db, key, document)

    def settle(self, store: str) -> None:
        self._indexes_of(store).settle()

    def prepare(self, store: str) -> None:
        self._indexes_of(store).prepare()

    @contextmanager
    def view(self, store: StoreRecord, where: Filter | None) -> Iterator[View]:
        with self._indexes_of(store.id).view(where) as view:
            catalogue.require_generation(store, view.store)
            yield view

    def compact(self) -> int:
        folder = self._index_folder.parent
        before = compaction.size(folder)
        for expire in (self.stores.expire, self.files.expire, self.memories.expire, self.responses.expire):
            expire()
        self.files.sweep()
        compaction.prune(self._database)
        self.reindexing.sweep()
        self._database.rewrite()
        with self._database.explained():
            for store in {path.stem for path in self._index_folder.glob("vs_*")}:
                self._indexes_of(store).delete()  # its files keep the words of deleted passages
        for record in self.find_stores():
            with suppress(StoreGoneError):
                self.settle(record.id)
        return max(0, before - compaction.size(folder))

    def close(self) -> None:
        self._background.close()
        self._indexes_of.cache_clear()
        self._database.close()

    def _open_indexes(self, store: str) -> Indexes:
        return Indexes(self._database, self._index_folder / store, store, self._background)
