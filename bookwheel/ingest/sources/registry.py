"""Naming, listing and removing a store's sources, of whatever kind."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError, NotFoundError
from bookwheel.ingest.folders import Folders, locate
from bookwheel.ingest.moves import is_within
from bookwheel.ingest.sources.address import Address
from bookwheel.ingest.sources.scratch import sweep
from bookwheel.records import SourceInfo
from bookwheel.storage import Storage
from bookwheel.text.links import as_link, is_url
from bookwheel.text.normalise import storable

_LONGEST_NAME = 200


def source_options(name: object, base_url: object) -> dict[str, Any]:
    """Those that are given. An empty `base_url` clears it."""
    options: dict[str, Any] = {}
    if name is not None:
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise InputError("A source's name must be a line of text, such as help.")
        if len(name) > _LONGEST_NAME or "/" in name:
            raise InputError(f"A source's name must have at most {_LONGEST_NAME} characters, and no slash.")
        options |= {"name": name, "is_named": True}
    if base_url is not None:
        link = as_link(base_url)
        if base_url != "" and (not link or {"?", "#"} & {*link}):
            raise InputError("A base URL must start with http:// or https://, and have no query or fragment.")
        options["base_url"] = link or ""
    return options


def list_sources(storage: Storage, store: str) -> list[SourceInfo]:
    table = storage.folders(store)
    found = [
        SourceInfo(
            name=_name(root, options),
            location=storable(_location(root)),
            documents=table.count(root),
            synced_at=datetime.fromtimestamp(options["synced_at"], UTC) if "synced_at" in options else None,
            failed=[(name, reason) for name, reason in options.get("failed", ())],
        )
        for root, options in _sources(table.options()).items()
    ]
    return sorted(found, key=lambda source: (source.name, source.location))


def failures_to_show(storage: Storage, store: str) -> list[tuple[str, str]]:
    """For a server's clients. The failure of a whole source may quote its path, so it is reworded."""
    found = set()
    for root, options in storage.folders(store).options().items():
        if options.get("is_down"):
            found.add((_name(root, options), "The source could not be read. `bookwheel sources` says why."))
        else:
            found.update((name, reason) for name, reason in options.get("failed", ()))
    return sorted(found)


def remove_source(storage: Storage, store: str, name_or_location: str) -> int:
    """A source that lies within it stays. Gives the number of documents that were removed."""
    table = storage.folders(store)
    folders = table.options()
    root = _find(_sources(folders), name_or_location)
    inner = [other for other in _sources(folders) if other != root and is_within(other, root)]

    def is_own(path: str) -> bool:
        return is_within(path, root) and not any(is_within(path, other) for other in inner)

    documents = [old.id for path, old in table.documents(root).items() if is_own(path)]
    storage.documents(store).remove(documents)
    table.relocate({}, dict.fromkeys(filter(is_own, folders)))
    storage.indexes(store).prepare()
    sweep()
    return len(documents)


def _sources(folders: Folders) -> Folders:
    """The others are single files that are kept out."""
    return {root: options for root, options in folders.items() if options.keys() & {"paths", "mounts"}}


def _find(sources: Folders, given: str) -> str:
    place = Address.of(given).public if is_url(given) else str(locate(given))
    named = [root for root, options in sources.items() if _name(root, options) == given]
    found = named or [root for root in sources if _location(root) in (given, place)]
    if len(found) > 1:
        places = ", ".join(storable(_location(root)) for root in found[:20])
        raise InputError(f"Several sources are named {given!r}. Use one of their locations: {places}.")
    if not found:
        shown = place if is_url(given) else given
        raise NotFoundError(f"The store has no source {shown[:200]!r}. `bookwheel sources` lists them.")
    return found[0]


def _name(root: str, options: dict[str, Any]) -> str:
    return storable(options.get("name", Path(root).name))


def _location(root: str) -> str:
    return root.removesuffix("#") if is_url(root) else root
