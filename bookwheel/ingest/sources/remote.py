"""The sync of a website, repository or bucket: its snapshot, compared with the store's documents."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any, ClassVar

from bookwheel.errors import InputError, SourceError, describe
from bookwheel.ingest.moves import by_name
from bookwheel.ingest.pipeline import VERSION
from bookwheel.ingest.plan import Plan, Step, for_files, is_current
from bookwheel.ingest.sources.address import Address
from bookwheel.ingest.sources.scratch import scratch_folder
from bookwheel.ingest.sources.snapshot import Entry, Known, Look, Snapshot
from bookwheel.ingest.sync import Survey, Sync
from bookwheel.readers import installed_extras
from bookwheel.readers.clutter import compile_patterns, is_clutter, why_left_out
from bookwheel.readers.reading import MAX_FILE_BYTES
from bookwheel.records import Origin, Report, SyncedDocument
from bookwheel.settings import Settings
from bookwheel.storage.catalogue.folders import FolderTable
from bookwheel.text.links import below
from bookwheel.text.normalise import storable

_LONGEST_PATH = 1500  # bytes; with the URL, it must fit an index of PostgreSQL's


@dataclass(kw_only=True)
class RemoteSync(Sync):
    """Its `path` is the URL without credentials."""

    rest: ClassVar[float] = 300
    address: Address
    settings: Settings = field(repr=False)

    def root(self) -> str:
        """The mark at its end keeps one source from lying within another."""
        return f"{self.path}#"

    def failure(self, error: Exception) -> Report:
        return Report(failed=[(self.path, describe(error))])

    @contextmanager
    def surveyed(self, root: str, table: FolderTable | None) -> Iterator[Survey]:
        survey = self._renamed(root, table)
        if not self.is_watching:
            survey.readmit(root)
        planner = _Planner(root, survey, for_files(self.given))
        snapshot_of: Callable[[Look], Snapshot] = import_module(f"{__package__}.{self.address.kind}").snapshot
        with scratch_folder() as scratch:
            notes = survey.folders[root].get("notes", {})
            snapshot = snapshot_of(
                Look(self.address, planner.known(), notes, planner.is_excluded, scratch, self.settings)
            )
            if not any(map(planner.is_wanted, snapshot.files)):
                raise SourceError(f"{self.path} has no file to read. Check the URL, and any patterns.")
            survey.set_options(root, survey.folders[root] | {"notes": snapshot.notes})
            survey.plan = planner.plan(snapshot)
            yield survey

    def _renamed(self, root: str, table: FolderTable | None) -> Survey:
        """With the documents of the source that had this name, whose stamps mean nothing here."""
        survey = Survey(table.options(), table.documents(root)) if table else Survey({}, {})
        for move in by_name(table, self.given.get("name"), root, survey.folders) if table else ():
            names = {
                move.applied_to(path): f"{self.given['name']}/{old.name.split('/', 1)[-1]}"
                for path, old in move.documents.items()
            }
            if move.old != root:
                survey.move_options(move, {"notes": {}})
                unstamped = {path: _unstamped(old) for path, old in move.documents.items()}
                move = replace(move, documents=unstamped)
            survey.move_documents(move, root, names)
        options = {name: value for name, value in survey.folders.get(root, {}).items() if name != "mounts"}
        survey.set_options(root, {"name": self.address.usual_name} | options | self.given | {"paths": []})
        return survey


def _unstamped(old: SyncedDocument) -> SyncedDocument:
    return old._replace(origin=replace(old.origin, stamp=""))


class _Planner:
    def __init__(self, root: str, survey: Survey, given: dict[str, Any]) -> None:
        self._prefix, self._survey, self._given = root + os.sep, survey, given
        self._options, self._extras, self._plan = survey.folders[root], installed_extras(), Plan()
        self._known = {source[len(self._prefix) :]: old for source, old in survey.known.items()}
        self._include, self._exclude = (
            compile_patterns(pattern.lower() for pattern in self._options.get(rule, ()))
            for rule in ("include", "exclude")
        )

    def known(self) -> dict[str, Known]:
        return {
            path: Known(old.origin.digest, old.origin.stamp if self._is_current(old) else "")
            for path, old in self._known.items()
            if self.is_wanted(path)
        }

    def is_excluded(self, path: str) -> bool:
        return self._exclude.match_file(path.lower())

    def is_wanted(self, path: str) -> bool:
        """By the rules of a folder."""
        steps = path.split("/")
        is_included = not self._options.get("include") or self._include.match_file(path.lower())
        is_left_out = self.is_excluded(path) or any(map(is_clutter, steps)) or why_left_out(steps[-1])
        return is_included and not is_left_out

    def plan(self, snapshot: Snapshot) -> Plan:
        plan = self._plan
        for path, reason in snapshot.failures.items():
            if not path or not self.is_excluded(path):
                plan.failures.append((self._name(path), InputError(reason)))
        for path, old in self._known.items():
            if not ((path in snapshot.files or path in snapshot.unseen) and self.is_wanted(path)):
                plan.removals[self._prefix + path] = old
        gone = {old.origin.digest: source for source, old in plan.removals.items() if self._is_current(old)}
        for path, entry in snapshot.files.items():
            if "removed" not in self._survey.folders.get(self._prefix + path, {}) and self.is_wanted(path):
                self._compare(path, entry, gone)
        return plan

    def _compare(self, path: str, entry: Entry, gone: dict[str, str]) -> None:
        plan, source, old = self._plan, self._prefix + path, self._known.get(path)
        url = below(base, path) if (base := self._options.get("base_url")) else entry.url
        is_same = old and (
            entry.digest == old.origin.digest or (entry.stamp and entry.stamp == old.origin.stamp)
        )
        if old and is_same and self._is_current(old):
            plan.keep(source, old, entry.stamp, url)
            return
        if old and not is_same:  # until the new version has been read
            plan.restamps[old.id] = replace(old.origin, stamp="", is_stale=True)
        options = (old.origin.options if old else for_files(self._options)) | self._given
        origin = Origin("", VERSION, options, entry.stamp, extras=self._extras, url=url)
        name = old.name if old else self._name(path, entry.suffix)
        step = Step(source, name, old, origin, entry.fetch, entry.attributes)
        if entry.size > MAX_FILE_BYTES or len(os.fsencode(path)) > _LONGEST_PATH:
            limits = f"{MAX_FILE_BYTES >> 20} MB, or its path is over {_LONGEST_PATH:,} bytes"
            plan.failures.append((name, InputError(f"It is over the limit of {limits}. Exclude it.")))
        elif not old and (twin := gone.get(entry.digest)) and _suffix(twin) == _suffix(source):
            plan.renames.append(replace(step, old=plan.removals.pop(gone.pop(entry.digest))))
        else:
            plan.reads.append(step)

    def _is_current(self, old: SyncedDocument) -> bool:
        return is_current(old.origin, self._given, self._extras)

    def _name(self, path: str, suffix: str = "") -> str:
        name = f"{self._options['name']}/{path}"
        return storable(name + "index" * bool(suffix and name.endswith("/")) + suffix).removesuffix("/")


def _suffix(source: str) -> str:
    return PurePosixPath(source).suffix.lower()
