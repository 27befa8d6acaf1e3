"""Checking and compacting the library, and copying all of it out and in."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from bookwheel.access import Scope
from bookwheel.errors import InputError, StorageError, StoreGoneError, describe
from bookwheel.records import Findings
from bookwheel.storage.catalogue import checking, export, upgrading, writes
from bookwheel.storage.catalogue.export import Record
from bookwheel.storage.catalogue.files import FileTable
from bookwheel.storage.catalogue.reindexing import drop_stale
from bookwheel.storage.catalogue.rows import IS_EMPTY, read_stores
from bookwheel.storage.catalogue.stores import StoreTable
from bookwheel.storage.engine import Connection, Database, Engine

_MILESTONES = {2**n for n in range(7, 40)}
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError)


class Upkeep:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database, self._indexes_of = engine, engine.database, engine.indexes
        self._files = FileTable(engine, Scope())

    def check(self, repair: bool) -> Findings:
        """Indexes are left alone while the catalogue is damaged: they would be rebuilt from it."""
        with self._files.uploads.kept(), self._database.reading() as db:
            if faults := self._database.faults(db) or self._content_faults(db) + checking.total_faults(db):
                return Findings(problems=faults)
            findings = Findings(problems=list(checking.upload_faults(db, self._files)))
            stores = read_stores(db, "kind != 'retired'")
        for store in stores:
            with suppress(StoreGoneError):
                found = [
                    f"{store.name or store.id}: {fault}"
                    for fault in self._indexes_of(store.id).verify(repair)
                ]
                (findings.repaired if repair else findings.problems).extend(found)
        if repair:
            StoreTable(self._engine).sweep()
            self._sweep()
        return findings

    def compact(self) -> int:
        """Afterwards no file holds deleted text. Gives the bytes that were freed."""
        before = self._engine.size()
        self._files.sweep()
        _prune(self._database)
        StoreTable(self._engine).sweep()
        self._engine.rewrite()
        self._settle()
        return max(0, before - self._engine.size())

    @contextmanager
    def dump(self) -> Iterator[tuple[Iterator[Record], list[str]]]:
        """The library at one moment, and the faults of the documents left out. Its uploads stay meanwhile."""
        with self._files.uploads.kept(), self._database.reading() as db:
            if faults := checking.unreadable_rows(db, self._is_malformed):
                raise StorageError(f"Nothing was written, because it could not be restored. {faults[0]}")
            damaged = checking.damaged_documents(db, self._is_malformed)
            yield export.records(db, damaged), list(damaged.values())
        self._sweep()

    def upload(self, digest: str) -> BinaryIO | None:
        """None, if its bytes have been lost or have changed."""
        return self._files.whole(digest)

    def load(
        self,
        format: int,
        records: Iterable[Record],
        upload: Callable[[str], AbstractContextManager[BinaryIO]],
    ) -> None:
        """Into an empty library: all of the records, or none."""
        StoreTable(self._engine).sweep()
        try:
            with self._database.writing() as db:
                if not export.is_empty(db):
                    raise InputError(
                        "This library is not empty. Set BOOKWHEEL_HOME to a new folder or database."
                    )
                self._database.expect_bulk(db)
                loaded: Counter[str] = Counter()
                for number, record in enumerate(records, 2):
                    with self._blaming(number):
                        loaded[record["type"]] += 1
                        if loaded[record["type"]] in _MILESTONES:
                            self._database.expect_bulk(db)
                        export.load(db, record)
                        if record["type"] == "file" and record["sha256"] and not record.get("lost"):
                            with upload(record["sha256"]) as content:
                                self._files.put(db, content, record["sha256"])
                if faults := self._content_faults(db):
                    raise InputError(f"Nothing was loaded, because the copy is not whole. {faults[0]}")
                if format == 1:
                    upgrading.from_format_1(db)
        except BaseException:
            self._sweep()
            raise
        self._settle()

    def _settle(self) -> None:
        for store in StoreTable(self._engine).find():
            with suppress(StoreGoneError):
                self._indexes_of(store.id).settle()

    def _sweep(self) -> None:
        """The uploads that were deleted while they were kept."""
        with suppress(StorageError):  # the disk may be full, which must not stop a backup
            self._files.sweep()

    def _content_faults(self, db: Connection) -> list[str]:
        return checking.content_faults(db, self._is_malformed)

    def _is_malformed(self, error: Exception) -> bool:
        return isinstance(error, _MALFORMED) or self._database.is_about_values(error)

    @contextmanager
    def _blaming(self, line: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._is_malformed(error):
                raise
            raise InputError(
                f"Nothing was loaded: record {line} cannot be used ({describe(error)[:200]})."
            ) from error


def _prune(database: Database) -> None:
    """Delete the rows that only hold on to what has been deleted."""
    with database.writing() as db:
        # An index that is behind what is left of the log is rebuilt. This comes first, because
        # PostgreSQL's indexes have yet to see the changes that follow.
        db.execute(
            "DELETE FROM changes WHERE sequence NOT IN (SELECT max(sequence) FROM changes GROUP BY store)"
        )
        for (store,) in db.execute(
            f"SELECT key FROM stores WHERE kind IN ('fact', 'turn') AND {IS_EMPTY}"
        ).fetchall():
            writes.delete_store(db, store)  # a namespace's name can be personal too
        for (successor,) in db.execute("SELECT key FROM stores WHERE kind = 'successor'").fetchall():
            drop_stale(db, successor)
        db.execute("DELETE FROM embedders WHERE key NOT IN (SELECT embedder FROM stores)")
