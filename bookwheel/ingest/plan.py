"""What a sync has to do: the files on disk, compared with the store's documents. Nothing is changed here."""

import hashlib
import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError
from bookwheel.ingest.folders import Folders, Listing, as_prefix, unreadable
from bookwheel.ingest.pipeline import VERSION, same_options
from bookwheel.readers import installed_extras, slack
from bookwheel.readers.formats import HEAD, detect
from bookwheel.readers.reading import MAX_FILE_BYTES, File
from bookwheel.records import Origin, SyncedDocument, Value
from bookwheel.text.links import below

_LONGEST_PATH = 2600  # bytes; PostgreSQL cannot index a longer one
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest among file systems


@dataclass
class Step:
    path: str
    name: str
    old: SyncedDocument | None
    origin: Origin
    fetch: Callable[[], bytes] | None = None  # for a file that is not at `path` on this machine
    attributes: dict[str, Value] = field(default_factory=dict)  # its source's, which the file's own override


@dataclass
class Plan:
    reads: list[Step] = field(default_factory=list)
    renames: list[Step] = field(default_factory=list)
    removals: dict[str, SyncedDocument] = field(default_factory=dict)  # by path
    unchanged: list[SyncedDocument] = field(default_factory=list)
    restamps: dict[str, Origin] = field(default_factory=dict)  # by id, with what `restamp` takes over
    kept_out: Folders = field(default_factory=dict)  # by path: the options of files that a user removed
    failures: list[tuple[str, InputError]] = field(default_factory=list)

    def keep(self, path: str, old: SyncedDocument, stamp: str, url: str | None) -> None:
        """For a document whose text is right. Its name or link may be new."""
        if (stamp, url, False) != (old.origin.stamp, old.origin.url, old.origin.is_stale):
            self.restamps[old.id] = replace(old.origin, stamp=stamp, url=url, is_stale=False)
        if old.origin.is_renamed:
            self.renames.append(Step(path, old.name, old, replace(old.origin, stamp=stamp, url=url)))
        else:
            self.unchanged.append(old)


def load(step: Step) -> tuple[File, Origin]:
    try:
        data = step.fetch() if step.fetch else _content(Path(step.path))
    except OSError as error:
        raise unreadable(error) from error
    origin = replace(step.origin, digest=hashlib.sha256(data).hexdigest(), size=len(data))
    return File(step.name, data, people={} if step.fetch else _people(Path(step.path))), origin


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES))


def _people(path: Path) -> dict[str, str]:
    """For a day of a Slack export, the names that its ids stand for."""
    users = slack.users_file(path)
    try:
        return _people_in(users, users.stat().st_ctime_ns) if users and users.is_file() else {}
    except OSError:
        return {}


@lru_cache(maxsize=1)
def _people_in(users: Path, changed_at: int) -> dict[str, str]:
    """Cached, because thousands of days share one list. `changed_at` keeps the cache current."""
    return slack.people_in(_content(users))


