"""Finding the files below a path."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bookwheel.errors import InputError, NotFoundError
from bookwheel.text.normalise import storable


@dataclass
class Listing:
    files: dict[Path, str] = field(default_factory=dict)  # each with its document's name
    unreadable: list[tuple[str, OSError]] = field(default_factory=list)


def locate(path: str | os.PathLike[str]) -> Path:
    """One spelling for a path, however it was typed. A link to a file keeps its own name."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"Give the path of a file or folder, not {path!r}.")
    try:
        given = Path(path).expanduser()
        return given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot use the path {storable(str(path))[:200]!r} ({error}).") from error


def list_files(root: Path, library: Path | None) -> Listing:
    """Hidden files and the library's own are left out, and links to folders are not followed."""
    listing = Listing()

    def name(path: Path) -> str:
        return storable(path.relative_to(root.parent).as_posix())

    def note(error: OSError) -> None:
        listing.unreadable.append((name(Path(error.filename)), error))

    if not os.path.lexists(root):
        raise NotFoundError(f"There is no file or folder at {storable(str(root))}. Check the path.")
    if root == library:
        raise InputError(f"{root} is the library's own folder. Keep the library and the documents apart.")
    if not root.is_dir():
        listing.files[root] = name(root)
        return listing
    for folder, folders, files in os.walk(root, onerror=note):
        folders[:] = sorted(
            sub for sub in folders if not sub.startswith(".") and Path(folder, sub) != library
        )
        for path in (Path(folder, file) for file in sorted(files) if not file.startswith(".")):
            listing.files[path] = name(path)
    return listing
