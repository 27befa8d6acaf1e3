"""One store's documents: reading them through a filter, and changing them."""

import os
import re
from collections.abc import Sequence

from bookwheel.errors import NotFoundError
from bookwheel.filters import Compound, Filter
from bookwheel.records import (
    DocumentInfo,
    Hit,
    Neighbours,
    NewDocument,
    Outcome,
    Passage,
    StoredDocument,
    StoreRecord,
)
from bookwheel.storage.catalogue import writes
from bookwheel.storage.catalogue.rows import (
    INFO,
    NAMED,
    PerStore,
    current_key,
    document_key,
    document_of,
    read_documents,
    read_text,
    run_of_passages,
    whole_document,
)
from bookwheel.storage.catalogue.selection import passes, select
from bookwheel.storage.engine import Connection, Database, Integers

_AMONG = "store = ? AND key IN (SELECT value FROM json_each(?))"


class DocumentReader(PerStore):
    """Every read of documents other than a search. One that fails the filter is treated as absent."""

    def __init__(self, database: Database, store: str, where: Filter | None) -> None:
        super().__init__(database, store)
        self._where = where

    def find(self, name_or_id: str) -> list[StoredDocument]:
        """The document with that id, else those with that name."""
        with self._reading() as (db, store):
            return read_documents(db, _AMONG, store, Integers(self._keys(db, store, name_or_id)))

    def sources(self, name_or_id: str) -> dict[str, str | None]:
        """The same documents' paths, by id. It reads nothing else, so it works on a damaged document."""
        with self._reading() as (db, store):
            query = f"SELECT id, source FROM documents WHERE {_AMONG} ORDER BY +id"
            rows = db.execute(query, (store, Integers(self._keys(db, store, name_or_id))))
            return {document: source and os.fsdecode(source) for document, source in rows}

    def all(self) -> list[DocumentInfo]:
        with self._reading() as (db, store):
            keys = Integers(select(db, store, self._where or Compound("and", ())))
            return [document.info for document in read_documents(db, _AMONG, store, keys)]

    def browse(self, containing: str, first: int, count: int) -> tuple[list[DocumentInfo], int]:
        """A page of those whose name or title has this text, by name, and the number of them all."""
        lowered = re.sub("[A-Z]+", lambda letters: letters[0].lower(), containing)  # as the database does
        with self._reading() as (db, store):
            matching = "FROM documents WHERE store = :store"
            values = {"store": store, "text": lowered, "first": first, "count": count}
            if self._where:
                matching += " AND key IN (SELECT value FROM json_each(:among))"
                values["among"] = Integers(select(db, store, self._where))
            if containing:
                matching += " AND instr(lower(name || ' ' || title), :text) > 0"
            rows = db.execute(
                f"SELECT {INFO} {matching} ORDER BY name, key LIMIT :count OFFSET :first", values
            )
            return list(map(document_of, rows)), db.execute(f"SELECT count(*) {matching}", values).fetchone()[
                0
            ]

    def text(self, document: str) -> str:
        with self._reading() as (db, store):
            if self._key(db, store, document) is None or (text := read_text(db, store, document)) is None:
                raise NotFoundError(f"The document {document} has been removed.")
            return text

    def passages(self, document: str, first: int, count: int) -> list[Passage]:
        """From that position on. An absent document has none."""
        with self._reading() as (db, store):
            key = self._key(db, store, document)
            return [] if key is None else run_of_passages(db, store, key, first, count)

    def neighbours(self, hit: Hit, count: int) -> Neighbours:
        """There are none if the document has changed since the hit was found."""
        before = min(count, hit.position)
        run = self.passages(hit.document_id, hit.position - before, before + 1 + count)
        if len(run) <= before or (run[before].start, run[before].text) != (hit.start, hit.text):
            return Neighbours([], [])
        return Neighbours(run[:before], run[before + 1 :])

    def _key(self, db: Connection, store: int, document: str) -> int | None:
        key = document_key(db, store, document)
        return key if key is not None and self._passes(db, store, key) else None

    def _keys(self, db: Connection, store: int, name_or_id: str) -> list[int]:
        if (key := self._key(db, store, name_or_id)) is not None:
            return [key]
        named = db.execute(f"SELECT key FROM documents WHERE store = ? AND {NAMED}", (store, name_or_id))
        return [key for (key,) in named.fetchall() if self._passes(db, store, key)]

    def _passes(self, db: Connection, store: int, key: int) -> bool:
        return self._where is None or passes(db, store, self._where, key)


class DocumentTable(PerStore):
    """What the write path needs."""

    def named(self, name: str) -> list[StoredDocument]:
        with self._reading() as (db, store):
            return read_documents(db, f"store = ? AND {NAMED}", store, name)

    def whole(self, document: str) -> NewDocument | None:
        with self._reading() as (db, store):
            return None if document_key(db, store, document) is None else whole_document(db, store, document)

    def write(self, store: StoreRecord, documents: Sequence[NewDocument]) -> list[Outcome]:
        """A document is left unchanged if another writer has stored a version that was read later."""
        with self._database.writing(store.id) as db:
            key = current_key(db, store)
            return [writes.replace_document(db, key, document) for document in documents]

    def remove(self, documents: Sequence[str], *, by_user: bool = False) -> None:
        """Watching does not bring back a file whose document was removed `by_user`."""
        with self._writing() as (db, store):
            for document in documents:
                if by_user:
                    writes.keep_out(db, store, document, "until ingested")
                writes.remove_member(db, store, document)