class Planner:
    """A file's options are those `given` now, else its document's own, else those of the folders above it."""

    def __init__(self, known: dict[str, SyncedDocument], given: dict[str, Any], folders: Folders) -> None:
        self._known, self._given, self._folders = known, for_files(given), folders
        self._plan, self._extras = Plan(), installed_extras()
        self._removed: dict[int, dict[str, str]] = {}  # by size and path: the digests of such files
        self._bases = {path: own["base_url"] for path, own in folders.items() if "base_url" in own}
        for path, options in folders.items():
            if "removed" in options and Path(path).is_absolute():
                self._removed.setdefault(options["size"], {})[path] = options["digest"]

    def plan(self, listing: Listing) -> Plan:
        plan, files = self._plan, dict(listing.files)
        plan.failures += listing.unreadable.values()
        for path in sorted(self._known.keys() - files.keys()):
            line = [path, *map(str, Path(path).parents)]
            if not listing.unreadable.keys().isdisjoint(line):
                continue
            if is_gone(path) or self._is_excluded(line, listing):
                plan.removals[path] = self._known[path]
            else:  # it is hidden or excluded, but was once asked for by name
                files[path] = self._known[path].name
        for path, name in files.items():
            old = self._known.get(path)
            try:
                if len(os.fsencode(path)) > _LONGEST_PATH:
                    raise InputError(f"Its path is longer than {_LONGEST_PATH:,} bytes. Move it.")
                self._compare(path, old.name if old else name, old)  # a document keeps its first name
            except OSError as error:
                plan.failures.append((old.name if old else name, unreadable(error)))
            except InputError as error:
                plan.failures.append((old.name if old else name, error))
        self._find_renames()
        return plan

    def _is_excluded(self, line: list[str], listing: Listing) -> bool:
        """`line` is a known file and the folders above it."""
        depth = next((n for n, path in enumerate(line) if path in listing.excluded), None)
        was_asked_for = "/" not in self._known[line[0]].name or any(
            path in self._folders for path in line[: (depth or 0) + 1]
        )
        return depth is not None and not was_asked_for

    def _usual(self, path: str) -> dict[str, Any]:
        above = (self._folders.get(str(folder), {}) for folder in reversed(Path(path).parents))
        return {name: value for options in above for name, value in for_files(options).items()}

    def _url(self, path: str) -> str | None:
        """By the nearest base URL."""
        for place in map(str, (path, *Path(path).parents) if self._bases else ()):
            if (base := self._bases.get(place)) is not None:
                inside = path[len(as_prefix(place)) :] or Path(path).name
                return below(base, inside.replace(os.sep, "/")) if base else None
        return None

    def _compare(self, path: str, name: str, old: SyncedDocument | None) -> None:
        status = os.stat(path)  # noqa: PTH116
        if not old and (removal := self._removal(path, status)):
            self._plan.kept_out[path] = removal
            return
        stamp, options = stamp_of(status), (old.origin.options if old else self._usual(path)) | self._given
        is_same = old is not None and self._look_again(path, status, old)
        url = self._url(path)
        if old and is_same and is_current(old.origin, self._given, self._extras):
            self._plan.keep(path, old, stamp, url)
            return
        _check_readable(path, status)
        origin = Origin("", VERSION, options, stamp, extras=self._extras, url=url)
        self._plan.reads.append(Step(path, name, old, origin))

    def _look_again(self, path: str, status: os.stat_result, old: SyncedDocument) -> bool:
        """Whether the file has its document's bytes. If not, that is stale until the file has been read."""
        made, stamp = old.origin, stamp_of(status)
        if stamp and stamp == made.stamp:
            return True
        may_be_same = stat.S_ISREG(status.st_mode) and status.st_size == made.size
        digest = digest_of(path) if may_be_same else None
        is_only_locked = digest == "" and status.st_mtime <= made.read_at and not made.is_stale
        is_same = digest == made.digest
        seen = replace(made, stamp=stamp if is_same else "", is_stale=not (is_same or is_only_locked))
        if seen != made:
            self._plan.restamps[old.id] = seen
        return is_same

    def _removal(self, path: str, status: os.stat_result) -> dict[str, Any] | None:
        """The note that a user removed this file, kept up with it through edits and renames."""
        own, stamp = self._folders.get(path, {}), stamp_of(status)
        gone = {digest: old for old, digest in self._removed.get(status.st_size, {}).items() if is_gone(old)}
        if "removed" not in own and not gone:
            return None
        digest = own["digest"] if stamp and stamp == own.get("stamp") else digest_of(path)
        how_long = own.get("removed") or self._folders.get(gone.get(digest, ""), {}).get("removed")
        now = {"removed": how_long, "size": status.st_size, "digest": digest, "stamp": stamp}
        return own | now if how_long else None

    def _find_renames(self) -> None:
        """A new file is the document of one that has gone, if it has the same bytes, format and options."""

        def identity(path: str, digest: str) -> tuple[str, str, str]:
            return digest, Path(path).suffix.lower(), repr(self._usual(path))

        plan = self._plan
        gone: dict[tuple[str, str, str], list[str]] = {}
        for path, old in plan.removals.items():
            if is_current(old.origin, self._given, self._extras):
                gone.setdefault(identity(path, old.origin.digest), []).append(path)
        steps, plan.reads = plan.reads, []
        for step in steps:
            if gone and not step.old and (twins := gone.get(identity(step.path, digest_of(step.path)))):
                plan.renames.append(replace(step, old=plan.removals.pop(twins.pop(0))))
            else:
                plan.reads.append(step)


def is_current(made: Origin, given: dict[str, Any], extras: list[str]) -> bool:
    """Whether the same bytes would be made into the same document again."""
    could_read_more = bool(made.unread or made.warnings) and made.extras != extras
    has_options = not given or same_options(made.options, made.options | given)
    return made.version == VERSION and not could_read_more and has_options


def for_files(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in ("attributes", "language") if name in options}


def stamp_of(status: os.stat_result) -> str:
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


def digest_of(path: str) -> str:
    """Nothing if it cannot be read. Then it counts as changed, and the attempt to read it is reported."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def is_gone(path: str) -> bool:
    """Only when the system says so. A file that cannot be looked at may still be there."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
