"""What every kind of source is given, and what it gives back. A file's path is relative, with slashes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bookwheel.ingest.sources.address import Address
from bookwheel.records import Value
from bookwheel.settings import Settings


@dataclass(frozen=True)
class Known:
    """A file that has a document."""

    digest: str
    stamp: str  # nothing, if it is to be read again whether it has changed or not


@dataclass(frozen=True)
class Look:
    address: Address
    known: Mapping[str, Known]
    notes: dict[str, Any]  # those of the last snapshot
    is_excluded: Callable[[str], bool]
    scratch: Path  # a private folder, which lasts until the files have been read
    settings: Settings


@dataclass(frozen=True)
class Entry:
    stamp: str  # it changes when the file does; nothing, if the source cannot tell
    fetch: Callable[[], bytes] | None = None  # None only if the stamp is the known one
    digest: str = ""  # if the bytes are at hand
    size: int = 0
    url: str | None = None
    suffix: str = ""  # for a name that does not tell the format
    attributes: dict[str, Value] = field(default_factory=dict)


@dataclass
class Snapshot:
    """A known file that is neither among `files` nor `unseen` has been deleted."""

    files: dict[str, Entry] = field(default_factory=dict)
    unseen: set[str] = field(default_factory=set)
    failures: dict[str, str] = field(default_factory=dict)  # by path, or by nothing for the whole: why
    notes: dict[str, Any] = field(default_factory=dict)
