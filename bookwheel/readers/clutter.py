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
_BACKUP = re.compile(
    r".*~|#.*#|~.*\.tmp|.*\.(?:bak|orig|rej|swp|wbk|xlk|asd)|.*\.\w+\.(?:old|backup|save(?:\.\d+)?)",
    re.I | re.S,
)


def is_clutter(name: str) -> bool:
    """A file or folder that is hidden, a lock of Office's, or the system's own."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def is_backup(name: str) -> bool:
    return bool(_BACKUP.fullmatch(name))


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
