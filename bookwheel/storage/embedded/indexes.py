"""Keeping a store's two indexes in step with the catalogue, between threads and between processes."""

import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from bookwheel.errors import IndexDiscardedError
from bookwheel.filters import Filter
from bookwheel.records import StoreRecord, Vectors
from bookwheel.storage.background import Background
from bookwheel.storage.catalogue.rows import current_key, store_key
from bookwheel.storage.catalogue.selection import Selection, select
from bookwheel.storage.embedded.base_file import BaseFile, is_large
from bookwheel.storage.embedded.change_log import ChangeLog
from bookwheel.storage.embedded.database import Database, storage_error
from bookwheel.storage.embedded.keyword_index import (
    KeywordIndex,
    is_panic,
    keyword_faults,
    remove_keyword_index,
)
from bookwheel.storage.embedded.last_selection import LastSelection
from bookwheel.storage.embedded.vector_index import VectorIndex
from bookwheel.storage.engine import POSITION_BITS, Scores
from bookwheel.text.analysis import Term

Pair = tuple[KeywordIndex, VectorIndex]


@dataclass
class EmbeddedView:
    db: sqlite3.Connection
    store: int
    keywords: KeywordIndex
    vectors: VectorIndex
    allowed: Selection | None
    discard: Callable[[], None]

    @property
    def languages(self) -> list[str]:
        return self.keywords.languages

    def keyword(self, terms: Sequence[Term], limit: int) -> tuple[Scores, float]:
        with self._watching_for_damage():
            return self._keyword(terms, limit), self.keywords.full_score(terms)

    def _keyword(self, terms: Sequence[Term], limit: int) -> Scores:
        """To list many documents for the index costs more than to fetch spare hits and test those."""
        fetched = 3 * limit
        while self.allowed and fetched <= len(self.allowed.keys):
            hits = self.keywords.search(terms, fetched, "document", None)
            kept = [hit for hit in hits if hit[0] >> POSITION_BITS in self.allowed]
            if len(kept) >= limit or len(hits) < fetched:
                return kept[:limit]
            fetched = 2 * fetched * limit // max(1, len(kept))  # twice what should do at this rate
        return self.keywords.search(terms, limit, "document", self.allowed)

    def keyword_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Scores:
        with self._watching_for_damage():
            return self.keywords.search(terms, len(keys), "passage", Selection(set(keys)))

    def known(self, terms: Sequence[Term]) -> list[bool]:
        with self._watching_for_damage():
            return list(map(self.keywords.has, terms))

    def vector(self, query: Vectors, limit: int) -> Scores:
        return self.vectors.search(query, limit, self.allowed)

    def passing(self, keys: Sequence[int]) -> list[int]:
        return [key for key in keys if self.allowed is None or key >> POSITION_BITS in self.allowed]

    def narrowed(self, where: Filter) -> "EmbeddedView":
        kept = {
            key for key in select(self.db, self.store, where) if self.allowed is None or key in self.allowed
        }
        return replace(self, allowed=Selection(kept))

    @contextmanager
    def _watching_for_damage(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if isinstance(error, ValueError | TypeError) or is_panic(error):
                raise self.damaged() from error
            raise

    def damaged(self) -> IndexDiscardedError:
        self.discard()
        return IndexDiscardedError(
            "An index was damaged, and has been discarded. Search again to rebuild it."
        )


class Indexes:
    def __init__(self, database: Database, folder: Path, store_id: str, background: Background) -> None:
        self._database, self._folder, self._store_id = database, folder, store_id
        self._background, self._base = background, BaseFile(database, folder, store_id, self._locked)
        self._current: Pair | None = None
        self._vectors = VectorIndex()  # which may be ahead of the pair
        self._thread_lock = threading.Lock()
        self._selections = LastSelection()

    @contextmanager
    def view(self, record: StoreRecord, where: Filter | None) -> Iterator[EmbeddedView]:
        """The indexes and the catalogue at the same moment, so a document is never missing or stale."""
        with self._database.shared_reading() as shared, ExitStack() as stack:
            store, current = current_key(shared, record), self._current
            log, db = ChangeLog(shared, store), shared
            if not (current and self._has_latest_base(current[1]) and log.is_searchable_at(current[1].mark)):
                with self._locked():  # before the snapshot is taken, or another process could index past it
                    db = stack.enter_context(self._database.reading())
                    current_key(db, record)  # it may have been re-indexed since
                    self._current = current = self._caught_up(ChangeLog(db, store))
                if current[1].mark == log.head:  # nothing has changed, so the shared snapshot will do
                    stack.close()
                    db = shared
            yield self._view(db, store, current, where)

    def nearest(self, store: StoreRecord, vector: Vectors, limit: int) -> Scores:
        """The vector index is caught up alone, which writes nothing."""
        with self._thread_lock, self._database.reading() as db:
            index = self._vectors_at(ChangeLog(db, current_key(db, store)))
        return index.search(vector, limit, None)

    def prepare(self) -> None:
        """Only what is on disk, where the next process can use it. A base is left to the background."""
        with self._locked(), self._database.reading() as db:
            self._keywords(log := self._log(db))
            self._tend_base(log)

    def settle(self) -> None:
        """Prepare, and wait for the base too."""
        self.prepare()
        self._base.build_if_due(threading.Event())

    def verify(self, repair: bool) -> list[str]:
        """What is wrong with the files. An index that is absent or behind the log has nothing wrong."""
        with self._locked(), self._database.reading() as db:
            log = self._log(db)
            of_keywords, of_vectors = keyword_faults(self._folder, log), self._base.faults(log)
            if repair and of_keywords:
                self._current = None
                remove_keyword_index(self._folder)
            if repair and of_vectors:
                self._base.remove()
            is_wanted = of_keywords or of_vectors or is_large(log)
        if repair and is_wanted:
            self.settle()
        return of_keywords + of_vectors

    def delete(self) -> None:
        with self._locked():
            self._remove()

    def delete_lock_files(self) -> None:
        """Only for a store that is gone, for which it no longer matters who holds them."""
        for suffix in (".lock", ".building"):
            with suppress(OSError):
                self._folder.with_suffix(suffix).unlink()

    @contextmanager
    def handed_over_by(self, successor: "Indexes") -> Iterator[Callable[[], None]]:
        """Gives the call that takes over its files. No search begins a rebuild meanwhile."""

        def take_over() -> None:
            self._remove()
            with suppress(OSError):  # they are only caches
                successor._folder.rename(self._folder)

        with self._locked(), successor._locked():
            yield take_over

    def _remove(self) -> None:
        self._current, self._vectors = None, VectorIndex()
        remove_keyword_index(self._folder)
        with suppress(OSError):
            self._base.remove()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _view(self, db: sqlite3.Connection, store: int, indexes: Pair, where: Filter | None) -> EmbeddedView:
        return EmbeddedView(
            db, store, *indexes, None if where is None else self._selections.of(db, store, where), self.delete
        )

    def _caught_up(self, log: ChangeLog) -> Pair:
        if self._current and self._current[1].mark == log.head and self._has_latest_base(self._current[1]):
            return self._current  # another thread got here first
        keywords = self._keywords(log)
        self._tend_base(log)
        return keywords, self._vectors_at(log)

    def _vectors_at(self, log: ChangeLog) -> VectorIndex:
        stamp = self._base.stamp() if is_large(log) else None
        if stamp != self._vectors.stamp or (stamp and not log.has(self._vectors.mark)):
            if base := self._base.open(log) if stamp else None:
                self._vectors = VectorIndex(base.mark, base)
            elif self._vectors.base:
                self._vectors = VectorIndex()
            self._vectors = replace(self._vectors, stamp=stamp)
        if self._vectors.mark != log.head:
            self._vectors = self._vectors.caught_up(log)
        return self._vectors

    def _has_latest_base(self, vectors: VectorIndex) -> bool:
        """Asked before each search, also because reading a mapped file that was cut short is fatal."""
        return vectors.stamp is None or vectors.stamp == self._base.stamp()

    def _tend_base(self, log: ChangeLog) -> None:
        if is_large(log):
            self._background.request(self._store_id, self._base.build_if_due)

    def _log(self, db: sqlite3.Connection) -> ChangeLog:
        return ChangeLog(db, store_key(db, self._store_id))

    def _keywords(self, log: ChangeLog) -> KeywordIndex:
        try:
            return KeywordIndex(self._folder, log)
        except ValueError as error:  # which is how tantivy reports a full disk
            raise storage_error(self._folder.parents[1], error) from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.parent.mkdir(exist_ok=True)
            with self._thread_lock, FileLock(self._folder.with_suffix(".lock"), poll_interval=0.005):
                yield
        except OSError as error:
            raise storage_error(self._folder.parents[1], error) from error
