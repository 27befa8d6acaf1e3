"""What is left out of a folder: by .gitignore files, and by the user's include and exclude patterns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bookwheel.errors import InputError
from bookwheel.text.decoding import decode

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
            ignored = [line for line in ignored if not _compile([line]).match_file(inside)]
            excluded = [
                p for p in options.get("exclude", ()) if not _compile([p.lower()]).match_file(inside.lower())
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
            return ((as_prefix(folder), _compile(patterns)),) if patterns else ()

        return Rules(
            self.ignored + specs(ignored),
            self.excluded + specs([pattern.lower() for pattern in excluded]),
            self.included if included is None else specs([pattern.lower() for pattern in included]),
        )


def check_patterns(patterns: str | Sequence[str] | None) -> list[str] | None:
    if patterns is None:
        return None
    listed = [patterns] if isinstance(patterns, str) else list(patterns)
    if wrong := [pattern for pattern in listed if not isinstance(pattern, str) or not _is_valid(pattern)]:
        raise InputError(f"Write a pattern as in .gitignore, such as *.pdf or drafts/, not {wrong[0]!r}.")
    return [pattern for pattern in listed if pattern.strip()]


def as_prefix(folder: Path | str) -> str:
    return str(folder).rstrip(os.sep) + os.sep


def _read_gitignore(folder: Path) -> list[str]:
    """Like git, it passes over a malformed pattern."""
    file = folder / ".gitignore"
    try:
        return list(filter(_is_valid, decode(file.read_bytes())[0].splitlines())) if file.is_file() else []
    except InputError as error:
        raise OSError(0, "its .gitignore is not text") from error


def _is_valid(pattern: str) -> bool:
    try:
        _compile([pattern])
    except ValueError:
        return False
    return True


def _compile(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)
