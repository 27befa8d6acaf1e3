"""Finding the files below a path. Paths are strings here: a Path for each would be most of the cost."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bookwheel.errors import InputError, NotFoundError
from bookwheel.ingest.readers.decoding import decode
from bookwheel.text.normalise import storable

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_CLUTTER = {
    "thumbs.db",
    "desktop.ini",
    "__macosx",
    "__pycache__",
    "$recycle.bin",
    "system volume information",
}
Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]  # each with the folder that its patterns are relative to


@dataclass
class Listing:
    files: dict[str, str] = field(default_factory=dict)  # by path: the name for its document
    unreadable: list[tuple[str, OSError]] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)  # files and folders that a rule leaves out
    outward_links: list[str] = field(default_factory=list)
    is_empty: bool = True


def locate(path: str | os.PathLike[str]) -> Path:
    """One spelling for a path, however it was typed. A link to a file keeps its own name."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"Give the path of a file or folder, not {path!r}.")
    try:
        given = Path(path).expanduser()
        return given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot use the path {storable(str(path))[:200]!r} ({error}).") from error


def check_patterns(patterns: str | Sequence[str] | None) -> list[str] | None:
    if patterns is None:
        return None
    listed = [patterns] if isinstance(patterns, str) else list(patterns)
    try:
        _compile(listed)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"A pattern must be written as in .gitignore, such as *.pdf or drafts/ ({error})."
        ) from error
    return [pattern for pattern in listed if pattern.strip()]


def require_source(root: Path, library: Path | None) -> None:
    if not os.path.lexists(root):
        raise NotFoundError(f"There is no file or folder at {storable(str(root))}. Check the path.")
    if root == library:
        raise InputError(f"{root} is the library's own folder. Keep the library and the documents apart.")


def list_files(root: Path, library: Path | None, include: Sequence[str], exclude: Sequence[str]) -> Listing:
    require_source(root, library)
    if not root.is_dir():
        return Listing({str(root): storable(root.name)}, is_empty=False)
    walk = _Walk(root, library, include, exclude)
    waiting = [(str(root), _inherited_rules(root))]
    while waiting:
        waiting += reversed(walk.visit(*waiting.pop()))
    return walk.listing


class _Walk:
    def __init__(
        self, root: Path, library: Path | None, include: Sequence[str], exclude: Sequence[str]
    ) -> None:
        self.listing = Listing()
        self._root, self._library = _as_prefix(root), str(library)
        self._name_starts = len(_as_prefix(root.parent))
        # Without regard to case, so that *.pdf means REPORT.PDF too.
        self._include = _compile([pattern.lower() for pattern in include]) if include else None
        self._exclude = _compile([pattern.lower() for pattern in exclude]) if exclude else None

    def visit(self, folder: str, rules: Rules) -> list[tuple[str, Rules]]:
        """List a folder's files, and give its folders."""
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
            if any(entry.name == ".gitignore" for entry in entries):
                rules += _rules_in(Path(folder))
        except OSError as error:  # without its rules, files that are meant to stay out could get in
            self.listing.unreadable.append((self._name(folder), error))
            return []
        self.listing.is_empty &= not entries
        return [(entry.path, rules) for entry in entries if self._note(entry, rules)]

    def _note(self, entry: os.DirEntry[str], rules: Rules) -> bool:
        """Returns whether it is a folder to go into."""
        if (
            entry.name.startswith((".", "~$"))
            or entry.name.lower() in _CLUTTER
            or entry.path == self._library
        ):
            return False
        is_folder = entry.is_dir(follow_symlinks=False)
        if self._is_excluded(entry.path + os.sep * is_folder, rules, is_folder=is_folder):
            self.listing.excluded.add(entry.path)
            return False
        if entry.is_symlink():
            target = Path(os.path.realpath(entry.path))
            if not _as_prefix(target).startswith(self._root) and os.path.lexists(target):
                self.listing.outward_links.append(self._name(entry.path))
                self.listing.excluded.add(entry.path)
                return False
            if target.is_dir():  # it is listed where it really is
                self.listing.excluded.add(entry.path)
                return False
        if not is_folder:
            self.listing.files[entry.path] = self._name(entry.path)
        return is_folder

    def _is_excluded(self, path: str, rules: Rules, *, is_folder: bool) -> bool:
        if self._exclude and self._exclude.match_file(path[len(self._root) :].lower()):
            return True
        if self._include and not is_folder and not self._include.match_file(path[len(self._root) :].lower()):
            return True
        for base, patterns in reversed(rules):  # the nearest .gitignore has the last word
            if (verdict := patterns.check_file(path[len(base) :]).include) is not None:
                return verdict
        return False

    def _name(self, path: str) -> str:
        return storable(path[self._name_starts :].replace(os.sep, "/"))


def _inherited_rules(root: Path) -> Rules:
    """From the folders above, up to the top of the git repository, unless they leave out `root` itself."""
    depth = next((n for n, folder in enumerate([root, *root.parents]) if os.path.lexists(folder / ".git")), 0)
    above = [folder for folder in reversed(root.parents[:depth]) if os.access(folder / ".gitignore", os.R_OK)]
    rules = tuple(rule for folder in above for rule in _rules_in(folder))
    return tuple(
        (base, spec) for base, spec in rules if not spec.match_file(_as_prefix(root)[len(base) :] + "\0")
    )


def _rules_in(folder: Path) -> Rules:
    file = folder / ".gitignore"
    try:
        lines = decode(file.read_bytes())[0].split("\n") if file.is_file() else []
    except InputError as error:
        raise OSError(0, "its .gitignore is not text") from error
    return ((_as_prefix(folder), _compile(list(filter(_is_valid, lines)))),)


def _is_valid(pattern: str) -> bool:
    """git passes over a malformed pattern."""
    try:
        _compile([pattern])
    except ValueError:
        return False
    return True


def _compile(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def _as_prefix(folder: Path) -> str:
    return str(folder).rstrip(os.sep) + os.sep
