"""Finding the files below a path, and the rules that leave some out.

Paths are strings here: a Path for each file would be most of the cost.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bookwheel.errors import InputError, NotFoundError
from bookwheel.readers.clutter import compile_patterns, is_clutter, is_pattern, why_left_out
from bookwheel.text.decoding import decode
from bookwheel.text.normalise import storable

# What a cloud drive leaves in the place of a file that it has taken off the disk.
_ICLOUD_STUB = re.compile(r"\.(.+)\.icloud", re.S)
_EMPTY_STUB = re.compile(r"(.+)\.(?:nextcloud|owncloud|cloudf?|rsls[a-z]?|bts)", re.S)
_GOOGLE_LINKS = (".gdoc", ".gsheet", ".gslides")


if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Folders = dict[str, dict[str, Any]]  # the options of each folder that has been synced, by its path
_Specs = tuple[tuple[str, "GitIgnoreSpec"], ...]  # each with the folder that its patterns are relative to


@dataclass(frozen=True)
class Rules:
    ignored: _Specs = ()
    # These two are in lower case, so that *.pdf means REPORT.PDF too.
    excluded: _Specs = ()
    included: _Specs = ()

    @classmethod
    def above(cls, root: Path, folders: Folders) -> "Rules":
        """Those of the folders above, less the patterns that would leave out `root`, which was asked for."""
        top = next((folder for folder in [root, *root.parents] if os.path.lexists(folder / ".git")), root)
        rules = cls()
        for folder in reversed(root.parents):
            in_repository = folder.is_relative_to(top) and os.access(folder / ".gitignore", os.R_OK)
            options, inside = folders.get(str(folder), {}), as_prefix(root)[len(as_prefix(folder)) :] + "\0"
            ignored = _read_gitignore(folder) if in_repository else []
            ignored = [line for line in ignored if not compile_patterns([line]).match_file(inside)]
            excluded = [
                p
                for p in options.get("exclude", ())
                if not compile_patterns([p.lower()]).match_file(inside.lower())
            ]
            rules = rules._with(folder, ignored, excluded, options.get("include"))
        return rules

    def entering(self, folder: Path, folders: Folders) -> "Rules":
        options = folders.get(str(folder), {})
        return self._with(folder, _read_gitignore(folder), options.get("exclude", ()), options.get("include"))

    def leave_out(self, path: str, *, is_folder: bool) -> bool:
        path += os.sep * is_folder
        if self.excluded and any(spec.match_file(path[len(base) :].lower()) for base, spec in self.excluded):
            return True
        for base, spec in () if is_folder else self.included:
            if not spec.match_file(path[len(base) :].lower()):
                return True
        for base, spec in reversed(self.ignored):  # the nearest .gitignore has the last word
            if (verdict := spec.check_file(path[len(base) :]).include) is not None:
                return verdict
        return False

    def _with(
        self, folder: Path, ignored: Sequence[str], excluded: Sequence[str], included: Sequence[str] | None
    ) -> "Rules":
        """Exclusions add up, but only the nearest `include` counts."""

        def specs(patterns: Sequence[str]) -> _Specs:
            return ((as_prefix(folder), compile_patterns(patterns)),) if patterns else ()

        return Rules(
            self.ignored + specs(ignored),
            self.excluded + specs([pattern.lower() for pattern in excluded]),
            self.included if included is None else specs([pattern.lower() for pattern in included]),
        )


def check_patterns(patterns: str | Sequence[str] | None) -> list[str] | None:
    if patterns is None:
        return None
    listed = [patterns] if isinstance(patterns, str) else list(patterns)
    if wrong := [pattern for pattern in listed if not isinstance(pattern, str) or not is_pattern(pattern)]:
        raise InputError(f"Write a pattern as in .gitignore, such as *.pdf or drafts/, not {wrong[0]!r}.")
    return [pattern for pattern in listed if pattern.strip()]


def as_prefix(folder: Path | str) -> str:
    return str(folder).rstrip(os.sep) + os.sep


def _read_gitignore(folder: Path) -> list[str]:
    """Like git, it passes over a malformed pattern."""
    file = folder / ".gitignore"
    try:
        return list(filter(is_pattern, decode(file.read_bytes())[0].splitlines())) if file.is_file() else []
    except InputError as error:
        raise OSError(0, "its .gitignore is not text") from error


@dataclass
class Listing:
    files: dict[str, str] = field(default_factory=dict)  # by path: the name for its document
    unreadable: dict[str, tuple[str, InputError]] = field(default_factory=dict)  # by path: its name, and why
    excluded: set[str] = field(default_factory=set)  # files and folders that a rule leaves out
    unwanted: dict[str, str] = field(default_factory=dict)  # by name: why it is left out
    links: dict[str, str] = field(default_factory=dict)  # by name: where it points
    mounts: dict[str, int] = field(default_factory=dict)  # the device of the root, and of disks below it


def locate(path: str | os.PathLike[str]) -> Path:
    """One spelling for a path, however it was typed. A link to a file keeps its own name."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"Give the path of a file or folder, not {path!r}.")
    try:
        given = Path(path).expanduser()
        return given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot use the path {storable(str(path))[:200]!r} ({error}).") from error


