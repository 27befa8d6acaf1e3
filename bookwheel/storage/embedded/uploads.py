"""The bytes of uploads, as files that their digests name."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from bookwheel.atomic import sync_folder
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.engine import ABANDONED_DRAFT, Connection, Draft


class UploadFolder:
    def __init__(self, database: Database, folder: Path) -> None:
        self._explained, self._folder = database.explained, folder
        self._keeping = folder.with_suffix(".lock")

    @contextmanager
    def drafted(self, content: BinaryIO) -> Iterator[Draft]:
        def keep(db: Connection) -> None:
            draft.replace(self._folder / digest)
            sync_folder(self._folder)

        draft = self._folder / f"{uuid.uuid4().hex}.draft"
        with self._explained():
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                digest, size = _copy(content, draft)
                yield Draft(digest, size, keep)
            finally:
                draft.unlink(missing_ok=True)

    def open(self, digest: str) -> BinaryIO | None:
        with self._explained(), suppress(FileNotFoundError):
            return (self._folder / digest).open("rb")
        return None

    @contextmanager
    def kept(self) -> Iterator[None]:
        with self._explained(), FileLock(self._keeping):
            yield

    def discard(self, db: Connection, digest: str) -> None:
        with suppress(Timeout), FileLock(self._keeping, timeout=0):
            (self._folder / digest).unlink(missing_ok=True)

    def sweep(self) -> list[str]:
        with self._explained():
            for draft in self._folder.glob("*.draft"):
                with suppress(FileNotFoundError):
                    if draft.stat().st_mtime < time.time() - ABANDONED_DRAFT:
                        draft.unlink()
            return [file.name for file in self._folder.glob("?" * 64)]


def _copy(content: BinaryIO, target: Path) -> tuple[str, int]:
    digest = hashlib.sha256()
    with target.open("wb") as copy:
        while piece := content.read(2**20):
            digest.update(piece)
            copy.write(piece)
        copy.flush()
        os.fsync(copy.fileno())
        return digest.hexdigest(), copy.tell()
