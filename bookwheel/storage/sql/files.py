"""Files: rows in the catalogue, and for uploads their bytes, kept once for each content."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from io import BufferedIOBase
from typing import Any, BinaryIO, cast

from bookwheel.access import Key
from bookwheel.errors import NotFoundError
from bookwheel.resources import FileInfo, Page, Paging
from bookwheel.storage.sql import writes
from bookwheel.storage.sql.engine import Connection, Database, Strings, Uploads
from bookwheel.storage.sql.ids import new_id, page_of_rows

_INFOS = "SELECT id, name, size, purpose, digest IS NOT NULL, created_at, expires_at FROM files"
_IN_SCOPE = """(owner = :owner OR EXISTS (SELECT 1 FROM members CROSS JOIN stores ON stores.key = store
    WHERE file = files.id AND stores.id IN (SELECT value FROM json_each(:stores))))"""
_DISOWN = "UPDATE files SET owner = NULL WHERE id = :file AND (owner = :key OR :any)"
_OWNED = """SELECT 1 FROM files WHERE id = ? AND owner NOTNULL
    AND owner NOT IN (SELECT id FROM keys WHERE revoked_at NOTNULL)"""


class SqlFiles:
    """Bytes are put in place and deleted under the write lock, so equal uploads cannot lose theirs."""

    def __init__(self, database: Database, uploads: Uploads) -> None:
        self._database, self.uploads = database, uploads

    def add(self, content: BinaryIO, name: str, purpose: str, lifetime: int | None, key: Key) -> FileInfo:
        with self.uploads.drafted(content) as draft, self._database.writing() as db:
            draft.keep(db)
            file, now = new_id(db, "files", "file-"), time.time()
            expires = None if lifetime is None else now + lifetime
            row = (file, name, draft.size, purpose, draft.digest, key.id, now, expires)
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        return FileInfo(file, name, draft.size, purpose, True, now, expires)

    def put(self, db: Connection, content: BinaryIO, digest: str) -> None:
        """The caller holds the write transaction, and adds the row."""
        with self.uploads.drafted(content) as draft:
            if draft.digest != digest:
                raise ValueError("its upload's bytes have changed")
            draft.keep(db)

    def whole(self, digest: str) -> BinaryIO | None:
        """An upload's bytes, unless they are missing or have changed."""
        with ExitStack() as stack:
            if content := self.uploads.open(digest):
                stack.enter_context(content)
                if hashlib.file_digest(cast(BufferedIOBase, content), "sha256").hexdigest() == digest:
                    content.seek(0)
                    stack.pop_all()
                    return content
        return None

    def find(self, files: Sequence[str], key: Key) -> dict[str, FileInfo]:
        query, values = _seen_by(key)
        with self._database.reading() as db:
            rows = db.execute(
                f"{query} AND id IN (SELECT value FROM json_each(:files))",
                values | {"files": Strings(files)},
            )
            return {row[0]: _info(row) for row in rows}

    def page(self, paging: Paging, purpose: str | None, key: Key) -> Page[FileInfo]:
        query, values = _seen_by(key)
        query += " AND purpose = :purpose" * (purpose is not None)
        with self._database.reading() as db:
            rows = page_of_rows(db, query, values | {"purpose": purpose}, paging)
        return Page([_info(row) for row in rows.items], rows.has_more)

    def open(self, file: str) -> BinaryIO:
        with self._database.reading() as db:
            for (digest,) in db.execute("SELECT digest FROM files WHERE id = ?", (file,)).fetchall():
                if digest and (content := self.uploads.open(digest)):
                    return content
        raise NotFoundError(f"The content of {file} is gone. Upload it again.")

    def uploads_in(self, store: str) -> list[str]:
        query = """SELECT file FROM stores s CROSS JOIN members ON store = s.key
            CROSS JOIN files ON files.id = file WHERE s.id = ? AND digest NOTNULL"""
        with self._database.reading() as db:
            return [file for (file,) in db.execute(query, (store,))]

    def holders(self, file: str) -> list[str]:
        with self._database.reading() as db:
            return [store for _, store in _holders(db, file)]

    def delete(self, file: str, key: Key) -> bool:
        with self._database.writing() as db:
            own = [number for number, store in _holders(db, file) if key.allows("write", "store", store)]
            for number in own:
                writes.keep_out(db, number, file, "for good")
                writes.remove_member(db, number, file)
            values = {"file": file, "key": key.id, "any": key.stores("write") is None}
            if not db.execute(_DISOWN, values).rowcount and not own:
                return False
            is_kept = _holders(db, file) or db.execute(_OWNED, (file,)).fetchall()
            digests = [] if is_kept else _delete(db, file)
        self._discard(digests)
        return True

    def delete_unused(self, files: Sequence[str]) -> None:
        with self._database.writing() as db:
            digests = [digest for file in files if not _holders(db, file) for digest in _delete(db, file)]
        self._discard(digests)

    def expire(self) -> None:
        due, digests = "SELECT id FROM files WHERE expires_at <= ?", []
        with self._database.reading() as db:
            if not db.execute(f"{due} LIMIT 1", (time.time(),)).fetchall():
                return
        with self._database.writing() as db:
            for (file,) in db.execute(due, (time.time(),)).fetchall():
                for number, _ in _holders(db, file):
                    writes.remove_member(db, number, file)
                digests += _delete(db, file)
        self._discard(digests)

    def sweep(self) -> None:
        digests = self.uploads.sweep()
        with self._database.reading() as db:
            # From the table itself: a damaged index must not make an upload look unused.
            used = {digest for digest, _ in db.execute("SELECT digest, name FROM files")}
        self._discard(digest for digest in digests if digest not in used)

    def _discard(self, digests: Iterable[str]) -> None:
        """After the rows' deletion is committed: a crash must not leave a row without its bytes."""
        for digest in digests:
            with self._database.writing() as db:
                if not _is_used(db, digest):
                    self.uploads.discard(db, digest)


def _seen_by(key: Key) -> tuple[str, dict[str, object]]:
    stores = key.stores("read")
    query = f"{_INFOS} WHERE (expires_at IS NULL OR expires_at > :now)"
    values: dict[str, object] = {"now": time.time(), "owner": key.id, "stores": Strings(stores or ())}
    return query if stores is None else f"{query} AND {_IN_SCOPE}", values


def _holders(db: Connection, file: str) -> list[tuple[int, str]]:
    query = "SELECT store, id FROM members CROSS JOIN stores ON stores.key = store WHERE file = ?"
    return db.execute(query, (file,)).fetchall()


def _delete(db: Connection, file: str) -> list[str]:
    digests = db.execute("SELECT digest FROM files WHERE id = ?", (file,)).fetchall()
    db.execute("DELETE FROM files WHERE id = ?", (file,))
    return [digest for (digest,) in digests if digest]


def _is_used(db: Connection, digest: str) -> bool:
    return db.execute("SELECT 1 FROM files WHERE digest = ?", (digest,)).fetchone() is not None


def _info(row: Sequence[Any]) -> FileInfo:
    file, name, size, purpose, is_upload, created, expires = row
    return FileInfo(file, name, size, purpose, bool(is_upload), created, expires)
