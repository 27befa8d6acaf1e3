"""The bytes of uploads, as rows of a megabyte each."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, BinaryIO

from bookwheel.errors import StorageError
from bookwheel.storage.engine import ABANDONED_DRAFT, Connection, Draft
from bookwheel.storage.postgres.database import Database

_PIECE = 2**20


class UploadRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def drafted(self, content: BinaryIO) -> Iterator[Draft]:
        """It is written before the caller's turn to write, so a large upload holds up no one."""

        def keep(db: Connection) -> None:
            db.execute("DELETE FROM uploads WHERE digest = ?", (digest,))  # a damaged copy is thus replaced
            if not db.execute("UPDATE uploads SET digest = ? WHERE key = ?", (digest, key)).rowcount:
                raise StorageError("The upload took too long to be stored. Try again.")

        with self._database.beside_writers() as db:
            (key,) = db.execute("INSERT INTO uploads DEFAULT VALUES RETURNING key").fetchone()
            digest, size = _copy(content, db, key)
        try:
            yield Draft(digest, size, keep)
        finally:
            with suppress(StorageError):  # then a sweep will find it
                self._drop_drafts("key = ?", key)

    def open(self, digest: str) -> BinaryIO | None:
        sized = """SELECT (SELECT coalesce(sum(length(data)), 0) FROM pieces WHERE upload = key)
            FROM uploads WHERE digest = ?"""
        with self._database.reading() as db:
            found = db.execute(sized, (digest,)).fetchone()
        return io.BufferedReader(_Pieces(self._database, digest, found[0]), _PIECE) if found else None

    @contextmanager
    def kept(self) -> Iterator[None]:
        yield  # a snapshot of the catalogue has them too

    def discard(self, db: Connection, digest: str) -> None:
        db.execute("DELETE FROM uploads WHERE digest = ?", (digest,))

    def sweep(self) -> list[str]:
        self._drop_drafts("written_at < now() - ? * interval '1 second'", ABANDONED_DRAFT)
        with self._database.reading() as db:
            return [digest for (digest,) in db.execute("SELECT digest FROM uploads WHERE digest NOTNULL")]

    def _drop_drafts(self, condition: str, value: int) -> None:
        """One that is being kept right now is locked."""
        drafts = f"SELECT key FROM uploads WHERE digest IS NULL AND {condition} FOR UPDATE SKIP LOCKED"
        with self._database.beside_writers() as db:
            db.execute(f"DELETE FROM uploads WHERE key IN ({drafts})", (value,))


def _copy(content: BinaryIO, db: Connection, upload: int) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    for number in count():
        piece = content.read(_PIECE)
        while 0 < len(piece) < _PIECE and (more := content.read(_PIECE - len(piece))):
            piece += more
        if not piece:
            break
        db.execute("INSERT INTO pieces VALUES (?, ?, ?)", (upload, number, piece))
        digest.update(piece)
        size += len(piece)
    return digest.hexdigest(), size


class _Pieces(io.RawIOBase):
    """It holds no connection between reads, so slow downloads cannot use up the pool."""

    def __init__(self, database: Database, digest: str, size: int) -> None:
        self._database, self._digest, self._size, self._position = database, digest, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_PIECE), b""))

    def readinto(self, buffer: Any, /) -> int:
        if self._position >= self._size:
            return 0
        number, skipped = divmod(self._position, _PIECE)
        query = "SELECT data FROM uploads JOIN pieces ON upload = key WHERE digest = ? AND number = ?"
        with self._database.reading() as db:
            found = db.execute(query, (self._digest, number)).fetchone()
        if not found:
            raise StorageError("The upload was deleted while it was being read.")
        part = found[0][skipped : skipped + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)
