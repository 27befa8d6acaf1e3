"""Where a library keeps things: one narrow interface, and the backends behind it."""

from pathlib import Path

from bookwheel.errors import InputError
from bookwheel.storage.embedded.backend import EmbeddedStorage
from bookwheel.storage.interface import Storage


def open_storage(location: str) -> Storage:
    if "://" in location:
        raise InputError("A library must be a folder, not a URL.")
    return EmbeddedStorage(Path(location).expanduser().resolve())
