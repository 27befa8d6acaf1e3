"""Noticing that a folder or file which was ingested is now somewhere else, so that its documents follow it.

A wrong guess would take documents away from a folder that is only offline, or that was a temporary one. So
it takes a link that has been re-pointed, or an old place that is gone and a new one with the same content.
"""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError
from bookwheel.ingest.folders import Folders, Listing, as_prefix, locate
from bookwheel.ingest.pipeline import same_options
from bookwheel.ingest.plan import digest_of, is_gone, stamp_of
from bookwheel.records import SyncedDocument
from bookwheel.storage.catalogue.folders import FolderTable
from bookwheel.text.links import is_url

Documents = dict[str, SyncedDocument]  # by path
_PLACES_TRIED = 3
_STILL_THERE = (
    "This folder is gone, and its documents still answer. If the new one takes its place, remove them."
)


@dataclass(frozen=True)
class Move:
    old: str
    new: str
    documents: Documents  # at their old paths

    def applied_to(self, path: str) -> str:
        return self.new + path[len(self.old) :] if is_within(path, self.old) else path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(as_prefix(folder))


def repointed(table: FolderTable, typed: str, root: str, folders: Folders) -> list[Move]:
    """What `typed` led to before, unless another path that was ingested still leads there."""
    return [
        Move(old, root, table.documents(old))
        for old, options in folders.items()
        if old != root
        and typed in options.get("paths", ())
        and not any(os.path.lexists(path) and str(locate(path)) == old for path in options["paths"])
    ]


def by_name(table: FolderTable, name: str | None, root: str, folders: Folders) -> list[Move]:
    """What is at `root` takes the name, and a source that has the name already moves there."""
    if name is None or (holder := _holder(name, root, folders)) == root:
        return []
    theirs = table.documents(holder) if holder else {}
    own = {path: old for path, old in table.documents(root).items() if path not in theirs}
    return [Move(root, root, own), *([Move(holder, root, theirs)] if holder else [])]


def _holder(name: str, root: str, folders: Folders) -> str | None:
    """A source that is only called after its folder gives up that name once the folder is gone."""
    called = [
        path
        for path, own in folders.items()
        if own.keys() & {"paths", "mounts"} and own.get("name", Path(path).name) == name
    ]
    if given := [path for path in called if folders[path].get("is_named")]:
        return given[0]
    others = [path for path in called if path != root]
    if len(others) > 1 or any(is_url(path) or not _is_vacated(path) for path in others):
        raise InputError(
            f"Another source is already called {name!r}: see `bookwheel sources`. To replace it, first "
            "ingest it with that name. Otherwise remove it, or choose another name."
        )
    return others[0] if others else None


class MoveFinder:
    """Compares what has gone from the disk with the files below one root."""

    def __init__(self, table: FolderTable, listing: Listing, known: Documents) -> None:
        self._table, self._files, self._known = table, listing.files, known
        self.warnings: list[tuple[str, str]] = []

    def folders(self, folders: Folders, given: dict[str, Any]) -> Iterator[Move]:
        moved: list[str] = []
        for old, options in sorted(folders.items()):
            is_another = options.get("is_named") and given.get("name", options["name"]) != options["name"]
            is_candidate = (
                "mounts" in options and not is_another and _is_vacated(old) and _agree(options, given)
            )
            if not is_candidate or any(is_within(old, outer) for outer in moved):
                continue
            documents = self._table.documents(old)
            places = self._places(old, documents)
            moves = [] if _is_offline(old, options) else [Move(old, place, documents) for place in places]
            if move := next(filter(self._has_same_content, moves), None):
                moved.append(old)
                yield move
            elif places and not documents.keys() <= self._known.keys():  # or this sync removes them
                self.warnings.append((Path(old).name, _STILL_THERE))

    def single_files(self, given: dict[str, Any]) -> Iterator[Move]:
        """Those that were ingested by their own paths, and so have no folder to move with."""
        sizes = {path: _size(path) for path in self._files if path not in self._known}
        found = self._table.single_files(set(sizes.values())) if sizes else {}
        gone = {
            (old.origin.size, old.origin.digest, Path(path).suffix): path
            for path, old in found.items()
            if path not in self._known and is_gone(path) and _agree(old.origin.options, given)
        }
        wanted = {size for size, _, _ in gone}
        for path, size in sizes.items():
            if size in wanted and (old := gone.pop((size, digest_of(path), Path(path).suffix), None)):
                yield Move(old, path, {old: found[old]})

    def _places(self, old: str, documents: Documents) -> list[str]:
        """The folders that have the most files of the same names."""
        endings = {path[len(old) :] for path in documents}
        votes = Counter(
            path[:start]
            for path in (self._files if endings else ())
            for start, letter in enumerate(path)
            if letter == os.sep and path[start:] in endings
        )
        return [place for place, _ in votes.most_common(_PLACES_TRIED)]

    def _has_same_content(self, move: Move) -> bool:
        """Renaming a folder leaves its files' stamps as they were, which no copy does."""
        pairs = [(move.applied_to(path), old.origin) for path, old in move.documents.items()]
        if any(origin.stamp and origin.stamp == _stamp(path) for path, origin in pairs):
            return True
        same = [o.size for path, o in pairs if o.size == _size(path) and o.digest == self._digest(path)]
        return 2 * len(same) > len(pairs) and 2 * sum(same) > sum(origin.size for _, origin in pairs)

    def _digest(self, path: str) -> str:
        return self._known[path].origin.digest if path in self._known else digest_of(path)


def _agree(options: dict[str, Any], given: dict[str, Any]) -> bool:
    """The same files with other attributes may well be another customer's."""
    return "attributes" not in given or same_options(options.get("attributes", {}), given["attributes"])


def _is_vacated(folder: str) -> bool:
    """It is gone, or an empty one stands in its place."""
    try:
        return not any(Path(folder).iterdir())
    except OSError:
        return not os.path.lexists(folder)


def _is_offline(folder: str, options: dict[str, Any]) -> bool:
    """Whether it was on another disk than what is left of its path."""
    nearest = next((path for path in (Path(folder), *Path(folder).parents) if os.path.lexists(path)), None)
    return nearest is None or options["mounts"].get(folder) != nearest.lstat().st_dev


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return -1


def _stamp(path: str) -> str:
    try:
        return stamp_of(Path(path).stat())
    except OSError:
        return ""
