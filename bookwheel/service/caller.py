"""What one key can do with a library. Routes reach stores and files through this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from bookwheel.access import EVERY, Key, Need
from bookwheel.errors import BookwheelError, ForbiddenError, InputError, NotFoundError
from bookwheel.filters import Filter, HasId, all_of
from bookwheel.ingest.texts import add_texts
from bookwheel.ingest.writer import Writer
from bookwheel.library import Parts
from bookwheel.memory.memory import Memory
from bookwheel.memory.namespace import Namespace
from bookwheel.readers.reading import Picture
from bookwheel.records import Document, DocumentInfo, Feedback, Hit, Passage, StoreRecord
from bookwheel.resources import Attachment, Batch, FileInfo, Member, Page, Paging, StoreState
from bookwheel.retrieval.in_parts import search_in_parts
from bookwheel.retrieval.pipeline import Search
from bookwheel.retrieval.request import Request, check_question
from bookwheel.service import pages
from bookwheel.storage.serving import Members, StoreChanges

_RESPONSE_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Neighbours:
    before: list[Passage]
    after: list[Passage]


class _RaisingWriter(Writer):
    def fail(self, name: str, error: BaseException) -> None:
        raise error


class Caller:
    def __init__(self, parts: Parts, key: Key, preset: str) -> None:
        self._storage, self._shelf, self._key, self._preset = parts.storage, parts.shelf, key, preset
        self._parts, self._queue_length = parts, int(parts.settings.queue_length)

    def require(self, need: Need, store: str = EVERY) -> None:
        if not self._key.allows(need, "store", store):
            what = "all stores" if store == EVERY else store
            raise ForbiddenError(f"This needs a key that may {need} {what}.")

    def require_uploads(self) -> None:
        if self._key.stores("write") == []:
            raise ForbiddenError("This needs a key that may write a store.")

    def stores(self, paging: Paging) -> Page[StoreState]:
        return self._storage.stores.page(paging, self._key.stores("read"))

    def store(self, store: str) -> StoreState:
        return self._storage.stores.state(self._store(store, "read").id)

    def create_store(self, details: StoreChanges, attachments: Sequence[Attachment]) -> StoreState:
        self.require("write")
        self._check_uploads(attachments)
        identity = self._shelf.identity_for_new_store(self._preset)
        store = self._storage.stores.create(self._preset, identity, details)
        try:
            if attachments:
                self._storage.members(store).attach(attachments, self._queue_length)
        except BookwheelError:
            self._storage.delete_store(store)
            raise
        return self._storage.stores.state(store)

    def update_store(self, store: str, changes: StoreChanges) -> StoreState:
        found = self._store(store, "write")
        if changes.get("name", found.name) != found.name:
            self.require("write")  # or it could take a name under which others ingest
        if found.is_expired:
            self._storage.stores.expire()
        self._storage.stores.update(found.id, changes)
        return self._storage.stores.state(found.id)

    def delete_store(self, store: str) -> str:
        found = self._store(store, "write")
        self._storage.delete_store(found.id)
        return found.id

    def members(self, store: str, need: Need) -> Members:
        return self._storage.members(self._store(store, need).id)

    def attach(self, store: str, attachment: Attachment) -> Member:
        members = self._ready_for(store, [attachment])
        members.attach([attachment], self._queue_length)
        return members.get(attachment.file_id)

    def attach_batch(self, store: str, attachments: Sequence[Attachment]) -> Batch:
        return self._ready_for(store, attachments).attach_batch(attachments, self._queue_length)

    def add_text(self, store: str, document: Document) -> Member:
        found = self._living_store(store, "write")
        add_texts(_RaisingWriter(self._storage, found, self._shelf, None), [document])
        for stored in self._storage.find_documents(found.id, document.name, by_id=False):
            if stored.is_added_text:
                return self._storage.members(found.id).get(stored.info.id)
        raise NotFoundError("The text was added, and has been removed since.")

    def search(self, stores: Sequence[str] | None, request: Request) -> list[Hit]:
        return Search(self._storage, self._shelf, self.searchable(stores), request).hits()

    def search_in_parts(
        self, stores: Sequence[str] | None, request: Request, *, with_chat: bool
    ) -> tuple[tuple[str, ...], list[Hit]]:
        return search_in_parts(self._storage, self._shelf, self.searchable(stores), request, with_chat)

    def searchable(self, stores: Sequence[str] | None) -> list[StoreRecord]:
        """None is every store that the key may read."""
        if stores is None:
            return [store for store in self._readable(None) if not store.is_expired]
        return list({s.id: s for s in (self._living_store(name, "read") for name in stores)}.values())

    def documents(self, store: str, name_or_id: str, where: Filter | None) -> list[DocumentInfo]:
        store = self._store(store, "read").id
        found = [stored.info for stored in self._storage.find_documents(store, name_or_id)]
        if where is None or not found:
            return found
        passing = self._storage.documents(
            store, all_of(where, HasId(tuple(document.id for document in found)))
        )
        return [document for document in found if document in passing]

    def browse(
        self, store: str, where: Filter | None, containing: str, first: int, count: int
    ) -> tuple[list[DocumentInfo], int]:
        return self._storage.browse(self._store(store, "read").id, where, containing, first, count)

    def neighbours(self, hit: Hit, count: int) -> Neighbours:
        """None, if the document has changed since it was found."""
        before = min(count, hit.position)
        members = self.members(hit.store_id, "read")
        run = members.passages(hit.document_id, hit.position - before, before + 1 + count)
        if len(run) <= before or (run[before].start, run[before].text) != (hit.start, hit.text):
            return Neighbours([], [])
        return Neighbours(run[:before], run[before + 1 :])

    def sync_failures(self, store: str) -> list[tuple[str, str]]:
        folders = self._storage.folders(self._store(store, "read").id).values()
        return sorted({(name, reason) for options in folders for name, reason in options.get("failed", ())})

    def picture(self, store: str, file: str, page: int, start: int, end: int) -> Picture:
        return pages.picture(self._parts, self._store(store, "read").id, file, page, start, end)

    def mark(self, store: str, document: str, span: tuple[int, int], query: str, relevant: bool) -> None:
        found = self._store(store, "write")
        self._storage.judgements.mark(found.id, document, span, check_question(query), int(relevant))

    def feedback(self, store: str) -> list[Feedback]:
        """It holds others' queries, so reading the store is not enough."""
        return self._storage.judgements.feedback(self._store(store, "write").id)

    def memory(self, need: Need, namespace: str, also: Sequence[str] = ()) -> Memory:
        """A namespace is created by its first write, so the refusal is the same whether it exists or not."""
        needs: dict[str, Need] = {**dict.fromkeys(also, "read"), namespace: need}
        for name, wanted in needs.items():
            if not self._key.allows("read", "memory", name):
                raise NotFoundError(f"There is no namespace {name[:80]!r} within this key's scope.")
            if not self._key.allows(wanted, "memory", name):
                raise ForbiddenError(f"This needs a key that may {wanted} the namespace {name[:80]!r}.")
        own, *others = (
            Namespace(self._storage, self._shelf, name, usual=self._preset)
            for name in dict.fromkeys([namespace, *also])
        )
        return Memory(own, others)

    def namespaces(self) -> list[str]:
        return [
            name for name in self._storage.memories.namespaces() if self._key.allows("read", "memory", name)
        ]

    def own_namespace(self) -> str | None:
        """For a host that names none: the only one that the key is for, or else the default."""
        targets = {grant.target for grant in self._key.grants if grant.kind == "memory"}
        if len(targets) == 1 and not min(targets).endswith(EVERY):
            return min(targets)
        return "default" if self._key.allows("read", "memory", "default") else None

    def may_search(self) -> bool:
        return self._key.stores("read") != []

    def may_remember(self, namespace: str) -> bool:
        return self._key.allows("write", "memory", namespace)

    def keep_response(self, response: str, record: Mapping[str, Any]) -> None:
        self._storage.responses.add(response, self._key.id, record, _RESPONSE_SECONDS)

    def response(self, response: str) -> dict[str, Any]:
        if (record := self._storage.responses.find(response, self._key.id)) is None:
            raise NotFoundError(
                f"There is no response {response[:80]!r}. One is kept for 30 days, for the key that made it."
            )
        return record

    def delete_response(self, response: str) -> None:
        self.response(response)
        self._storage.responses.delete(response, self._key.id)

    def upload(self, content: BinaryIO, name: str, purpose: str, lifetime: int | None) -> FileInfo:
        return self._storage.files.add(content, name, purpose, lifetime, self._key)

    def files(self, paging: Paging, purpose: str | None) -> Page[FileInfo]:
        return self._storage.files.page(paging, purpose, self._key)

    def file(self, file: str) -> FileInfo:
        return self._files([file])[0]

    def open(self, file: str) -> tuple[FileInfo, BinaryIO]:
        if not (found := self.file(file)).is_upload:
            raise InputError(
                f"{file} was not uploaded, so only its text is kept. Get that from its store's file content."
            )
        return found, self._storage.files.open(file)

    def delete_file(self, file: str) -> None:
        """Stores out of scope keep it. Refusing for their sake would show that they exist."""
        for store in self._storage.files.holders(self.file(file).id):
            if self._key.allows("read", "store", store):
                self.require("write", store)
        if not self._storage.files.delete(file, self._key):
            raise ForbiddenError(
                "This needs the key that uploaded the file, or one that may write all stores."
            )

    def _readable(self, name_or_id: str | None) -> list[StoreRecord]:
        found = self._storage.find_stores(name_or_id)
        return [store for store in found if self._key.allows("read", "store", store.id)]

    def _store(self, name_or_id: str, need: Need) -> StoreRecord:
        """Stores out of scope are left out first, so they neither show nor make a name ambiguous."""
        found = self._readable(name_or_id)
        if not found:
            raise NotFoundError(f"There is no store {name_or_id[:80]!r}. List the stores to see their ids.")
        if len(found) > 1:
            ids = ", ".join(store.id for store in found[:20])
            raise InputError(f"Several stores are named {name_or_id!r}. Use one of their ids: {ids}.")
        self.require(need, found[0].id)
        return found[0]

    def _living_store(self, name_or_id: str, need: Need) -> StoreRecord:
        if (store := self._store(name_or_id, need)).is_expired:
            raise InputError(f"The store {store.id} has expired. Update it to use it again, empty.")
        return store

    def _ready_for(self, store: str, attachments: Sequence[Attachment]) -> Members:
        found = self._living_store(store, "write")
        self._check_uploads(attachments)
        return self._storage.members(found.id)

    def _files(self, files: Sequence[str]) -> list[FileInfo]:
        found = self._storage.files.find(files, self._key)
        if missing := [file for file in files if file not in found]:
            raise NotFoundError(f"There is no file {missing[0][:80]!r}. List the files to see their ids.")
        return list(found.values())

    def _check_uploads(self, attachments: Sequence[Attachment]) -> None:
        for file in self._files([attachment.file_id for attachment in attachments]):
            if not file.is_upload:
                raise InputError(
                    f"{file.id} was not uploaded, and belongs to one store. Upload it to use it in others."
                )
