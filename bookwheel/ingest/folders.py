"""Finding the files below a path. Paths are strings here: a Path for each would be most of the cost."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bookwheel.errors import InputError, NotFoundError
from bookwheel.ingest.patterns import Folders, Rules, as_prefix
from bookwheel.text.normalise import storable

_CLUTTER = {
    "thumbs.db",
    "desktop.ini",
    "__macosx",
    "__pycache__",
    "$recycle.bin",
    "system volume information",
}


@dataclass
class Listing:
    files: dict[str, str] = field(default_factory=dict)  # by path: the name for its document
    unreadable: dict[str, tuple[str, OSError]] = field(default_factory=dict)  # by path: its name, and why
    excluded: set[str] = field(default_factory=set)  # files and folders that a rule leaves out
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


def require_source(root: Path, library: Path | None) -> None:
    if not os.path.lexists(root):
        raise NotFoundError(f"There is no file or folder at {storable(str(root))}. Check the path.")
    if root == library:
        raise InputError(f"{root} is the library's own folder. Keep the library and the documents apart.")


def list_files(root: Path, library: Path | None, folders: Folders) -> Listing:
    require_source(root, library)
    if not root.is_dir():
        return Listing({str(root): storable(root.name)})
    walk = _Walk(root, library, folders)
    waiting: list[tuple[str, Rules, int | None]] = [(str(root), Rules.above(root, folders), None)]
    while waiting:
        waiting += reversed(walk.visit(*waiting.pop()))
    return walk.listing


class _Walk:
    def __init__(self, root: Path, library: Path | None, folders: Folders) -> None:
        self.listing = Listing()
        self._library, self._folders = str(library), folders
        self._name_starts = len(as_prefix(root.parent))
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
            self.listing.unreadable[folder] = self._name(folder), error
            return []
        if device != outer_device:
            self.listing.mounts[folder] = device
        return [(entry.path, rules, device) for entry in entries if self._note(entry, rules)]

    def _note(self, entry: os.DirEntry[str], rules: Rules) -> bool:
        """Returns whether it is a folder to go into."""
        if (
            entry.name.startswith((".", "~$"))
            or entry.name.lower() in _CLUTTER
            or entry.path == self._library
        ):
            return False
        is_folder = entry.is_dir(follow_symlinks=False)
        if rules.leave_out(entry.path, is_folder=is_folder):
            self.listing.excluded.add(entry.path)
            return False
        if entry.is_symlink():  # which could lead anywhere, or round in a circle
            self.listing.excluded.add(entry.path)
            self.listing.links[self._name(entry.path)] = os.path.realpath(entry.path)
        elif not is_folder:
            self.listing.files[entry.path] = self._name(entry.path)
        return is_folder

    def _name(self, path: str) -> str:
        return storable(path[self._name_starts :].replace(os.sep, "/"))
