"""Bringing a store in line with a file or folder."""

import hashlib
import os
import stat
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError, ModelError, NotFoundError, StorageError
from bookwheel.filters import Within
from bookwheel.ingest import readers
from bookwheel.ingest.folders import Listing
from bookwheel.ingest.preparation import VERSION, prepare, same_making
from bookwheel.ingest.writer import Writer
from bookwheel.records import Report
from bookwheel.storage.interface import NewDocument, Origin, StoredDocument

MAX_FILE_BYTES = 512 * 2**20
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest among file systems


class Sync:
    """`options` are laid over those that a document was last ingested with."""

    def __init__(self, writer: Writer, options: dict[str, Any], password: str | None) -> None:
        self._writer, self._options, self._password = writer, options, password
        self._restamped: dict[str, Origin] = {}

    def run(self, root: Path, listing: Listing) -> Report:
        writer, storage, store = self._writer, self._writer.storage, self._writer.store.id
        known = {Path(old.info.source or ""): old for old in storage.documents(store, Within(str(root)))}
        writer.total = len(listing.files) + len(listing.unreadable)
        for name, error in listing.unreadable:
            writer.fail(name, _unreadable(error))
        for path, name in listing.files.items():
            self._sync_file(path, name, known.get(path))
        if self._restamped:
            storage.restamp(store, self._restamped)
        if gone := [
            old.info.id for path, old in known.items() if path not in listing.files and _is_gone(path)
        ]:
            writer.report.removed = storage.remove(store, gone)
        return writer.finish()

    def _sync_file(self, path: Path, name: str, old: StoredDocument | None) -> None:
        name = old.info.name if old else name  # whichever folder it is reached through this time
        try:
            if new := self._read_if_changed(path, name, old):
                self._writer.submit(new, replaces=old.info.id if old else None)
            elif old:
                self._writer.skip(name, old.origin.warnings)
        except (ModelError, StorageError, NotFoundError):
            raise
        except OSError as error:
            self._writer.fail(name, _unreadable(error))
        except Exception as error:  # whatever a parser makes of a bad file, the batch goes on
            self._writer.fail(name, error)

    def _read_if_changed(self, path: Path, name: str, old: StoredDocument | None) -> NewDocument | None:
        status = path.stat()
        origin = Origin("", VERSION, (old.origin.options if old else {}) | self._options, _stamp(status))
        if old and not same_making(old.origin, origin):
            old = None
        if old and origin.stamp and old.origin.stamp == origin.stamp:
            return None
        data = _read_bytes(path, status)
        origin = replace(origin, digest=hashlib.sha256(data).hexdigest())
        if old and old.origin.digest == origin.digest:
            if old.origin.stamp != origin.stamp:
                self._restamped[old.info.id] = origin
            return None
        reading = readers.read(name, data, self._password)
        return prepare(name, reading, origin, self._writer.embedder, source=str(path))


def _stamp(status: os.stat_result) -> str:
    """Nothing for a file written just now: it could change again and keep the same time."""
    if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _CLOCK_TICK_NS:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _read_bytes(path: Path, status: os.stat_result) -> bytes:
    if not stat.S_ISREG(status.st_mode):
        raise InputError("It is a pipe, socket or device. Save its content to a file first.")
    if status.st_size > MAX_FILE_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
    with path.open("rb") as file:
        readers.check_readable(path.name, file.read(readers.SIGNATURE_LENGTH))
        file.seek(0)
        return file.read(MAX_FILE_BYTES)


def _is_gone(path: Path) -> bool:
    """Only when the system says so. A file that cannot be looked at may still be there."""
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _unreadable(error: OSError) -> InputError:
    return InputError(
        f"It could not be opened ({error.strerror}). Check its permissions, or what it links to."
    )
