"""Pictures of a PDF's pages, from the very bytes that were indexed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from bookwheel.errors import InputError, NotFoundError
from bookwheel.library import Parts
from bookwheel.readers.reading import File, Picture
from bookwheel.storage.interface import Storage, StoredDocument

_LARGEST = 128 * 2**20  # bytes; each request holds the whole file in memory
_LONGEST_QUOTATION = 20_000


def picture(parts: Parts, store: str, file: str, page: int, start: int, end: int) -> Picture:
    storage = parts.storage
    if not (found := [each for each in storage.find_documents(store, file) if each.info.id == file]):
        raise NotFoundError(f"The store has no indexed file {file[:80]!r}. List its files to see their ids.")
    if found[0].origin.size > _LARGEST:
        raise InputError(f"Pages are shown for files of up to {_LARGEST >> 20} MB. Get its content instead.")
    quotation = storage.text(store, file)[start:end][:_LONGEST_QUOTATION] if start < end else ""
    content = File(found[0].info.name, _bytes(storage, found[0]), os.environ.get("BOOKWHEEL_PASSWORD"))
    return parts.workers.draw(content, page, quotation)


def _bytes(storage: Storage, document: StoredDocument) -> bytes:
    """A synced file counts only while its digest is the same, so nothing is shown that was not ingested."""
    origin = document.origin
    if origin.is_upload:
        with storage.files.open(document.info.id) as content:
            return content.read()
    with suppress(OSError):
        if (path := Path(document.info.source or "")).is_file() and path.stat().st_size == origin.size:
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == origin.digest:
                return data
    raise InputError("This server does not have the file as it was indexed. Get its content instead.")
