"""Library and Store: what users import, and all that the layers above call."""

import logging
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from bookwheel.errors import InputError, ModelError, NotFoundError
from bookwheel.filters import Compound, Filter, Within, all_of, check_attributes, parse_filter
from bookwheel.ingest.cluster import Cluster
from bookwheel.ingest.folders import as_typed, locate, require_source
from bookwheel.ingest.patterns import check_patterns
from bookwheel.ingest.reindexing import reindex
from bookwheel.ingest.sync import Sync
from bookwheel.ingest.texts import add_texts
from bookwheel.ingest.watch import watch
from bookwheel.ingest.writer import Writer
from bookwheel.memory.memory import Memory
from bookwheel.memory.namespace import Namespace
from bookwheel.models.chat import Chat
from bookwheel.models.interfaces import Embedder, Reranker
from bookwheel.models.shelf import DEFAULT_PRESET, PRESETS, Shelf
from bookwheel.readers.pool import ReaderPool
from bookwheel.records import (
    Chunking,
    Document,
    DocumentInfo,
    Feedback,
    Findings,
    Hit,
    Mode,
    Progress,
    Report,
    StoreInfo,
    StoreRecord,
    Value,
    check_name,
)
from bookwheel.retrieval.in_parts import search_in_parts
from bookwheel.retrieval.pipeline import Search
from bookwheel.retrieval.request import Request, check_queries, check_question
from bookwheel.settings import Settings, require_choice
from bookwheel.storage import open_storage
from bookwheel.storage.interface import Storage
from bookwheel.text.languages import check_language

_log = logging.getLogger("bookwheel")
_STORE_ID = re.compile("vs_[0-9a-f]{24}")
PathLike = str | os.PathLike[str]


class Library:
    """Stores and memories in a folder or at a postgresql:// URL, safe to share between threads and processes.

    `location` defaults to BOOKWHEEL_HOME. `embedder` and `reranker` take a model's name, a model's folder or
    your own object, in place of the preset's. `chat` takes a RemoteChat or your own object.
    """

    def __init__(
        self,
        location: PathLike | None = None,
        *,
        embedder: Embedder | str | None = None,
        reranker: Reranker | str | None = None,
        chat: Chat | None = None,
    ) -> None:
        self._settings = settings = Settings.from_environment()
        self._shelf = Shelf(settings, embedder, reranker, chat)
        self._embedder, self._workers = embedder, ReaderPool(settings)
        self._storage = open_storage(settings.home_location if location is None else os.fspath(location))

    def store(self, name: str = "default", preset: str | None = None) -> "Store":
        """The store with this name or id. A new one is created on its first write, with `preset`'s models."""
        return Store(self, name, preset)

    def stores(self) -> list[StoreInfo]:
        return [self._storage.describe_store(store) for store in self._storage.find_stores()]

    def search(
        self,
        query: str | Sequence[str],
        k: int = 10,
        mode: Mode = "hybrid",
        rerank: bool = True,
        where: Mapping[str, Any] | None = None,
        *,
        stores: Sequence[str] | None = None,
        within: PathLike | Sequence[PathLike] | None = None,
        min_score: float = 0.0,
        explain: bool = False,
        rewrite: bool = False,
    ) -> list[Hit]:
        """Search the named stores, or all of them, as one. The other arguments are as in `Store.search`."""
        request = Request(check_queries(query), k, mode, rerank, scope_of(where, within), min_score, explain)
        if stores is None:
            return self._search(self._storage.find_stores(), request, rewrite)
        names = [stores] if isinstance(stores, str) else stores
        found = (self.store(name)._existing() for name in names)
        return self._search(list({store.id: store for store in found}.values()), request, rewrite)

    def memory(
        self, namespace: str = "default", preset: str | None = None, *, also: Sequence[str] = ()
    ) -> Memory:
        """The memory of one namespace. `recall` and `context` also look in the namespaces of `also`."""
        if preset is not None:
            require_choice("The preset", preset, tuple(PRESETS))
        given = [namespace, *([also] if isinstance(also, str) else also or ())]
        own, *others = dict.fromkeys(check_name("A namespace", name) for name in given)
        beside = [Namespace(self._storage, self._shelf, name) for name in others]
        return Memory(Namespace(self._storage, self._shelf, own, preset), beside)

    def namespaces(self) -> list[str]:
        return self._storage.memories.namespaces()

    def compact(self) -> int:
        """Give back the space of deleted data, and rebuild the indexes without it. Gives the bytes freed."""
        return self._storage.compact()

    def check(self, repair: bool = True) -> Findings:
        """Verify the catalogue, the uploads and the indexes. With `repair`, damaged indexes are rebuilt."""
        return self._storage.upkeep.check(repair)

    def backup(self, file: PathLike) -> None:
        """Write the whole library, as it is at one moment, to one file. That may replace an older backup."""
        from bookwheel.storage import archive

        archive.save(self._storage.upkeep, Path(file), zipped=True)

    def export(self, folder: PathLike) -> None:
        """As `backup`, with the same files in a new folder."""
        from bookwheel.storage import archive

        archive.save(self._storage.upkeep, Path(folder), zipped=False)

    def restore(self, path: PathLike) -> None:
        """Load a backup or an export into this library, which must be empty. Nothing is embedded again."""
        from bookwheel.storage import archive

        archive.load(self._storage.upkeep, Path(path))

    def close(self) -> None:
        self._workers.close()
        self._storage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _search(self, stores: list[StoreRecord], request: Request, rewrite: bool) -> list[Hit]:
        if rewrite:
            return search_in_parts(self._storage, self._shelf, stores, request, with_chat=True)[1]
        return Search(self._storage, self._shelf, stores, request).hits()


