"""A large store's file of partitions: opening it, knowing when a new one is due, and replacing it.

Windows lets no one rename, replace or delete a file that is open or mapped. There, a file that is in use is
left where it is, and its successor gets a higher number. The one with the highest number counts.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import BinaryIO

from filelock import FileLock, Timeout

from bookwheel.storage.catalogue.rows import store_key
from bookwheel.storage.embedded.change_log import ChangeLog
from bookwheel.storage.embedded.database import Database
from bookwheel.storage.embedded.partitioning import Abandoned, Partitioning
from bookwheel.storage.embedded.partitions import Partitions, checksum

_NAME = "vectors.base"
LARGE = 32_768  # passages; below this, loading them all takes a fraction of a second
_LONGEST_TAIL = 0.05  # passages added and removed since the base was built, as a share of it

Stamp = tuple[int, ...]  # tells one file from another, and from itself once it has been written to


def is_large(log: ChangeLog) -> bool:
    return log.passage_count() >= LARGE and not log.is_of_memories()


class BaseFile:
    def __init__(
        self,
        database: Database,
        folder: Path,
        store_id: str,
        locked: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._database, self._store_id, self._locked = database, store_id, locked
        self._folder, self._draft = folder, folder / "vectors.draft"
        self._turn_file = folder.with_suffix(".building")
        self._opened: tuple[Stamp, Partitions | None] = (), None
        self._known_sound: Stamp = ()

    @property
    def _file(self) -> Path:
        return max(self._folder.glob(f"{_NAME}*"), default=self._folder / _NAME)

    def stamp(self) -> Stamp:
        try:
            status = self._file.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def open(self, log: ChangeLog) -> Partitions | None:
        """None if it is absent, damaged or of another history."""
        stamp, (known, base) = self.stamp(), self._opened
        if stamp != known:
            try:
                base = Partitions.open(self._file)
            except (OSError, ValueError):
                base = None
            self._opened = stamp, base
        return base if base and log.has(base.mark) else None

    def remove(self) -> None:
        """Under the store's lock. A builder in any process stops when it finds its draft gone."""
        self._opened = (), None
        self._discard()
        self._draft.unlink(missing_ok=True)

    def faults(self, log: ChangeLog) -> list[str]:
        """Under the store's lock."""
        try:
            base = Partitions.open(self._file)
            if base and not self._matches_checksum(base):
                return ["The vector index does not match its checksum."]
        except FileNotFoundError:
            return []
        except (OSError, ValueError):
            return ["The vector index is cut short or cannot be read."]
        if base and log.has(base.mark) and not log.agrees_with(base.keys, base.mark, of_vectors=True):
            return ["The vector index does not have the catalogue's passages."]
        return []

    def build_if_due(self, stop: Event) -> None:
        """It waits for any other builder, which may leave nothing to do."""
        with self._database.explained(), suppress(Abandoned):
            if self._is_due():
                with self._turn(stop):
                    if self._is_due():
                        self._build(stop)

    def _is_due(self) -> bool:
        self._remove_if_corrupt()
        with self._database.reading() as db:
            log = ChangeLog(db, store_key(db, self._store_id))
            if not is_large(log):
                return False
            if (base := self.open(log)) is None:
                return True
            added = log.passages_added(base.mark)
            removed = base.passages + added - log.passage_count()
        return added + removed > max(LARGE / 4, _LONGEST_TAIL * base.passages)

    def _remove_if_corrupt(self) -> None:
        """Once for each file, so that a server notices by itself what opening is too quick to see."""
        if (stamp := self.stamp()) == self._known_sound:
            return
        with suppress(FileNotFoundError, ValueError):  # no process will use such a file
            if (base := Partitions.open(self._file)) and not self._matches_checksum(base):
                with self._locked():
                    if stamp == self.stamp():
                        self._discard()
        self._known_sound = stamp

    def _matches_checksum(self, base: Partitions) -> bool:
        with self._file.open("rb") as stream:
            return checksum(stream, base.vectors.nbytes + base.sketches.nbytes) == base.checksum

    def _build(self, stop: Event) -> None:
        # The draft comes before the first read, so whatever deletes the indexes later ends this too.
        with self._drafting() as stream:

            def go_on() -> None:
                if stop.is_set() or not self._is_draft(stream):
                    raise Abandoned

            with self._database.reading() as db:
                log = ChangeLog(db, store_key(db, self._store_id))
                mark, sizes = log.head, log.document_sizes()
            Partitioning(self._database, sizes, go_on).write(stream, mark)
            stream.flush()
            os.fsync(stream.fileno())
            with self._locked():
                go_on()
                stream.close()
                self._publish()
                self._known_sound = self.stamp()

    def _publish(self) -> None:
        try:
            self._draft.replace(self._file)
        except PermissionError:
            self._draft.replace(self._successor())
        self._delete(but=self._file)

    def _discard(self) -> None:
        self._delete()
        if self._file.exists():
            self._successor().touch()  # which no process can open, so a build is due

    def _delete(self, but: Path | None = None) -> None:
        for file in list(self._folder.glob(f"{_NAME}*")):
            if file != but:
                with suppress(PermissionError):
                    file.unlink(missing_ok=True)

    def _successor(self) -> Path:
        number = self._file.suffix[1:]
        return self._folder / f"{_NAME}.{int(number) + 1 if number.isdecimal() else 1:09}"

    @contextmanager
    def _drafting(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            with self._locked():
                if not self._draft.parent.exists():  # deleted since this was asked for, and must stay so
                    raise Abandoned
                self._draft.unlink(missing_ok=True)  # a killed builder's
                stream = stack.enter_context(self._draft.open("x+b"))
            try:
                yield stream
            finally:
                if stream.closed or self._is_draft(stream):
                    with suppress(OSError):  # the disk may be full
                        stream.close()
                    self._draft.unlink(missing_ok=True)

    def _is_draft(self, stream: BinaryIO) -> bool:
        try:
            return os.path.samestat(os.fstat(stream.fileno()), self._draft.stat())
        except FileNotFoundError:
            return False

    @contextmanager
    def _turn(self, stop: Event) -> Iterator[None]:
        lock = FileLock(self._turn_file)
        while not lock.is_locked:
            if stop.is_set():
                raise Abandoned
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            yield
        finally:
            lock.release()
