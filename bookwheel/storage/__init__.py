"""Where a library keeps things: the catalogue's tables, over the engine of a folder or of PostgreSQL."""

from pathlib import Path

from bookwheel.access import Scope
from bookwheel.errors import InputError, MissingExtraError
from bookwheel.filters import Filter
from bookwheel.storage.catalogue.documents import DocumentReader, DocumentTable
from bookwheel.storage.catalogue.feedback import FeedbackTable
from bookwheel.storage.catalogue.files import FileTable
from bookwheel.storage.catalogue.folders import FolderTable
from bookwheel.storage.catalogue.jobs import JobTable
from bookwheel.storage.catalogue.keys import KeyTable
from bookwheel.storage.catalogue.members import MemberTable
from bookwheel.storage.catalogue.namespaces import Namespaces
from bookwheel.storage.catalogue.reindexing import Reindexing
from bookwheel.storage.catalogue.responses import ResponseTable
from bookwheel.storage.catalogue.stores import StoreTable
from bookwheel.storage.catalogue.upkeep import Upkeep
from bookwheel.storage.engine import Engine


class Storage:
    """Safe to share between threads. Stores and documents go by id.

    What involves a store's vectors takes its record, and raises ReindexedError if that is out of date.
    """

    def __init__(self, location: str) -> None:
        self._engine = engine = _engine(location)
        self._database, self.folder, self.indexes = engine.database, engine.folder, engine.indexes
        self.stores, self.namespaces = StoreTable(engine), Namespaces(engine)
        self.jobs, self.keys = JobTable(engine), KeyTable(engine.database)
        self.reindexing, self.upkeep = Reindexing(engine), Upkeep(engine)
        self.close = engine.close

    def reader(self, store: str, where: Filter | None) -> DocumentReader:
        return DocumentReader(self._database, store, where)

    def documents(self, store: str) -> DocumentTable:
        return DocumentTable(self._database, store)

    def folders(self, store: str) -> FolderTable:
        return FolderTable(self._database, store)

    def feedback(self, store: str) -> FeedbackTable:
        return FeedbackTable(self._database, store)

    def members(self, store: str, scope: Scope, queue_limit: int) -> MemberTable:
        return MemberTable(self._database, store, scope, queue_limit)

    def files(self, scope: Scope) -> FileTable:
        return FileTable(self._engine, scope)

    def responses(self, scope: Scope) -> ResponseTable:
        return ResponseTable(self._database, scope.id)

    def expire(self) -> None:
        """Erase everything whose time is up."""
        for table in (self.stores, self.files(Scope()), self.namespaces, self.responses(Scope())):
            table.expire()


def _engine(location: str) -> Engine:
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from bookwheel.storage.postgres.engine import PostgresEngine
        except ImportError as error:
            raise MissingExtraError("A library in PostgreSQL needs its driver", "postgres") from error
        return PostgresEngine(location)
    if "://" in location or location.startswith(("postgresql:/", "postgres:/")):  # as a Path spells it
        raise InputError("A library is a folder, or a string that starts with postgresql://.")
    from bookwheel.storage.embedded.engine import EmbeddedEngine

    return EmbeddedEngine(Path(location).expanduser().resolve())