class Store:
    """A named set of documents that are searched together. Get one from `Library.store`."""

    def __init__(self, library: Library, name: str, preset: str | None) -> None:
        if preset is not None:
            require_choice("The preset", preset, tuple(PRESETS))
        self._library, self._storage = library, library._storage
        self._name, self._preset = check_name("A store's name", name), preset

    def ingest(
        self,
        path: PathLike,
        password: str | None = None,
        *,
        attributes: Mapping[str, Value] | None = None,
        language: str | None = None,
        include: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        dry_run: bool = False,
        ray: str | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Bring the store in line with a file or folder. A bad file is reported, and never raises.

        `attributes`, `language`, `include` and `exclude` stay with the path until they are given again.
        `ray` is the address of a Ray cluster, on which the files are then read and embedded.
        """
        options = {
            "attributes": None if attributes is None else check_attributes(attributes),
            "language": check_language(language),
            "include": check_patterns(include),
            "exclude": check_patterns(exclude),
        }
        sync = self._sync(
            path, password, {name: value for name, value in options.items() if value is not None}
        )
        if dry_run:
            return sync.preview(self._find())
        cluster = None if ray is None else Cluster(ray, self._library._settings, self._library._embedder)
        return sync.run(self._writer(progress), cluster)

    def watch(
        self, *paths: PathLike, password: str | None = None, stop: threading.Event | None = None
    ) -> Iterator[Report]:
        """Ingest the paths, and again as they change, with a report each time, until `stop` is set."""
        syncs = [replace(self._sync(path, password, {}), is_watching=True) for path in paths]
        return watch(syncs, lambda: self._writer(None), stop or threading.Event())

    def add(self, documents: Iterable[Document], *, progress: Progress | None = None) -> Report:
        """Add texts. Each replaces the document of the same name, if there is one."""
        listed = list(documents) if isinstance(documents, Iterable) else [None]
        checked = [document for document in listed if isinstance(document, Document)]
        if len(checked) < len(listed):
            raise InputError('add takes a list of documents: [Document(name="...", text="...")].')
        return add_texts(self._writer(progress), checked) if checked else Report()

    def search(
        self,
        query: str | Sequence[str],
        k: int = 10,
        mode: Mode = "hybrid",
        rerank: bool = True,
        where: Mapping[str, Any] | None = None,
        *,
        within: PathLike | Sequence[PathLike] | None = None,
        min_score: float = 0.0,
        explain: bool = False,
        rewrite: bool = False,
    ) -> list[Hit]:
        """The best `k` passages for one query or several, best first.

        `where` filters by attributes, and `within` by the files or folders that documents came from.
        `rewrite` also searches for each part of a question.
        """
        request = Request(check_queries(query), k, mode, rerank, scope_of(where, within), min_score, explain)
        store = self._find_or_warn()
        return self._library._search([store], request, rewrite) if store else []

    def mark(self, query: str, hit: Hit, relevant: bool = True) -> None:
        """Note whether a hit answers its query, for `bookwheel eval` and `bookwheel tune`."""
        if not isinstance(hit, Hit) or relevant not in (True, False):
            raise InputError("mark takes a query, one of its hits, and True or False.")
        question, span = check_question(query), (hit.start, hit.end)
        self._storage.judgements.mark(
            self._existing().id, hit.document_id, span, question, int(relevant), hit.text
        )

    def feedback(self) -> list[Feedback]:
        """The marks, by question."""
        return self._storage.judgements.feedback(self._existing().id)

    def documents(self, where: Mapping[str, Any] | None = None) -> list[DocumentInfo]:
        scope, store = scope_of(where, None), self._find_or_warn()
        return self._storage.documents(store.id, scope) if store else []

    def text(self, document: str) -> str:
        """By name or id: the extracted text, which a hit's `start` and `end` point into."""
        store = self._existing()
        return self._storage.text(store.id, self._document_id(store, document))

    def remove(self, document: str) -> None:
        """By name or id. A synced file stays on disk, and comes back with an ingest but not by watching.

        An upload is deleted too, unless another store has it.
        """
        store = self._existing()
        file = self._document_id(store, document)
        self._storage.remove_for_user(store.id, file)
        self._storage.files.delete_unused([file])

    def reindex(
        self,
        preset: str | None = None,
        chunk_tokens: int | None = None,
        *,
        cancel: bool = False,
        progress: Progress | None = None,
    ) -> bool:
        """Change to the library's `embedder` or the preset's, or to another size of passages.

        False if nothing changes. A further call goes on where one was interrupted, and `cancel` gives up.
        """
        if chunk_tokens is not None and (type(chunk_tokens) is not int or not 32 <= chunk_tokens <= 4096):
            raise InputError(f"chunk_tokens must be a whole number from 32 to 4,096, not {chunk_tokens!r}.")
        store = self._library.store(self._name)._existing()
        if cancel:
            return self._storage.reindexing.abandon(store.id)
        chunking = Chunking(chunk_tokens) if chunk_tokens else None
        changed = reindex(self._storage, self._library._shelf, [store], preset, chunking, progress)
        self._preset = preset or self._preset
        return changed

    def delete(self) -> None:
        """Delete the store with all of its documents, and the uploads that no other store has."""
        store = self._existing().id
        uploads = self._storage.files.uploads_in(store)
        self._storage.delete_store(store)
        self._storage.files.delete_unused(uploads)

    def _find(self) -> StoreRecord | None:
        found = self._storage.find_stores(self._name)
        if len(found) > 1:
            ids = ", ".join(store.id for store in found)
            raise InputError(f"Several stores are named {self._name!r}. Use one of their ids: {ids}.")
        if found and self._preset not in (None, found[0].preset):
            raise ModelError(
                f"The store {self._name!r} has the preset {found[0].preset}, not {self._preset}. "
                "Leave the preset out, or change it with `bookwheel reindex`."
            )
        return found[0] if found else None

    def _find_or_warn(self) -> StoreRecord | None:
        """It is no error, because a program may search a store before its first write."""
        try:
            return self._existing()
        except NotFoundError as error:
            _log.warning("%s", error)
            return None

    def _existing(self) -> StoreRecord:
        if store := self._find():
            return store
        names = ", ".join(repr(store.name) for store in self._storage.find_stores()[:20])
        advice = f"The library has: {names}." if names else "The library is empty: ingest something first."
        raise NotFoundError(f"There is no store {self._name!r}. {advice}")

    def _sync(self, path: PathLike, password: str | None, options: dict[str, Any]) -> Sync:
        require_source(locate(path), self._storage.folder)  # before a store is created for it
        return Sync(self._storage, self._library._workers, as_typed(path), options, password)

    def _writer(self, progress: Progress | None) -> Writer:
        store = ensure_store(self)
        return Writer(self._storage, store, self._library._shelf, progress)

    def _document_id(self, store: StoreRecord, document: str) -> str:
        found = self._storage.sources(store.id, check_name("A document's name or id", document))
        if not found:
            raise NotFoundError(f"The store {store.name!r} has no document {document!r}. Check its name.")
        if len(found) > 1:
            ids = ", ".join(f"{each} ({source or 'added text'})" for each, source in found.items())
            raise InputError(f"Several documents are named {document!r}. Use one of their ids: {ids}.")
        return next(iter(found))


class Parts(NamedTuple):
    """What a library is made of. It is for the layers above, and is no part of the public interface."""

    settings: Settings
    storage: Storage
    shelf: Shelf
    workers: ReaderPool


def parts(library: Library) -> Parts:
    return Parts(library._settings, library._storage, library._shelf, library._workers)


def ensure_store(store: Store, may_create: bool = True) -> StoreRecord:
    if (
        may_create and store._find() is None and not _STORE_ID.fullmatch(store._name)
    ):  # a deleted one stays so
        preset = store._preset or DEFAULT_PRESET
        store._storage.create_store(store._name, preset, store._library._shelf.identity_for_new_store(preset))
    return store._existing()


def scope_of(where: Mapping[str, Any] | None, within: PathLike | Sequence[PathLike] | None) -> Filter | None:
    filters = [] if where is None else [parse_filter(where)]
    if within is not None:
        paths = within if isinstance(within, Sequence) and not isinstance(within, str) else [within]
        filters.append(Compound("or", tuple(Within(str(locate(path))) for path in paths)))
    return all_of(*filters)
