"""The storage interface over one folder."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from bookwheel.errors import NotFoundError
from bookwheel.filters import Compound, Filter
from bookwheel.records import DocumentInfo, EmbedderIdentity, StoreInfo, StoreRecord
from bookwheel.storage.embedded import catalogue, folders
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.embedded.files import EmbeddedFiles
from bookwheel.storage.embedded.indexes import Indexes
from bookwheel.storage.embedded.jobs import EmbeddedJobs
from bookwheel.storage.embedded.keys import EmbeddedKeys
from bookwheel.storage.embedded.members import EmbeddedMembers
from bookwheel.storage.embedded.selection import select
from bookwheel.storage.embedded.stores import EmbeddedStores
from bookwheel.storage.interface import (
    NewDocument,
    Origin,
    Outcome,
    StoredDocument,
    SyncedDocument,
    Vectors,
    View,
)
from bookwheel.storage.serving import Files, Jobs, Keys, Members, Stores


class EmbeddedStorage:
    def __init__(self, folder: Path) -> None:
        self.folder: Path | None = folder
        self._database = Database(folder / "catalogue.db")
        self._index_folder = folder / "indexes"
        self._indexes: dict[str, Indexes] = {}
        self.stores: Stores = EmbeddedStores(self._database)
        self.files: Files = EmbeddedFiles(self._database, folder / "uploads")
        self.jobs: Jobs = EmbeddedJobs(self._database, folder / "jobs.lock")
        self.keys: Keys = EmbeddedKeys(self._database)

    def members(self, store: str) -> Members:
        return EmbeddedMembers(self._database, store)

    def find_stores(self, name_or_id: str | None = None) -> list[StoreRecord]:
        with self._database.reading() as db:
            if name_or_id is None:
                return catalogue.stores(db, "true")
            return catalogue.stores(db, "id = ?", name_or_id) or catalogue.stores(db, "name = ?", name_or_id)

    def create_store(self, name: str, preset: str, embedder: EmbedderIdentity) -> StoreRecord:
        with self._database.writing() as db:
            if not catalogue.stores(db, "name = ?", name):
                catalogue.insert_store(db, name, preset, embedder)
            return catalogue.stores(db, "name = ?", name)[0]

    def describe_store(self, store: StoreRecord) -> StoreInfo:
        with self._database.reading() as db:
            return catalogue.describe_store(db, store)

    def delete_store(self, store: str) -> None:
        with self._database.writing() as db:
            catalogue.delete_store(db, catalogue.store_key(db, store))
        self._indexes_of(store).delete()
        self._indexes.pop(store, None)

    def find_documents(self, store: str, name_or_id: str) -> list[StoredDocument]:
        with self._database.reading() as db:
            key = catalogue.store_key(db, store)
            by_id = catalogue.documents(db, "store = ? AND id = ?", key, name_or_id)
            return by_id or catalogue.documents(db, "store = ? AND name = ?", key, name_or_id)

    def documents(self, store: str, where: Filter | None = None) -> list[DocumentInfo]:
        with self._database.reading() as db:
            selected = select(db, catalogue.store_key(db, store), where or Compound("and", ()))
            found = catalogue.documents(
                db, "key IN (SELECT value FROM json_each(?))", json.dumps(list(selected))
            )
        return [document.info for document in found]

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
            return {} if key is None else catalogue.vectors(db, key)

    def write(self, store: str, documents: Sequence[NewDocument]) -> list[Outcome]:
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            return [catalogue.replace_document(db, key, document) for document in documents]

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
                catalogue.remove_member(db, key, document)

    def prepare(self, store: str) -> None:
        self._indexes_of(store).prepare()

    def view(self, store: str, where: Filter | None) -> AbstractContextManager[View]:
        return self._indexes_of(store).view(where)

    def close(self) -> None:
        self._indexes.clear()
        self._database.close()

    def _indexes_of(self, store: str) -> Indexes:
        return self._indexes.setdefault(store, Indexes(self._database, self._index_folder / store, store))
