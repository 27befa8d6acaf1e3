"""Embed documents in batches, and store each one whole or not at all."""

from concurrent.futures import Future, wait
from typing import Any

from bookwheel.errors import ModelError, ReindexedError, describe
from bookwheel.ingest.embedding import Embedding, embed
from bookwheel.ingest.foreign import foreign_warning, with_language_warning
from bookwheel.ingest.reindexing import remade
from bookwheel.models.identity import difference
from bookwheel.models.shelf import Shelf
from bookwheel.records import Progress, Report, StoreRecord
from bookwheel.storage.interface import NewDocument, Origin, Storage

_LARGEST_BATCH = 128  # texts; about a second's work, which is all that an interrupt loses
_INDEX_EVERY = 4096  # passages; bounds what another process's search has to catch up on
_BULK = 4096  # passages; after so many, the next process should find the indexes fully built
_INDEX_AT_END = 64  # passages; fewer are left to the next search, so that a loop of small writes stays fast
_FAILURES_IN_A_ROW = 3  # before asking whether the fault is the embedder's, not the documents'


class Writer:
    def __init__(self, storage: Storage, store: StoreRecord, shelf: Shelf, progress: Progress | None) -> None:
        self.storage, self.store, self.embedder = storage, store, shelf.embedder(store)
        self._shelf = shelf
        self.report = Report()
        self.total = 0
        self.renamed: set[str] = set()  # the paths of documents that are written only for their new names
        self._progress = progress or (lambda done, total, name: None)
        self._pending: list[Embedding] = []
        self._foreign: list[str] = []
        self._done = self._waiting = self._unindexed = self._indexed = self._failures = 0
        self._batch_size = 1  # it doubles, so that a short run is saved document by document

    def submit(self, document: NewDocument, replaces: str | None) -> None:
        """Queue a document. Passages that the one it replaces already had keep their vectors."""
        known = self.storage.vectors(self.store.id, replaces) if replaces else {}
        document = with_language_warning(document, self.store)
        self.queue(Embedding.plan(document, known, self.embedder))

    def queue(self, embedding: Embedding) -> None:
        self._pending.append(embedding)
        self._waiting += max(1, len(embedding.document.passages))
        if self._waiting >= self._batch_size:
            self.flush()

    def skip(self, name: str, origin: Origin) -> None:
        self.report.unchanged += 1
        self._finish_one(name, origin)

    def fail(self, name: str, error: BaseException) -> None:
        self.report.failed.append((name, describe(error)))
        self._finish_one(name)

    def wait_for(self, name: str, reading: Future[Any]) -> None:
        """A slow file must not keep those that are ready from being saved."""
        if wait([reading], timeout=1).not_done:
            self.flush()
            self._tell(name)

    def flush(self) -> None:
        pending, self._pending, self._waiting = self._pending, [], 0
        self._batch_size = min(2 * self._batch_size, _LARGEST_BATCH)
        if pending:
            self._complete(pending)
        if self._unindexed >= _INDEX_EVERY:
            self._index()

    def finish(self) -> Report:
        self.flush()
        if self._indexed + self._unindexed >= _BULK:
            self.storage.settle(self.store.id)
        elif self._unindexed >= _INDEX_AT_END or self.report.removed:
            self._index()
        if self._foreign:
            warning = foreign_warning(len(self._foreign) - 1, self.store.name or self.store.id)
            self.report.warnings.append((self._foreign[0], warning))
        return self.report

    def _complete(self, pending: list[Embedding]) -> None:
        try:
            for name, share in embed(pending, self.embedder, self.store):
                self._tell(name, len(pending) * share)
        except ModelError as error:
            if len(pending) == 1:
                self._blame(pending[0], error)
            else:
                for embedding in pending:  # one at a time, to find the document that is at fault
                    self._complete([embedding])
            return
        self._failures = 0
        self._save([embedding.finished() for embedding in pending])

    def _blame(self, embedding: Embedding, error: ModelError) -> None:
        self.fail(embedding.document.name, error)
        self._failures += 1
        if self._failures % _FAILURES_IN_A_ROW == 0 and difference(self.embedder, self.store.embedder):
            raise error  # the check raises by itself if the embedder is down

    def _save(self, documents: list[NewDocument]) -> None:
        try:
            outcomes = self.storage.write(self.store, documents)
        except ReindexedError:
            store = self.storage.current(self.store.id)
            documents = remade(documents, store, self._shelf.embedder(store))
            outcomes = self.storage.write(store, documents)
        for document, outcome in zip(documents, outcomes, strict=True):
            note(self.report, "renamed" if document.source in self.renamed else outcome, [document.name])
            if foreign_warning() in document.origin.warnings:
                self._foreign.append(document.name)
            self._finish_one(document.name, document.origin)
        self._unindexed += sum(len(document.passages) for document in documents)

    def _finish_one(self, name: str, origin: Origin | None = None) -> None:
        """A document with parts unread is stored, and is also a failure, each time, until it is whole."""
        if origin and (origin.warnings or origin.unread):
            # `finish` tells of other languages, once for all the documents written.
            self.report.warnings += [(name, text) for text in origin.warnings if text != foreign_warning()]
            self.report.failed += [(name, part) for part in origin.unread]
        self._done += 1
        self._tell(name)

    def _index(self) -> None:
        self.storage.prepare(self.store.id)
        self._indexed, self._unindexed = self._indexed + self._unindexed, 0

    def _tell(self, name: str, in_hand: float = 0.0) -> None:
        self._progress(self._done + in_hand, self.total, name)


def note(report: Report, action: str, names: list[str]) -> None:
    """Count documents under "added", "updated", "renamed", "removed" or "unchanged"."""
    count = "updated" if action == "renamed" else action
    setattr(report, count, getattr(report, count) + len(names))
    report.changes += [(name, action) for name in names if action != "unchanged"]
