"""A bucket, or any other file system that fsspec has."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from bookwheel.errors import InputError, MissingExtraError, SourceError, describe
from bookwheel.ingest.sources.address import Address
from bookwheel.ingest.sources.snapshot import Entry, Look, Snapshot
from bookwheel.readers.clutter import is_clutter
from bookwheel.readers.reading import MAX_FILE_BYTES

# Each file system has its own names for a file's version.
_VERSIONS = ("ETag", "etag", "generation", "md5Hash", "sha", "mtime", "last_modified", "modify")


def snapshot(look: Look) -> Snapshot:
    """Folder by folder, because fsspec's own walk passes over one that fails, as if it were empty."""
    system, top = _open(look.address)
    found, waiting = Snapshot(), [top]
    while waiting:
        folder = waiting.pop()
        for info in _list(look.address, system, folder, is_top=folder == top):
            name = info["name"].rstrip("/")
            path = name.removeprefix(top).strip("/") or name.rpartition("/")[2]
            if info.get("islink") or is_clutter(name.rpartition("/")[2]):
                continue
            if info["type"] == "directory" and len(name) > len(folder):
                waiting.append(name)
            elif info["type"] == "file" and name == info["name"]:  # one that ends in / marks a folder
                fetch = partial(_download, look.address, system, name)
                found.files[path] = Entry(_stamp(info), fetch, size=info.get("size") or 0)
    return found


def _open(address: Address) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs
        from fsspec.registry import get_filesystem_class

        get_filesystem_class(address.parts.scheme)
    except ImportError as error:
        raise MissingExtraError(f"It needs fsspec and its driver ({error})", "buckets") from error
    except ValueError as error:
        raise InputError(f"Bookwheel cannot read {address.parts.scheme}:// URLs. Check the URL.") from error
    with _reported(address, f"{address.public} could not be opened"):
        system, top = url_to_fs(address.parts.geturl(), skip_instance_cache=True)
    return system, top.rstrip("/") or top


def _list(address: Address, system: Any, folder: str, is_top: bool) -> list[dict[str, Any]]:
    """Some servers go on listing a folder whose last file has been deleted, and then do not find it."""
    with _reported(address, f"{address.public} could not be listed"):
        try:
            return list(system.ls(folder, detail=True))
        except FileNotFoundError:
            if is_top:
                raise
            return []


def _stamp(info: dict[str, Any]) -> str:
    versions = [str(info[name]) for name in _VERSIONS if info.get(name)]
    return " ".join([str(info.get("size")), *versions]) if versions else ""


def _download(address: Address, system: Any, name: str) -> bytes:
    with _reported(address, "It could not be downloaded"), system.open(name, "rb") as file:
        return bytes(file.read(MAX_FILE_BYTES))


@contextmanager
def _reported(address: Address, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each driver has its own
        cause = address.redacted(describe(error))
        raise SourceError(f"{what} ({cause}). Check the URL, and the credentials.") from None
