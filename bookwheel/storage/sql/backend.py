"""The storage interface over either backend's engine."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from bookwheel.errors import NotFoundError, StoreGoneError
from bookwheel.filters import Compound, Filter
from bookwheel.records import DocumentInfo, EmbedderIdentity, StoreInfo, StoreRecord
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
from bookwheel.storage.sql import catalogue, compaction, folders, writes
from bookwheel.storage.sql.engine import Engine, Integers
from bookwheel.storage.sql.files import SqlFiles
from bookwheel.storage.sql.jobs import SqlJobs
from bookwheel.storage.sql.judgements import SqlJudgements
from bookwheel.storage.sql.keys import SqlKeys
from bookwheel.storage.sql.members import SqlMembers
from bookwheel.storage.sql.memories import SqlMemories
from bookwheel.storage.sql.responses import SqlResponses
from bookwheel.storage.sql.selection import select
from bookwheel.storage.sql.stores import SqlStores
from bookwheel.storage.sql.successors import SqlReindexing
from bookwheel.storage.sql.upkeep import SqlUpkeep
from bookwheel.storage.upkeep import Reindexing, Upkeep

_LISTED = "kind = 'documents'"
_NAMED = f"{_LISTED} AND name = ?"


class SqlStorage:
    def __init__(self, engine: Engine) -> None:
        self.folder = engine.folder
        self._engine, self._database, self._indexes_of = engine, engine.database, engine.indexes
        self.memories: Memories = SqlMemories(self._database, self._indexes_of)
        self.stores: Stores = SqlStores(self._database)
        files = SqlFiles(self._database, engine.uploads)
        self.files: Files = files
        self.upkeep: Upkeep = SqlUpkeep(self._database, files, self._indexes_of)
        self.reindexing: Reindexing = SqlReindexing(self._database, self._indexes_of)
        self.jobs: Jobs = SqlJobs(engine)
        self.keys: Keys = SqlKeys(self._database)
        self.judgements: Judgements = SqlJudgements(self._database)
        self.responses: Responses = SqlResponses(self._database)

    def members(self, store: str) -> Members:
        return SqlMembers(self._database, store)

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
            return found or catalogue.documents(db, f"store = ? AND {catalogue.NAMED}", key, name_or_id)

    def sources(self, store: str, name_or_id: str) -> dict[str, str | None]:
        with self._database.reading() as db:
            query = "SELECT id, source FROM documents WHERE store = ? AND {} ORDER BY +id"
            values = catalogue.store_key(db, store), name_or_id
            rows = db.execute(query.format("id = ?"), values).fetchall() or db.execute(
                query.format(catalogue.NAMED), values
            )
            return {document: source and os.fsdecode(source) for document, source in rows}

    def documents(self, store: str, where: Filter | None = None) -> list[DocumentInfo]:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            selected = Integers(select(db, key, where or Compound("and", ())))
            found = catalogue.documents(
                db, "store = ? AND key IN (SELECT value FROM json_each(?))", key, selected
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

    def synced_alone(self, store: str, sizes: Collection[int]) -> dict[str, SyncedDocument]:
        with self._database.reading() as db:
            return folders.synced_alone(db, catalogue.store_key(db, store), sizes)

    def document(self, store: str, document: str) -> NewDocument | None:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            is_there = catalogue.document_key(db, key, document) is not None
            return catalogue.whole_document(db, key, document) if is_there else None

    def text(self, store: str, document: str) -> str:
        with self._database.reading() as db:
            text = catalogue.text(db, catalogue.store_key(db, store), document)
        if text is None:
            raise NotFoundError(f"The document {document} has been removed.")
        return text

    def vectors(self, store: str, document: str) -> dict[bytes, Vectors]:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            number = catalogue.document_key(db, key, document)
            return {} if number is None else dict(catalogue.vectors(db, key, number))

    def write(self, store: StoreRecord, documents: Sequence[NewDocument]) -> list[Outcome]:
        with self._database.writing(store.id) as db:
            key = catalogue.current_key(db, store)
            return [writes.replace_document(db, key, document) for document in documents]

    def restamp(self, store: str, origins: Mapping[str, Origin]) -> None:
        with self._database.writing() as db:
            folders.restamp(db, catalogue.store_key(db, store), origins)

    def relocate(
        self, store: str, moves: Mapping[str, tuple[str, str]], options: Mapping[str, dict[str, Any] | None]
    ) -> None:
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            folders.rename(db, key, moves)
            for path, own in options.items():
                writes.set_path_options(db, key, path, own)

    def remove_for_user(self, store: str, document: str) -> None:
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            writes.keep_out(db, key, document, "until ingested")
            writes.remove_member(db, key, document)

    def remove(self, store: str, documents: Sequence[str]) -> None:
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            for document in documents:
                writes.remove_member(db, key, document)

    def settle(self, store: str) -> None:
        self._indexes_of(store).settle()

    def prepare(self, store: str) -> None:
        self._indexes_of(store).prepare()

    def view(self, store: StoreRecord, where: Filter | None) -> AbstractContextManager[View]:
        return self._indexes_of(store.id).view(store, where)

    def compact(self) -> int:
        before = self._engine.size()
        for expire in (self.stores.expire, self.files.expire, self.memories.expire, self.responses.expire):
            expire()
        self.files.sweep()
        compaction.prune(self._database)
        self.reindexing.sweep()
        self._engine.rewrite()
        for record in self.find_stores():
            with suppress(StoreGoneError):
                self.settle(record.id)
        return max(0, before - self._engine.size())

    def close(self) -> None:
        self._engine.close()