def as_typed(path: str | os.PathLike[str]) -> str:
    """Absolute, with its links kept, since they may lead elsewhere next time."""
    given, here = Path(path).expanduser(), os.environ.get("PWD", "")  # a shell's own name for where it is
    if not given.is_absolute() and Path(here).is_absolute() and Path(here).resolve() == Path.cwd():
        given = here / given
    return str(locate(given) if ".." in given.parts else given.absolute())


def unreadable(error: OSError) -> InputError:
    return InputError(
        f"It could not be opened ({error.strerror}). Check its permissions, and that its disk is there."
    )


def require_source(root: Path, library: Path | None) -> None:
    if not os.path.lexists(root):
        raise NotFoundError(f"There is no file or folder at {storable(str(root))}. Check the path.")
    if root == library:
        raise InputError(f"{root} is the library's own folder. Keep the library and the documents apart.")


def list_files(root: Path, library: Path | None, folders: Folders) -> Listing:
    require_source(root, library)
    if not root.is_dir():
        name = folders.get(str(root), {}).get("name")
        return Listing({str(root): storable(f"{name}/{root.name}" if name else root.name)})
    walk = _Walk(root, library, folders)
    waiting: list[tuple[str, Rules, int | None]] = [(str(root), Rules.above(root, folders), None)]
    while waiting:
        waiting += reversed(walk.visit(*waiting.pop()))
    return walk.listing


class _Walk:
    def __init__(self, root: Path, library: Path | None, folders: Folders) -> None:
        self.listing = Listing()
        self._library, self._folders = str(library), folders
        self._root, self._root_name = str(root), folders.get(str(root), {}).get("name", root.name)
        self._mounts = {
            path: device for known in folders.values() for path, device in known.get("mounts", {}).items()
        }

    def visit(
        self, folder: str, rules: Rules, outer_device: int | None
    ) -> list[tuple[str, Rules, int | None]]:
        """List a folder's files, and give its folders."""
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
            device = Path(folder).stat().st_dev
            if not entries and self._mounts.get(folder, device) != device:
                self.listing.mounts[folder] = self._mounts[folder]
                raise OSError(0, "its disk is not mounted")
            rules = rules.entering(Path(folder), self._folders)
        except OSError as error:  # without its rules, too: files that are meant to stay out could get in
            self.listing.unreadable[folder] = self._name(folder), unreadable(error)
            return []
        if device != outer_device:
            self.listing.mounts[folder] = device
        return [(entry.path, rules, device) for entry in entries if self._note(entry, rules)]

    def _note(self, entry: os.DirEntry[str], rules: Rules) -> bool:
        """Returns whether it is a folder to go into."""
        if (path := _stands_for(entry)) and not rules.leave_out(path, is_folder=False):
            advice = "It is only in the cloud. Download it, or have the drive keep it on this disk."
            self.listing.unreadable[path] = self._name(path), InputError(advice)
        if path:
            return False
        if is_clutter(entry.name) or entry.path == self._library:
            return False
        is_folder = entry.is_dir(follow_symlinks=False)
        if rules.leave_out(entry.path, is_folder=is_folder):
            self.listing.excluded.add(entry.path)
            return False
        if entry.is_symlink():  # which could lead anywhere, or round in a circle
            self.listing.excluded.add(entry.path)
            self.listing.links[self._name(entry.path)] = os.path.realpath(entry.path)
        elif not is_folder and (reason := why_left_out(entry.name)):
            self.listing.excluded.add(entry.path)
            self.listing.unwanted[self._name(entry.path)] = reason
        elif not is_folder:
            self.listing.files[entry.path] = self._name(entry.path)
        return is_folder

    def _name(self, path: str) -> str:
        return storable((self._root_name + path[len(self._root) :]).replace(os.sep, "/"))


def _stands_for(entry: os.DirEntry[str]) -> str | None:
    """The path of the file or folder, if this is a cloud drive's stub for one."""
    if entry.name.endswith(_GOOGLE_LINKS):
        return entry.path
    found = _ICLOUD_STUB.fullmatch(entry.name)
    with suppress(OSError):
        if (named := _EMPTY_STUB.fullmatch(entry.name)) and entry.stat().st_size <= 1:
            found = named
    if not found or found[1].startswith("."):
        return None
    path = entry.path.removesuffix(entry.name) + found[1]
    return None if os.path.lexists(path) else path
