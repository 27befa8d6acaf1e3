"""Checking the library, and copying all of it out and in."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from bookwheel.errors import InputError, StorageError, StoreGoneError, describe
from bookwheel.records import Findings
from bookwheel.storage.embedded import catalogue, checking, dumping, loading
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.embedded.files import EmbeddedFiles
from bookwheel.storage.embedded.indexes import Indexes
from bookwheel.storage.upkeep import Record

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError)
_REFUSED = (sqlite3.IntegrityError, sqlite3.ProgrammingError)


class EmbeddedUpkeep:
    def __init__(
        self, database: Database, files: EmbeddedFiles, indexes_of: Callable[[str], Indexes]
    ) -> None:
        self._database, self._files, self._indexes_of = database, files, indexes_of

    def check(self, repair: bool) -> Findings:
        """Indexes are left alone while the catalogue is damaged: they would be rebuilt from it."""
        with self._files.kept(), self._database.reading() as db:
            if faults := checking.file_faults(db) or checking.content_faults(db):
                return Findings(problems=faults)
            findings = Findings(problems=list(checking.upload_faults(db, self._files.folder)))
            stores = catalogue.stores(db, "kind != 'retired'")
        for store in stores:
            with suppress(StoreGoneError):
                found = [
                    f"{store.name or store.id}: {fault}"
                    for fault in self._indexes_of(store.id).verify(repair)
                ]
                (findings.repaired if repair else findings.problems).extend(found)
        return findings

    @contextmanager
    def dump(self) -> Iterator[Iterator[Record]]:
        with self._files.kept(), self._database.reading() as db:
            try:
                yield dumping.records(db)
            except InputError:
                raise
            except _MALFORMED as error:
                raise StorageError(
                    f"The library is damaged ({describe(error)}). Run `bookwheel check`."
                ) from error

    def upload(self, digest: str) -> BinaryIO | None:
        file = self._files.folder / digest
        return file.open("rb") if file.exists() else None

    def load(
        self, records: Iterable[Record], upload: Callable[[str], AbstractContextManager[BinaryIO | None]]
    ) -> None:
        try:
            with self._database.writing() as db:
                if not loading.is_empty(db):
                    raise InputError("This library is not empty. Set BOOKWHEEL_HOME to a new folder.")
                for number, record in enumerate(records, 2):
                    with _blaming(number):
                        loading.load(db, record)
                        if record["type"] == "file" and record["sha256"]:
                            with upload(record["sha256"]) as content:
                                if content:  # one that was lost before the backup is for `check` to name
                                    self._files.put(content, record["sha256"])
                if faults := checking.content_faults(db):
                    raise InputError(f"Nothing was loaded, because the copy is not whole. {faults[0]}")
        except BaseException:
            with suppress(StorageError):
                self._files.sweep()
            raise
        with self._database.reading() as db:
            stores = catalogue.stores(db, "kind = 'documents'")
        for store in stores:
            self._indexes_of(store.id).settle()


@contextmanager
def _blaming(line: int) -> Iterator[None]:
    try:
        yield
    except (*_MALFORMED, *_REFUSED) as error:
        raise InputError(
            f"Nothing was loaded: record {line} cannot be used ({describe(error)[:200]})."
        ) from error
