"""Taking documents through the write path in batches, with a report. Each is stored whole or not at all."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from bookwheel.errors import InputError, ModelError, ReindexedError, describe
from bookwheel.ingest.foreign import foreign_warning
from bookwheel.ingest.pipeline import Pipeline
from bookwheel.models.cache import ModelCache
from bookwheel.models.identity import difference
from bookwheel.records import NewDocument, Origin, Progress, Report, StoreRecord
from bookwheel.storage import Storage

# Passages, with their vectors and without: about a second's work, which is all that an interrupt loses.
_LARGEST_BATCH, _LARGEST_TEXT_BATCH = 128, 1024
_INDEX_EVERY = 4096  # passages; bounds what another process's search has to catch up on
BULK = 4096  # passages; after so many, the next process should find the indexes fully built
_INDEX_AT_END = 64  # passages; fewer are left to the next search, so that a loop of small writes stays fast
_FAILURES_IN_A_ROW = 3  # before asking whether the fault is the embedder's, not the documents'


class Writer:
    """A document that fails is reported, or with `raises` its error is raised.

    Given `later`, it leaves passages pending, and at its end calls that with the store's id.
    """

    def __init__(
        self,
        storage: Storage,
        store: StoreRecord,
        models: ModelCache,
        progress: Progress | None,
        raises: bool = False,
        later: Callable[[str], None] | None = None,
    ) -> None:
        self.store, self.table = store, storage.documents(store.id)
        self.pipeline = Pipeline.of(storage, models, store)
        self._storage, self._models, self._raises, self._later = storage, models, raises, later
        self.report = Report()
        self.total = 0
        self.renamed: set[str] = set()  # the paths of documents that are written only for their new names
        self._progress = progress or (lambda done, total, name: None)
        self._batch: list[NewDocument] = []
        self._foreign: list[str] = []
        self._done = self._waiting = self._unindexed = self._indexed = self._failures = 0
        self._batch_size = 1  # it doubles, so that a short run is saved document by document

    def submit(self, document: NewDocument) -> None:
        self._batch.append(document)
        self._waiting += max(1, len(document.passages))
        if self._waiting >= self._batch_size:
            self.flush()

    def must_embed(self, document: str) -> bool:
        """Whether it has pending passages, which this writer may not leave so."""
        return not self._later and self._storage.vectors(self.store.id).has_pending_in(document)

    def skip(self, name: str, origin: Origin) -> None:
        self.report.unchanged += 1
        self._finish_one(name, origin)

    def fail(self, name: str, error: BaseException) -> None:
        if self._raises:
            raise error
        self.report.failed.append((name, describe(error)))
        self._finish_one(name)

    def wait_for(self, name: str, reading: Future[Any]) -> None:
        """A slow file must not keep those that are ready from being saved."""
        if wait([reading], timeout=1).not_done:
            self.flush()
            self._tell(name)

    def flush(self) -> None:
        batch, self._batch, self._waiting = self._batch, [], 0
        self._batch_size = min(2 * self._batch_size, _LARGEST_TEXT_BATCH if self._later else _LARGEST_BATCH)
        if batch:
            self._complete(batch)
        if self._unindexed >= _INDEX_EVERY:
            self._index()

    def finish(self) -> Report:
        self.flush()
        if self._indexed + self._unindexed >= BULK:
            self._storage.indexes(self.store.id).settle()
        elif self._unindexed >= _INDEX_AT_END or self.report.removed:
            self._index()
        if self._later:
            self._later(self.store.id)
        if self._foreign:
            warning = foreign_warning(len(self._foreign) - 1, self.store.name or self.store.id)
            self.report.warnings.append((self._foreign[0], warning))
        return self.report

    def _complete(self, batch: list[NewDocument]) -> None:
        try:
            embedded = self.pipeline.embed(
                batch, lambda name, share: self._tell(name, len(batch) * share), wait=not self._later
            )
        except (ModelError, InputError) as error:
            if len(batch) == 1:
                self._blame(batch[0], error)
            else:
                for document in batch:  # one at a time, to find the document that is at fault
                    self._complete([document])
            return
        self._failures = 0
        self._save(embedded)

    def _blame(self, document: NewDocument, error: Exception) -> None:
        self.fail(document.name, error)
        self._failures += 1
        if self._failures % _FAILURES_IN_A_ROW == 0 and difference(
            self.pipeline.embedder, self.store.embedder
        ):
            raise error  # the check raises by itself if the embedder is down

    def _save(self, documents: list[NewDocument]) -> None:
        try:
            outcomes = self.table.write(self.store, documents)
        except ReindexedError:
            store = self._storage.stores.current(self.store.id)
            pipeline = Pipeline.of(self._storage, self._models, store)
            documents = pipeline.embed(list(map(pipeline.rechunk, documents)), wait=not self._later)
            outcomes = self.table.write(store, documents)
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
        self._storage.indexes(self.store.id).prepare()
        self._indexed, self._unindexed = self._indexed + self._unindexed, 0

    def _tell(self, name: str, in_hand: float = 0.0) -> None:
        self._progress(self._done + in_hand, self.total, name)


def note(report: Report, action: str, names: list[str]) -> None:
    """Count documents under "added", "updated", "renamed", "removed" or "unchanged"."""
    count = "updated" if action == "renamed" else action
    setattr(report, count, getattr(report, count) + len(names))
    report.changes += [(name, action) for name in names if action != "unchanged"]
