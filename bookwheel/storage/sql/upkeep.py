"""Checking the library, and copying all of it out and in."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from bookwheel.errors import InputError, StorageError, StoreGoneError, describe
from bookwheel.records import Findings
from bookwheel.storage.sql import catalogue, checking, dumping, loading, upgrading
from bookwheel.storage.sql.engine import Connection, Database, Indexes
from bookwheel.storage.sql.files import SqlFiles
from bookwheel.storage.upkeep import Record

_MILESTONES = {2**n for n in range(7, 40)}
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError)


class SqlUpkeep:
    def __init__(self, database: Database, files: SqlFiles, indexes_of: Callable[[str], Indexes]) -> None:
        self._database, self._files, self._indexes_of = database, files, indexes_of

    def check(self, repair: bool) -> Findings:
        """Indexes are left alone while the catalogue is damaged: they would be rebuilt from it."""
        with self._files.uploads.kept(), self._database.reading() as db:
            if faults := self._database.faults(db) or self._content_faults(db) + checking.total_faults(db):
                return Findings(problems=faults)
            findings = Findings(problems=list(checking.upload_faults(db, self._files)))
            stores = catalogue.stores(db, "kind != 'retired'")
        for store in stores:
            with suppress(StoreGoneError):
                found = [
                    f"{store.name or store.id}: {fault}"
                    for fault in self._indexes_of(store.id).verify(repair)
                ]
                (findings.repaired if repair else findings.problems).extend(found)
        if repair:
            self._sweep()
        return findings

    @contextmanager
    def dump(self) -> Iterator[tuple[Iterator[Record], list[str]]]:
        with self._files.uploads.kept(), self._database.reading() as db:
            if faults := checking.unreadable_rows(db, self._is_malformed):
                raise StorageError(f"Nothing was written, because it could not be restored. {faults[0]}")
            damaged = checking.damaged_documents(db, self._is_malformed)
            yield dumping.records(db, damaged), list(damaged.values())
        self._sweep()

    def upload(self, digest: str) -> BinaryIO | None:
        return self._files.whole(digest)

    def load(
        self,
        format: int,
        records: Iterable[Record],
        upload: Callable[[str], AbstractContextManager[BinaryIO]],
    ) -> None:
        try:
            with self._database.writing() as db:
                if not loading.is_empty(db):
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
                        loading.load(db, record)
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
        with self._database.reading() as db:
            stores = catalogue.stores(db, "kind = 'documents'")
        for store in stores:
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
