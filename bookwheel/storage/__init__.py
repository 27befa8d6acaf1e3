"""Where a library keeps things: the catalogue's tables, over the engine of a folder or of PostgreSQL."""

from functools import partial
from pathlib import Path

from bookwheel.access import Scope
from bookwheel.errors import InputError, MissingExtraError
from bookwheel.storage.catalogue.documents import DocumentReader, DocumentTable
from bookwheel.storage.catalogue.feedback import FeedbackTable
from bookwheel.storage.catalogue.files import FileTable
from bookwheel.storage.catalogue.folders import FolderTable
from bookwheel.storage.catalogue.holders import Holders
from bookwheel.storage.catalogue.jobs import JobTable
from bookwheel.storage.catalogue.keys import KeyTable
from bookwheel.storage.catalogue.members import MemberTable
from bookwheel.storage.catalogue.namespaces import Namespaces
from bookwheel.storage.catalogue.queries import QueryTable
from bookwheel.storage.catalogue.reindexing import Reindexing
from bookwheel.storage.catalogue.responses import ResponseTable
from bookwheel.storage.catalogue.stores import StoreTable
from bookwheel.storage.catalogue.upkeep import Upkeep
from bookwheel.storage.catalogue.vectors import VectorTable
from bookwheel.storage.engine import Engine


class Storage:
    """Safe to share between threads. Stores and documents go by id.

    What involves a store's vectors takes its record, and raises ReindexedError if that is out of date.
    """

    def __init__(self, location: str) -> None:
        engine = _engine(location)
        database = engine.database
        self.folder, self.indexes, self.close = engine.folder, engine.indexes, engine.close
        self.stores, self.namespaces = StoreTable(engine), Namespaces(engine)
        self.jobs, self.keys = JobTable(engine), KeyTable(engine.database)
        self.reindexing, self.upkeep = Reindexing(engine), Upkeep(engine)
        self.queries, self.holders = QueryTable(database), Holders(database)
        # These are for one store or one scope, which a caller gives.
        self.reader, self.documents = partial(DocumentReader, database), partial(DocumentTable, database)
        self.folders, self.feedback = partial(FolderTable, database), partial(FeedbackTable, database)
        self.members, self.responses = partial(MemberTable, database), partial(ResponseTable, database)
        self.files, self.vectors = partial(FileTable, engine), partial(VectorTable, database)

    def expire(self) -> None:
        """Erase everything whose time is up."""
        for table in (self.stores, self.files(Scope()), self.namespaces, self.responses(Scope().id)):
            table.expire()
        self.queries.expire()
        self.stores.sweep(only_abandoned=True)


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
