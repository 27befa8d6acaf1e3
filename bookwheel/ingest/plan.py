"""What a sync has to do: the files on disk, compared with the store's documents. Nothing is changed here."""

import hashlib
import os
import stat
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError
from bookwheel.ingest.folders import Listing
from bookwheel.ingest.preparation import VERSION, same_options
from bookwheel.ingest.readers import installed_extras
from bookwheel.ingest.readers.formats import HEAD, detect
from bookwheel.storage.interface import Origin, SyncedDocument

MAX_FILE_BYTES = 512 * 2**20
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest among file systems


@dataclass
class Step:
    path: str
    name: str
    old: SyncedDocument | None
    origin: Origin


@dataclass
class Plan:
    reads: list[Step] = field(default_factory=list)
    renames: list[Step] = field(default_factory=list)
    removals: list[SyncedDocument] = field(default_factory=list)
    unchanged: list[SyncedDocument] = field(default_factory=list)
    restamps: dict[str, Origin] = field(default_factory=dict)
    failures: list[tuple[str, InputError]] = field(default_factory=list)


class Planner:
    """A file's options are those `given` now, else its document's own, else the folder's `usual` ones."""

    def __init__(
        self, known: dict[str, SyncedDocument], given: dict[str, Any], usual: dict[str, Any]
    ) -> None:
        self._known, self._given, self._usual = known, given, usual
        self._plan, self._extras = Plan(), installed_extras()

    def plan(self, listing: Listing) -> Plan:
        plan, files = self._plan, dict(listing.files)
        plan.failures += [(name, unreadable(error)) for name, error in listing.unreadable]
        for path in sorted(self._known.keys() - files.keys()):
            if _is_gone(path) or not listing.excluded.isdisjoint([path, *map(str, Path(path).parents)]):
                plan.removals.append(self._known[path])
            elif not listing.unreadable:  # a hidden file that was once given by name
                files[path] = self._known[path].name
        for path, name in files.items():
            old = self._known.get(path)
            try:
                self._compare(path, old.name if old else name, old)  # a document keeps its first name
            except OSError as error:
                plan.failures.append((old.name if old else name, unreadable(error)))
            except InputError as error:
                plan.failures.append((old.name if old else name, error))
        self._find_renames()
        return plan

    def _compare(self, path: str, name: str, old: SyncedDocument | None) -> None:
        status = os.stat(path)  # noqa: PTH116
        stamp, options = _stamp(status), (old.origin.options if old else self._usual) | self._given
        is_current = old is not None and self._is_current(old.origin, options)
        if old and is_current and stamp and stamp == old.origin.stamp:
            self._plan.unchanged.append(old)
            return
        _check_readable(path, status)
        origin = Origin("", VERSION, options, stamp, extras=self._extras)
        if old and is_current and _digest(path) == old.origin.digest:
            self._plan.unchanged.append(old)
            if stamp != old.origin.stamp:
                self._plan.restamps[old.id] = replace(origin, digest=old.origin.digest)
        else:
            self._plan.reads.append(Step(path, name, old, origin))

    def _is_current(self, made: Origin, options: dict[str, Any]) -> bool:
        """Whether the same bytes would be made into the same document again."""
        could_read_more = bool(made.unread) and made.extras != self._extras
        return (
            made.version == VERSION
            and not could_read_more
            and (not self._given or same_options(made.options, options))
        )

    def _find_renames(self) -> None:
        """A new file with the bytes and the format of one that has gone is the same document."""
        plan = self._plan
        gone: dict[tuple[str, str], list[SyncedDocument]] = {}
        for old in plan.removals:
            if self._is_current(old.origin, old.origin.options | self._given):
                gone.setdefault((old.origin.digest, Path(old.name).suffix.lower()), []).append(old)
        for step in plan.reads if gone else ():
            if not step.old and (twins := gone.get((_digest(step.path), Path(step.name).suffix.lower()))):
                plan.renames.append(replace(step, old=twins.pop(0)))
        moved_to, moved = (
            {step.path for step in plan.renames},
            {step.old.id for step in plan.renames if step.old},
        )
        plan.reads = [step for step in plan.reads if step.path not in moved_to]
        plan.removals = [old for old in plan.removals if old.id not in moved]


def unreadable(error: OSError) -> InputError:
    return InputError(
        f"It could not be opened ({error.strerror}). Check its permissions, or what it links to."
    )


def _stamp(status: os.stat_result) -> str:
    """Nothing for a file written just now: it could change again and keep the same time."""
    if (
        abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS
        or abs(time.time_ns() - status.st_mtime_ns) < _CLOCK_TICK_NS
    ):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _check_readable(path: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise InputError("It is a pipe, socket or device. Save its content to a file first.")
    if status.st_size > MAX_FILE_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
    with Path(path).open("rb") as file:
        detect(path, file.read(HEAD))


def _digest(path: str) -> str:
    """Nothing if it cannot be read. Then it counts as changed, and the attempt to read it is reported."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _is_gone(path: str) -> bool:
    """Only when the system says so. A file that cannot be looked at may still be there."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
