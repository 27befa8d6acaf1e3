"""A library in one folder: SQLite, files, tantivy and FAISS."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from bookwheel.storage.background import Background
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.embedded.indexes import Indexes
from bookwheel.storage.embedded.uploads import UploadFolder

_OPEN_INDEXES = 600  # each maps some files, of which the system allows only so many


class EmbeddedEngine:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = Database(folder / "catalogue.db")
        self.uploads = UploadFolder(self.database, folder / "uploads")
        self._background = Background()
        self._indexes = lru_cache(_OPEN_INDEXES)(self._open_indexes)

    def indexes(self, store: str) -> Indexes:
        return self._indexes(store)

    @contextmanager
    def turn_to_index(self) -> Iterator[bool]:
        """One process at a time, since it uses all the cores. The system frees a dead one's lock."""
        with FileLock(self.folder / "jobs.lock", poll_interval=0.25):
            yield True

    def rewrite(self) -> None:
        self.database.rewrite()
        with self.database.explained():
            indexed = {path.stem for path in self.folder.glob("indexes/vs_*")}
            with self.database.reading() as db:
                living = {store for (store,) in db.execute("SELECT id FROM stores")}
            for store in indexed:
                self.indexes(store).delete()  # its files keep the hashed words of deleted passages
                if store not in living:
                    self.indexes(store).delete_lock_files()

    def size(self) -> int:
        total = 0
        for file in self.folder.rglob("*"):
            with suppress(FileNotFoundError):
                total += file.stat().st_size if file.is_file() else 0
        return total

    def close(self) -> None:
        self._background.close()
        self._indexes.cache_clear()
        self.database.close()

    def _open_indexes(self, store: str) -> Indexes:
        return Indexes(self.database, self.folder / "indexes" / store, store, self._background)
