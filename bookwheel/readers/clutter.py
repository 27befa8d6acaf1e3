"""Which files are left out by their names, in a folder and in an archive."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_SYSTEM_FILES = {
    "thumbs.db",
    "desktop.ini",
    "__macosx",
    "__pycache__",
    "$recycle.bin",
    "system volume information",
}
_UNWANTED = {
    "an editor's backup": re.compile(
        r".*~|#.*#|~.*\.tmp|.*\.(?:bak|orig|rej|swp|wbk|xlk|asd)|.*\.\w+\.(?:old|backup|save(?:\.\d+)?)",
        re.I | re.S,
    ),
    "minified code": re.compile(r".*[.-]min\.(?:[cm]?js|css)", re.I | re.S),
    "a source map": re.compile(r".*\.(?:[cm]?[jt]s|css)\.map", re.I | re.S),
    "a package manager's lock file": re.compile(
        r".*\.lock(?:b|file)?|(?:packages?|pnpm|conda)[.-]lock\.(?:json|ya?ml)|pylock(?:\..*)?\.toml|npm-shrinkwrap\.json|go\.sum",
        re.I | re.S,
    ),
}


def is_clutter(name: str) -> bool:
    """A file or folder that is hidden, a lock of Office's, or the system's own."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def why_left_out(name: str) -> str:
    """For a file that is of no use to a search, but that someone might miss. Otherwise it gives nothing."""
    kind = next((kind for kind, pattern in _UNWANTED.items() if pattern.fullmatch(name)), "")
    return kind and f"It is {kind}, and was left out."


def is_pattern(pattern: str) -> bool:
    try:
        compile_patterns([pattern])
    except ValueError:
        return False
    return True


def compile_patterns(patterns: Iterable[str]) -> "GitIgnoreSpec":
    """They are written as in .gitignore."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)
